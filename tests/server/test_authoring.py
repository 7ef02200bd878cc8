import asyncio
from pathlib import Path
from urllib.parse import unquote

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.server.client import until
from tests.support import CASE, RIGHT, wrap_patch

GOLDEN, TEMPLATE = "golden/wrap.json", "harness/prompt.tmpl"
MODEL = '[model]\nprovider = "command"\ncommand = "cat"\n'


async def test_completion_replaces_the_word_so_far(ide):
    line = '{"x-😀": 1, "hidden": "oracles/hi'
    ide.open(GOLDEN, line + '"}')
    cursor = types.Position(0, len(line) + 1)
    params = types.CompletionParams(types.TextDocumentIdentifier(ide.uri(GOLDEN)), cursor)
    [item] = await ide.client.text_document_completion_async(params)
    assert item.text_edit.new_text == 'hidden.cpp"'
    replaced = item.text_edit.range
    assert (replaced.start.character, replaced.end.character) == (len(line) - 1, len(line) + 2)


async def test_links_lead_to_the_files_named(ide):
    async def links(name, text=None):
        ide.open(name, text)
        params = types.DocumentLinkParams(types.TextDocumentIdentifier(ide.uri(name)))
        found, lines = await ide.client.text_document_document_link_async(params), ide.text(name)
        return {
            lines.split("\n")[x.range.start.line][
                x.range.start.character : x.range.end.character
            ]: x.target
            for x in found
        }

    named = [CASE["prompt"], *CASE["sources"], CASE["visible"], CASE["hidden"]]
    assert await links(GOLDEN) == {path: ide.uri(path) for path in named}
    settings = "[paths]\nsystem = 'tasks/wrap.md'\ntemplate = \"absent\"\n"
    assert await links("evallock.toml", settings) == {"tasks/wrap.md": ide.uri("tasks/wrap.md")}
    value = f"{GOLDEN}#id"
    assert await links("evallock.toml", f"[paths]\nsystem = '{value}'") == {value: ide.uri(GOLDEN)}
    assert await links(GOLDEN, "{") == await links(TEMPLATE) == {}


async def test_preview_renders_the_unsaved_template_for_the_chosen_case(start, repo):
    other = CASE | {"id": "other", "prompt": "other.md"}
    repo.write({"evallock.toml": MODEL, "golden/other.json": other, "other.md": "Do more."})
    ide = await start(repo)
    ide.answer = lambda question: "other"
    ide.open(TEMPLATE)
    ide.type(TEMPLATE, "Fix", "Mend")
    result = await ide.execute((await ide.lenses(TEMPLATE))["Preview what the model gets"])
    assert result["user"] == "Mend this.\nDo more.\nReply with a diff.\n"
    [shown] = ide.client.shown_documents
    text = Path(unquote(shown.uri.removeprefix("file://"))).read_text()
    assert result["system"] in text
    assert result["user"] in text


async def test_a_preview_follows_the_edits_even_in_a_tab_from_an_earlier_day(start, repo):
    repo.write({"evallock.toml": MODEL})
    ide = await start(repo)
    uri = (await ide.run("preview"))["uri"]
    file = Path(unquote(uri.removeprefix("file://")))
    ide.open(TEMPLATE)
    ide.type(TEMPLATE, "Fix", "Mend")
    await until(lambda: "Mend this." in file.read_text())
    ide.type(TEMPLATE, "task", "tsak")
    await until(lambda: "tsak" in file.read_text())
    assert "Mend this." not in file.read_text()
    await ide.stop()

    repo.edit("tasks/wrap.md", "round", "around")
    (await start(repo)).open(uri, file.read_text())
    await until(lambda: "go around" in file.read_text())


async def test_a_cancelled_preview_stops(start, repo):
    endless = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    ide = await start(repo.write({"evallock.toml": MODEL, TEMPLATE: endless}))
    previewing = asyncio.ensure_future(ide.run("preview"))
    await ide.cancel_progress()
    with pytest.raises(JsonRpcException, match="Cancelled"):
        await previewing
    assert "Previewing wrap was cancelled." in ide.messages


async def test_audit_lens_marks_the_canary_that_is_wrong(start, repo):
    canaries = [
        {"patch": "right.diff", "expect": "PASS"},
        {"patch": "too.diff", "expect": "OVERFIT"},
    ]
    repo.write(dict.fromkeys(["right.diff", "too.diff"], wrap_patch(RIGHT)))
    repo.write({GOLDEN: CASE | {"canaries": canaries}}).lock()
    ide = await start(repo)
    ide.open(GOLDEN)
    await ide.execute((await ide.lenses(GOLDEN))["Audit this case"])
    conclusion, wrong = ide.diagnostics(GOLDEN)
    assert "wrap is not shown to be sound" in conclusion.message
    assert "too.diff gets PASS, and expects OVERFIT" in wrong.message
    assert "too.diff" in "".join(repo.read(GOLDEN).split("\n")[wrong.range.start.line :][:2])
    [reports] = ide.client.progress_reports.values()
    assert any(getattr(report, "percentage", 0) for report in reports)
    repo.edit("too.diff", "%", "&")
    await ide.sees(GOLDEN)
