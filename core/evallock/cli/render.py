"""evallock render"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.cli.fetching_options import add_fetching_options
from evallock.console.output import explain, say, say_json
from evallock.experiments.sampling.requests import Requests
from evallock.project import open_project
from evallock.text import encode


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("case", metavar="CASE", help="the id of a case")
    parser.add_argument(
        "--json", action="store_true", help="print the system prompt, messages and parameters"
    )
    add_fetching_options(parser)


def run(arguments: Namespace) -> int:
    project = open_project(Path.cwd())
    request = Requests(project).for_case(project.case(arguments.case))
    template = project.settings.paths.template
    if request.messages[0].content == project.snapshot.text(template):
        explain(f"Nothing was filled in: {template} has no Jinja, such as {{{{ task }}}}.")
    if arguments.json:
        say_json(request)
    elif sys.stdout.isatty():
        say(("system", "cyan"), f"\n{request.system}")
        say(("user", "cyan"), f"\n{request.messages[0].content}")
        say(("decode", "cyan"))
        say_json(request.decode)
    else:
        # Byte for byte what the `command` provider writes to its program.
        sys.stdout.buffer.write(encode(request.text))
        sys.stdout.buffer.flush()
    return 0
