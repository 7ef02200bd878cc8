"""Stands in for Git for Windows, which no package has: it has the host's git do the work.

Run as a program, this is `git.exe`. `relaying` is the other end.
"""

import os
import pickle
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import contextmanager


def _on_host(word):
    return word[2:].replace("\\", "/") if word[:2].upper() == "Z:" else word


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        words, folder, variables, stdin = pickle.load(self.rfile)
        done = subprocess.run(
            ["git", *map(_on_host, words)],
            cwd=_on_host(folder),
            env=os.environ | {name: _on_host(value) for name, value in variables.items()},
            input=stdin,
            capture_output=True,
        )
        drive = b"Z:" if "--show-toplevel" in words and done.stdout else b""
        pickle.dump((done.returncode, drive + done.stdout, done.stderr), self.wfile)


@contextmanager
def relaying():
    """Yields the port."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def main():
    variables = {name: value for name, value in os.environ.items() if name.startswith("GIT_")}
    stdin = sys.stdin.buffer.read() if "--batch" in sys.argv else b""
    with socket.create_connection(("127.0.0.1", int(os.environ["RELAY_PORT"]))) as link:
        link.sendall(pickle.dumps((sys.argv[1:], os.getcwd(), variables, stdin)))
        status, output, complaint = pickle.load(link.makefile("rb"))
    sys.stdout.buffer.write(output)
    sys.stderr.buffer.write(complaint)
    return status


if __name__ == "__main__":
    sys.exit(main())
