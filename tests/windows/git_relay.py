"""Stands in for Git for Windows, which no package has: it has the host's git do the work.

git_program.py is the other end.
"""

import marshal
import os
import socketserver
import subprocess
import threading
from contextlib import contextmanager


def _on_host(word):
    return word[2:].replace("\\", "/") if word[:2].upper() == "Z:" else word


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        words, folder, variables, stdin = marshal.load(self.rfile)
        done = subprocess.run(
            ["git", *map(_on_host, words)],
            cwd=_on_host(folder),
            env=os.environ | {name: _on_host(value) for name, value in variables.items()},
            input=stdin,
            capture_output=True,
        )
        drive = b"Z:" if "--show-toplevel" in words and done.stdout else b""
        marshal.dump((done.returncode, drive + done.stdout, done.stderr), self.wfile)


@contextmanager
def relaying():
    """Yields the port."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()
