"""An editor, as far as the server can tell: pytest-lsp's client on a real subprocess."""

import asyncio
import itertools
from collections import defaultdict
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from lsprotocol import types
from pygls.protocol import default_converter
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities
from pytest_lsp.client import DEFAULT_CLIENT_FEATURES, register_lsp_features

PATIENCE = 120


def capabilities_of(kind):
    if kind == "minimal":
        return types.ClientCapabilities()
    if kind == "literals":
        literals = {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}}}
        offered = {"textDocument": {"codeAction": literals}}
        return default_converter().structure(offered, types.ClientCapabilities)
    return client_capabilities({"vscode": "visual-studio-code", "neovim": "neovim"}[kind])


@cache
def _converter():
    converter = default_converter()

    # The default takes any action that carries a command for a bare command.
    def structure(value, _):
        is_bare = isinstance(value.get("command"), str)
        return converter.structure(value, types.Command if is_bare else types.CodeAction)

    converter.register_structure_hook(types.Command | types.CodeAction, structure)
    return converter


def _make_client():
    client = LanguageClient(converter_factory=_converter)
    own = types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS
    register_lsp_features(client, {x: f for x, f in DEFAULT_CLIENT_FEATURES.items() if x != own})
    return client


async def until(condition, describe=lambda: ""):
    for _ in range(PATIENCE * 100):
        if found := condition():
            return found
        await asyncio.sleep(0.01)
    raise AssertionError(f"The condition never held. {describe()}")


