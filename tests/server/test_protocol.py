"""What a client gets depends on what it says that it can take."""

import asyncio

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.server.client import PATIENCE

SYSTEM = "harness/system.txt"


@pytest.mark.parametrize(
    ("kind", "action", "markup"),
    [("minimal", types.Command, "plaintext"), ("vscode", types.CodeAction, "markdown")],
)
async def test_markdown_and_action_literals_go_only_to_clients_that_accept_them(
    start, repo, kind, action, markup
):
    repo.edit(SYSTEM, "brief", "terse")
    ide = await start(repo, kind)
    assert {type(x) for x in (await ide.actions(SYSTEM, 2)).values()} == {action}
    place = types.HoverParams(types.TextDocumentIdentifier(ide.uri(SYSTEM)), types.Position(1, 0))
    shown = (await ide.client.text_document_hover_async(place)).contents
    assert shown.kind == markup
    assert "- Be brief." in shown.value
    assert ("```" in shown.value) == (markup == "markdown")


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("textDocument/hover", {}),
        ("textDocument/hover", None),
        ("textDocument/hover", []),
        ("textDocument/codeAction", {"textDocument": {"uri": "file:///a"}, "range": 3}),
        ("textDocument/codeLens", {"textDocument": None}),
        ("workspace/executeCommand", {"arguments": []}),
    ],
)
async def test_invalid_parameters_get_an_error_response(ide, method, params):
    protocol, answer = ide.client.protocol, asyncio.get_running_loop().create_future()
    protocol._request_futures["bad"] = answer
    protocol._send_data({"jsonrpc": "2.0", "id": "bad", "method": method, "params": params})
    with pytest.raises(JsonRpcException) as raised:
        await asyncio.wait_for(answer, PATIENCE)
    assert raised.value.code == types.ErrorCodes.InvalidParams
    assert await ide.settle() == []
