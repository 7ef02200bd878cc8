"""The tokens and cost of each sample of a run, whoever wrote it."""

from collections.abc import Iterable

from evallock.project.schema import Settings
from evallock.runs.costs import Usage, priced_model, usage_of
from evallock.runs.logs import LoggedRun
from evallock.runs.records import Sample
from evallock.runs.store import Run


def usages_by_case(
    run: Run, samples: Iterable[Sample], settings: Settings
) -> dict[str, list[Usage]]:
    """Empty where the run does not say. `samples` are its own, if evallock made it."""
    usages: dict[str, list[Usage]] = {}
    if isinstance(run, LoggedRun):
        for entry in (entry for entry in run.part.entries if entry.score is not None):
            usages.setdefault(entry.case, []).append(entry.usage)
    elif info := run.info():
        model = priced_model(info, settings)
        for sample in samples:
            usage = usage_of(sample, model, info.inputs.endpoint, info.started)
            usages.setdefault(sample.case, []).append(usage)
    return usages
