import pytest
from pygls.exceptions import JsonRpcException

from tests.support import CASE, FILES

FILE, NAME = "bot.yaml", "bot.yaml#system"
TEXT = "workers: 4\nsystem: |\n  You write C++.\n  Be brief, café.\nretries: 2\n"


@pytest.fixture
def repo(repo):
    repo.write({FILE: TEXT, "evallock.toml": f'[paths]\nsystem = "{NAME}"\n'}).lock()
    repo.commit("Keep the prompt in YAML")
    return repo


@pytest.mark.parametrize("kind", ["vscode", "literals"])
async def test_drift_hover_and_restore_in_a_value(start, repo, kind):
    ide = await start(repo, kind)
    ide.open(FILE)
    ide.type(FILE, "workers: 4", "# More.\nworkers: 8")
    assert await ide.settle() == []
    free = ide.text(FILE)
    ide.type(FILE, "café", "thé")
    await ide.sees(FILE, ("drift", 5))
    shown = await ide.hover(FILE, 5)
    assert "- Be brief, café.\n+ Be brief, thé." in shown
    assert shown.endswith("Keep the prompt in YAML")
    assert await ide.run("lockedText", uri=ide.uri(FILE)) == free
    await ide.act(FILE, "Restore the locked text", 5)
    assert ide.text(FILE) == free
    await ide.sees(FILE)


async def test_a_value_is_locked_by_its_quick_fix(ide, repo):
    ide.open(FILE)
    ide.type(FILE, "system: |", "system: [")
    await ide.sees(FILE, ("bad-file", 5))
    ide.type(FILE, "system: [", "system: >")
    await ide.sees(FILE, ("drift", 3))
    assert (await ide.act(FILE, f"Re-lock {NAME}", 3))["unsaved"] == [ide.uri(FILE)]
    ide.save(FILE)
    assert "system: >" in repo.read(FILE)
    assert repo.findings() == []


@pytest.mark.parametrize("word", [FILE, f"./{NAME}", ".", "tasks/../bot.yaml"])
async def test_the_server_takes_the_names_that_the_command_line_takes(ide, repo, word):
    repo.edit(FILE, "brief", "terse")
    await ide.run("relock", inputs=[word])
    assert repo.findings() == []
    with pytest.raises(JsonRpcException, match="no input that has drifted"):
        await ide.run("relock", inputs=["bot"])


async def test_a_new_case_is_one_finding_and_one_quick_fix(start, repo):
    case = CASE | {"id": "new", "prompt": "tasks/new.md", "hidden": "oracles/new.cpp"}
    files = {"tasks/new.md": "Again.\n", "oracles/new.cpp": FILES["oracles/hidden.cpp"]}
    ide = await start(repo.write({"golden/new.json": case} | files))
    assert len(await ide.settle()) == 1
    await ide.act("golden/new.json", "Re-lock golden/new.json")
    assert repo.findings() == []
