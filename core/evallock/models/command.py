"""Any program as a model: the prompt on its standard input, the reply on its standard output."""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from evallock.models.exchange import Outage, Reply, Request, Unusable
from evallock.project.schema import Model
from evallock.text import decode, encode


class CommandModel:
    def __init__(self, model: Model, root: Path, timeout: float) -> None:
        self._arguments = command_words(model)
        self._name = model.name
        self._root = root
        self._timeout = timeout
        self._running: set[subprocess.Popen[bytes]] = set()

    def complete(self, request: Request) -> Reply:
        with self._start(request) as process:
            self._running.add(process)
            try:
                output, errors = process.communicate(encode(request.text), self._timeout)
            except subprocess.TimeoutExpired as error:
                _kill(process)
                raise Outage(
                    f"{self._arguments[0]} gave no reply in {self._timeout:g} s."
                ) from error
            finally:
                self._running.discard(process)
        if process.returncode:
            last_words = errors.decode(errors="replace").strip().rpartition("\n")[2][:400]
            raise Outage(f"{self._arguments[0]} exited with {process.returncode}: {last_words}")
        return Reply(reply=decode(output))

    def close(self) -> None:
        for process in self._running.copy():
            _kill(process)

    def _start(self, request: Request) -> subprocess.Popen[bytes]:
        settings = {
            "EVALLOCK_MODEL": self._name,
            "EVALLOCK_DECODE": msgspec.json.encode(request.decode).decode(),
        }
        try:
            return subprocess.Popen(
                self._arguments,
                cwd=self._root,
                env=os.environ | settings,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise Unusable(
                f"cannot start {self._arguments[0]}: {error.strerror}. "
                "Check `command` under [model]."
            ) from error


def command_words(model: Model) -> list[str]:
    try:
        words = shlex.split(model.command) if isinstance(model.command, str) else model.command
    except ValueError as error:
        raise Unusable(f"cannot split `command` under [model] into words: {error}.") from error
    if not words:
        raise Unusable(f"the {model.provider} provider needs `command` under [model].")
    return list(words)


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        if sys.platform == "win32":  # It has no groups of processes.
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
