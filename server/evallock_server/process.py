"""The server as a program: its arguments, its streams and the tuning of the interpreter."""

import gc
import logging
import os
import sys
from argparse import ArgumentParser
from importlib.metadata import version
from typing import BinaryIO

# Checks run on a thread. At Python's default of 5 ms, a keystroke would wait that long for the
# interpreter at each of its several hand-overs.
_SWITCH_SECONDS = 0.0002
# A full collection stops every thread, for tens of milliseconds in a large project.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def serve() -> None:
    parser = ArgumentParser(prog="evallock-server", description="The language server of evallock.")
    parser.add_argument("--version", action="version", version=version("evallock"))
    parser.add_argument("--stdio", action="store_true", help="the default, and the only transport")
    parser.parse_args()

    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    from evallock_server.app import create_server

    logging.basicConfig(stream=sys.stderr, format="%(levelname)s %(name)s: %(message)s")
    sys.setswitchinterval(_SWITCH_SECONDS)
    create_server().start_io(stdin=_take_input())


def _take_input() -> BinaryIO:
    """On Windows, a library or a child that looks at standard input waits for our read of it."""
    own = os.fdopen(os.dup(0), "rb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return own
