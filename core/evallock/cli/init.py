"""evallock init"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.cli.lock import lock_and_report
from evallock.console.output import say
from evallock.host.storage import write_atomically
from evallock.project import WorkingTree, find_root, load_project
from evallock.scaffold import missing_files, snippets


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--here", action="store_true", help="start a project here, even inside another one"
    )


def run(arguments: Namespace) -> int:
    root = Path.cwd() if arguments.here else find_root(Path.cwd()) or Path.cwd()
    project = load_project(WorkingTree(root))
    files = missing_files(project)
    if root != Path.cwd():
        say(f"Using the project in {root}. `--here` would start one in this folder.")
    for path, content in files.items():
        write_atomically(root / path, content)
        say(f"  created  {path}")
    if project.snapshot.peek(project.settings.paths.lock) is None:
        if status := lock_and_report(root):
            return status
    else:
        say(f"Kept {project.settings.paths.lock}. `evallock check` compares your files with it.")
    if patches := [path for path in files if path.endswith(".diff")]:
        say("\nTry the example case:\n")
        for path in patches:
            say(f"  evallock grade {path}")
    say("\n" + snippets(project))
    return 0
