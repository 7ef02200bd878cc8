"""Argument parsing that keeps to evallock's exit codes."""

import sys
from argparse import ArgumentParser, ArgumentTypeError
from typing import NoReturn

from evallock.errors import UsageError


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # argparse would exit with 2, which means FAIL_BOTH.
        self.print_usage(sys.stderr)
        raise UsageError(message)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"`{text}` is not a whole number above zero")
    return int(text)


def positive_numbers(text: str) -> tuple[int, ...]:
    return tuple(positive(word.strip()) for word in text.split(","))
