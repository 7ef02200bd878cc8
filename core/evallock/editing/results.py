"""A grade or an audit as remarks on lines. Assistants read those, so none quotes an oracle."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from evallock.project import Case, Project
from evallock.project.findings import Finding, Severity
from evallock.repositories.roles import Sources
from evallock.text import plural, some_of
from evallock.verdicts import Grade, Location, Outcome, Reason, Verdict

if TYPE_CHECKING:
    from evallock.audit import CaseAudit

WHY_IT_FAILED, AUDIT_DETAILS = "Why it failed", "Details of the audit"
# A sanitizer's finding or a limit is no act of the test, which only ran the patch's code.
_FAILURES: dict[Reason, str] = {
    "assert": "An assertion failed when {} ran",
    "asan": "AddressSanitizer found a memory error when {} ran",
    "ubsan": "UndefinedBehaviorSanitizer found undefined behaviour when {} ran",
    "leak": "Memory was leaked when {} ran",
    "tsan": "ThreadSanitizer found a data race when {} ran",
    "uninit": "Uninitialized memory was read when {} ran",
    "timeout": "Time ran out when {} ran",
    "memory": "Memory ran out when {} ran",
    "output": "There was too much output when {} ran",
    "build": "The patched code did not build with {}",
    "early-exit": "The program ended early when {} ran",
    "crash": "The program crashed when {} ran",
}
_FAULTS_OF_THE_PATCH: dict[Reason, str] = {
    "asan": "The patched code has a memory error (AddressSanitizer), which {} brought out",
    "ubsan": (
        "The patched code has undefined behaviour (UndefinedBehaviorSanitizer), "
        "which {} brought out"
    ),
}

_TESTS_NAMED = 3


class RelatedLine(NamedTuple):
    path: str
    line: int
    what: str


class Remark(NamedTuple):
    finding: Finding
    links: tuple[RelatedLine, ...] = ()


def case_state(project: Project, case_id: str) -> object:
    """Equal for two projects only if a result for the case holds in both."""
    if case_id not in project.cases:
        return None
    file = project.case_file(project.cases[case_id])
    digests = {x: project.digest(x) for x in (file.path, *file.public, *file.secret)}
    return project.settings.toolchain, project.settings.limits, digests


def grade_remarks(case: Case, grade: Grade) -> list[Remark]:
    """The verdict first, then each failure at the line of the patch that caused it."""

    def on_patch(code: str, line: int, message: str, advice: str = "") -> Finding:
        severity: Severity = "hint" if grade.verdict is Verdict.PASS else "error"
        return Finding(
            code=code,
            severity=severity,
            path=grade.patch,
            line=line,
            message=message,
            advice=advice,
        )

    details: list[str] = []
    links: list[RelatedLine] = []
    causes: dict[tuple[int, Reason], Remark] = {}
    hidden = "a test that passed before" if grade.verdict is Verdict.BROKE_TESTS else "the oracle"
    for name, outcome in (("the visible test", grade.visible), (hidden, grade.hidden)):
        if outcome.status != "fail" or outcome.reason is None:
            continue
        what = what_failed(case, outcome, name)
        link = tuple(_test_line(case, outcome, what))
        if case.repository:  # Its files are those of a commit, so there is none to open.
            what, link = what + "".join(f" ({x.path}:{x.line})" for x in link), ()
        details.append(f"{what}: {outcome.message}" if outcome is grade.visible else f"{what}.")
        links += link
        if line := next(filter(None, (place.patch_line for place in outcome.locations)), None):
            cause = Remark(on_patch(outcome.reason, line, details[-1]), link)
            causes.setdefault((line, outcome.reason), cause)
    details += [f"Repaired: {repair}." for repair in grade.repairs]
    if grade.dropped:
        details.append(f"Left out, as no source of the case: {some_of(grade.dropped)}.")
    headline = f"{grade.verdict} on {case.id}: {grade.message or grade.verdict.meaning}"
    verdict = on_patch(grade.verdict, grade.patch_line or 1, headline, "\n".join(details))
    return [Remark(verdict, tuple(links)), *causes.values()]


def what_failed(case: Case, outcome: Outcome, whole: str) -> str:
    """`whole` stands for the tests where the case's own lists name none that failed."""
    assert outcome.reason is not None
    is_patchs = any(x.patch_line or is_source(case, x) for x in outcome.locations[:1])
    wordings = _FAILURES | _FAULTS_OF_THE_PATCH if is_patchs else _FAILURES
    names = _listed_tests(case, outcome)
    tests = f"the test{'s' * (len(names) > 1)} {some_of(names, _TESTS_NAMED)}"
    return wordings[outcome.reason].format(tests if names else whole)


def _listed_tests(case: Case, outcome: Outcome) -> list[str]:
    """Any other name of a test is known only to the oracle."""
    listed = {*case.fail_to_pass, *case.pass_to_pass}
    names = (x if x in listed else x.partition("::")[0] for x in outcome.tests)
    return [name for name in dict.fromkeys(names) if name in listed]


def audit_remarks(audit: "CaseAudit") -> list[Remark]:
    """The conclusion first, then each proof that did not hold."""

    def on_case(severity: Severity, line: int, message: str, advice: str) -> Remark:
        return Remark(
            Finding(
                code="audit",
                path=audit.path,
                severity=severity,
                line=line,
                message=message,
                advice=advice,
            )
        )

    more = f'The action "{AUDIT_DETAILS}" shows more.'
    doubts = [
        on_case(
            "warning" if x.status == "warning" else "error",
            x.line,
            x.message,
            x.advice if x.advice and "`evallock grade" not in x.advice else more,
        )
        for x in audit.proofs
        if x.status not in ("ok", "skipped")
    ]
    held = f"{sum(proof.status == 'ok' for proof in audit.proofs)} of {len(audit.proofs)}"
    state = f"is sound{_weak_spots(audit)}"
    state = state if audit.sound else f"is not shown to be sound: {held} checks held"
    return [on_case("hint", 1, f"{audit.case} {state}.", ""), *doubts]


def _weak_spots(audit: "CaseAudit") -> str:
    """Sound must not be read as strong."""
    if (found := audit.mutation) is None:
        return ""
    passed, missed = found.tried_on_fix - found.killed_on_fix, len(found.unreached)
    gaps = [f"passes {passed} of {plural(found.tried_on_fix, 'mutant')}"] * bool(passed)
    gaps += [f"misses {plural(missed, 'line')}"] * bool(missed)
    return f", but its oracle {' and '.join(gaps)} of the fix" if gaps else ""


def _test_line(case: Case, outcome: Outcome, what: str) -> Iterator[RelatedLine]:
    """The innermost place outside the sources, whose lines the patch has moved."""
    places = [place for place in outcome.locations if not is_source(case, place)]
    return (RelatedLine(place.path, place.line, f"{what}.") for place in places[:1])


def is_source(case: Case, place: Location) -> bool:
    return place.path in (Sources(case.sources) if case.repository else case.editable)
