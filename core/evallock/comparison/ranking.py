"""Several runs in order of their pass rates, over the cases that they share."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from math import inf
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct, structs

from evallock.comparison.flip import ALPHA, ENOUGH_CASES, NothingToCompare, tally
from evallock.comparison.pass_at_k import pass_at, pass_at_interval
from evallock.comparison.runs import require_graded
from evallock.comparison.statistics import Effect, Stratum, Tally, estimate
from evallock.errors import UsageError
from evallock.project.schema import Settings
from evallock.runs.costs import Usage, priced_model, total, usage_of
from evallock.runs.differences import differences
from evallock.runs.logs import LoggedRun, log_warnings
from evallock.runs.provenance import reply_warnings, reported_models, run_warnings
from evallock.runs.records import RunInfo
from evallock.runs.scores import Scores
from evallock.runs.store import Run
from evallock.text import plural, some_of
from evallock.verdicts import Verdict


class RankedRun(Struct, frozen=True, kw_only=True):
    """Everything is over the shared cases, and None where it is not known."""

    run: str
    models: tuple[str, ...]
    samples: int
    # By k. None where a case has fewer than k samples.
    pass_at: dict[str, float | None]
    intervals: dict[str, tuple[float, float] | None]
    # That of pass@1.
    interval: tuple[float, float]
    overfit_rate: float | None
    input_tokens: int | None
    cached_input_tokens: int | None
    output_tokens: int | None
    # In US dollars. Runs may differ in their repeats, so compare the cost of one sample.
    cost: float | None
    cost_per_sample: float | None
    # The runs that the test shows to be worse.
    better_than: tuple[str, ...] = ()

    @property
    def pass_rate(self) -> float:
        return self.pass_at["1"] or 0.0


class Difference(Effect, frozen=True, kw_only=True):
    """The pass rate of `run`, minus that of one that ranks below it."""

    run: str
    against: str


class Ranking(Struct, frozen=True, kw_only=True):
    rows: tuple[RankedRun, ...]
    cases: tuple[str, ...]
    differences: tuple[Difference, ...]
    warnings: tuple[str, ...]


class _Entrant(NamedTuple):
    name: str
    info: RunInfo | None
    scores: Scores
    models: Sequence[str]
    # By case. Empty where the run does not say.
    usages: Mapping[str, Sequence[Usage]]
    warnings: Sequence[str]


def rank(
    runs: Sequence[Run], ks: Collection[int], settings: Settings, set_aside: Collection[str] = ()
) -> Ranking:
    """pass@1 sets the order and is what is tested, whichever other values of k are asked for."""
    by_name = named(runs)
    # A folder of logs often holds one that failed at its start, and a file a provider that did.
    empty = [x for x, run in by_name.items() if isinstance(run, LoggedRun) and not run.scores()]
    kept = [name for name in by_name if name not in empty] or empty
    entrants = [_entrant(name, by_name[name], settings) for name in kept]
    every = {case for entrant in entrants for case in entrant.scores} - {*set_aside}
    cases = sorted(every.intersection(*(entrant.scores for entrant in entrants)))
    if not cases:
        raise NothingToCompare(
            "no case has a graded sample in every run, apart from any that are set aside. "
            "Rank runs of the same cases."
        )
    tallies = {x.name: [tally(x.scores[case]) for case in cases] for x in entrants}
    rows = [_row(entrant, cases, tallies[entrant.name], sorted({1, *ks})) for entrant in entrants]
    rows.sort(key=_place)
    gaps = _differences([row.run for row in rows], tallies)
    shown = [gap for gap in gaps if gap.outcome == "better"]
    return Ranking(
        rows=tuple(
            structs.replace(row, better_than=tuple(x.against for x in shown if x.run == row.run))
            for row in rows
        ),
        cases=tuple(cases),
        differences=gaps,
        warnings=(
            *(f"The ranking leaves out {name}, which has no graded sample." for name in empty),
            *log_warnings(*(by_name[name] for name in kept)),
            *(warning for entrant in entrants for warning in entrant.warnings),
            *_unequal_terms(entrants, cases),
            *_gaps_in_the_data(rows, cases, every),
            *_missing_prices(rows, {x.name for x in entrants if x.info}),
        ),
    )


def named(runs: Sequence[Run]) -> dict[str, Run]:
    """By id. Runs that share one get as much of their paths as tells them apart."""
    names: dict[str, Run] = {}
    for run in runs:
        others = [other.folder.parts[:-1] for other in runs if other.id == run.id]
        others.remove(own := run.folder.parts[:-1])
        if own in others and runs.count(run) > 1:
            raise UsageError(f"{run.id} is named twice.")
        depth = next((n for n in range(1, len(own)) if all(x[-n:] != own[-n:] for x in others)), 0)
        long_name = "/".join([*own[len(own) - depth :], run.id if depth else run.folder.name])
        names[long_name.removesuffix("#") if others else run.id] = run
    return names


def _entrant(name: str, run: Run, settings: Settings) -> _Entrant:
    scores, info = require_graded(run, run.scores()), run.info()
    usages: dict[str, list[Usage]] = {}
    models, warnings = [], []
    if isinstance(run, LoggedRun):
        models = [run.part.model]
        for entry in (entry for entry in run.part.entries if entry.score is not None):
            usages.setdefault(entry.case, []).append(entry.usage)
    elif info:
        samples, model = list(run.samples()), priced_model(info, settings)
        models = reported_models(samples) or [model.name]
        warnings += [f"{name}: {warning}" for warning in reply_warnings(samples, None)]
        for sample in samples:
            usage = usage_of(sample, model, info.inputs.endpoint, info.started)
            usages.setdefault(sample.case, []).append(usage)
    elif run.status():
        models = reported_models(run.samples())
    warnings += run_warnings(run, name)
    return _Entrant(name, info, scores, list(filter(None, models)), usages, warnings)


def _row(
    entrant: _Entrant, cases: Sequence[str], tallies: Sequence[Tally], ks: Sequence[int]
) -> RankedRun:
    fewest = min(each.total for each in tallies)
    intervals = {k: pass_at_interval(tallies, k, ALPHA) for k in ks if k <= fewest}
    by_case = [entrant.usages.get(case, [Usage()]) for case in cases]
    usages = [usage for some in by_case for usage in some]
    cost = total(usage.cost for usage in usages)
    cached = [x.cached_input_tokens for x in usages if x.cached_input_tokens is not None]
    return RankedRun(
        run=entrant.name,
        models=tuple(entrant.models),
        samples=sum(each.total for each in tallies),
        pass_at={str(k): pass_at(tallies, k) if k <= fewest else None for k in ks},
        intervals={str(k): intervals.get(k) for k in ks},
        interval=intervals[1],
        overfit_rate=_overfit_rate(entrant.scores, cases),
        input_tokens=total(usage.input_tokens for usage in usages),
        cached_input_tokens=total(cached),
        output_tokens=total(usage.output_tokens for usage in usages),
        cost=cost,
        cost_per_sample=cost and fmean(fmean(x.cost or 0 for x in some) for some in by_case),
    )


def _place(row: RankedRun) -> tuple[float, float, str]:
    """Of two with one pass rate the cheaper comes first, and an unknown cost is not a low one."""
    cost = inf if row.cost_per_sample is None else row.cost_per_sample
    return -round(row.pass_rate, 12), cost, row.run


def _overfit_rate(scores: Scores, cases: Sequence[str]) -> float | None:
    by_case = [scores[case].values() for case in cases]
    if any(not score.passed and score.label is None for some in by_case for score in some):
        return None
    return fmean(fmean(score.label is Verdict.OVERFIT for score in some) for some in by_case)


def _differences(
    names: Sequence[str], tallies: Mapping[str, Sequence[Tally]]
) -> tuple[Difference, ...]:
    """Bonferroni's correction: the 5% of false alarms is shared by all pairs, intervals too."""
    pairs = list(combinations(names, 2))
    found = []
    for upper, lower in pairs:
        strata = list(map(Stratum, tallies[lower], tallies[upper]))
        effect = estimate(strata, ALPHA / len(pairs))
        found.append(Difference(**structs.asdict(effect), run=upper, against=lower))
    return tuple(found)


