"""The options that shape a result, and the forms in which it is printed."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from typing import Literal

from evallock.comparison.flip import Comparison
from evallock.console.output import say, say_json
from evallock.reports.comparison import flips_table, piped_row
from evallock.reports.outline import Block, Warnings, markdown, print_blocks

Form = Literal["text", "json", "markdown"]


def add_output_options(parser: ArgumentParser) -> None:
    forms = parser.add_mutually_exclusive_group()
    for form, what in (("json", "one JSON object"), ("markdown", "Markdown for a pull request")):
        forms.add_argument(
            f"--{form}", dest="form", action="store_const", const=form, help=f"print {what}"
        )
    parser.set_defaults(form="text")


def add_only_shared_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--only-shared", action="store_true", help="rank on the cases that every run has"
    )


def show(form: Form, result: object, blocks: Iterable[Block]) -> None:
    """The last block is the headline: last in a terminal, and first on a page."""
    *details, headline = blocks
    if form == "json":
        say_json(result)
        print_blocks([block for block in details if isinstance(block, Warnings)], sys.stderr)
    elif form == "markdown":
        say(markdown([headline, *details]))
    else:
        print_blocks([*details, headline])


def show_comparison(form: Form, comparison: Comparison, summary: Iterable[Block]) -> None:
    if form != "text" or sys.stdout.isatty():
        show(form, comparison, [*flips_table(comparison), *summary])
        return
    # Scripts read these rows, so nothing else goes down the pipe.
    for row in comparison.rows:
        say(piped_row(row))
    print_blocks(summary, sys.stderr)
