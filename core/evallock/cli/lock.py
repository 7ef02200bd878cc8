"""evallock lock"""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.checks import check_project
from evallock.console.output import say
from evallock.editing.relocking import harm_in_relock
from evallock.lock.changes import FileChange
from evallock.lock.history import History
from evallock.lock.writing import Relocked, relock
from evallock.project import BrokenProject, WorkingTree, find_root, load_project
from evallock.reports.findings import print_findings
from evallock.runs.folder import stored_evidence
from evallock.text import one_line, plural

_LISTED_CHANGES = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="accept only these files, folders or settings, such as decode.temperature",
    )


def run(arguments: Namespace) -> int:
    root = find_root(Path.cwd()) or Path.cwd()
    return lock_and_report(root, arguments.inputs or None)


def lock_and_report(root: Path, only: list[str] | None = None) -> int:
    tree = WorkingTree(root)
    harm = harm_in_relock(tree, only, Path.cwd())
    try:
        relocked = relock(tree, only, stored_evidence, Path.cwd())
    except BrokenProject as broken:
        print_findings(broken.findings, os.path.relpath(root))
        say(("The lock was not written. Fix the errors above first.", "red"))
        return 1
    _print_changes(relocked)
    for sentence in harm:
        say(("warning: ", "yellow"), "this was measured as harmful. ", one_line(sentence))
    remaining = check_project(load_project(WorkingTree(root)), History(root))
    print_findings(remaining, os.path.relpath(root))
    return 0


def _print_changes(relocked: Relocked) -> None:
    changes = [_describe(change) for change in relocked.files]
    changes += [f"changed  {change.name}" for change in relocked.settings]
    for change in changes[:_LISTED_CHANGES]:
        say(f"  {one_line(change)}")
    if len(changes) > _LISTED_CHANGES:
        say(f"  … and {len(changes) - _LISTED_CHANGES} more")
    state = "Wrote" if relocked.written else "No change to"
    count = f", which locks {plural(relocked.file_count, 'file')}" if relocked.file_count else ""
    say((f"{state} {relocked.path}{count}.", "green"))
    for note in relocked.notes:
        say(("note: ", "yellow"), one_line(note))


def _describe(change: FileChange) -> str:
    if change.renamed_from:
        return f"renamed  {change.renamed_from} to {change.path}"
    kind = "added" if change.locked is None else "changed" if change.current else "removed"
    return f"{kind:8} {change.path}"
