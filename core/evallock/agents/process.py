"""An agent's processes, from the start of the sandbox until none is left."""

import asyncio
import errno
import os
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from evallock.host.process_usage import usage_below
from evallock.models.exchange import ProviderFault
from evallock.models.steps import Ending

_MEMORY_BYTES = 16 << 30
_THREADS = 2048
_KEPT_OUTPUT_BYTES = 8000
# An agent that hardly gets a processor is still charged this share of the clock, and so ends.
_LEAST_SHARE = 0.05
_TOO_LONG = (
    "the prompt is too long for the agent's `command` or `env`, where Linux allows 128 KB. "
    "Quote less code in the template, or pass {{prompt_file}}."
)


class CannotStart(Exception):
    pass


class AgentProcess:
    def __init__(
        self,
        command_for: Callable[[int], Sequence[str]],
        cwd: Path,
        env: Mapping[str, str],
        prompt: Path,
    ) -> None:
        """`command_for` takes the number of the gate's channel."""
        self._channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._channel.setblocking(False)
        with theirs, prompt.open("rb") as stdin:
            try:
                self._process = subprocess.Popen(
                    command_for(theirs.fileno()),
                    cwd=cwd,
                    env=env,
                    stdin=stdin,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    bufsize=0,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                self._channel.close()
                if getattr(error, "errno", None) == errno.E2BIG:
                    raise ProviderFault(_TOO_LONG) from error
                raise CannotStart(getattr(error, "strerror", None) or str(error)) from error
        # Why the gate could not become the agent. It is known after `end`.
        self.complaint = ""
        assert self._process.stdout
        self._pipe, self._output = self._process.stdout, b""
        os.set_blocking(self._pipe.fileno(), False)
        asyncio.get_running_loop().add_reader(self._pipe, self._read_output)
        self._last_look, self._cpu_seconds, self.seconds = time.monotonic(), 0.0, 0.0

    @property
    def status(self) -> int | None:
        return self._process.poll()

    @property
    def output(self) -> str:
        return self._output.decode(errors="replace")

    async def way_out(self) -> int:
        """The listener that the gate hands over, once the sandbox stands."""
        while True:
            try:
                complaint, listeners, *_ = socket.recv_fds(self._channel, 4096, 1)
                break
            except BlockingIOError:
                await asyncio.sleep(0.005)
        if listeners:
            return listeners[0]
        self.end()
        raise CannotStart(complaint.decode(errors="replace") or self.output.strip())

    def exceeded(self, seconds: float, *, is_waiting: bool) -> Ending | None:
        """Time runs while it computes or sleeps, but not while a provider or a processor lags."""
        now, usage = time.monotonic(), usage_below(self._process.pid, _THREADS)
        gap, computed = now - self._last_look, usage.cpu_seconds - self._cpu_seconds
        self._last_look, self._cpu_seconds = now, usage.cpu_seconds
        if not is_waiting:
            # After a long gap, as when the machine was suspended, one look says little.
            gap = min(gap, 1)
            self.seconds += min(max(computed, gap * _LEAST_SHARE), gap) if usage.is_working else gap
        if usage.threads > _THREADS:
            return "processes"
        if usage.resident_bytes > _MEMORY_BYTES:
            return "memory"
        return "time" if self.seconds > seconds else None

    def end(self) -> int:
        """The warden returns only when all below it are dead."""
        self._process.terminate()
        status = self._process.wait()
        if not self._pipe.closed:
            while self._read_output():
                pass
            asyncio.get_running_loop().remove_reader(self._pipe)
            self._pipe.close()
            with self._channel, suppress(BlockingIOError):
                self.complaint = self._channel.recv(4096).decode(errors="replace")
        return status

    def _read_output(self) -> bool:
        chunk = self._pipe.read(1 << 16)
        if chunk == b"":
            asyncio.get_running_loop().remove_reader(self._pipe)
        self._output = (self._output + (chunk or b""))[-_KEPT_OUTPUT_BYTES:]
        return bool(chunk)
