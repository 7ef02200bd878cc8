"""The language server. It turns the protocol into calls of the core, and holds no rule."""

import gc
import logging
import sys
from argparse import ArgumentParser
from importlib.metadata import version

# Checks run on a thread. At Python's default of 5 ms, a keystroke would wait that long for the
# interpreter at each of its several hand-overs.
_SWITCH_SECONDS = 0.0002
# A full collection stops every thread, for tens of milliseconds in a large project.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    parser = ArgumentParser(prog="evallock-server", description="The language server of evallock.")
    parser.add_argument("--version", action="version", version=version("evallock"))
    parser.add_argument("--stdio", action="store_true", help="the default, and the only transport")
    parser.parse_args()

    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    from evallock_server.app import create_server

    logging.basicConfig(stream=sys.stderr, format="%(levelname)s %(name)s: %(message)s")
    sys.setswitchinterval(_SWITCH_SECONDS)
    create_server().start_io()
