"""Starting one test as CTest would, and collecting what the witness saw of it."""

import os
import socket
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, structs

from evallock.grading.building.profiles import Profile
from evallock.grading.repository.ctest import Definition
from evallock.grading.repository.drivers import SWITCHED_ON
from evallock.grading.repository.search_path import path_setting
from evallock.grading.repository.workspace import Workspace
from evallock.host.processes import KILLED, Finished
from evallock.host.sandbox import Access
from evallock.text import decode

# A test may run a build of its own, whose programs are larger than any output limit.
_LEAST_FILE_LIMIT = 512 << 20
_SEPARATORS = {"string": "", "path_list": ":", "cmake_list": ";"}


class Account(Struct, frozen=True):
    """What the witness in one process reported, in order, each with its number."""

    program: str
    events: dict[str, int]


class Launch(Struct, frozen=True):
    finished: Finished
    # One for a test that is a program. For a script, one for each program that it started.
    accounts: list[Account]


def launch(space: Workspace, test: Definition, command: list[str], profile: Profile) -> Launch:
    done = _launch_once(space, test, command, profile)
    # Only something outside, such as the kernel short of memory, is likely to send SIGKILL.
    if done.finished.status == KILLED and not done.finished.exceeded:
        return _launch_once(space, test, command, profile)
    return done


def _launch_once(
    space: Workspace, test: Definition, command: list[str], profile: Profile
) -> Launch:
    tools = space.tools
    budget, token = profile.budget(tools.limits), os.urandom(16).hex()
    journal = space.writable / f"journal-{token}"
    largest_file = max(_LEAST_FILE_LIMIT, budget.output_bytes)
    access = Access(space.writable, space.writable, [space.drivers], largest_file, is_test=True)
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(token.encode())
        variables = _environment(space, test, profile)
        if test.program:
            variables["EVALLOCK_SOCKET"] = str(theirs.fileno())
            started = [*profile.command(tools.compiler, command[0]), *command[1:]]
        else:
            variables["EVALLOCK_JOURNAL"] = str(journal)
            script = path_setting(profile, "$0") + 'exec "$@"'
            started = ["/bin/sh", "-c", script, str(space.writable), *command]
        finished = tools.run(
            space.in_folder(Path(space.local(test.folder)), started, variables),
            access,
            budget,
            {},
            keep_fds=[theirs.fileno()] if test.program else [],
        )
        said = b""
        with suppress(BlockingIOError, ConnectionResetError):
            said = ours.recv(1 << 20, socket.MSG_DONTWAIT)
    if test.program:
        accounts = [Account(command[0], _accounts(said).get(token, Account("", {})).events)]
    else:
        accounts = list(_accounts(space.read(journal)).values())
    # Sampling can miss a short peak, and a verdict should not depend on that.
    if finished.exceeded is None and peak_bytes(accounts) > budget.memory_bytes:
        finished = structs.replace(finished, exceeded="memory")
    return Launch(finished, accounts)


def peak_bytes(accounts: list[Account]) -> int:
    return max((account.events.get("finished", 0) for account in accounts), default=0) << 10


def _environment(space: Workspace, test: Definition, profile: Profile) -> dict[str, str]:
    tools = space.tools
    variables = tools.compiler.environment | space.library_path
    for change in map(space.local, test.environment):
        name, _, rest = change.partition("=")
        operation, _, value = rest.partition(":")
        kind, _, side = operation.rpartition("_")
        old = variables.pop(name, "")
        if operation == "set":
            variables[name] = value
        elif kind in _SEPARATORS:
            parts = (old, value) if side == "append" else (value, old)
            variables[name] = _SEPARATORS[kind].join(filter(None, parts))
    # A test's own settings must not lose the compiler's libraries, or switch a sanitizer off.
    folders = variables.get("LD_LIBRARY_PATH"), space.library_path["LD_LIBRARY_PATH"]
    variables["LD_LIBRARY_PATH"] = ":".join(dict.fromkeys(filter(None, folders)))
    return variables | SWITCHED_ON | profile.environment(tools.limits)


def _accounts(lines: bytes) -> dict[str, Account]:
    accounts: dict[str, Account] = {}
    for line in decode(lines).split("\n"):
        token, event, value = [*line.split(" ", 2), "", ""][:3]
        if event == "program":
            accounts[token] = Account(value, {})
        elif value.lstrip("-").isdecimal():
            accounts.setdefault(token, Account("", {})).events[event] = int(value)
    return accounts
