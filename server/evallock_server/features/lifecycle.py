"""Starting up, and following the editor's buffers, files and folders."""

import asyncio
import os
import signal
import sys
from collections.abc import Iterable
from pathlib import Path

from lsprotocol import types

from evallock.host.placement import name_scheduler
from evallock.project.root import MANIFEST_FILE, ROOT_MARKERS
from evallock_server.documents import path_of
from evallock_server.editor import Abilities, option
from evallock_server.jobs import stop_jobs
from evallock_server.server import Server
from evallock_server.showing import remove_views

_MARKER_NAMES = {Path(path).name for path in (*ROOT_MARKERS, MANIFEST_FILE)}


def initialize(server: Server, params: types.InitializeParams) -> None:
    server.editor.abilities = Abilities.of(params)
    if (scheduler := option(params, "scheduler")) and isinstance(scheduler, str):
        name_scheduler(scheduler)
    if not server.editor.abilities.takes_action_literals:  # The protocol then allows no options.
        del server.protocol.fm.feature_options[types.TEXT_DOCUMENT_CODE_ACTION]
    uris = [folder.uri for folder in params.workspace_folders or ()]
    server.projects.folders = _paths(uris or filter(None, [server.workspace.root_uri]))
    if sys.platform != "win32":  # There a process is ended without notice.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:
                asyncio.get_running_loop().add_signal_handler(number, _terminate, number)


def initialized(server: Server, params: types.InitializedParams) -> None:
    server.editor.in_background(server.projects.keep_searching())
    if server.editor.abilities.watches_files:
        # A case may name any file, so no narrower pattern would do.
        options = types.DidChangeWatchedFilesRegistrationOptions(
            watchers=[types.FileSystemWatcher(glob_pattern="**/*")]
        )
        method = types.WORKSPACE_DID_CHANGE_WATCHED_FILES
        watch = types.Registration(id="files", method=method, register_options=options)
        server.client_register_capability(types.RegistrationParams(registrations=[watch]))


def did_open(server: Server, params: types.DidOpenTextDocumentParams) -> None:
    item = params.text_document
    path = server.editor.documents.open(item.uri, item.language_id, item.version, item.text).path
    if path is not None:
        server.projects.session_for(path.parent)
    server.projects.buffer_changed(path)


def did_change(server: Server, params: types.DidChangeTextDocumentParams) -> None:
    uri, documents = params.text_document.uri, server.editor.documents
    if params.content_changes and (old := documents.get(uri)):
        documents.edit(old, params.text_document.version, params.content_changes[-1].text)
        server.projects.buffer_changed(old.path, typing=True)


def did_save(server: Server, params: types.DidSaveTextDocumentParams) -> None:
    if old := server.editor.documents.get(params.text_document.uri):
        server.editor.documents.save(old)
    _disk_changed(server, _paths([params.text_document.uri]))


def did_close(server: Server, params: types.DidCloseTextDocumentParams) -> None:
    server.editor.documents.remove(params.text_document.uri)
    server.projects.buffer_changed(path_of(params.text_document.uri))


def did_change_watched_files(server: Server, params: types.DidChangeWatchedFilesParams) -> None:
    _disk_changed(server, _paths(change.uri for change in params.changes))


def did_change_workspace_folders(
    server: Server, params: types.DidChangeWorkspaceFoldersParams
) -> None:
    server.projects.folders -= _paths(folder.uri for folder in params.event.removed)
    server.projects.folders |= _paths(folder.uri for folder in params.event.added)
    server.projects.search_again()


def _disk_changed(server: Server, paths: set[Path]) -> None:
    server.projects.files_changed(path for path in paths if ".git" not in path.parts)
    if any(path.name in _MARKER_NAMES for path in paths):
        server.projects.search_again()


def _paths(uris: Iterable[str]) -> set[Path]:
    return set(filter(None, map(path_of, uris)))


def _terminate(number: int) -> None:
    """A plain exit would wait for the thread that is blocked on standard input."""
    stop_jobs()
    remove_views()
    os._exit(128 + number)
