"""The options of `add`, written as on its command line, since a rejection names them so."""

import re
import shlex
from argparse import ArgumentError, ArgumentParser

from evallock.errors import UsageError
from evallock.importing.commits.mining import MiningOptions
from evallock.importing.commits.recipe_options import add_recipe_options, recipe_from
from evallock.text import some_of


def mining_options(line: str) -> MiningOptions:
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    add_recipe_options(parser)
    parser.add_argument("--tests", action="append", default=[])
    parser.add_argument("--force", action="store_true")
    try:
        given, unknown = parser.parse_known_args(shlex.split(line))
    except (ArgumentError, ValueError) as error:
        why = re.sub(r"--[a-z-]+", r"`\g<0>`", str(error).lower())
        raise UsageError(
            f'cannot read the options: {why}. Write each as `--NAME="VALUE"`.'
        ) from None
    if unknown:
        known = "`, `".join(re.findall(r"--[a-z-]+", parser.format_usage()))
        raise UsageError(f"the options are `{known}`, not `{some_of(unknown)}`.")
    return MiningOptions(tuple(given.tests), recipe_from(given), given.force)
