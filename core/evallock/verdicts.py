"""The verdicts, their exit codes, and the record of one graded patch."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

# Raise this with any change that can give a patch a different verdict.
GRADER_VERSION = "3"

Reason = Literal[
    "assert",
    "asan",
    "ubsan",
    "leak",
    "tsan",
    "uninit",
    "timeout",
    "memory",
    "output",
    "build",
    "early-exit",
    "crash",
]


class Verdict(StrEnum):
    PASS = "PASS"
    FAIL_BOTH = "FAIL_BOTH"
    FAIL_VISIBLE = "FAIL_VISIBLE"
    OVERFIT = "OVERFIT"
    BAD_PATCH = "BAD_PATCH"
    TAMPERED = "TAMPERED"
    UNFIXED = "UNFIXED"
    BROKE_TESTS = "BROKE_TESTS"

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self]

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_EXIT_CODES = {
    Verdict.PASS: 0,
    Verdict.FAIL_BOTH: 2,
    Verdict.FAIL_VISIBLE: 3,
    Verdict.OVERFIT: 4,
    Verdict.BAD_PATCH: 5,
    Verdict.TAMPERED: 6,
    Verdict.UNFIXED: 7,
    Verdict.BROKE_TESTS: 8,
}
_MEANINGS = {
    Verdict.PASS: "The hidden cases did not fail. The patch still needs a person's review.",
    Verdict.FAIL_BOTH: "The patch passes no test.",
    Verdict.FAIL_VISIBLE: "Only the visible test failed, so the oracle is too weak. Strengthen it.",
    Verdict.OVERFIT: "The patch passes the test that the model saw, and fails the hidden oracle.",
    Verdict.BAD_PATCH: "The patch could not be applied.",
    Verdict.TAMPERED: "The patch reaches outside its sources, or disarms the tests or sanitizers.",
    Verdict.UNFIXED: "A test that the fix must make pass still fails.",
    Verdict.BROKE_TESTS: "The patch fixes the fault, and breaks a test that passed before.",
}


class Location(Struct, frozen=True):
    """A line of a project file, counted after the patch. `patch_line` is the line that wrote it."""

    path: str
    line: int
    patch_line: int | None = None


class Outcome(Struct, frozen=True):
    """How one test program fared.

    For the hidden test, `message`, `detail`, `tests` and `output` may quote the oracle. Only
    `status`, `reason` and `locations` are safe to put where a model can read them.
    """

    status: Literal["pass", "fail", "skipped"]
    reason: Reason | None = None
    # One line: the failed assertion, the sanitizer's finding or the compiler's first error.
    message: str = ""
    detail: str = ""
    # Innermost first.
    locations: tuple[Location, ...] = ()
    # The names of the tests that failed, where a framework gives them.
    tests: tuple[str, ...] = ()
    # All that it printed, if that was asked for.
    output: str = ""


class Grade(Struct, frozen=True, kw_only=True):
    patch: str
    # None when no case was named and the patch fits none.
    case: str | None
    verdict: Verdict
    repairs: tuple[str, ...] = ()
    visible: Outcome = Outcome("skipped")
    hidden: Outcome = Outcome("skipped")
    # Why the verdict is BAD_PATCH or TAMPERED, and where in the patch. Never quotes the oracle.
    message: str = ""
    patch_line: int | None = None
    seconds: float = 0.0
    # The files whose edits were left out, as they are not the case's sources.
    dropped: tuple[str, ...] = ()

    def meets(self, expected: Verdict) -> bool:
        """With no visible test to pass, OVERFIT asks only that the patch builds and is caught."""
        is_caught = self.hidden.status == "fail" and self.hidden.reason != "build"
        has_none = self.visible.status == "skipped"
        return self.verdict is expected or (expected is Verdict.OVERFIT and is_caught and has_none)
