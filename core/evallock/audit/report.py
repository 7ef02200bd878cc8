"""An audit, for a terminal."""

import posixpath
from collections.abc import Sequence
from itertools import groupby

from evallock.audit.results import CaseAudit, Mutation, Status
from evallock.console.output import Style, say
from evallock.errors import EvallockError
from evallock.text import first_words, plural, some_of

_STYLES: dict[Status, Style] = {
    "ok": "green",
    "skipped": "dim",
    "warning": "yellow",
    "failed": "red",
    "error": "red",
}


def print_audit(
    audit: CaseAudit, folder: str, *, verbose: bool, lists_mutants: bool = False
) -> None:
    """`folder` leads from the reader's folder to the project."""
    state: tuple[str, Style] = ("sound", "green") if audit.sound else (_state(audit), "red")
    say(
        (audit.case, "bold"),
        ": ",
        state,
        *_strength(audit.mutation) * (audit.sound or bool(audit.mutation)),
    )
    path = posixpath.normpath(posixpath.join(folder, audit.path))
    for proof in audit.proofs:
        if proof.status == "ok" and not verbose:
            continue
        place = f"{path}:{proof.line}: " if proof.status in ("failed", "warning") else ""
        say((f"  {proof.status:8}", _STYLES[proof.status]), place, proof.message)
        for line in [*proof.detail.splitlines(), *proof.advice.splitlines()]:
            say(" " * 10, line)
    if audit.mutation is not None:
        _print_reach(audit.mutation)
        if lists_mutants:
            _print_mutants(audit.mutation)


def print_summary(audits: Sequence[CaseAudit]) -> None:
    if all(audit.sound for audit in audits):
        say((f"Audited {plural(len(audits), 'case')}: all sound.", "green"))
    if weak := [audit.case for audit in audits if _has_gaps(audit.mutation)]:
        say((f"Sound is not strong: a changed fix can pass in {some_of(weak)}.", "yellow"))
        say("`evallock audit --mutants` lists the changes, and `evallock strengthen` adds checks.")
    for state in ("unsound", "not audited"):
        if names := [audit.case for audit in audits if not audit.sound and _state(audit) == state]:
            count = f"{len(names)} of {plural(len(audits), 'case')}"
            say((f"{count} {state}: {', '.join(names)}", "red"))


def audit_exit_code(audits: Sequence[CaseAudit]) -> int:
    statuses = {proof.status for audit in audits for proof in audit.proofs}
    return EvallockError.exit_code if "error" in statuses else int("failed" in statuses)


def _state(audit: CaseAudit) -> str:
    return "unsound" if any(proof.status == "failed" for proof in audit.proofs) else "not audited"


def _strength(mutation: Mutation | None) -> list[str | tuple[str, Style]]:
    """Sound must not be read as strong."""
    if mutation is None:
        return [", strength not measured"]
    killed, tried = mutation.killed_on_fix, mutation.tried_on_fix
    words = f"its oracle fails {killed} of {plural(tried, 'mutant')} of the fix"
    words = words if tried else "its fix has no mutant to try"
    words += f", and misses {len(mutation.unreached)} of its lines" * bool(mutation.unreached)
    return ["; ", (words, "yellow") if _has_gaps(mutation) else words]


def _has_gaps(mutation: Mutation | None) -> bool:
    return bool(mutation and (mutation.unreached or mutation.killed_on_fix < mutation.tried_on_fix))


def _print_reach(mutation: Mutation) -> None:
    if mutation.fix_lines is None:
        say(("  skipped ", "dim"), "which lines the tests reach is unknown: its trial build fails")
    for path, group in groupby(mutation.unreached, key=lambda each: each.path):
        lines = [each.line for each in group]
        runs = [[*run] for _, run in groupby(enumerate(lines), key=lambda x: x[1] - x[0])]
        spans = ("-".join(dict.fromkeys([str(run[0][1]), str(run[-1][1])])) for run in runs)
        say(("  weak    ", "yellow"), f"no test reaches {path}:{', '.join(spans)}")


def _print_mutants(mutation: Mutation) -> None:
    built = mutation.killed + len(mutation.survivors)
    notes = [f"{mutation.invalid} more did not build"] * bool(mutation.invalid)
    notes += [f"{mutation.untried} are beyond --max-mutants"] * bool(mutation.untried)
    say("  mutants ", "; ".join([f"the oracle fails {mutation.killed} of {built}", *notes]))
    for survivor in mutation.survivors:
        note = "" if survivor.is_reached else " (no test reaches it)"
        change = first_words(survivor.change, 160)
        say(("  survived ", "yellow"), f"{survivor.path}:{survivor.line}: {change}{note}")
