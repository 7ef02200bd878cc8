"""What each grade says about the case that produced it."""

from collections import Counter
from collections.abc import Sequence

from evallock.audit.probes import Probe
from evallock.audit.results import Check, Proof
from evallock.project.schema import Canary
from evallock.text import plural
from evallock.verdicts import Grade, Outcome, Verdict

NO_REFERENCE = Proof(
    "reference",
    "failed",
    "no canary expects PASS, so nothing shows that the case can be solved",
    "Add the reference fix to `canaries`.",
)


def unpatched_proof(grade: Grade) -> Proof:
    if grade.verdict in (Verdict.FAIL_BOTH, Verdict.UNFIXED):
        return Proof("unpatched", "ok", f"the unpatched code gets {_described(grade)}")
    if grade.verdict in (Verdict.BAD_PATCH, Verdict.TAMPERED):
        message = f"the unpatched code gets {grade.verdict}"
        return Proof("unpatched", "failed", message, detail=grade.message)
    if grade.verdict is Verdict.BROKE_TESTS:
        advice = "List a test that shows the fault."
        return Proof("unpatched", "failed", "the unpatched code passes `fail_to_pass`", advice)
    outcomes = {"the visible test": grade.visible, "the oracle": grade.hidden}
    passed = " and ".join(name for name, outcome in outcomes.items() if outcome.status == "pass")
    advice = "Add a check that shows the fault."
    return Proof("unpatched", "failed", f"the unpatched code passes {passed}", advice)


def canary_proof(canary: Canary, grade: Grade, line: int) -> Proof:
    is_reference = canary.expect is Verdict.PASS
    check: Check = "reference" if is_reference else "canary"
    message = f"{canary.patch} gets {_described(grade)}"
    if grade.meets(canary.expect):
        return Proof(check, "ok", message, line=line)
    if grade.verdict is Verdict.BAD_PATCH:
        advice = "Write the patch again for today's sources."
    elif grade.hidden.status == "pass" and not is_reference:
        advice = "The oracle misses this fault. Strengthen it."
    else:
        advice = f"See why with `evallock grade {canary.patch}`."
    message += f", and expects {canary.expect}"
    return Proof(check, "failed", message, advice, line, _why(grade))


def uninit_proof(grade: Grade, line: int) -> Proof:
    if grade.verdict is Verdict.PASS:
        return Proof("uninit", "ok", "the reference passes under Valgrind", line=line)
    message = f"under Valgrind, the reference gets {_described(grade)}"
    if "uninit" not in (grade.visible.reason, grade.hidden.reason):
        return Proof("uninit", "warning", message, line=line, detail=_why(grade))
    advice = "The reference or a test reads memory that was never set."
    return Proof("uninit", "failed", message, advice, line, _why(grade))


def repeats_proof(grades: Sequence[Sequence[Grade]]) -> Proof:
    for repeated in grades:
        verdicts = Counter(grade.verdict for grade in repeated)
        if len(verdicts) > 1:
            seen = ", ".join(f"{verdict} {plural(n, 'time')}" for verdict, n in verdicts.items())
            advice = "Take clocks, unseeded randomness and thread timing out of the tests."
            return Proof("repeats", "failed", f"{repeated[0].patch} got {seen}", advice)
    return Proof("repeats", "ok", f"every verdict held {plural(len(grades[0]), 'time')}")


def oracle_proof(canaries: Sequence[Grade], new_statements: int | None, line: int) -> Proof:
    """`new_statements` is None where there is no visible test to compare with."""
    if new_statements is None:
        message = "there is no visible test, so no patch can be OVERFIT"
        return Proof("oracle", "warning", message, line=line)
    if caught := [grade.patch for grade in canaries if grade.verdict is Verdict.OVERFIT]:
        return Proof("oracle", "ok", f"only the oracle catches {caught[0]}", line=line)
    if new_statements:
        message = f"the oracle has {plural(new_statements, 'statement')} of its own"
        return Proof("oracle", "ok", message, line=line)
    advice = "Add inputs that the visible test lacks, and a canary that expects OVERFIT."
    return Proof("oracle", "failed", "the oracle adds nothing to the visible test", advice, line)


def sanitizer_proof(probe: Probe, grade: Grade) -> Proof:
    if grade.hidden.reason == probe.reason:
        return Proof("sanitizer", "ok", f"`{probe.sanitizer}` catches {probe.fault}")
    message = f"`{probe.sanitizer}` does not report {probe.fault} on this machine"
    advice = "Look for a flag in `cxxflags` that turns it off, or try another compiler."
    return Proof("sanitizer", "failed", message, advice, detail=_why(grade))


def _failures(grade: Grade) -> list[Outcome]:
    return [outcome for outcome in (grade.visible, grade.hidden) if outcome.status == "fail"]


def _described(grade: Grade) -> str:
    reasons = dict.fromkeys(str(outcome.reason) for outcome in _failures(grade))
    return f"{grade.verdict} ({', '.join(reasons)})" if reasons else str(grade.verdict)


def _why(grade: Grade) -> str:
    return grade.message or next((outcome.message for outcome in _failures(grade)), "")
