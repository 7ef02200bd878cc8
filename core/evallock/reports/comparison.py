"""A comparison of two runs, as people read it."""

from collections import Counter
from collections.abc import Collection, Iterator
from statistics import fmean

from evallock.comparison.flip import Comparison, Kind, Row
from evallock.comparison.statistics import Direction, Tally
from evallock.comparison.words import effect_words, p_words, shift_words
from evallock.console.output import Style
from evallock.experiments.decisions.paired import Paired
from evallock.experiments.results import Replay
from evallock.reports.outline import Block, Bullets, Paragraph, Table, Warnings
from evallock.text import plural, some_of

_MOST_ROWS = 60
_STYLES: dict[Direction, Style] = {"worse": "red", "better": "green", "inconclusive": "bold"}
_NEXT_STEPS: dict[Kind, str] = {
    "regressed": "always passed under A. Noise does this too: act on what a replay confirms.",
    "unstable": "moved, and fails at times on both sides. More repeats would tell.",
    "fixed": "always passed under B. Read a reply before you count on it.",
    "missing": "on one side only. Run it on the other.",
}
_FLAKY_STEP = "passed and failed under A. Tighten the task, and until then use [gate.set_aside]."


def piped_row(row: Row) -> str:
    a, b = ("n/a" if rate is None else f"{rate:.2f}" for rate in (row.a, row.b))
    return f"{row.kind:9} {row.case:44} A={a} B={b}"


def comparison_headline(comparison: Comparison) -> str:
    effect = f"{effect_words(comparison)}, {p_words(comparison.p_value)}"
    if comparison.outcome == "inconclusive":
        return f"No difference is shown: {effect}."
    return f"B is {comparison.outcome} than A: {effect}."


def replay_headline(replay: Replay) -> str:
    effect = f"{effect_words(replay)}, {p_words(replay.p_value)}"
    confirmed = f"{plural(len(replay.confirmed), 'case')} ({some_of(replay.confirmed)})"
    if replay.same_prompt:
        if replay.confirmed or replay.outcome != "inconclusive":
            where = f", and {confirmed} moved again" if replay.confirmed else ""
            return f"Order or time matters, so state may leak between requests: {effect}{where}."
        return f"The same prompt in two orders shows only noise: {effect}."
    against, model = replay.experiment.against, replay.experiment.model_b
    subject = "The new prompt" if model is None else f"[models.{model}]"
    if replay.outcome == "inconclusive" and not replay.confirmed:
        return f"No difference from {against} is shown: {effect}."
    if replay.outcome == "worse" or not replay.confirmed:
        broke = f" It broke {confirmed}." if replay.confirmed else ""
        return f"{subject} is {replay.outcome} than {against}: {effect}.{broke}"
    return f"{subject} broke {confirmed}. Over all cases: {effect}."


def flips_table(comparison: Comparison) -> Iterator[Block]:
    """The cases that moved, largest drop first."""
    confirmed = comparison.confirmed if isinstance(comparison, Paired) else ()
    moved = [row for row in comparison.rows if row.kind != "stable"]
    moved.sort(key=lambda row: 2 if row.kind == "missing" else row.stratum.difference)
    cells = [
        (row.kind, row.case, _count(row.a_tally), _count(row.b_tally), _marks(row, confirmed))
        for row in moved[:_MOST_ROWS]
    ]
    yield Table(("kind", "case", "A", "B", ""), cells)
    if len(moved) > _MOST_ROWS:
        yield Paragraph(f"{len(moved) - _MOST_ROWS} more cases moved. --json lists them all.")


def comparison_summary(comparison: Comparison) -> Iterator[Block]:
    yield Bullets(list(_next_steps(comparison)))
    yield Bullets(list(_facts(comparison)))
    yield Warnings(comparison.warnings)
    yield Paragraph(comparison_headline(comparison), _STYLES[comparison.outcome])


def replay_summary(replay: Replay) -> Iterator[Block]:
    yield Table(
        ("suspect", "fresh A", "fresh B", "test", ""),
        [
            (
                suspect.case,
                _count(suspect.a_tally),
                _count(suspect.b_tally),
                p_words(suspect.p_value),
                "confirmed" if suspect.case in replay.confirmed else "did not hold up",
            )
            for suspect in replay.suspects
        ],
    )
    runs = f"A is the run {replay.experiment.run_a}, and B is {replay.experiment.run_b}."
    yield Bullets(list(_next_steps(replay)))
    yield Bullets([*_facts(replay), runs])
    yield Warnings([*filter(None, [replay.experiment.shortfall]), *replay.warnings])
    yield Paragraph(replay_headline(replay), "red" if replay.alarming else _STYLES[replay.outcome])


def _count(tally: Tally) -> str:
    return f"{tally.passes}/{tally.total}" if tally.total else "n/a"


def _marks(row: Row, confirmed: Collection[str]) -> str:
    marks = {"confirmed": row.case in confirmed, "flaky": row.flaky, "set aside": row.set_aside}
    return ", ".join(mark for mark, applies in marks.items() if applies)


def _next_steps(comparison: Comparison) -> Iterator[str]:
    kinds = Counter(row.kind for row in comparison.rows)
    yield from (
        f"{kinds[kind]} {kind}: {step}" for kind, step in _NEXT_STEPS.items() if kinds[kind]
    )
    if flaky := [row.case for row in comparison.rows if row.flaky and not row.set_aside]:
        yield f"{len(flaky)} flaky ({some_of(flaky)}): {_FLAKY_STEP}"
    if aside := [row.case for row in comparison.rows if row.set_aside]:
        yield f"{len(aside)} set aside ({some_of(aside)}): left out of the test."
    if kinds["stable"]:
        yield f"{kinds['stable']} stable."


def _facts(comparison: Comparison) -> Iterator[str]:
    tested = comparison.tested
    a, b = fmean(row.a_tally.rate for row in tested), fmean(row.b_tally.rate for row in tested)
    yield (
        f"Over {plural(len(tested), 'case')}, A passes {a:.1%} and B {b:.1%}. "
        f"The interval is at {comparison.confidence:.0%}."
    )
    for shift in comparison.shifts:
        yield f"{shift_words(shift)}: {some_of(shift.cases)}."
    if comparison.detectable_drop is None:
        yield "This is too little data to be sure of detecting any drop."
    else:
        drop = comparison.detectable_drop * 100
        yield f"This much data detects a drop of {drop:.1f} points four times in five."
