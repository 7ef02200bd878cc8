"""Whether a task gives all that its hidden tests need."""

from collections.abc import Iterator

from evallock.audit.results import Proof
from evallock.importing.needs.proving import FoundNeeds
from evallock.project import Case, Project
from evallock.project.mentions import gives
from evallock.project.positions import json_span
from evallock.project.raw_tasks import is_raw
from evallock.text import plural


def fairness_proofs(project: Project, case: Case, found: FoundNeeds) -> Iterator[Proof]:
    snapshot = project.snapshot
    task, text = snapshot.text(case.prompt), snapshot.text(project.case_paths[case.id])
    line = json_span(text, ("needs" if case.needs else "prompt",)).line
    needs = list(dict.fromkeys([*found.needs, *case.needs]))
    if idle := [need for need in case.needs if need in found.cleared]:
        message = f"the tests pass without {_listed(idle)}"
        yield Proof("fair", "warning", message, "Take it out of `needs`.", line)
    if lacking := [need for need in needs if need not in idle and not gives(task, need)]:
        message = f"the hidden tests need {_listed(lacking)}, which the task does not give"
        advice = f"A model cannot guess that. Give it in {case.prompt}, and list it under `needs`."
        yield Proof("fair", "failed", message, advice, line, found.text_for(task))
    elif unlisted := [need for need in found.needs if need not in case.needs]:
        advice = "List it under `needs`, so that `check` keeps it in the task."
        yield Proof("fair", "warning", f"the hidden tests need {_listed(unlisted)}", advice, line)
    elif count := len(needs) - len(idle):
        yield Proof("fair", "ok", f"the task gives the {plural(count, 'need')} of its tests")
    else:
        yield Proof("fair", "ok", "the tests need no name or text that only the fix has")
    if is_raw(snapshot, case):
        advice = f"Reword it, or run `evallock audit --accept-task {case.id}`."
        line = json_span(text, ("raw_task",)).line
        yield Proof("fair", "warning", "the task is still the commit's message", advice, line)


def _listed(needs: list[str]) -> str:
    return ", ".join(f"`{need}`" for need in needs)
