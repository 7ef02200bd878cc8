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


PYTHON = 'import os\nSYSTEM = "Be brief."\nLIMIT = 3\nTONE = "kind"\n'


@pytest.fixture
def harness(repo):
    names = '[lock]\ninclude = ["bot.py#SYSTEM", "bot.py#TONE"]\n'
    repo.write({"bot.py": PYTHON, "evallock.toml": repo.read("evallock.toml") + names}).lock()
    repo.commit("Lock two names")
    return repo


async def test_a_half_typed_line_elsewhere_keeps_the_last_good_findings(start, harness):
    ide = await start(harness)
    ide.open("bot.py")
    ide.open(FILE)
    ide.type("bot.py", "kind", "stern")
    await ide.sees("bot.py", ("drift", 4))
    ide.type("bot.py", "import os\n", "import os\ndef main(\n\n")
    ide.type(FILE, "retries: 2", "retries: [2")
    await ide.sees("bot.py", ("drift", 6))
    assert [found["code"] for found in await ide.settle()] == ["drift"]
    await ide.sees("bot.py", ("drift", 6))
    assert {found.code for found in ide.ever_shown} == {"drift"}
    with pytest.raises(JsonRpcException, match=r"Nothing was locked: bot\.py has a half-typed"):
        await ide.act("bot.py", "Re-lock bot.py#TONE", 6)

    ide.save("bot.py")
    [saved] = await ide.sees("bot.py", ("bad-file", 2))
    assert "version" not in saved.message
    assert [found["code"] for found in harness.findings()] == ["bad-file"]


@pytest.mark.parametrize("kind", ["vscode", "literals"])
async def test_a_renamed_key_is_followed_by_its_value(start, repo, kind):
    ide = await start(repo, kind)
    ide.open(FILE)
    ide.type(FILE, "system: |", "persona: |")
    await ide.sees(FILE, ("bad-file", 1))
    await ide.act(FILE, f"Lock bot.yaml#persona in place of {NAME}")
    assert ide.text("evallock.toml") == '[paths]\nsystem = "bot.yaml#persona"\n'
    [renamed] = await ide.settle()
    assert f"renamed from {NAME}" in renamed["message"]


@pytest.mark.parametrize(
    ("path", "key", "typo", "line"),
    [("golden/wrap.json", "hidden", "hiden", 9), ("evallock.toml", "system", "sytem", 2)],
)
async def test_a_misspelt_key_has_a_quick_fix(ide, repo, path, key, typo, line):
    ide.open(path)
    ide.type(path, key, typo)
    await ide.settle()
    await ide.act(path, f"Change `{typo}` to `{key}`", line)
    assert ide.text(path) == repo.read(path)
