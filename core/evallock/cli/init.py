"""evallock init"""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection
from pathlib import Path
from textwrap import indent

from evallock.cli.lock import lock_and_report
from evallock.console.output import say
from evallock.host.storage import write_atomically
from evallock.project import Project, WorkingTree, find_root, load_project
from evallock.project.root import SETTINGS_FILE
from evallock.scaffold import missing_files, proposed_settings, snippets
from evallock.scaffold.discovery import Proposal, own_prompts
from evallock.text import one_line

_LISTED = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--here", action="store_true", help="start a project here, even inside another one"
    )
    parser.add_argument(
        "--starter", action="store_true", help="add the example, even beside prompts of your own"
    )


def run(arguments: Namespace) -> int:
    root = Path.cwd() if arguments.here else find_root(Path.cwd()) or Path.cwd()
    project = load_project(WorkingTree(root))
    proposals = own_prompts(project)
    files = missing_files(project, proposals, starter=arguments.starter)
    if root != Path.cwd():
        say(f"Using the project in {root}. `--here` would start one in this folder.")
    for path, content in files.items():
        write_atomically(root / path, content)
        say(f"  created  {path}")
    if status := _lock(project, files):
        return status
    project = load_project(WorkingTree(root))
    if proposals:
        _propose(project, proposals)
    if patches := [path for path in files if path.endswith(".diff")]:
        say("\nTry the example case:\n")
        for path in patches:
            say(f"  evallock grade {path}")
    elif not project.cases:
        say("\nThere is no case yet. `evallock init --starter` adds an example.")
    say("\n" + snippets(project))
    return 0


def _lock(project: Project, created: Collection[str]) -> int:
    """An existing lock gains what was created, and accepts nothing else."""
    root, path = project.root, project.settings.paths.lock
    if project.snapshot.peek(path) is None:
        return lock_and_report(root)
    if inputs := load_project(WorkingTree(root)).inputs.intersection(created):
        return lock_and_report(root, [str(root / name) for name in inputs])
    say(f"Kept {path}. `evallock check` compares your files with it.")
    return 0


def _propose(project: Project, proposals: list[Proposal]) -> None:
    if not all(proposal.name in project.inputs for proposal in proposals):
        say(f"\nThese look like your prompts. To lock them, add this to {SETTINGS_FILE}:\n")
        say(indent(proposed_settings(proposals).partition("\n")[2].rstrip(), "  "))
        return
    say(f"\nThese look like your prompts, so `include` in {SETTINGS_FILE} locks them:\n")
    for proposal in proposals[:_LISTED]:
        say(f"  {one_line(proposal.name)}")
    if len(proposals) > _LISTED:
        say(f"  … and {len(proposals) - _LISTED} more")
    say("\nIf one is wrong or missing, change the list and run `evallock lock`.")
