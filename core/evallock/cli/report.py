"""evallock report"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.cli.grading_options import add_grading_options, open_grader
from evallock.cli.output_options import add_only_shared_option
from evallock.console.arguments import positive_numbers
from evallock.console.output import say
from evallock.host.storage import write_atomically
from evallock.project import WorkingTree
from evallock.project.loading import open_project, settings_around
from evallock.project.lockfile import read_lock
from evallock.reports.html import render_page, subject_named
from evallock.reports.html.oracle import oracle_texts
from evallock.reports.html.subject import ranking_subject, with_tasks
from evallock.runs.folder import RunsFolder


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="+",
        metavar="RUN",
        help="one run; several, to compare the last with the first; or one replay or blame",
    )
    parser.add_argument("--rank", action="store_true", help="rank the runs, and plot their cost")
    parser.add_argument(
        "-k", type=positive_numbers, default=(), metavar="K,...", help="rank, and also give pass@K"
    )
    add_only_shared_option(parser)
    parser.add_argument(
        "-o",
        "--output",
        default="report.html",
        metavar="FILE",
        help="where to write the page; - is standard output (default: %(default)s)",
    )
    parser.add_argument(
        "--include-oracle",
        action="store_true",
        help="grade failed replies again, and quote what the hidden tests said",
    )
    add_grading_options(parser)


def run(arguments: Namespace) -> int:
    root, settings = settings_around(Path.cwd())
    runs_folder = RunsFolder.at(root, settings).path
    lock, _ = read_lock(WorkingTree(root), settings.paths.lock)
    locked_model = lock.model_id_reported if lock else None
    if arguments.rank or arguments.k or arguments.only_shared:
        subject = ranking_subject(
            arguments.runs, runs_folder, arguments.k, settings, only_shared=arguments.only_shared
        )
    else:
        subject = subject_named(
            arguments.runs, runs_folder, settings.gate.set_aside, locked_model, settings
        )
    oracle = None
    if arguments.include_oracle:
        with open_grader(arguments) as grader:
            oracle = oracle_texts(open_project(root), grader, subject.columns)
    page = render_page(with_tasks(subject, root), runs_folder, oracle).encode()
    if arguments.output == "-":
        sys.stdout.buffer.write(page)
    else:
        write_atomically(Path(arguments.output), page)
        say(subject.conclusion)
        say(f"Wrote {arguments.output}.")
    return 0
