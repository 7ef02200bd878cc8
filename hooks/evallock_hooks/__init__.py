"""The pre-commit entry points. Each hook is a module with `run(commit, sandbox)`."""

import sys
from collections.abc import Sequence
from importlib import import_module

from evallock.console.exits import exit_code_of

HOOKS = {
    "check": "Report every finding in what is being committed.",
    "audit": "Grade the canaries of the cases that the commit touches.",
    "grade": "Grade the staged patches to the sources of cases.",
}


def main(argv: Sequence[str] | None = None) -> int:
    return exit_code_of(lambda: _dispatch(sys.argv[1:] if argv is None else argv))


def _dispatch(argv: Sequence[str]) -> int:
    # Only from here on does a Ctrl-C end the program without a traceback.
    from pathlib import Path

    from evallock.checks.staged import PendingCommit
    from evallock.console.arguments import Parser
    from evallock.project.git import GitRepository

    parser = Parser(prog="evallock-hook", description="evallock's pre-commit hooks.")
    parser.add_argument("hook", choices=HOOKS, help=" ".join(f"{n}: {h}" for n, h in HOOKS.items()))
    parser.add_argument("--no-sandbox", action="store_true", help="build and run with no sandbox")
    arguments = parser.parse_args(argv)
    commit = PendingCommit(GitRepository.required(Path.cwd()).top())
    hook = import_module(f"evallock_hooks.{arguments.hook}")
    return int(hook.run(commit, sandbox=not arguments.no_sandbox))
