"""An audit, for a terminal."""

import posixpath
from collections.abc import Sequence

from evallock.audit.results import CaseAudit, Mutation, Status
from evallock.console.output import Style, say
from evallock.errors import EvallockError
from evallock.text import plural

_STYLES: dict[Status, Style] = {
    "ok": "green",
    "skipped": "dim",
    "warning": "yellow",
    "failed": "red",
    "error": "red",
}


def print_audit(audit: CaseAudit, folder: str, *, verbose: bool) -> None:
    """`folder` leads from the reader's folder to the project."""
    say((audit.case, "bold"), ": ", ("sound", "green") if audit.sound else (_state(audit), "red"))
    path = posixpath.normpath(posixpath.join(folder, audit.path))
    for proof in audit.proofs:
        if proof.status == "ok" and not verbose:
            continue
        place = f"{path}:{proof.line}: " if proof.status in ("failed", "warning") else ""
        say((f"  {proof.status:8}", _STYLES[proof.status]), place, proof.message)
        for line in [*proof.detail.splitlines(), *proof.advice.splitlines()]:
            say(" " * 10, line)
    if audit.mutation is not None:
        _print_mutation(audit.mutation)


def print_summary(audits: Sequence[CaseAudit]) -> None:
    if all(audit.sound for audit in audits):
        say((f"Audited {plural(len(audits), 'case')}: all sound.", "green"))
    for state in ("unsound", "not audited"):
        if names := [audit.case for audit in audits if not audit.sound and _state(audit) == state]:
            count = f"{len(names)} of {plural(len(audits), 'case')}"
            say((f"{count} {state}: {', '.join(names)}", "red"))


def audit_exit_code(audits: Sequence[CaseAudit]) -> int:
    statuses = {proof.status for audit in audits for proof in audit.proofs}
    return EvallockError.exit_code if "error" in statuses else int("failed" in statuses)


def _state(audit: CaseAudit) -> str:
    return "unsound" if any(proof.status == "failed" for proof in audit.proofs) else "not audited"


def _print_mutation(mutation: Mutation) -> None:
    built = mutation.killed + len(mutation.survivors)
    notes = [f"{mutation.invalid} more did not build"] * bool(mutation.invalid)
    notes += [f"{mutation.untried} are beyond --max-mutants"] * bool(mutation.untried)
    say("  mutants ", "; ".join([f"the oracle fails {mutation.killed} of {built}", *notes]))
    for survivor in mutation.survivors:
        say(("\n  survived ", "yellow"), f"{survivor.path}:{survivor.line}: {survivor.change}")
        say(survivor.diff.removesuffix("\n"))
