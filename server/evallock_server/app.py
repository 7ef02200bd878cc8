"""Putting the server together."""

import logging

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from evallock_server.commands import register_commands
from evallock_server.features import actions, completion, hover, lenses, lifecycle, links
from evallock_server.server import Server


def create_server() -> Server:
    logging.getLogger("pygls.protocol.json_rpc").addFilter(_is_unexpected)
    server = Server()
    on = server.feature
    on(types.INITIALIZE)(lifecycle.initialize)
    on(types.INITIALIZED)(lifecycle.initialized)
    on(types.TEXT_DOCUMENT_DID_OPEN)(lifecycle.did_open)
    on(types.TEXT_DOCUMENT_DID_CHANGE)(lifecycle.did_change)
    on(types.TEXT_DOCUMENT_DID_SAVE)(lifecycle.did_save)
    on(types.TEXT_DOCUMENT_DID_CLOSE)(lifecycle.did_close)
    on(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)(lifecycle.did_change_watched_files)
    on(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)(lifecycle.did_change_workspace_folders)
    on(types.TEXT_DOCUMENT_CODE_ACTION, actions.OPTIONS)(actions.code_actions)
    on(types.TEXT_DOCUMENT_CODE_LENS)(lenses.code_lenses)
    on(types.TEXT_DOCUMENT_COMPLETION, completion.OPTIONS)(completion.complete)
    on(types.TEXT_DOCUMENT_DOCUMENT_LINK)(links.document_links)
    on(types.TEXT_DOCUMENT_HOVER)(hover.hover)
    register_commands(server)
    return server


def _is_unexpected(record: logging.LogRecord) -> bool:
    """Pygls logs every late cancellation, and a traceback for every command that is refused."""
    is_refusal = isinstance(record.exc_info[1] if record.exc_info else None, JsonRpcException)
    return record.levelno >= logging.ERROR and not is_refusal
