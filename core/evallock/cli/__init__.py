"""The command line. Each command is a module with `add_arguments(parser)` and `run(arguments)`."""

import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from evallock.console.exits import exit_code_of
from evallock.errors import UsageError

# Only the chosen command's module is imported, to keep start-up short.
COMMANDS = {
    "init": "Set a project up, or adopt an existing one.",
    "lock": "Accept the inputs as they are now.",
    "check": "Report drift, leaks and broken files.",
    "grade": "Grade diffs or model replies against a case's tests.",
    "audit": "Prove the cases and the grader sound.",
    "strengthen": "Propose new hidden checks, made from those that a case has.",
    "add": "Make cases of a repository's fixing commits.",
    "import": "Make cases of HumanEval's problems or SWE-bench's instances.",
    "render": "Show exactly what the model gets for a case.",
    "run": "Sample and grade the golden set.",
    "regrade": "Grade a run's stored replies again, without the model.",
    "baseline": "Record a run and its reported model in the lock.",
    "flip": "Compare two runs.",
    "rank": "Rank runs by pass rate, with their cost.",
    "replay": "Measure a prompt change: the locked prompt and today's, paired.",
    "blame": "Say whether the prompt, the model or the box moved the score.",
    "solve": "Retry a case until it passes, with feedback that keeps the oracle hidden.",
    "report": "Write an HTML page for a run, a comparison, a ranking, a replay or a blame.",
}


def main(argv: Sequence[str] | None = None) -> int:
    return exit_code_of(lambda: _dispatch(sys.argv[1:] if argv is None else list(argv)))


def _dispatch(argv: list[str]) -> int:
    from evallock.console.arguments import Parser

    parser = Parser(
        prog="evallock",
        description="Lock the inputs of a C++ patch evaluation, and grade patches.",
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    chosen = argv[0] if argv and argv[0] in COMMANDS else None
    for name in [chosen] if chosen else COMMANDS:
        command = commands.add_parser(name, help=COMMANDS[name], description=COMMANDS[name])
    if chosen is not None:
        module = _load(chosen)
        module.add_arguments(command)
        return int(module.run(command.parse_args(argv[1:])))
    if not parser.parse_args(argv).version:
        parser.print_help(sys.stderr)
        return UsageError.exit_code
    from importlib.metadata import version

    print(f"evallock {version('evallock')}")
    return 0


def _load(command: str) -> ModuleType:
    from evallock.host.gc_pause import gc_paused

    # Imports make many objects and no garbage. Looking through them would cost a tenth of a start.
    with gc_paused():
        module = import_module(f"evallock.cli.{'import_' if command == 'import' else command}")
        gc.freeze()
    return module
