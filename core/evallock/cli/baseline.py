"""evallock baseline"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.console.output import explain, say
from evallock.experiments.baseline import set_baseline
from evallock.project import open_project
from evallock.runs.folder import RunsFolder


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run: its id, or its folder")


def run(arguments: Namespace) -> int:
    project = open_project(Path.cwd())
    paths = project.settings.paths
    chosen = RunsFolder.of(project).find(arguments.run)
    for warning in set_baseline(project, chosen):
        explain(("warning: ", "yellow"), warning)
    say(f"The baseline is {chosen.id}. Commit {paths.lock} and {paths.runs}/{chosen.id}.")
    return 0
