"""What `strengthen` found, on the lines of the oracle and of the reference fix.

A finding says only what kind of thing is there. The code is in the mark's `quote`, for a hover.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from textwrap import dedent
from typing import NamedTuple

from evallock.editing.views import View, document, heading, prose, quoted
from evallock.project import Case, Project
from evallock.project.findings import Finding, Severity
from evallock.strengthen import store
from evallock.strengthen.proposals import CaseProposal, Dispute, NewCheck, SurvivingMutant
from evallock.text import first_words, plural, some_of

WEAKNESSES = frozenset({"mutant", "new-check", "dispute"})
_DECIDE = "Hover to see the code. The quick fixes accept or dismiss it."
_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")


class Decision(NamedTuple):
    """Checks or a dispute, which one action accepts or dismisses."""

    label: str
    ids: tuple[str, ...]


class Weakness(NamedTuple):
    finding: Finding
    case: str
    quote: str
    # The first covers all of them.
    decisions: tuple[Decision, ...] = ()


class Weaknesses:
    """Proposals are stored outside the project, so no snapshot notices a new one."""

    def __init__(self) -> None:
        self._stamps: dict[str, tuple[int, int]] = {}
        self._by_path: dict[str, tuple[str | None, list[Weakness]]] = {}

    def are_outdated(self, project: Project) -> bool:
        return _stamps(project) != self._stamps

    def update(self, project: Project) -> list[Finding]:
        self._stamps = _stamps(project)
        marks: defaultdict[str, list[Weakness]] = defaultdict(list)
        for name in self._stamps:
            if proposal := store.stored_proposal(project, name.removesuffix(".json")):
                for mark in _marks(project, proposal):
                    marks[mark.finding.path].append(mark)
        self._by_path = {x: (project.snapshot.digest(x), found) for x, found in marks.items()}
        return [mark.finding for found in marks.values() for mark in found]

    def within(self, project: Project, path: str) -> list[Weakness]:
        digest, marks = self._by_path.get(path, (None, []))
        return marks if marks and project.snapshot.digest(path) == digest else []


def proposal_headline(proposal: CaseProposal) -> str:
    found = (
        f"{plural(len(proposal.checks), 'new check')}, {plural(len(proposal.disputes), 'dispute')}"
    )
    count, mutants = proposal.mutants, ""
    if count.total:
        after = f", and {count.killed_after} with the new checks" * bool(proposal.checks)
        mutants = (
            f" The oracle fails {count.killed_before} of {plural(count.total, 'mutant')}{after}."
        )
    return f"{proposal.case}: {found}.{mutants}"


def proposal_view(proposal: CaseProposal) -> View:
    blocks = [heading(1, f"Strengthening {proposal.case}"), prose(proposal_headline(proposal))]
    blocks += map(prose, proposal.notes)
    if proposal.checks:
        blocks += [heading(2, "New checks"), "Accept them only if the task asks for these results."]
        blocks.append(quoted("\n".join(map(_check_text, proposal.checks)), "cpp"))
    for dispute in proposal.disputes:
        blocks += [heading(2, "A dispute, in which either side may be wrong")]
        blocks.append(quoted(_dispute_text(dispute)))
    for suspicion in proposal.suspicions:
        blocks += [heading(2, "Suspect"), prose(suspicion.message), quoted(suspicion.detail)]
    if proposal.survivors:
        lines = (f"{x.path}:{x.line}: {_survivor_text(x)}" for x in proposal.survivors)
        blocks += [heading(2, "Mutants that the oracle passes"), quoted("\n".join(lines))]
    return View(f"Strengthening {proposal.case}", document(*blocks))


def line_in_diff(diff: str, path: str, line: int) -> int:
    """The diff's line that is nearest to this line of the file that it makes."""
    best, is_ours, number = (float("inf"), 1), False, None
    rows = diff.removesuffix("\n").split("\n")
    for row, (above, text) in enumerate(zip(["", *rows], rows, strict=False), 1):
        if text.startswith("+++ ") and above.startswith("--- "):
            name = text[4:].partition("\t")[0].strip('"')
            is_ours, number = path in (name, name.partition("/")[2]), None
        elif hunk := _HUNK.match(text):
            number = int(hunk[1])
        elif is_ours and number is not None and text[:1] in (" ", "+", ""):
            best, number = min(best, (abs(number - line), row)), number + 1
    return best[1]


