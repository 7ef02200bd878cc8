"""evallock lock"""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.checks import check_project
from evallock.checks.drift import check_drift
from evallock.console.output import say
from evallock.errors import UsageError
from evallock.lock.changes import FileChange
from evallock.lock.history import History
from evallock.lock.writing import Relocked, relock
from evallock.project import BrokenProject, WorkingTree, find_root, load_project
from evallock.project.findings import has_errors
from evallock.project.paths import folder_of
from evallock.reports.findings import print_findings
from evallock.runs.folder import stored_evidence
from evallock.text import plural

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
    return lock_and_report(root, _input_names(root, arguments.inputs) if arguments.inputs else None)


def lock_and_report(root: Path, only: set[str] | None = None) -> int:
    try:
        relocked = relock(WorkingTree(root), only, stored_evidence)
    except BrokenProject as broken:
        print_findings(broken.findings, os.path.relpath(root))
        say(("The lock was not written. Fix the errors above first.", "red"))
        return 1
    _print_changes(relocked)
    remaining = check_project(load_project(WorkingTree(root)), History(root))
    print_findings(remaining, os.path.relpath(root))
    return 0


def _input_names(root: Path, words: list[str]) -> set[str]:
    """A word is a setting, a table of settings, a file or a folder."""
    project = load_project(WorkingTree(root))
    if project.lock is None or has_errors(project.problems):
        return set(words)  # Nothing can be told apart: `relock` takes all, or names the errors.
    drifted = {found.input for found in check_drift(project, History(root)) if found.input}
    golden = project.settings.paths.golden
    names = set()
    for word in words:
        path = os.path.relpath(word, root)
        meant = {
            name
            for name in drifted
            if path in (".", name) or name == word or name.startswith((f"{path}/", f"{word}."))
        }
        if not meant and golden in drifted and folder_of(path) == golden:
            raise UsageError(f"this lock has one hash for all of {golden}/. Name that folder.")
        if not meant and path not in project.inputs:
            raise UsageError(f"{word} is no input that has drifted. See `evallock check`.")
        names |= meant
    return names


def _print_changes(relocked: Relocked) -> None:
    changes = [_describe(change) for change in relocked.files]
    changes += [f"changed  {change.name}" for change in relocked.settings]
    for change in changes[:_LISTED_CHANGES]:
        say(f"  {change}")
    if len(changes) > _LISTED_CHANGES:
        say(f"  … and {len(changes) - _LISTED_CHANGES} more")
    state = "Wrote" if relocked.written else "No change to"
    count = f", which locks {plural(relocked.file_count, 'file')}" if relocked.file_count else ""
    say((f"{state} {relocked.path}{count}.", "green"))
    for note in relocked.notes:
        say(("note: ", "yellow"), note)


def _describe(change: FileChange) -> str:
    if change.renamed_from:
        return f"renamed  {change.renamed_from} to {change.path}"
    kind = "added" if change.locked is None else "changed" if change.current else "removed"
    return f"{kind:8} {change.path}"
