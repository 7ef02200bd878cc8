"""What `strengthen` and `audit` found, on the lines of the oracle and of the reference fix.

A finding says only what kind of thing is there. The code is in the mark's `quote`, for a hover.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from textwrap import dedent
from typing import TYPE_CHECKING, NamedTuple

from evallock.editing.views import View, document, heading, prose, quoted
from evallock.project import Case, Project
from evallock.project.findings import Finding, Severity
from evallock.strengthen import store
from evallock.strengthen.proposals import CaseProposal, Dispute, NewCheck, SurvivingMutant
from evallock.text import first_words, plural, some_of

if TYPE_CHECKING:
    from evallock.audit.results import CaseAudit, Mutation

WEAKNESSES = frozenset({"mutant", "unreached", "new-check", "dispute"})
_EITHER_SIDE = (
    "Either side may be wrong. Accept a dispute if the reference is right: it becomes a check, "
    "which those replies fail. Otherwise dismiss it."
)
_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")


class Decision(NamedTuple):
    """Checks or a dispute, which one action accepts or dismisses."""

    label: str
    ids: tuple[str, ...]


class Weakness(NamedTuple):
    finding: Finding
    case: str
    quote: str
    # The first is the likeliest: all of the checks, or the first dispute.
    decisions: tuple[Decision, ...] = ()


class Weaknesses:
    """Both results are stored outside the project, so no snapshot notices a new one."""

    def __init__(self) -> None:
        self._stamps: dict[str, tuple[int, int]] = {}
        self._audits: dict[str, Mutation] = {}
        self._by_path: dict[str, tuple[str | None, list[Weakness]]] = {}

    def are_outdated(self, project: Project, opened: Collection[str]) -> bool:
        return _stamps(project) != self._stamps or _audits(project, opened) != self._audits

    def update(self, project: Project, opened: Collection[str]) -> list[Finding]:
        self._stamps, self._audits = _stamps(project), _audits(project, opened)
        marks: defaultdict[str, list[Weakness]] = defaultdict(list)
        for name in sorted({x.removesuffix(".json") for x in self._stamps} | self._audits.keys()):
            proposal = store.stored_proposal(project, name)
            for mark in _marks(project, name, proposal, self._audits.get(name)):
                marks[mark.finding.path].append(mark)
        self._by_path = {x: (project.snapshot.digest(x), found) for x, found in marks.items()}
        return [mark.finding for found in marks.values() for mark in found]

    def within(self, project: Project, path: str) -> list[Weakness]:
        digest, marks = self._by_path.get(path, (None, []))
        return marks if marks and project.snapshot.digest(path) == digest else []


def proposal_headline(proposal: CaseProposal) -> str:
    found = plural(len(proposal.checks), "new check")
    found += f", {plural(len(proposal.disputes), 'dispute')}" * bool(proposal.disputes)
    count, mutants = proposal.mutants, ""
    if count.total:
        after = f", and {count.killed_after} with the new checks" * (
            count.killed_after > count.killed_before
        )
        mutants = (
            f" The oracle fails {count.killed_before} of {plural(count.total, 'mutant')}{after}."
        )
    return f"{proposal.case}: {found}.{mutants}"


def proposal_view(proposal: CaseProposal) -> View:
    blocks = [heading(1, f"Strengthening {proposal.case}"), prose(proposal_headline(proposal))]
    blocks += map(prose, proposal.notes)
    if proposal.disputes:
        blocks += [heading(2, "Disputes"), _EITHER_SIDE]
        blocks += (quoted(_dispute_text(dispute)) for dispute in proposal.disputes)
    if proposal.checks:
        blocks += [heading(2, "New checks"), "Accept them only if the task asks for these results."]
        blocks.append(quoted("\n".join(map(_check_text, proposal.checks)), "cpp"))
    for suspicion in proposal.suspicions:
        blocks += [heading(2, "Suspect"), prose(suspicion.message), quoted(suspicion.detail)]
    if proposal.survivors:
        lines = map(_survivor_text, proposal.survivors)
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


def _audits(project: Project, opened: Collection[str]) -> "dict[str, Mutation]":
    """Only where the fix is open: an audit of a whole set would bury every other finding."""
    cases = [x for x in project.cases.values() if x.reference and x.reference.patch in opened]
    if not cases:
        return {}
    from evallock.audit.stored import stored_mutation

    return {case.id: found for case in cases if (found := stored_mutation(project, case))}


def _marks(
    project: Project, case_id: str, proposal: CaseProposal | None, audit: "Mutation | None"
) -> Iterator[Weakness]:
    if proposal:
        yield from _on_oracle(project, project.cases[case_id], proposal)
    if proposal or audit:
        on_fix = _on_fix(project, project.cases[case_id], proposal, audit)
        yield from sorted(on_fix, key=lambda mark: mark.finding.line)


def _at(place: tuple[str, int], code: str, message: str, advice: str = "") -> Finding:
    path, line = place
    severity: Severity = "hint" if code == "new-check" else "warning"
    return Finding(
        code=code, severity=severity, path=path, line=line, message=message, advice=advice
    )


def _on_oracle(project: Project, case: Case, proposal: CaseProposal) -> Iterator[Weakness]:
    disputes_at: defaultdict[tuple[str, int], list[Dispute]] = defaultdict(list)
    for dispute in proposal.disputes:
        disputes_at[_place_of(project, case, dispute.check)].append(dispute)
    for place, disputes in disputes_at.items():
        inputs = plural(len(disputes), "new input")
        message = f"on {inputs}, the reference of {case.id} and a passing reply differ"
        each = tuple(Decision(f"the disputed {_named(x.check)}", (x.id,)) for x in disputes)
        quote = "\n".join(map(_dispute_text, disputes))
        yield Weakness(_at(place, "dispute", message), case.id, quote, each)
    checks_at: defaultdict[tuple[str, int], list[NewCheck]] = defaultdict(list)
    for check in proposal.checks:
        checks_at[_place_of(project, case, check)].append(check)
    for place, checks in checks_at.items():
        count = plural(len(checks), "new check")
        own = [Decision(_named(check), (check.id,)) for check in checks]
        together = [Decision(count, tuple(x.id for x in checks))] * (len(checks) > 1)
        finding = _at(place, "new-check", f"{count} for {case.id} would go after this line")
        yield Weakness(finding, case.id, "\n".join(map(_check_text, checks)), (*together, *own))


def _on_fix(
    project: Project, case: Case, proposal: CaseProposal | None, audit: "Mutation | None"
) -> Iterator[Weakness]:
    if case.reference is None:
        return
    fix = case.reference.patch
    diff = project.snapshot.text(fix)
    unreached = {(x.path, x.line): x.patch_line for x in audit.unreached} if audit else {}
    for line in sorted({row or line_in_diff(diff, *place) for place, row in unreached.items()}):
        message = f"no test of {case.id} runs this line"
        advice = "Add a check that does, or run `evallock strengthen`."
        yield Weakness(_at((fix, line), "unreached", message, advice), case.id, "")
    # A proposal also knows which of them its checks fail, so it has the last word.
    audited = (
        (SurvivingMutant(x.path, x.line, x.change, "") for x in audit.survivors) if audit else ()
    )
    proposed = proposal.survivors if proposal else ()
    by_line: defaultdict[int, list[SurvivingMutant]] = defaultdict(list)
    for each in {(x.path, x.line, x.change): x for x in (*audited, *proposed)}.values():
        if (each.path, each.line) not in unreached:
            by_line[line_in_diff(diff, each.path, each.line)].append(each)
    for line, survivors in by_line.items():
        caught = sum(survivor.is_killed_by_new_checks for survivor in survivors)
        message = f"the oracle of {case.id} passes {plural(len(survivors), 'mutant')} of this code"
        message += f", and the new checks fail {caught}" * bool(caught)
        advice = "Run `evallock strengthen` for new checks." * (proposal is None)
        quote = "\n".join(map(_survivor_text, survivors))
        yield Weakness(_at((fix, line), "mutant", message, advice), case.id, quote)


def first_decision(project: Project, proposal: CaseProposal) -> tuple[str, int] | None:
    marks = _on_oracle(project, project.cases[proposal.case], proposal)
    return next(((mark.finding.path, mark.finding.line) for mark in marks), None)


def first_weak_spot(project: Project, audit: "CaseAudit") -> tuple[str, int] | None:
    marks = _on_fix(project, project.cases[audit.case], None, audit.mutation)
    return min(((mark.finding.path, mark.finding.line) for mark in marks), default=None)


def _place_of(project: Project, case: Case, check: NewCheck) -> tuple[str, int]:
    if case.hidden_patch is None:
        return check.path, check.line
    diff = project.snapshot.text(case.hidden_patch)
    return case.hidden_patch, line_in_diff(diff, check.path, check.line)


def _named(check: NewCheck) -> str:
    return f"`{first_words(check.code, 60)}`"


def _check_text(check: NewCheck) -> str:
    return f"// It {check.reason}.\n" * bool(check.reason) + dedent(check.code)


def _dispute_text(dispute: Dispute) -> str:
    sides = [f"{dispute.reference}: the reference, and {dispute.with_reference} of the replies"]
    sides += (f"{other.result}: {some_of(other.replies, 3)}" for other in dispute.others)
    return "\n  ".join([dispute.input, *sides])


def _survivor_text(survivor: SurvivingMutant) -> str:
    caught = " (the new checks fail it)" * survivor.is_killed_by_new_checks
    return f"{survivor.path}:{survivor.line}: {survivor.change}{caught}"
