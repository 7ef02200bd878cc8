"""Where the marks of the charts go. Positions are percentages, so text keeps its size."""

from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from itertools import accumulate, filterfalse
from typing import NamedTuple

from evallock.reports.html.columns import pass_rate
from evallock.reports.html.subject import Measured, Subject
from evallock.runs.documents import BrokenDocument
from evallock.runs.folder import RunsFolder
from evallock.runs.provenance import unfinished_warning
from evallock.runs.store import Run

MOST_RUNS_IN_TREND = 12
_REACHES = (0.02, 0.04, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0)


class EffectAxis(NamedTuple):
    """Symmetric about no change."""

    reach: float

    @classmethod
    def holding(cls, effects: Sequence[Measured], margin: float | None = None) -> "EffectAxis":
        ends = [abs(end) for each in effects if each.effect for end in each.effect.interval]
        furthest = max([*ends, margin or 0])
        return cls(next((reach for reach in _REACHES if reach >= furthest), 1.0))

    @property
    def ticks(self) -> list[float]:
        return [self.reach * step / 2 for step in range(-2, 3)]

    def place(self, difference: float) -> str:
        return f"{50 + 45 * difference / self.reach:.2f}%"


class BarSegment(NamedTuple):
    mark: str
    start: str
    width: str


class TrendPoint(NamedTuple):
    run: str
    rate: float
    cases: int
    x: str
    y: str
    on_this_page: bool
    # A or B, where it is a side of the comparison.
    side: str
    # A score over other cases, or a part of its samples, is drawn apart from the line.
    same_cases: bool
    finished: bool

    @property
    def on_the_line(self) -> bool:
        return self.same_cases and self.finished


def segments(shares: Mapping[str, float]) -> list[BarSegment]:
    starts = accumulate(shares.values(), initial=0.0)
    return [
        BarSegment(mark, f"{start:.2%}", f"{share:.2%}")
        for (mark, share), start in zip(shares.items(), starts, strict=False)
    ]


def rate_height(rate: float) -> str:
    return f"{96 - 84 * rate:.2f}%"


def trend(subject: Subject, runs_folder: RunsFolder) -> list[TrendPoint]:
    if not subject.columns or subject.ranking:
        return []
    shown = {column.run: column.scores for column in subject.columns}
    own = [*shown]
    sides = (
        {own[0]: "A", own[-1]: "B"} if subject.kind in ("comparison", "replay") and own[1:] else {}
    )
    scores, finished = {}, {}
    for run in _trend_runs(subject, runs_folder):
        with suppress(BrokenDocument):  # Another run's fault must not stop this page.
            finished[run] = not unfinished_warning(run, run.id)
            every = shown.get(run) or run.scores()
            if kept := {x: every[x] for x in every if x not in subject.set_aside}:
                scores[run] = kept
    cases = subject.columns[-1].scores.keys() - {*subject.set_aside}
    return [
        TrendPoint(
            run=run.id,
            rate=pass_rate(scored),
            cases=len(scored),
            x=f"{(position + 0.5) / len(scores):.2%}",
            y=rate_height(pass_rate(scored)),
            on_this_page=run in shown,
            side=sides.get(run, ""),
            same_cases=scored.keys() == cases,
            finished=finished[run],
        )
        for position, (run, scored) in enumerate(scores.items())
    ]


def _trend_runs(subject: Subject, runs_folder: RunsFolder) -> list[Run]:
    """The latest runs in order of time, if those on the page fit that order. Else only those."""
    own = [column.run for column in subject.columns]
    is_series = subject.kind == "comparison" and len(own) > 2
    if is_series or any(x.folder.parent != runs_folder.path or not x.folder.exists() for x in own):
        return own
    ordered = _in_order_of_time({*own, *filterfalse(_is_blames_copy, runs_folder.runs())})
    if [run for run in ordered if run in own] != own:
        return own
    tables = {_model_table(run) for run in own}
    others = [run for run in ordered if run not in own and _model_table(run) in tables]
    kept = {*own, *others[len(own) - MOST_RUNS_IN_TREND :]}
    return [run for run in ordered if run in kept]


def _model_table(run: Run) -> str | None:
    """A run of another `[models]` table is no part of this one's history."""
    with suppress(BrokenDocument):
        return info.inputs.model_table if (info := run.info()) else None
    return None


def _is_blames_copy(run: Run) -> bool:
    """It has the baseline's replies under a later date, and would look like a recovery."""
    with suppress(BrokenDocument):
        info = run.info() if run.id.endswith("-regraded") else None
        return bool(info and info.regraded_from)
    return False


def _in_order_of_time(runs: Set[Run]) -> list[Run]:
    """A run with no date has no place in that order, and is left out."""
    started: dict[str, str] = {}
    for run in runs:
        with suppress(BrokenDocument):
            started |= {run.id: info.started} if (info := run.info()) else {}
    # The two sides of a replay are sampled together. Either may start first, but B follows A.
    for b in started:
        if b.endswith("-b") and (a := f"{b[:-1]}a") in started:
            started[b] = max(started[a], started[b])
    return sorted(
        (run for run in runs if run.id in started), key=lambda run: (started[run.id], run.id)
    )
