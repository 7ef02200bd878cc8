"""A proposal, for the person at the terminal. It quotes the oracle."""

from itertools import groupby
from textwrap import dedent, indent

from evallock.console.output import say
from evallock.strengthen.proposals import CaseProposal, Dispute
from evallock.text import plural, some_of

_MOST_SURVIVORS = 5


def print_proposal(proposal: CaseProposal) -> None:
    if proposal.error:
        say((proposal.case, "bold"), ": ", ("cannot be strengthened", "red"), f": {proposal.error}")
        return
    found = [plural(len(proposal.checks), "new check")]
    found += [plural(len(proposal.disputes), "dispute")] * bool(proposal.disputes)
    effort = f" (from {plural(proposal.inputs, 'input')}, in {proposal.seconds:.0f} s)"
    say((proposal.case, "bold"), f": {', '.join(found)}", (effort * bool(proposal.inputs), "dim"))
    in_order = sorted(proposal.checks, key=lambda check: (check.path, check.line))
    for (path, line), checks in groupby(in_order, lambda check: (check.path, check.line)):
        say(f"  after {path}:{line}")
        for check in checks:
            first, _, rest = indent(dedent(check.code), "    + ").partition("\n")
            say((first, "green"), (f"  // {check.reason}", "dim"), (rest and f"\n{rest}", "green"))
    _print_mutants(proposal)
    for dispute in proposal.disputes:
        _print_dispute(dispute)
    for suspicion in proposal.suspicions:
        say("  ", ("suspect", "yellow"), f"  {suspicion.message}")
        if suspicion.detail:
            say(f"           {suspicion.detail}")
    for note in proposal.notes:
        say(f"  note     {note}")


def _print_mutants(proposal: CaseProposal) -> None:
    count = proposal.mutants
    if count.total:
        after = f", and {count.killed_after} with the new checks" * bool(proposal.checks)
        say(f"  mutants  the oracle fails {count.killed_before} of {count.total}{after}")
    left = [survivor for survivor in proposal.survivors if not survivor.is_killed_by_new_checks]
    for survivor in left[:_MOST_SURVIVORS]:
        say(
            (
                f"           still passes: {survivor.path}:{survivor.line}: {survivor.change[:90]}",
                "dim",
            )
        )
    if rest := left[_MOST_SURVIVORS:]:
        say((f"           and {len(rest)} more, which --json lists", "dim"))


def _print_dispute(dispute: Dispute) -> None:
    def replies(count: int) -> str:
        return "1 reply" if count == 1 else f"{count} replies"

    say("  ", ("dispute", "yellow"), f"  {dispute.id}: {dispute.input}")
    say(f"           {dispute.reference}: the reference and {replies(dispute.with_reference)}")
    for other in dispute.others:
        names = some_of(other.replies, 3)
        say(f"           {other.result}: {replies(len(other.replies))} ({names})")