def _unequal_terms(entrants: Sequence[_Entrant], cases: Sequence[str]) -> Iterator[str]:
    """Models are expected to differ. Anything else that does could explain the order."""
    ours = []
    for name, inputs in ((x.name, x.info.inputs) for x in entrants if x.info):
        shared = {case: inputs.cases[case] for case in cases if case in inputs.cases}
        ours.append((name, structs.replace(inputs, cases=shared)))
    for name, inputs in ours[1:]:
        changed = differences(ours[0][1], inputs)
        if others := [*changed.prompt, *changed.box, *changed.cases]:
            yield f"{name} differs from {ours[0][0]} in more than the model: {'; '.join(others)}."


def _gaps_in_the_data(
    rows: Sequence[RankedRun], cases: Sequence[str], every: set[str]
) -> Iterator[str]:
    if missing := sorted(every.difference(cases)):
        count = plural(len(missing), "case")
        yield f"The ranking leaves out {count} that some run lacks: {some_of(missing)}."
    if len(cases) < ENOUGH_CASES:
        yield f"The ranking rests on {plural(len(cases), 'case')}, so it says little about others."
    for k in rows[0].pass_at:
        if short := [row.run for row in rows if row.pass_at[k] is None]:
            yield f"pass@{k} needs {k} samples of every case. Some have fewer in {some_of(short)}."


def _missing_prices(rows: Sequence[RankedRun], ours: set[str]) -> Iterator[str]:
    if unpriced := [row.run for row in rows if row.cost is None and row.output_tokens]:
        advice = " Set prices in evallock.toml." if ours.intersection(unpriced) else ""
        yield f"No price is known for {some_of(unpriced)}.{advice}"
