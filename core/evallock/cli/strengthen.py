"""evallock strengthen"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import structs

from evallock.audit.selection import named_cases
from evallock.cli.grading_options import add_grading_options, open_grader
from evallock.console.arguments import positive
from evallock.console.output import explain, say, say_json
from evallock.errors import EvallockError, UsageError
from evallock.project import Project, open_project
from evallock.runs.folder import RunsFolder
from evallock.strengthen.deciding import accept_checks, case_with, dismiss
from evallock.strengthen.proposals import CaseProposal
from evallock.strengthen.report import print_proposal
from evallock.strengthen.store import stored_proposal
from evallock.strengthen.strengthener import (
    MUTANTS_OF_A_FILE,
    MUTANTS_OF_A_REPOSITORY,
    StrengthenOptions,
    strengthen_cases,
)
from evallock.text import plural

_AFTER_ACCEPTING = "Run `evallock lock`. Then `evallock regrade RUN` shows what an old score hid."


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: every case")
    parser.add_argument(
        "--run",
        action="append",
        default=[],
        dest="runs",
        metavar="RUN",
        help="also try the new inputs on this run's passing replies; repeatable",
    )
    parser.add_argument(
        "--accept", action="store_true", help="write the undisputed checks into the oracle"
    )
    parser.add_argument(
        "--accept-dispute",
        action="append",
        default=[],
        metavar="ID",
        help="the reference is right: write this dispute's check into the oracle",
    )
    parser.add_argument(
        "--dismiss",
        action="append",
        default=[],
        metavar="ID",
        help="the replies may be right: drop this dispute, and never fail them for it",
    )
    parser.add_argument("--model", metavar="NAME", help="also ask this model for inputs")
    parser.add_argument(
        "--max-mutants",
        type=_count,
        metavar="N",
        help=f"try at most N for each case (default: {MUTANTS_OF_A_FILE}, "
        f"or {MUTANTS_OF_A_REPOSITORY} for a repository)",
    )
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each case")
    add_grading_options(parser)


def run(arguments: Namespace) -> int:
    project = open_project(Path.cwd())
    case_ids = named_cases(project, arguments.cases)
    if arguments.accept_dispute or arguments.dismiss:
        return _settle(project, case_ids, arguments)
    proposals, has_written = [], False
    for proposal in _proposals(project, case_ids, arguments):
        proposals.append(proposal)
        if not arguments.json:
            print_proposal(proposal)
        written = _accept(project, proposal.case) if arguments.accept and proposal.checks else ()
        has_written |= bool(written)
        if arguments.json:
            say_json(structs.asdict(proposal) | {"written": written})
    if not arguments.json:
        _advise(proposals, has_written)
    return EvallockError.exit_code if any(proposal.error for proposal in proposals) else 0


def _count(text: str) -> int:
    return 0 if text == "0" else positive(text)


def _proposals(
    project: Project, case_ids: Sequence[str], arguments: Namespace
) -> Iterator[CaseProposal]:
    """`--accept` alone takes the checks that the user has seen, where they still fit."""
    is_as_seen = arguments.accept and not (arguments.runs or arguments.model)
    seen = {x: stored_proposal(project, x) if is_as_seen else None for x in case_ids}
    yield from filter(None, seen.values())
    if rest := [case_id for case_id, proposal in seen.items() if proposal is None]:
        runs = tuple(dict.fromkeys(map(RunsFolder.of(project).find, arguments.runs)))
        options = StrengthenOptions(runs=runs, model=arguments.model, mutants=arguments.max_mutants)
        with open_grader(arguments) as grader:
            for proposal in strengthen_cases(project, rest, grader, options, progress=_show_stage):
                _show_stage(0, 0, "")
                yield proposal


def _show_stage(done: int, total: int, stage: str) -> None:
    if sys.stderr.isatty():
        line = f"[{done + 1}/{total}] {stage}"[:70] if stage else ""
        print(f"\r{line}\x1b[K\r", end="", file=sys.stderr, flush=True)


def _accept(project: Project, case_id: str, ids: Sequence[str] | None = None) -> tuple[str, ...]:
    try:
        checks, paths = accept_checks(project, case_id, ids)
    except UsageError as error:
        if ids:
            raise
        explain(f"  skipped  {error}")  # Another case with the same oracle has just changed it.
        return ()
    if paths:
        explain(f"Wrote {plural(len(checks), 'check')} into {', '.join(paths)}.")
    return paths


def _settle(project: Project, case_ids: Sequence[str], arguments: Namespace) -> int:
    if arguments.runs or arguments.model or arguments.json:
        raise UsageError("a dispute is settled without --run, --model or --json.")
    if both := set(arguments.accept_dispute) & set(arguments.dismiss):
        raise UsageError(f"`{both.pop()}` cannot be both accepted and dismissed.")
    ids = dict.fromkeys([*arguments.dismiss, *arguments.accept_dispute])
    owners = {id_: case_with(project, case_ids, id_) for id_ in ids}
    written: list[str] = []
    for id_, case_id in owners.items():
        if id_ in arguments.dismiss:
            dismiss(project, case_id, [id_])
            say(f"Dismissed {id_} of {case_id}.")
        else:
            written += _accept(project, case_id, [id_])
    for case_id in dict.fromkeys(owners.values()) if arguments.accept else ():
        written += _accept(project, case_id)
    if written:
        say(_AFTER_ACCEPTING)
    return 0


def _advise(proposals: Sequence[CaseProposal], has_written: bool) -> None:
    if has_written:
        say(_AFTER_ACCEPTING)
    elif any(proposal.checks for proposal in proposals):
        say("Nothing has changed. If the tasks ask for these results, add them with --accept.")
    if any(proposal.disputes for proposal in proposals):
        say(
            "Either side of a dispute may be wrong. If the reference is right, use "
            "--accept-dispute ID. If not, correct it, or use --dismiss ID."
        )
