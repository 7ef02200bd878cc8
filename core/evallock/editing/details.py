"""Why a patch or an audit failed, in the tests' own words."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from evallock.audit import CaseAudit
from evallock.editing.results import is_source, what_failed
from evallock.editing.views import View, document, heading, prose, quoted
from evallock.errors import EvallockError
from evallock.grading import bundle_for
from evallock.grading.applying import edit_of
from evallock.patches import BadPatch, OutsideSources
from evallock.project import Case, Project
from evallock.repositories.public import case_patch, tree_of, with_case_patch
from evallock.repositories.staging import StagedTree
from evallock.text import decode, some_of
from evallock.verdicts import Grade, Location, Outcome, Verdict

_LINES_AROUND = 3
_TESTS_NAMED = 40
_SECRET = "This may quote the oracle. Keep it from the model, and from your editor's assistant."


def grade_details(project: Project, case: Case, grade: Grade, reply: str | None) -> View:
    patched: dict[str, str | None] = {}
    with suppress(BadPatch, OutsideSources, EvallockError):
        patched = edit_of(bundle_for(project, case), reply).after if reply else {}

    def failure(name: str, outcome: Outcome, *diffs: str | None) -> Iterator[str]:
        def read(path: str) -> str:
            return patched.get(path) or _test_text(project, case, [*filter(None, diffs)], path)

        return _failure(case, name, outcome, read)

    text = document(
        heading(1, f"{grade.verdict} on {case.id}"),
        grade.verdict.meaning,
        _SECRET * (grade.hidden.status == "fail"),
        quoted(grade.message),
        _excerpt(reply, grade.patch_line, "diff") if reply and grade.patch_line else "",
        *failure("the visible test", grade.visible, case.visible_patch),
        *failure("the oracle", grade.hidden, case.visible_patch, case.hidden_patch),
        *(prose(f"Repaired: {repair}.") for repair in grade.repairs),
        *(prose(f"Left out, as no source of the case: {path}.") for path in grade.dropped),
    )
    why = "Details of" if grade.verdict is Verdict.PASS else "Why it failed on"
    return View(f"{why} {case.id}", text)


def audit_details(audit: CaseAudit) -> View:
    blocks = [heading(1, f"The audit of {audit.case}")]
    blocks.append(_SECRET * any(proof.detail for proof in audit.proofs))
    for proof in sorted(audit.proofs, key=lambda proof: proof.status == "ok"):
        blocks += [heading(2, f"{proof.status}: {proof.message}"), prose(proof.advice)]
        blocks.append(quoted(proof.detail))
    return View(f"The audit of {audit.case}", document(*blocks))


def error_details(error: Exception) -> View:
    title = "The last error"
    return View(title, document(heading(1, title), _SECRET, quoted(str(error))))


def _failure(case: Case, name: str, outcome: Outcome, read: Callable[[str], str]) -> Iterator[str]:
    if outcome.status == "pass":
        yield heading(2, f"{name.capitalize()} passed")
    if outcome.status != "fail":
        return
    yield heading(2, f"{name.capitalize()} failed")
    yield prose(f"{what_failed(case, outcome, name)}.")
    if outcome.tests:
        yield prose(f"Failed: {some_of(outcome.tests, _TESTS_NAMED)}")
    yield quoted(outcome.message)
    innermost: dict[bool, Location] = {}
    for place in outcome.locations:
        innermost.setdefault(is_source(case, place), place)
    for in_source, place in innermost.items():
        whose = "The patched code" if in_source else "The test"
        yield heading(3, f"{whose}, at {place.path}:{place.line}")
        yield _excerpt(read(place.path), place.line, "cpp")
    if outcome.detail.strip() not in ("", outcome.message):
        yield heading(3, "What it printed")
        yield quoted(outcome.detail)


def _excerpt(text: str, line: int, language: str) -> str:
    lines = list(enumerate(text.removesuffix("\n").split("\n"), 1))
    near = lines[max(line - 1 - _LINES_AROUND, 0) : line + _LINES_AROUND]
    rows = (f"{'>' if number == line else ' '} {number:4}  {row}" for number, row in near)
    return quoted("\n".join(rows), language) if text and line <= len(lines) else ""


def _test_text(project: Project, case: Case, diffs: list[str], path: str) -> str:
    """A repository's oracle applies on top of its visible test, or else takes its place."""
    if case.repository is None:
        return project.snapshot.text(path)
    with tempfile.TemporaryDirectory(prefix="evallock-") as scratch:
        for chosen in (diffs, diffs[-1:]):
            with suppress(EvallockError):
                tree = StagedTree.of(tree_of(project, case), Path(scratch))
                for diff in chosen:
                    tree = with_case_patch(tree, case, diff, case_patch(project, diff))
                return decode(tree.read(path) or b"")
    return ""
