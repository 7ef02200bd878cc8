"""What a request will cost, going by earlier runs of the same model."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

from evallock.project.schema import Model
from evallock.runs.costs import Usage, identity_of, total, usage_of
from evallock.runs.documents import BrokenDocument
from evallock.runs.folder import RunsFolder
from evallock.runs.records import Inputs, RunInfo
from evallock.runs.store import Run

_MOST_RUNS = 10


class Estimate(NamedTuple):
    """For the average request."""

    input_tokens: float
    output_tokens: float
    # In US dollars, at today's prices. None where the model has none.
    cost: float | None
    runs: tuple[str, ...]


def estimate_request(runs: RunsFolder, inputs: Inputs, cases: Collection[str]) -> Estimate | None:
    """Each case goes by the latest run that has it. One that none has is taken to be average."""
    usages: dict[str, list[Usage]] = {}
    model, endpoint = inputs.model, inputs.endpoint
    sources, wanted = [], set(cases)
    # A parameter such as the reasoning effort can multiply the tokens.
    earlier = sorted(
        _runs_of(runs, model),
        key=lambda x: (x[1].inputs.wording.decode == inputs.wording.decode, x[1].started),
    )
    for run, info in earlier[::-1][:_MOST_RUNS]:
        if lacking := wanted.intersection(info.inputs.cases) - usages.keys():
            with suppress(BrokenDocument):
                for sample in run.samples():
                    counted = None not in (sample.input_tokens, sample.output_tokens)
                    if counted and sample.case in lacking:
                        usages.setdefault(sample.case, []).append(usage_of(sample, model, endpoint))
            sources += [run.id] if lacking & usages.keys() else []
    if not usages:
        return None
    by_case = usages.values()
    is_priced = total(usage.cost for case in by_case for usage in case) is not None
    return Estimate(
        fmean(fmean(usage.input_tokens or 0 for usage in case) for case in by_case),
        fmean(fmean(usage.output_tokens or 0 for usage in case) for case in by_case),
        fmean(fmean(usage.cost or 0 for usage in case) for case in by_case) if is_priced else None,
        tuple(sources),
    )


def _spender(model: Model) -> object:
    """Two agents may ask one model, and use very different amounts."""
    return identity_of(model), model.command


def _runs_of(runs: RunsFolder, model: Model) -> Iterator[tuple[Run, RunInfo]]:
    for run in runs.runs():
        with suppress(BrokenDocument):
            info = run.info()
            is_same = info and _spender(info.inputs.model) == _spender(model)
            if info and is_same and not info.regraded_from:
                yield run, info
