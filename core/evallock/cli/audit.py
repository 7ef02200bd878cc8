"""evallock audit"""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from msgspec import structs

from evallock.audit import AuditOptions, CaseAudit, audit_cases
from evallock.audit.report import audit_exit_code, print_audit, print_summary
from evallock.audit.selection import named_cases
from evallock.cli.grading_options import add_grading_options, open_grader
from evallock.console.arguments import positive
from evallock.console.output import explain, say, say_json
from evallock.console.progress import progress_line
from evallock.errors import UsageError
from evallock.grading.tools import unwatched
from evallock.host.storage import write_atomically
from evallock.project import Project, open_project
from evallock.project.raw_tasks import without_mark
from evallock.text import decode, encode, plural, sha256


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: every case")
    parser.add_argument(
        "--repeats",
        type=positive,
        default=AuditOptions().repeats,
        metavar="K",
        help="grade each patch K times (default: %(default)s)",
    )
    parser.add_argument(
        "--mutants",
        action="store_true",
        help="list variants of the reference that the oracle passes",
    )
    parser.add_argument(
        "--max-mutants",
        type=positive,
        default=40,
        metavar="N",
        help="try at most N for each case (default: %(default)s)",
    )
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="try mutants, and save the survivors as diffs"
    )
    parser.add_argument(
        "--no-mutants", action="store_true", help="do not measure how strong the oracle is"
    )
    parser.add_argument(
        "--accept-task",
        action="store_true",
        help="keep these cases' commit messages as their tasks, and audit nothing",
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="show what holds, too")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each case")
    add_grading_options(parser)


def run(arguments: Namespace) -> int:
    project = open_project(Path.cwd())
    case_ids = named_cases(project, arguments.cases)
    if arguments.accept_task:
        return _accept_tasks(project, case_ids)
    if arguments.no_mutants and (arguments.mutants or arguments.keep):
        raise UsageError("--no-mutants does not go with --mutants or --keep.")
    mutants = arguments.max_mutants if arguments.mutants or arguments.keep else 0
    options = AuditOptions(
        repeats=arguments.repeats, mutants=mutants, strength=not arguments.no_mutants
    )
    verbose = arguments.verbose or len(case_ids) == 1
    audits = []
    with open_grader(arguments) as grader:
        results = audit_cases(project, case_ids, grader, options, steps=lambda *x: show(*x))
        for case_id in case_ids:
            with progress_line() as line:
                # An ordinary case is done in a moment.
                case = project.cases.get(case_id)
                show = line if case and case.repository else unwatched
                audits.append(audit := next(results))
            if arguments.json:
                say_json(structs.asdict(audit) | {"sound": audit.sound})
            else:
                print_audit(
                    audit,
                    os.path.relpath(project.root),
                    verbose=verbose,
                    lists_mutants=bool(mutants),
                )
            if arguments.keep:
                _keep_survivors(audit, arguments.keep)
    if not arguments.json:
        print_summary(audits)
    return audit_exit_code(audits)


def _accept_tasks(project: Project, case_ids: list[str]) -> int:
    marked = [case.id for case in map(project.case, case_ids) if case.raw_task is not None]
    for case_id in marked:
        file = project.root / project.case_paths[case_id]
        write_atomically(file, encode(without_mark(decode(file.read_bytes()))))
    say(f"Accepted {plural(len(marked), 'task')}.", " Run `evallock lock`." * bool(marked))
    return 0


def _keep_survivors(audit: CaseAudit, folder: Path) -> None:
    for survivor in audit.mutation.survivors if audit.mutation else ():
        content = encode(survivor.diff)
        # Named by content, so that a later audit never replaces a canary with another.
        path = folder / f"{audit.case}-{sha256(content)[:8]}.diff"
        write_atomically(path, content)
        explain(f"  saved   {path}: {survivor.change}")
