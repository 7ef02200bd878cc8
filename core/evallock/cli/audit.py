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
from evallock.console.output import explain, say_json
from evallock.host.storage import write_atomically
from evallock.project import open_project
from evallock.text import encode, sha256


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
    parser.add_argument("-v", "--verbose", action="store_true", help="show what holds, too")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each case")
    add_grading_options(parser)


def run(arguments: Namespace) -> int:
    project = open_project(Path.cwd())
    case_ids = named_cases(project, arguments.cases)
    mutants = arguments.max_mutants if arguments.mutants or arguments.keep else 0
    options = AuditOptions(repeats=arguments.repeats, mutants=mutants)
    verbose = arguments.verbose or len(case_ids) == 1
    audits = []
    with open_grader(arguments) as grader:
        for audit in audit_cases(project, case_ids, grader, options):
            audits.append(audit)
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


def _keep_survivors(audit: CaseAudit, folder: Path) -> None:
    for survivor in audit.mutation.survivors if audit.mutation else ():
        content = encode(survivor.diff)
        # Named by content, so that a later audit never replaces a canary with another.
        path = folder / f"{audit.case}-{sha256(content)[:8]}.diff"
        write_atomically(path, content)
        explain(f"  saved   {path}: {survivor.change}")
