"""Under Landlock, answers some of an agent's system calls in the kernel's place.

A TCP socket comes already connected to the gateway, and connect() is never carried out. So
nothing that the agent puts in its memory, at whatever moment, can take it anywhere else.
"""

import errno
import os
import platform
import select
import socket
import struct
from contextlib import suppress
from pathlib import Path

from evallock.agents.metadata import change_metadata, read_memory

# From <linux/seccomp.h>.
_RECEIVE, _SEND, _ADD_FILE = 0xC0502100, 0xC0182101, 0x40182103
_NOTICE = struct.Struct("QIIiIQ6Q")
_RESPONSE = struct.Struct("QqiI")
_NEW_FILE = struct.Struct("QIIII")
# Those that the gate asks about.
_CALLS = {
    "x86_64": {
        41: "socket",
        42: "connect",
        90: "chmod",
        91: "fchmod",
        268: "fchmodat",
        280: "utimensat",
        452: "fchmodat2",
    },
    "aarch64": {
        198: "socket",
        203: "connect",
        52: "fchmod",
        53: "fchmodat",
        88: "utimensat",
        452: "fchmodat2",
    },
}


def answer_calls(notices: int, port: int | None, own: Path) -> None:
    """Until the sandbox is empty. Without the `port` of a gateway, every socket is refused."""
    from fcntl import ioctl

    waiting = select.poll()
    waiting.register(notices, select.POLLIN)
    while not waiting.poll()[0][1] & select.POLLHUP:
        with suppress(FileNotFoundError):  # The caller was interrupted, or has died.
            ioctl(notices, _RECEIVE, notice := bytearray(_NOTICE.size))
            id_, pid, _, number, _, _, *arguments = _NOTICE.unpack(notice)
            call, value, error = _CALLS[platform.machine()][number], 0, 0
            try:
                if call not in ("socket", "connect"):
                    change_metadata(call, pid, arguments, own)
                elif port is None:
                    error = errno.EPERM
                elif call == "socket":
                    value = _give_socket(notices, id_, port, *arguments[:3])
                elif not _is_for_gateway(pid, arguments[1], port):
                    error = errno.ENETUNREACH
            except OSError as failure:
                error = failure.errno or errno.EIO
            ioctl(notices, _SEND, _RESPONSE.pack(id_, value, -error, 0))
    os.close(notices)


def _give_socket(notices: int, id_: int, port: int, family: int, kind: int, protocol: int) -> int:
    from fcntl import ioctl

    is_tcp = kind & 0xF == socket.SOCK_STREAM and protocol in (0, socket.IPPROTO_TCP)
    if family != socket.AF_INET or not is_tcp:
        raise OSError(errno.EAFNOSUPPORT, "only TCP over IPv4")
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.setblocking(not kind & socket.SOCK_NONBLOCK)
        flags = os.O_CLOEXEC if kind & socket.SOCK_CLOEXEC else 0
        request = bytearray(_NEW_FILE.pack(id_, 0, connection.fileno(), 0, flags))
        return int(ioctl(notices, _ADD_FILE, request))


def _is_for_gateway(pid: int, pointer: int, port: int) -> bool:
    """This only makes a wrong address fail as it should. The socket leads where it did before."""
    wanted = struct.pack("H", socket.AF_INET) + struct.pack("!H4B", port, 127, 0, 0, 1)
    try:
        return read_memory(pid, pointer, len(wanted)) == wanted
    except OSError:  # A program may close its memory to others.
        return True
