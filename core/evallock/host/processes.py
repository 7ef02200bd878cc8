"""The only module that starts compilers and test programs."""

import os
import selectors
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from threading import Event
from typing import Literal

from msgspec import Struct

from evallock.errors import Cancelled, MachineFault
from evallock.host.process_usage import usage_below
from evallock.text import decode

Limit = Literal["time", "memory", "output", "processes"]

KILLED = 128 + 9
_TICK_SECONDS = 0.025
# A job that has had this many times its limit on the clock, yet not its share of a processor.
_STARVED_FACTOR = 100


class Budget(Struct, frozen=True):
    seconds: float
    memory_bytes: int
    output_bytes: int
    threads: int
    # How often usage is sampled. Each sample costs about a millisecond.
    interval: float = _TICK_SECONDS


class Finished(Struct, frozen=True):
    status: int
    stdout: str
    stderr: str
    exceeded: Limit | None = None
    # The time that was counted against its budget, as of the last sample.
    seconds: float = 0.0

    @property
    def ok(self) -> bool:
        return self.status == 0 and self.exceeded is None


def ask(command: Sequence[str]) -> str | None:
    """The output of a quick, trusted query, or None if it fails."""
    done = run_trusted(command)
    return done.stdout if done.ok else None


def run_trusted(command: Sequence[str], env: Mapping[str, str] | None = None) -> Finished:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=300,
            env=os.environ | {"LC_ALL": "C"} if env is None else env,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Finished(127, "", str(error))
    return Finished(done.returncode, decode(done.stdout), decode(done.stderr))


def run_watched(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: bytes,
    budget: Budget,
    stop: Event,
    written_bytes: Callable[[], int],
    keep_fds: Sequence[int] = (),
    is_waiting: Callable[[], bool] = lambda: False,
) -> Finished:
    """Run a command that ends its own descendants on SIGTERM, and stop it at any limit.

    While it `is_waiting` for evallock, its sleep does not count.
    """
    # Its own session keeps a terminal's Ctrl-C from looking like a crash of the test.
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        pass_fds=keep_fds,
        start_new_session=True,
    ) as process:
        pipes, meter = _Pipes(process, stdin), _Meter(process.pid, budget, written_bytes)
        exceeded: Limit | None = None
        try:
            while exceeded is None and pipes.pump():
                if stop.is_set():
                    raise Cancelled("grading was cancelled")
                exceeded = "output" if pipes.size > budget.output_bytes else meter.read(is_waiting)
        except BaseException:
            process.terminate()
            raise
        if exceeded:
            process.terminate()
    stdout, stderr = (output.decode(errors="replace") for output in pipes.outputs.values())
    return Finished(process.returncode, stdout, stderr, exceeded, meter.seconds)


class _Pipes:
    def __init__(self, process: "subprocess.Popen[bytes]", stdin: bytes) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._stdin, self._unsent = process.stdin, memoryview(stdin)
        self.outputs = {pipe.fileno(): bytearray() for pipe in (process.stdout, process.stderr)}
        self.size = 0
        self._selector = selectors.PollSelector()
        os.set_blocking(self._stdin.fileno(), False)
        self._selector.register(self._stdin, selectors.EVENT_WRITE)
        for descriptor in self.outputs:
            self._selector.register(descriptor, selectors.EVENT_READ)

    def pump(self) -> bool:
        """Move what is ready, waiting one tick at most. False once every pipe has closed."""
        for key, _ in self._selector.select(_TICK_SECONDS):
            if key.fd not in self.outputs:
                self._send()
            elif chunk := os.read(key.fd, 1 << 16):
                self.outputs[key.fd] += chunk
                self.size += len(chunk)
            else:
                self._selector.unregister(key.fd)
        return bool(self._selector.get_map())

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._stdin.fileno(), self._unsent) :]
        except BrokenPipeError:
            self._unsent = memoryview(b"")
        if not self._unsent:
            self._selector.unregister(self._stdin)
            self._stdin.close()


class _Meter:
    """Charges a job for computing and for sleeping, but not for queueing on a busy machine."""

    def __init__(self, pid: int, budget: Budget, written_bytes: Callable[[], int]) -> None:
        self._pid, self._budget, self._written_bytes = pid, budget, written_bytes
        self._started = self._last_read = time.monotonic()
        self._asleep = self._computing = self.seconds = 0.0

    def read(self, is_waiting: Callable[[], bool]) -> Limit | None:
        now, budget = time.monotonic(), self._budget
        gap, elapsed = now - self._last_read, now - self._started
        if gap < budget.interval:
            return None
        self._last_read = now
        usage = usage_below(self._pid, budget.threads)
        self._computing = max(self._computing, usage.cpu_seconds)
        # After a long gap, as when the machine was suspended, one sample says little.
        self._asleep += 0 if is_waiting() or usage.is_working else min(gap, 4 * budget.interval)
        self.seconds = min(elapsed, self._computing + self._asleep)
        if usage.threads > budget.threads:
            return "processes"
        if usage.resident_bytes > budget.memory_bytes:
            return "memory"
        if self._written_bytes() > budget.output_bytes:
            return "output"
        if self.seconds > budget.seconds:
            return "time"
        if elapsed > _STARVED_FACTOR * max(budget.seconds, 1):
            raise MachineFault("this machine is too busy to run tests. Lower --jobs, or try later.")
        return None
