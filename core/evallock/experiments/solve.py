"""Asking again until a case passes, with feedback that gives nothing of the oracle away."""

from collections.abc import Callable, Iterator

from msgspec import structs

from evallock.experiments.decisions.draws import Arm
from evallock.experiments.sampling.sampler import Controls, ExperimentFolders, open_sampler
from evallock.experiments.sampling.setup import NO_EDITS, Setup
from evallock.grading import Grader, bundle_for
from evallock.grading.applying import edit_of
from evallock.leaks import find_leaks
from evallock.models.exchange import Message, Request
from evallock.patches import unified_diff
from evallock.project import Case, Project
from evallock.runs.records import Sample
from evallock.text import some_of
from evallock.verdicts import Verdict

# After FAIL_VISIBLE the oracle needs fixing, and until then a PASS would prove little.
_FINAL = (Verdict.PASS, Verdict.FAIL_VISIBLE)
_QUOTED_CHARACTERS = 3000
_ATTEMPTS = Arm("attempts")


def solve(
    project: Project,
    case: Case,
    attempts: int,
    grader: Grader,
    controls: Controls,
    on_attempt: Callable[[Sample], None],
) -> Sample:
    """Gives the last attempt."""
    setup = Setup(project, [case.id])
    request = setup.request(NO_EDITS, case.id)
    folders = ExperimentFolders.choose(
        setup, "solve", case.id, lambda folders: folders.folder(_ATTEMPTS).exists()
    )
    with open_sampler(folders, grader, controls) as sampler:
        attempt = 1
        while True:
            sample = sampler.ask(_ATTEMPTS, case.id, attempt, request)
            if sample is None:
                raise sampler.shortfall_error(f"attempt {attempt} ended in an error.")
            on_attempt(sample)
            if sample.label in _FINAL or attempt == attempts:
                return sample
            request = _continued(request, sample.reply, feedback(project, case, sample))
            attempt += 1


def feedback(project: Project, case: Case, sample: Sample) -> str:
    """A stored sample has no text from the oracle. The author's hint is checked all the same."""
    parts = [
        part
        for part in _feedback_parts(case, sample)
        if part and not find_leaks(project, part, case)
    ]
    again = "Answer again in the same form. Patch the original files: your last answer is undone."
    return "\n\n".join([f"The verdict on your answer is {sample.label}.", *parts, again])


def patch_of(project: Project, case: Case, reply: str, *, by_agent: bool = False) -> str:
    """The reply as a plain diff, whatever form it came in."""
    return unified_diff(*edit_of(bundle_for(project, case, by_agent=by_agent), reply))


def _feedback_parts(case: Case, sample: Sample) -> Iterator[str]:
    grade = sample.grade
    if sample.truncated:
        yield "Your answer was cut off at the token limit. Be shorter."
    if grade.dropped:
        yield f"Your edits to these files were left out: {some_of(grade.dropped)}."
    yield grade.message
    if grade.visible.status == "fail":
        what = (
            "The build"
            if case.repository and sample.label is Verdict.FAIL_BOTH
            else "The visible test"
        )
        yield f"{what} failed ({grade.visible.reason}): {grade.visible.message}"
        yield grade.visible.detail[:_QUOTED_CHARACTERS]
    elif sample.label is Verdict.BROKE_TESTS:
        yield "It fixes the fault, and breaks something that worked before."
    elif grade.hidden.status == "fail":
        yield "It fails tests that you cannot see. Make it right for every valid input."
        yield f"Hint: {case.hint}" if case.hint else ""


def _continued(request: Request, reply: str, feedback: str) -> Request:
    # Providers refuse an empty turn.
    turns = Message("assistant", reply if reply.strip() else "(nothing)"), Message("user", feedback)
    return structs.replace(request, messages=(*request.messages, *turns))