def _stamps(project: Project) -> dict[str, tuple[int, int]]:
    try:
        with os.scandir(store.proposals_folder(project)) as entries:
            stored = (entry for entry in entries if entry.name.endswith(".json"))
            return {entry.name: (entry.inode(), entry.stat().st_mtime_ns) for entry in stored}
    except OSError:
        return {}


def _marks(project: Project, proposal: CaseProposal) -> Iterator[Weakness]:
    case = project.cases[proposal.case]

    def at(place: tuple[str, int], code: str, severity: Severity, message: str) -> Finding:
        advice = "Hover to see the change." if code == "mutant" else _DECIDE
        path, line = place
        return Finding(
            code=code, severity=severity, path=path, line=line, message=message, advice=advice
        )

    by_place: defaultdict[tuple[str, int], list[NewCheck]] = defaultdict(list)
    for check in proposal.checks:
        by_place[_place_of(project, case, check)].append(check)
    for place, checks in by_place.items():
        count = plural(len(checks), "new check")
        own = [Decision(f"`{first_words(x.code, 60)}`", (x.id,)) for x in checks]
        together = [Decision(count, tuple(x.id for x in checks))] * (len(checks) > 1)
        finding = at(place, "new-check", "hint", f"{count} for {case.id} would go after this line")
        yield Weakness(finding, case.id, "\n".join(map(_check_text, checks)), (*together, *own))
    for dispute in proposal.disputes:
        votes = (
            f"{dispute.against_reference} of {dispute.against_reference + dispute.with_reference}"
        )
        message = f"on a new input, {votes} passing replies to {case.id} differ from the reference"
        finding = at(_place_of(project, case, dispute.check), "dispute", "warning", message)
        decision = Decision(f"the disputed `{first_words(dispute.check.code, 60)}`", (dispute.id,))
        yield Weakness(finding, case.id, _dispute_text(dispute), (decision,))
    fix = case.reference.patch if case.reference else ""
    by_line: defaultdict[int, list[SurvivingMutant]] = defaultdict(list)
    for survivor in proposal.survivors:
        by_line[line_in_diff(project.snapshot.text(fix), survivor.path, survivor.line)].append(
            survivor
        )
    for line, survivors in by_line.items():
        caught = sum(survivor.is_killed_by_new_checks for survivor in survivors)
        message = f"the oracle of {case.id} passes {plural(len(survivors), 'mutant')} of this line"
        message += f", and the new checks fail {caught}" * bool(caught)
        quote = "\n".join(map(_survivor_text, survivors))
        yield Weakness(at((fix, line), "mutant", "warning", message), case.id, quote)


def _place_of(project: Project, case: Case, check: NewCheck) -> tuple[str, int]:
    if case.hidden_patch is None:
        return check.path, check.line
    diff = project.snapshot.text(case.hidden_patch)
    return case.hidden_patch, line_in_diff(diff, check.path, check.line)


def _check_text(check: NewCheck) -> str:
    first, end, rest = dedent(check.code).partition("\n")
    return f"{first}  // {check.reason}{end}{rest}"


def _dispute_text(dispute: Dispute) -> str:
    sides = [f"{dispute.reference}: the reference, and {dispute.with_reference} of the replies"]
    sides += (f"{other.result}: {some_of(other.replies, 3)}" for other in dispute.others)
    return "\n  ".join([dispute.input, *sides])


def _survivor_text(survivor: SurvivingMutant) -> str:
    return survivor.change + " (the new checks fail it)" * survivor.is_killed_by_new_checks