class Ide:
    """Files are named relative to `folder`, or by an absolute path or a URI."""

    def __init__(self, client, folder):
        self.client, self.folder = client, folder
        self.texts = {}
        self.questions = []
        self.ever_shown = []
        self.statuses = []
        self.registrations = []
        # Our own notifications, by the last word of their names.
        self.notices = defaultdict(list)
        # Maps a question to the title chosen, or to a future of it.
        self.answer = lambda question: None
        # What a save that the server asks for does to the text. None makes the save fail.
        self.on_save = lambda text: text
        self._versions = itertools.count(1)

    @classmethod
    async def start(cls, folder, kind="vscode", folders=None, options=None, command=None):
        client = await ClientServerConfig(command or ["evallock-server"], _make_client).start()
        ide = cls(client, folder)
        client.feature(types.WINDOW_SHOW_MESSAGE_REQUEST)(ide._handler(cls._on_question))
        client.feature(types.WORKSPACE_APPLY_EDIT)(ide._handler(cls._on_edit))
        client.feature("evallock/save")(ide._handler(cls._on_save))
        client.feature(types.CLIENT_REGISTER_CAPABILITY)(lambda x: ide.registrations.append(x))
        client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda x: ide._on_diagnostics(x))
        client.feature("evallock/status")(lambda x: ide.statuses.append(x.projects))
        client.feature(types.WORKSPACE_CODE_LENS_REFRESH)(lambda x: ide.notices["lenses"].append(x))
        for name in ("show", "tested", "changed"):
            client.feature(f"evallock/{name}")(ide._noting(name))
        tops = [folder] if folders is None else folders
        await client.initialize_session(
            types.InitializeParams(
                capabilities=capabilities_of(kind),
                workspace_folders=[types.WorkspaceFolder(ide.uri(x.path), "top") for x in tops],
                initialization_options=options,
            )
        )
        return ide

    async def stop(self):
        async with asyncio.timeout(PATIENCE):
            if self.process.returncode is None:
                await self.client.shutdown_session()
            await self.client.stop()

    @property
    def process(self):
        return self.client._server

    @property
    def messages(self):
        return [shown.message for shown in self.client.messages]

    def uri(self, name):
        return name if ":" in str(name) else (self.folder / name).as_uri()

    def open(self, name, text=None, language="plaintext"):
        text = self.texts[self.uri(name)] = self.folder.read(name) if text is None else text
        item = types.TextDocumentItem(self.uri(name), language, next(self._versions), text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def text(self, name):
        return self.texts[self.uri(name)]

    def type(self, name, old, new):
        assert old in self.text(name)
        self._change(self.uri(name), self.text(name).replace(old, new, 1))

    def save(self, name):
        self.folder.write({name: self.text(name)})
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(self._id(name)))

    def close(self, name):
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self._id(name)))

    def diagnostics(self, name):
        wanted = unquote(self.uri(name))
        shown = (found for uri, found in self.client.diagnostics.items() if unquote(uri) == wanted)
        return next(shown, None)

    async def sees(self, name, *wanted):
        """Wait until the file's diagnostics are exactly these pairs of code and line."""

        def shown():
            found = self.diagnostics(name)
            return None if found is None else [(x.code, x.range.start.line + 1) for x in found]

        await until(lambda: shown() == list(wanted), lambda: f"{self.client.diagnostics}")
        return self.diagnostics(name)

    async def settle(self, name="."):
        """Returns once the server has published all that it has to say."""
        return (await self.run("check", uri=self.uri(name)))["findings"]

    async def actions(self, name, line=1):
        where = types.Range(types.Position(line - 1, 0), types.Position(line - 1, 0))
        params = types.CodeActionParams(self._id(name), where, types.CodeActionContext([]))
        return {x.title: x for x in await self.client.text_document_code_action_async(params)}

    async def act(self, name, title, line=1):
        action = (await self.actions(name, line))[title]
        if isinstance(action, types.Command):
            return await self.execute(action)
        if action.edit:
            self._apply(action.edit)
        return await self.execute(action.command)

    def shown_files(self):
        uris = (shown.uri for shown in self.client.shown_documents)
        return [Path(unquote(uri.removeprefix("file://"))) for uri in uris]

    async def lenses(self, name):
        found = await self.client.text_document_code_lens_async(
            types.CodeLensParams(self._id(name))
        )
        return {lens.command.title: lens.command for lens in found}

    async def hover(self, name, line):
        params = types.HoverParams(self._id(name), types.Position(line - 1, 0))
        found = await self.client.text_document_hover_async(params)
        return found and found.contents.value

    async def execute(self, command, token=None, id_=None):
        params = types.ExecuteCommandParams(command.command, command.arguments, token)
        method = types.WORKSPACE_EXECUTE_COMMAND
        async with asyncio.timeout(PATIENCE):
            return await self.client.protocol.send_request_async(method, params, id_)

    async def run(self, name, **arguments):
        return await self.execute(types.Command("", f"evallock.{name}", arguments=[arguments]))

    async def cancel_progress(self):
        reports = self.client.progress_reports
        token = await until(lambda: next((x for x in reports if reports[x]), None))
        self.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
        return reports[token]

    def _id(self, name):
        return types.TextDocumentIdentifier(self.uri(name))

    def _change(self, uri, text):
        self.texts[uri] = text
        document = types.VersionedTextDocumentIdentifier(next(self._versions), uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    def _apply(self, edit):
        for uri, [change] in edit.changes.items():
            if uri not in self.texts:
                self.open(uri, Path(unquote(uri.removeprefix("file://"))).read_text())
            lines = self.texts[uri].split("\n")
            start, end = (
                sum(len(line) + 1 for line in lines[: at.line]) + at.character
                for at in (change.range.start, change.range.end)
            )
            self._change(uri, self.texts[uri][:start] + change.new_text + self.texts[uri][end:])

    def _handler(self, method):
        async def handle(params):
            return await method(self, params)

        return handle

    def _noting(self, name):
        return lambda params: self.notices[name].append(params)

    def _on_diagnostics(self, params):
        self.client.diagnostics[params.uri] = params.diagnostics
        self.ever_shown += params.diagnostics

    async def _on_edit(self, params):
        self._apply(params.edit)
        return types.ApplyWorkspaceEditResult(applied=True)

    async def _on_save(self, params):
        saved = {uri: self.on_save(self.texts[uri]) for uri in params.uris}
        for uri, text in saved.items():
            if text is not None:
                self._change(uri, text)
                self.save(unquote(uri).removeprefix(f"file://{self.folder.path}/"))
        return {"failed": [uri for uri, text in saved.items() if text is None]}

    async def _on_question(self, params):
        self.questions.append(params)
        title = self.answer(params)
        title = await title if asyncio.isfuture(title) else title
        return title and types.MessageActionItem(title)
