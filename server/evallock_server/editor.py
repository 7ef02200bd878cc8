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

SAVE, CHANGED = "evallock/save", "evallock/changed"
_SECONDS_BETWEEN_CHANGES = 0.3

_log = logging.getLogger(__name__)


def option(params: types.InitializeParams, name: str) -> object:
    options = params.initialization_options
    return options.get(name) if isinstance(options, dict) else None


@dataclass(frozen=True)
class Abilities:
    applies_edits: bool = False
    asks: bool = False
    has_views: bool = False
    refreshes_lenses: bool = False
    saves: bool = False
    shows_documents: bool = False
    shows_markdown: bool = False
    shows_progress: bool = False
    shows_status: bool = False
    takes_action_literals: bool = False
    watches_files: bool = False

    @classmethod
    def of(cls, params: types.InitializeParams) -> "Abilities":
        offered: object = params.capabilities

        def value(name: str) -> Any:
            return reduce(lambda x, key: getattr(x, key, None), name.split("."), offered)

        def has(name: str) -> bool:
            return value(name) not in (None, False)

        return cls(
            applies_edits=has("workspace.apply_edit"),
            asks=has("window.show_message"),
            has_views=option(params, "views") is True,
            refreshes_lenses=has("workspace.code_lens.refresh_support"),
            saves=option(params, "saves") is True,
            shows_documents=has("window.show_document.support"),
            shows_markdown="markdown" in (value("text_document.hover.content_format") or ()),
            shows_progress=has("window.work_done_progress"),
            shows_status=option(params, "status") is True,
            takes_action_literals=has("text_document.code_action.code_action_literal_support"),
            watches_files=has("workspace.did_change_watched_files.dynamic_registration"),
        )


def plain(message: str) -> str:
    """A message may name a model's path, and VS Code makes a button of `[text](command:…)`."""
    return printable(message).replace("](", "] (")


class Editor:
    def __init__(self, connection: LanguageServer) -> None:
        self.connection = connection
        self.abilities = Abilities()
        self.documents = Documents()
        self._outdated: set[str] = set()
        self._tasks: set[asyncio.Task[Any]] = set()

    def ruler(self, text: str) -> Ruler:
        return Ruler(text, self.connection.workspace.position_codec)

    def tell(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        params = types.ShowMessageParams(type=kind, message=plain(message))
        self.connection.window_show_message(params)

    def log(self, message: str) -> None:
        params = types.LogMessageParams(type=types.MessageType.Info, message=printable(message))
        self.connection.window_log_message(params)

    async def choose(self, question: str, choices: Sequence[str]) -> str:
        """Raises `Cancelled` unless the user picks one. An open question cannot be taken back."""
        params = types.ShowMessageRequestParams(
            type=types.MessageType.Info,
            message=plain(question),
            actions=[types.MessageActionItem(title=choice) for choice in choices],
        )
        answer = await self.connection.window_show_message_request_async(params)
        if answer is None or answer.title not in choices:
            raise Cancelled("Nothing was chosen.")
        return answer.title

    def changed(self, *lists: str) -> None:
        """Says that the editor's lists of cases or runs are out of date, once for a burst."""
        if self.abilities.has_views and not self._outdated:
            asyncio.get_running_loop().call_later(_SECONDS_BETWEEN_CHANGES, self._send_changes)
        self._outdated.update(lists)

    def _send_changes(self) -> None:
        lists, self._outdated = sorted(self._outdated), set()
        self.connection.protocol.notify(CHANGED, {"lists": lists})

    def refresh_lenses(self) -> None:
        if self.abilities.refreshes_lenses:
            self.connection.workspace_code_lens_refresh(None)

    async def save(self, uris: Sequence[str]) -> list[str]:
        """Has the editor save these files, and gives those that it could not."""
        spelt = {self.documents.spelling(uri): uri for uri in uris}
        answer = await self.connection.protocol.send_request_async(SAVE, {"uris": list(spelt)})
        return [uri for spelling, uri in spelt.items() if spelling in answer.failed]

    def in_background(self, work: Coroutine[Any, Any, Any]) -> "asyncio.Task[Any]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: "asyncio.Task[Any]") -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            _log.error("A background task failed.", exc_info=task.exception())
