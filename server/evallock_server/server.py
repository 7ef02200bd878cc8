"""The server object that every handler is given."""

from importlib.metadata import version
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.protocol import JsonRPCRequestMessage, LanguageServerProtocol, lsp_method

from evallock_server.editor import Editor
from evallock_server.repeats import SharedJobs
from evallock_server.workspace import OpenProjects

_UNREADABLE = "$/unreadable"


class _Protocol(LanguageServerProtocol):
    def structure_message(self, data: dict[str, Any]) -> Any:
        """Pygls leaves a request that it cannot read without an answer."""
        try:
            return super().structure_message(data)
        except JsonRpcException:
            if "id" not in data or "method" not in data:
                raise
            return JsonRPCRequestMessage(data["id"], _UNREADABLE, self.VERSION, data["method"])

    @lsp_method(_UNREADABLE)
    def lsp_unreadable(self, method: object) -> None:
        raise JsonRpcInvalidParams(f"The parameters of `{method}` do not fit the protocol.")

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(  # type: ignore[override]
        self, params: types.ExecuteCommandParams
    ) -> Any:
        """Pygls's own coerces the arguments, drops the progress token and cannot be cancelled."""
        if params.command not in self.fm.commands:
            raise JsonRpcInvalidParams(f"There is no command `{params.command}`.")
        return await self.fm.commands[params.command](params)


class Server(LanguageServer):
    def __init__(self) -> None:
        # Incremental sync in pygls corrupts a buffer that holds a form feed or U+2028.
        sync = types.TextDocumentSyncKind.Full
        super().__init__("evallock", version("evallock"), sync, protocol_cls=_Protocol)
        self.editor = Editor(self)
        self.shared_jobs = SharedJobs()
        self.projects = OpenProjects(self.editor)
        self.last_error: Exception | None = None
