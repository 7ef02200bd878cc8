"""Holding a patch's tests to those of the case's own version, which is the control.

A pass does at least what the control did, and a failure counts only if the control has none.
"""

from collections import Counter

from evallock.errors import EvallockError
from evallock.grading.tests.findings import reason_for
from evallock.grading.tests.results import TestResult
from evallock.grading.tests.single_tests import UNNAMED
from evallock.host.processes import Budget
from evallock.project.schema import Case
from evallock.verdicts import Outcome

_QUOTED = 3000
# A limit that the control is not this far inside says little about a patch.
_TIME_MARGIN, _MEMORY_MARGIN = 3, 1.25


def held_to(result: TestResult, control: TestResult | None) -> Outcome:
    """Without a control that passed, a pass may only be of the usual kind."""
    if not result.has_passed:
        return result.outcome
    is_known = control is not None and control.has_passed
    usual = control if control and is_known else TestResult(result.outcome)
    for ending in result.endings:
        is_odd = ending.is_suspect or (is_known and not ending.is_clean)
        if is_odd and ending not in usual.endings:
            return _short(f"unlike with the case's own code, {ending.program} {ending.how}")
    for ending in Counter(usual.endings) - Counter(result.endings):
        if ending.is_clean:
            return _short(f"with the case's own code {ending.program} {ending.how}, and not here")
    if lost := Counter(usual.singles) - Counter(result.singles):
        names = tuple(name for name in lost if name != UNNAMED)
        what = names[0] if names else f"{lost[UNNAMED]} of its tests"
        return Outcome("fail", "early-exit", f"{what} did not run and pass", tests=names)
    for finding in Counter(result.findings) - Counter(usual.findings) if is_known else ():
        if reason_for(finding) == "leak":
            return Outcome("fail", "leak", f"more blocks than with the case's own code, {finding}")
    return result.outcome


def require_fair_limits(case: Case, failure: Outcome, control: TestResult, budget: Budget) -> None:
    is_tight = {
        "timeout": control.seconds * _TIME_MARGIN > budget.seconds,
        "memory": control.peak_bytes * _MEMORY_MARGIN > budget.memory_bytes,
    }
    if control.has_passed and is_tight.get(failure.reason or ""):
        what = f"a test comes close to its {failure.reason} limit"
        raise no_verdict(case, what, "Raise it under `limits` in the case.")


def no_verdict(case: Case, what: str, words: str | Outcome) -> "ControlFailure":
    """Editors and runs keep the first line alone, so only the rest may quote the oracle."""
    version = "even with its reference fix" if case.reference else "without any patch"
    said = words if isinstance(words, str) else words_of(words)
    failure = ControlFailure(f"case `{case.id}`: {what} {version}, so there is no verdict.\n{said}")
    failure.tests = () if isinstance(words, str) else words.tests
    return failure


def words_of(failure: Outcome) -> str:
    words = failure.detail[:_QUOTED]
    return words if failure.message in words else f"{failure.message}\n{words}".strip()


class ControlFailure(EvallockError):
    """The case's own version fails, so the case or the machine is at fault."""

    tests: tuple[str, ...] = ()


def _short(message: str) -> Outcome:
    return Outcome("fail", "early-exit", message)
