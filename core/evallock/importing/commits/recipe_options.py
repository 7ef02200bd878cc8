"""The options with which `add` and `import` are told how a repository is built and tested."""

import re
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from evallock.errors import UsageError

if TYPE_CHECKING:
    from evallock.importing.commits.recipes import Recipe

_OPTIONS = (
    ("--cmake-option", "OPTION", "an argument for CMake, written as --cmake-option=-DNAME=VALUE"),
    ("--meson-option", "OPTION", "an argument for Meson, written as --meson-option=-Dname=value"),
    ("--build-command", "COMMAND", "a shell command that builds it, in place of its usual build"),
    ("--test-command", "[NAME=]COMMAND", "a shell command that is a test"),
)
# `CFLAGS=-g make check` starts with a variable, and not with a name.
_NAMED = re.compile(r"(?![A-Z_\d]+=)([\w.-]+)=(.+)", re.DOTALL)


def add_recipe_options(parser: ArgumentParser) -> None:
    for flag, value, meaning in _OPTIONS:
        parser.add_argument(flag, action="append", default=[], metavar=value, help=meaning)


def recipe_from(arguments: Namespace) -> "Recipe":
    from evallock.importing.commits.recipes import Recipe

    builds = arguments.cmake_option, arguments.meson_option, arguments.build_command
    if sum(map(bool, builds)) > 1:
        raise UsageError(
            "give only one of `--cmake-option`, `--meson-option` and `--build-command`."
        )
    if not all(map(str.strip, [*arguments.build_command, *arguments.test_command])):
        raise UsageError("a command must not be empty.")
    tests: dict[str, str] = {}
    for given in arguments.test_command:
        name, command = found.groups() if (found := _NAMED.fullmatch(given)) else (given, given)
        if tests.setdefault(name, command) != command:
            raise UsageError(f"two test commands are named `{name}`.")
    cmake, meson, commands = map(tuple, builds)
    return Recipe(cmake, meson, commands, tests)
