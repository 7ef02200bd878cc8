"""The source of `git.exe`. It starts dozens of times in a test, so it imports next to nothing."""

import marshal
import os
import socket
import sys

variables = {name: value for name, value in os.environ.items() if name.startswith("GIT_")}
stdin = sys.stdin.buffer.read() if {"--batch", "pack-objects"} & set(sys.argv) else b""
with socket.socket() as link:
    link.connect(("127.0.0.1", int(os.environ["RELAY_PORT"])))
    link.sendall(marshal.dumps((sys.argv[1:], os.getcwd(), variables, stdin)))
    status, output, complaint = marshal.load(link.makefile("rb"))
sys.stdout.buffer.write(output)
sys.stderr.buffer.write(complaint)
sys.exit(status)
