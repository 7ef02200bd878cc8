"""Several runs in order of their pass rates, over every case that any of them has."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from math import comb, fsum, inf
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct, structs

from evallock.comparison.across_cases import lower_bound, upper_bound
from evallock.comparison.flip import ALPHA, ENOUGH_CASES, NothingToCompare, tally
from evallock.comparison.leads import Lead, lead_of
from evallock.comparison.runs import require_graded
from evallock.comparison.statistics import Tally
from evallock.errors import UsageError
from evallock.project.schema import Settings
from evallock.runs.costs import Usage, total
from evallock.runs.differences import differences
from evallock.runs.logs import LoggedRun, log_warnings
from evallock.runs.provenance import reply_warnings, reported_models, run_warnings
from evallock.runs.records import RunInfo
from evallock.runs.scores import Scores
from evallock.runs.store import Run
from evallock.runs.usages import usages_by_case
from evallock.text import plural, some_of
from evallock.verdicts import Verdict

# In points. A best buy passes less than the first run by less than this, or than `[gate] margin`.
_USUAL_MARGIN = 10


class RankedRun(Struct, frozen=True, kw_only=True):
    """What is not known is None."""

    run: str
    models: tuple[str, ...]
    samples: int
    # The cases that it has no sample of. They count as failed, and its intervals allow for a pass.
    lacks: tuple[str, ...]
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


class Ranking(Struct, frozen=True, kw_only=True):
    rows: tuple[RankedRun, ...]
    cases: tuple[str, ...]
    set_aside: tuple[str, ...]
    differences: tuple[Lead, ...]
    # The cheapest run that is close to the first, and not shown to be worse.
    best_buy: str | None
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
    runs: Sequence[Run],
    ks: Collection[int],
    settings: Settings,
    set_aside: Collection[str] = (),
    *,
    only_shared: bool = False,
) -> Ranking:
    """pass@1 sets the order and is what is tested, whichever other values of k are asked for."""
    by_name = named(runs)
    # A folder of logs often holds one that failed at its start, and a file a provider that did.
    empty = [x for x, run in by_name.items() if isinstance(run, LoggedRun) and not run.scores()]
    kept = [name for name in by_name if name not in empty] or empty
    entrants = [_entrant(name, by_name[name], settings) for name in kept]
    runs_with = Counter(case for entrant in entrants for case in entrant.scores)
    every = sorted(runs_with.keys() - {*set_aside})
    cases = [case for case in every if not only_shared or runs_with[case] == len(entrants)]
    if max((runs_with[case] for case in cases), default=0) < min(2, len(entrants)):
        raise NothingToCompare(
            "the runs have no graded case in common, apart from any that are set aside. "
            "Rank runs of the same cases."
        )
    tallies = {
        x.name: {case: tally(x.scores[case]) for case in cases if case in x.scores}
        for x in entrants
    }
    rows = [_row(entrant, cases, tallies[entrant.name], sorted({1, *ks})) for entrant in entrants]
    rows.sort(key=_place)
    pairs = list(combinations((row.run for row in rows), 2))
    # Bonferroni's correction: the 5% of false alarms is shared by all pairs, intervals too.
    leads = tuple(lead_of(*pair, tallies, cases, ALPHA / len(pairs)) for pair in pairs)
    shown = [lead for lead in leads if lead.outcome == "better"]
    rows = [
        structs.replace(row, better_than=tuple(x.against for x in shown if x.run == row.run))
        for row in rows
    ]
    return Ranking(
        rows=tuple(rows),
        cases=tuple(cases),
        set_aside=tuple(sorted(runs_with.keys() & {*set_aside})),
        differences=leads,
        best_buy=_best_buy(rows, (settings.gate.margin or _USUAL_MARGIN) / 100),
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
    samples = list(run.samples()) if info or run.status() else []
    models, warnings = reported_models(samples), []
    if isinstance(run, LoggedRun):
        models = [run.part.model]
    elif info:
        models = models or [info.inputs.model.name]
        warnings += [f"{name}: {warning}" for warning in reply_warnings(samples, None)]
    usages = usages_by_case(run, samples, settings)
    warnings += run_warnings(run, name)
    return _Entrant(name, info, scores, list(filter(None, models)), usages, warnings)


def pass_at(case: Tally, k: int) -> float:
    """The chance that one of k replies passes, as Chen and others (2021) estimate it."""
    return (comb(case.total, k) - comb(case.total - case.passes, k)) / comb(case.total, k)


def _row(
    entrant: _Entrant, cases: Sequence[str], tallies: Mapping[str, Tally], ks: Sequence[int]
) -> RankedRun:
    lacks = tuple(case for case in cases if case not in tallies)
    rates, intervals = {}, {}
    for k in (k for k in ks if all(k <= each.total for each in tallies.values())):
        known = [pass_at(each, k) for each in tallies.values()]
        rates[k] = fsum(known) / len(cases)
        intervals[k] = (
            lower_bound([*known, *[0.0] * len(lacks)], 0.0, ALPHA / 2),
            upper_bound([*known, *[1.0] * len(lacks)], 1.0, ALPHA / 2),
        )
    by_case = [entrant.usages.get(case, [Usage()]) for case in tallies]
    usages = [usage for some in by_case for usage in some]
    cost = total(usage.cost for usage in usages)
    cached = [x.cached_input_tokens for x in usages if x.cached_input_tokens is not None]
    return RankedRun(
        run=entrant.name,
        models=tuple(entrant.models),
        samples=sum(each.total for each in tallies.values()),
        lacks=lacks,
        pass_at={str(k): rates.get(k) for k in ks},
        intervals={str(k): intervals.get(k) for k in ks},
        interval=intervals[1],
        overfit_rate=_overfit_rate(entrant.scores, tallies),
        input_tokens=total(usage.input_tokens for usage in usages),
        cached_input_tokens=total(cached),
        output_tokens=total(usage.output_tokens for usage in usages),
        cost=cost,
        cost_per_sample=cost and fmean(fmean(x.cost or 0 for x in some) for some in by_case),
    )


def _place(row: RankedRun) -> tuple[float, int, float, str]:
    """Ties go to the more complete run, and then the cheaper. An unknown cost is not a low one."""
    cost = inf if row.cost_per_sample is None else row.cost_per_sample
    return -round(row.pass_rate, 12), len(row.lacks), cost, row.run


def _overfit_rate(scores: Scores, cases: Collection[str]) -> float | None:
    by_case = [scores[case].values() for case in cases]
    if not by_case or any(not x.passed and x.label is None for some in by_case for x in some):
        return None
    return fmean(fmean(score.label is Verdict.OVERFIT for score in some) for some in by_case)


def _best_buy(rows: Sequence[RankedRun], margin: float) -> str | None:
    """With few cases nothing is shown to be worse, so a cheap run must also score close."""
    first = rows[0]
    costs = {row.run: row.cost_per_sample for row in rows if row.cost_per_sample is not None}
    if len(costs) < 2 or first.run not in costs or not first.pass_rate:
        return None
    rivals = [row for row in rows if row.run in costs and row.run not in first.better_than]
    close = [row for row in rivals if round(first.pass_rate - row.pass_rate, 12) < margin]
    best = min(close, key=lambda row: costs[row.run])
    is_in_doubt = best is first and any(costs[row.run] < costs[first.run] for row in rivals)
    return None if is_in_doubt else best.run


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
    rows: Sequence[RankedRun], cases: Sequence[str], every: Sequence[str]
) -> Iterator[str]:
    if missing := sorted({*every} - {*cases}):
        count = plural(len(missing), "case")
        yield f"The ranking leaves out {count} that some run lacks: {some_of(missing)}."
    for row in (row for row in rows if row.lacks):
        yield (
            f"{row.run} lacks {len(row.lacks)} of the {len(cases)} cases: {some_of(row.lacks)}. "
            "Its pass rate counts those as failed, and the tests allow that it would pass them. "
            "Run it on them, or use --only-shared."
        )
    if len(cases) < ENOUGH_CASES:
        yield f"The ranking rests on {plural(len(cases), 'case')}, so it says little about others."
    for k in rows[0].pass_at:
        if short := [row.run for row in rows if row.pass_at[k] is None]:
            yield f"pass@{k} needs {k} samples of every case. Some have fewer in {some_of(short)}."


def _missing_prices(rows: Sequence[RankedRun], ours: set[str]) -> Iterator[str]:
    if unpriced := [row.run for row in rows if row.cost is None and row.output_tokens]:
        advice = " Set prices in evallock.toml." if ours.intersection(unpriced) else ""
        yield f"No price is known for {some_of(unpriced)}.{advice}"
