"""Running a test, and collecting the witness's account of each program in it."""

import os
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, structs

from evallock.grading.compiler.profiles import Profile
from evallock.grading.tools import Tools, write_files
from evallock.host.machine import disk_use
from evallock.host.processes import KILLED, Budget, Finished
from evallock.host.sandbox import Access
from evallock.text import decode

FINDINGS = ("asan", "ubsan", "tsan", "leak", "disarmed")


class Account(Struct):
    """What compiler/native/witness.cpp reported from one process."""

    # In order, each with its number. That of `started` names the program.
    events: dict[str, int] = {}
    path: str = ""
    # The kind, file and line of each undefined behaviour.
    undefined: list[tuple[str, str, int]] = []
    # What a sanitizer wrote to the journal.
    report: str = ""


class Execution(Struct, frozen=True):
    finished: Finished
    # One for a test that is a program. For a script, one for each program that it started.
    accounts: list[Account]
    # Why the test's runner calls it a failure, whatever its exit status. None if it does not.
    complaint: str | None

    @property
    def peak_bytes(self) -> int:
        return (
            max((account.events.get("finished", 0) for account in self.accounts), default=0) << 10
        )

    def within(self, budget: Budget) -> "Execution":
        """Sampling can miss a short peak, and a verdict should not depend on that."""
        if self.finished.exceeded or self.peak_bytes <= budget.memory_bytes:
            return self
        return structs.replace(self, finished=structs.replace(self.finished, exceeded="memory"))


def unless_killed(run: Callable[[], Execution]) -> Execution:
    """Only something outside, such as the kernel short of memory, is likely to send SIGKILL."""
    first = run()
    return run() if first.finished.status == KILLED and not first.finished.exceeded else first


def test_environment(tools: Tools, profile: Profile) -> dict[str, str]:
    libraries = os.pathsep.join([*tools.library_folders, *tools.compiler.runtime_folders])
    return profile.environment(tools.compiler, tools.limits) | {"LD_LIBRARY_PATH": libraries}


def run_alone(
    tools: Tools, command: list[str], profile: Profile, data: Mapping[str, bytes]
) -> Execution:
    """Run one program in an empty folder, with a token that nothing else in it can know."""
    folder, budget = tools.new_folder("run"), profile.budget(tools.limits)
    write_files(folder, data)
    given, token = disk_use(str(folder)), os.urandom(16).hex()
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(token.encode())
        finished = tools.run(
            command,
            Access(folder, folder, [Path(command[0])], given + budget.output_bytes + 1, True),
            budget,
            test_environment(tools, profile) | {"EVALLOCK_SOCKET": str(theirs.fileno())},
            keep_fds=[theirs.fileno()],
            written_bytes=lambda: disk_use(str(folder)) - given,
        )
        said = b""
        with suppress(BlockingIOError, ConnectionResetError):
            said = ours.recv(1 << 20, socket.MSG_DONTWAIT)
    if finished.exceeded is None and disk_use(str(folder)) - given > budget.output_bytes:
        finished = structs.replace(finished, exceeded="output")
    account = structs.replace(read_account(said, token), report="", path=command[0])
    return Execution(finished, [account], "" if finished.status else None).within(budget)


def read_journal(folder: Path, read: Callable[[Path], bytes | None]) -> dict[str, list[Account]]:
    """The accounts of each test that was given EVALLOCK_JOURNAL=FOLDER/NAME, oldest first."""
    accounts: dict[str, list[Account]] = {}
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.inode())
    for entry in entries:
        name, _, token = entry.name.partition(".")
        if name.isdecimal() and (content := read(Path(entry.path))):
            accounts.setdefault(name, []).append(read_account(content, token))
    return accounts


def read_account(content: bytes, token: str) -> Account:
    account, others = Account(), []
    for line in decode(content).split("\n"):
        sign, event, number, kind, path = [*line.split(" ", 4), *[""] * 4][:5]
        if sign != token or not number.lstrip("-").isdecimal():
            others.append(line)
            continue
        account.events[event] = int(number)
        if event == "started":
            account.path = path
        elif event == "ubsan":
            account.undefined.append((kind, path, int(number)))
    account.report = "\n".join(others).strip()
    return account
