"""The language server. It turns the protocol into calls of the core, and holds no rule."""

import signal


def main() -> None:
    # Until a job runs there is nothing to clean up, and Python's own handler prints a traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from evallock_server.process import serve

    serve()
