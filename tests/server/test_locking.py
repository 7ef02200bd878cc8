import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.support import FILES, LOCK

SYSTEM, TEMPLATE = "harness/system.txt", "harness/prompt.tmpl"
RESTORE = "Restore the locked text"


async def test_hover_shows_the_locked_text_and_its_commit(ide, repo):
    commit = repo.git("rev-parse", "HEAD")[:8]
    repo.edit(TEMPLATE, "Fix", "Mend")
    repo.lock()
    repo.commit("A later lock")
    ide.open(SYSTEM)
    ide.type(SYSTEM, "brief", "terse")
    await ide.sees(SYSTEM, ("drift", 2))
    shown = await ide.hover(SYSTEM, 2)
    assert "- Be brief.\n+ Be terse." in shown
    assert f"Locked in {commit} by Test" in shown
    assert shown.endswith("Lock the project")
    assert await ide.hover(SYSTEM, 1) is None
    assert await ide.run("lockedText", uri=ide.uri(SYSTEM)) == FILES[SYSTEM]


async def test_relock_one_input_and_then_everything(start, repo):
    repo.edit(SYSTEM, "brief", "terse")
    repo.edit(TEMPLATE, "Fix", "Mend")
    repo.edit("evallock.toml", "0.2", "0.7")
    ide = await start(repo, "minimal")
    assert (await ide.act(SYSTEM, f"Re-lock {SYSTEM}", 2))["unsaved"] == []
    await ide.act("evallock.toml", "Re-lock decode.temperature", 2)
    assert [x["path"] for x in repo.findings()] == [TEMPLATE]
    await ide.act(TEMPLATE, "Re-lock everything")
    assert repo.findings() == []
    assert not any(ide.client.diagnostics.values())


async def test_an_open_lock_that_the_editor_does_not_reload_is_ignored(ide, repo):
    ide.open(LOCK)
    repo.edit(SYSTEM, "brief", "terse")
    await ide.run("relock")
    assert await ide.settle() == []


async def test_a_missing_lock_can_be_written(start, repo):
    (repo / LOCK).unlink()
    ide = await start(repo)
    await ide.act("evallock.toml", "Re-lock everything")
    assert repo.git("status", "--short") == ""


async def test_a_broken_case_is_not_locked(ide, repo):
    ide.open("golden/wrap.json")
    ide.type("golden/wrap.json", "{", "")
    with pytest.raises(JsonRpcException, match=r"golden/wrap\.json:2: invalid JSON"):
        await ide.run("relock")
    assert "invalid JSON" in ide.messages[-1]
    assert repo.git("status", "--short") == ""


@pytest.mark.parametrize("kind", ["vscode", "literals"])
async def test_restore_undoes_one_hunk_of_any_shape(start, repo, kind):
    ide, locked = await start(repo, kind), FILES[SYSTEM]
    for edited, line in [
        (locked.replace("Be brief.\n", ""), 2),
        (locked.replace("Be brief.\n", "Be brief.\nAnd\nkind.\n"), 4),
        (locked.removesuffix("\n"), 3),
        ("You write C++.\n", 1),
        ("", 1),
        (locked.replace("brief", "terse").replace("\n", "\r\n"), 2),
    ]:
        ide.open(SYSTEM, edited)
        await ide.act(SYSTEM, RESTORE, line)
        assert ide.text(SYSTEM) == (locked.replace("\n", "\r\n") if "\r" in edited else locked)
    ide.open(SYSTEM, locked.replace("C++", "C").replace("should", "must"))
    await ide.act(SYSTEM, RESTORE, 3)
    assert ide.text(SYSTEM) == locked.replace("C++", "C")


async def test_bad_commands_are_refused_and_the_server_goes_on(ide, repo):
    for name, arguments, complaint in [
        ("nothing", [], "no command"),
        ("grade", None, "missing required field `uri`"),
        ("grade", [None], "Expected `object`, got `null`"),
        ("grade", [{"uri": "no-scheme"}], "uri"),
        ("grade", [{"uri": ide.uri("absent.diff")}], "neither a file nor open"),
        ("grade", [{"uri": ide.uri(SYSTEM), "case": "warp"}], "Did you mean `wrap`"),
        ("relock", [{}, {}], "takes one object"),
        ("relock", [{"input": SYSTEM}], "unknown field `input`"),
        ("relock", [{"inputs": []}], "length >= 1"),
        ("relock", [{"inputs": ["../x"]}], "no input that has drifted"),
        ("relock", [{"uri": repo.path.parent.as_uri()}], "is in no project"),
        ("restore", [{"uri": ide.uri(SYSTEM), "line": 1}], "No change"),
        ("lockedText", [{"uri": ide.uri("README")}], "not in the lock"),
    ]:
        with pytest.raises(JsonRpcException, match=complaint) as raised:
            await ide.execute(types.Command("", f"evallock.{name}", arguments=arguments))
        assert raised.value.code == types.ErrorCodes.InvalidParams
    assert await ide.settle() == []
