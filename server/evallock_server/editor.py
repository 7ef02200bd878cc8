"""The editor at the other end: what it can do, and the ways of telling or asking its user."""

import asyncio
import logging
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from evallock.errors import Cancelled
from evallock.text import printable
from evallock_server.documents import Documents
from evallock_server.positions import Ruler

# A client may promise to show a question, and never answer.
_SECONDS_TO_ANSWER = 300

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Abilities:
    applies_edits: bool = False
    asks: bool = False
    shows_documents: bool = False
    shows_progress: bool = False
    shows_status: bool = False
    watches_files: bool = False

    @classmethod
    def of(cls, params: types.InitializeParams) -> "Abilities":
        offered: object = params.capabilities

        def has(name: str) -> bool:
            found = reduce(lambda x, key: getattr(x, key, None), name.split("."), offered)
            return found not in (None, False)

        options = params.initialization_options
        return cls(
            applies_edits=has("workspace.apply_edit"),
            asks=has("window.show_message"),
            shows_documents=has("window.show_document.support"),
            shows_progress=has("window.work_done_progress"),
            shows_status=isinstance(options, dict) and options.get("status") is True,
            watches_files=has("workspace.did_change_watched_files.dynamic_registration"),
        )


class Editor:
    def __init__(self, connection: LanguageServer) -> None:
        self.connection = connection
        self.abilities = Abilities()
        self.documents = Documents()
        self._tasks: set[asyncio.Task[Any]] = set()

    def ruler(self, text: str) -> Ruler:
        return Ruler(text, self.connection.workspace.position_codec)

    def tell(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        # A message may name a model's path, and VS Code makes a button of `[text](command:…)`.
        plain = printable(message).replace("](", "] (")
        self.connection.window_show_message(types.ShowMessageParams(type=kind, message=plain))

    def log(self, message: str) -> None:
        params = types.LogMessageParams(type=types.MessageType.Info, message=printable(message))
        self.connection.window_log_message(params)

    async def choose(self, question: str, choices: Sequence[str]) -> str:
        """Raises `Cancelled` unless the user picks one."""
        params = types.ShowMessageRequestParams(
            type=types.MessageType.Info,
            message=printable(question),
            actions=[types.MessageActionItem(title=choice) for choice in choices],
        )
        try:
            async with asyncio.timeout(_SECONDS_TO_ANSWER):
                answer = await self.connection.window_show_message_request_async(params)
        except TimeoutError:
            answer = None
        if answer is None or answer.title not in choices:
            raise Cancelled("Nothing was chosen.")
        return answer.title

    def in_background(self, work: Coroutine[Any, Any, Any]) -> "asyncio.Task[Any]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: "asyncio.Task[Any]") -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            _log.error("A background task failed.", exc_info=task.exception())
