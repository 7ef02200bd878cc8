"""The options of `add`, written as on its command line, since a rejection names them so."""

import re
import shlex
from argparse import ArgumentError, ArgumentParser

from evallock.errors import UsageError
from evallock.importing.commits.mining import MiningOptions
from evallock.importing.commits.recipes import Recipe
from evallock.text import some_of

_LISTS = ("--cmake-option", "--meson-option", "--build-command", "--test-command", "--tests")
# `CFLAGS=-g make check` starts with a variable, and not with a name.
_NAMED = re.compile(r"(?![A-Z_\d]+=)([\w.-]+)=(.+)", re.DOTALL)


def mining_options(line: str) -> MiningOptions:
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for flag in _LISTS:
        parser.add_argument(flag, action="append", default=[])
    parser.add_argument("--force", action="store_true")
    try:
        given, unknown = parser.parse_known_args(shlex.split(line))
    except (ArgumentError, ValueError) as error:
        why = re.sub(r"--[a-z-]+", r"`\g<0>`", str(error).lower())
        raise UsageError(
            f'cannot read the options: {why}. Write each as `--NAME="VALUE"`.'
        ) from None
    if unknown:
        known = ", ".join(f"`{flag}`" for flag in _LISTS)
        raise UsageError(f"the options are {known} and `--force`, not `{some_of(unknown)}`.")
    builds = given.cmake_option, given.meson_option, given.build_command
    if sum(map(bool, builds)) > 1:
        raise UsageError("give options for only one of CMake, Meson and your own build commands.")
    if not all(map(str.strip, [*given.build_command, *given.test_command])):
        raise UsageError("a command must not be empty.")
    tests: dict[str, str] = {}
    for test in given.test_command:
        name, command = found.groups() if (found := _NAMED.fullmatch(test)) else (test, test)
        if tests.setdefault(name, command) != command:
            raise UsageError(f"two test commands are named `{name}`.")
    cmake, meson, commands = map(tuple, builds)
    return MiningOptions(tuple(given.tests), Recipe(cmake, meson, commands, tests), given.force)
