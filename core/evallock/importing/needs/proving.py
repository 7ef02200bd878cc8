"""A need is proved by renaming it in the reference: if the tests still pass, it is none."""

import re
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from evallock.cpp.lexer import is_code
from evallock.grading import CaseBundle, Grader
from evallock.grading.applying import Edit, edit_of
from evallock.grading.repository.versions import Versions
from evallock.grading.tools import Progress, unwatched
from evallock.importing.needs.suspects import PossibleNeed, suspects_in, words_of_tests
from evallock.patches import unified_diff
from evallock.project.mentions import gives, has_whole
from evallock.project.needs import Offered, brought_in, needs_text
from evallock.text import decode
from evallock.text.hunks import hunks_between
from evallock.verdicts import Grade, Verdict


class FoundNeeds(NamedTuple):
    needs: tuple[str, ...]
    # What the fix and the tests share, though the tests pass with another name for it.
    cleared: tuple[str, ...]
    offered: Offered
    # The words that the tests use.
    used: set[str]

    def text_for(self, task: str) -> str:
        """The declarations and texts that this task lacks."""
        return needs_text([x for x in self.needs if not gives(task, x)], self.offered, self.used)


def find_needs(
    grader: Grader,
    bundle: CaseBundle,
    progress: Progress = unwatched,
    wait: Callable[[Future[Grade]], Grade] = Future.result,
) -> FoundNeeds:
    """For a case whose reference passes. With nothing in common, it builds nothing."""
    assert bundle.case.reference is not None
    fix = edit_of(bundle, decode(bundle.files[bundle.case.reference.patch]))
    tests, whole, suspects = _suspects(bundle, fix)
    unpatched = cache(lambda: wait(grader.submit(bundle, None)))
    if any(suspect.kind in ("member", "signature") for suspect in suspects):
        # Tests that build without the fix call nothing new by a name that the tree has.
        builds = unpatched().hidden.reason != "build"
        suspects = [x for x in suspects if not builds or x.kind in ("new", "borrowed")]
    # A new name makes no race and no unset value, and Valgrind can take many minutes to show that.
    submit = partial(grader.submit, bundle, adds_checks=False)
    grades = [
        submit(_as_diff(fix, x.renamed), name=x.need) if x.renamed else None for x in suspects
    ]
    needs = []
    for done, (suspect, grade) in enumerate(zip(suspects, grades, strict=True)):
        progress("Renaming what only the fix and its tests know", done, len(suspects))
        if _is_needed(suspect, wait(grade) if grade else None, unpatched, fix, whole):
            needs.append(suspect.need)
    cleared = tuple(x.need for x in suspects if x.need not in needs)
    return FoundNeeds(
        tuple(needs), cleared, brought_in(*fix) if needs else {}, words_of_tests(tests)
    )


def _as_diff(fix: Edit, files: dict[str, str | None]) -> str:
    return unified_diff(dict.fromkeys(files) | fix.before, files)


def _is_needed(
    suspect: PossibleNeed,
    renamed: Grade | None,
    unpatched: Callable[[], Grade],
    fix: Edit,
    tests: Mapping[str, str],
) -> bool:
    if renamed and renamed.hidden.status == "pass":
        return False
    if suspect.kind == "new":
        return True
    if renamed and renamed.verdict not in (Verdict.BAD_PATCH, Verdict.TAMPERED):
        failure = renamed.hidden
        # A rename that breaks the fix itself says nothing of the tests.
        is_in_tests = bool(failure.locations) and failure.locations[0].path not in fix.after
        if is_in_tests or (suspect.kind == "borrowed" and failure.reason != "build"):
            return True
    failure = unpatched().hidden
    errors = re.findall(r"(?m)\berror: .*", failure.detail) if failure.reason == "build" else []
    # A function that is only missing from the link has been declared as the tests call it.
    said = [x for x in (failure.message, *errors) if not re.search("undefined (?:ref|sym)", x)]
    # An error about a function's result, or about a conversion, may not name the function.
    for path, line in re.findall(r"(\S+?):(\d+):\d+: error: ", failure.detail):
        if suspect.kind == "signature" and path in tests:
            said += tests[path].split("\n")[int(line) - 1 : int(line)]
    return suspect.kind != "borrowed" and has_whole("\n".join(said), suspect.need)


def _suspects(
    bundle: CaseBundle, fix: Edit
) -> tuple[Mapping[str, str], Mapping[str, str], Sequence[PossibleNeed]]:
    """With the text that the oracle adds, and its whole files. What is visible is no need."""
    case = bundle.case
    if bundle.tree is None:
        canaries = {canary.patch for canary in case.canaries}
        texts = {x: decode(y) for x, y in bundle.files.items() if x not in {case.prompt, *canaries}}
        tests = whole = {path: text for path, text in texts.items() if path in bundle.secret}
        public = "\n".join(text for path, text in texts.items() if path not in tests)
        visible = "\n".join(texts[path] for path in case.visible_files if path not in tests)

        def known(words: Collection[str]) -> Collection[str]:
            return {word for word in words if has_whole(public, word)}

        found = suspects_in(fix, tests, known)
    else:
        visible = decode(bundle.files[case.visible_patch]) if case.visible_patch else ""
        with tempfile.TemporaryDirectory(prefix="evallock-") as scratch:
            versions = Versions(bundle, Path(scratch))
            old, new = versions.public, versions.hidden
            tests = {x: _added(old.read(x), new.read(x)) for x in sorted(new.changed_from(old))}
            whole = {x: decode(new.read(x) or b"") for x in tests if is_code(x)}
            found = suspects_in(fix, tests, old.files_with)
    shown = f"```\n{visible}\n```"  # As code, in which a comment is prose.
    return tests, whole, [suspect for suspect in found if not gives(shown, suspect.need)]


def _added(old: bytes | None, new: bytes | None) -> str:
    hunks = (
        hunks_between(decode(old or b""), decode(new or b"")) if b"\0" not in (new or b"") else []
    )
    return "\n".join(line.rstrip("\n") for hunk in hunks for line in hunk.new)
