"""Running a test program, and collecting the witness's account of it."""

import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, structs

from evallock.grading.building.plan import Program
from evallock.grading.building.profiles import Profile
from evallock.grading.building.tools import Tools, write_files
from evallock.host.machine import disk_use
from evallock.host.processes import KILLED, Finished
from evallock.host.sandbox import Access


class Execution(Struct, frozen=True):
    finished: Finished
    # What native/witness.cpp reported, in order, each with its number.
    events: dict[str, int]


def execute(
    tools: Tools, program: Program, binary: Path, profile: Profile, files: Mapping[str, bytes]
) -> Execution:
    execution = _execute_once(tools, program, binary, profile, files)
    # Only something outside, such as the kernel short of memory, is likely to send SIGKILL.
    if execution.finished.status == KILLED and not execution.finished.exceeded:
        return _execute_once(tools, program, binary, profile, files)
    return execution


def _execute_once(
    tools: Tools, program: Program, binary: Path, profile: Profile, files: Mapping[str, bytes]
) -> Execution:
    limits, folder = tools.limits, tools.new_folder("run")
    write_files(folder, {path: files[path] for path in program.data})
    given = disk_use(str(folder))
    budget = profile.budget(limits)
    arguments = program.framework.arguments if program.framework else ()
    environment = profile.environment(limits)
    library_folders = [*tools.library_folders, *tools.compiler.runtime_folders]
    environment["LD_LIBRARY_PATH"] = os.pathsep.join(library_folders)
    token = os.urandom(16).hex()
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(token.encode())
        finished = tools.run(
            [*profile.command(tools.compiler, str(binary)), *arguments],
            Access(folder, folder, [binary], given + budget.output_bytes + 1, is_test=True),
            budget,
            environment | {"EVALLOCK_SOCKET": str(theirs.fileno())},
            keep_fds=[theirs.fileno()],
            written_bytes=lambda: disk_use(str(folder)) - given,
        )
        events = _read_events(ours, token)
    # Sampling can miss a short peak, and a verdict should not depend on that.
    if finished.exceeded is None and events.get("finished", 0) << 10 > budget.memory_bytes:
        finished = structs.replace(finished, exceeded="memory")
    if finished.exceeded is None and disk_use(str(folder)) - given > budget.output_bytes:
        finished = structs.replace(finished, exceeded="output")
    return Execution(finished, events)


def _read_events(channel: socket.socket, token: str) -> dict[str, int]:
    account = b""
    with suppress(BlockingIOError):
        account = channel.recv(1 << 20, socket.MSG_DONTWAIT)
    lines = (line.split() for line in account.decode(errors="replace").split("\n"))
    return {
        words[1]: int(words[2])
        for words in lines
        if len(words) == 3 and words[0] == token and words[2].lstrip("-").isdecimal()
    }
