"""A re-lock where the screen and the disk differ."""

import pytest
from pygls.exceptions import JsonRpcException

from tests.server.client import until
from tests.support import FILES, LOCK

SYSTEM, TEMPLATE = "harness/system.txt", "harness/prompt.tmpl"
SAVES = {"status": True, "saves": True}


def shows_locked(ide):
    [project] = ide.statuses[-1]
    return project.checked and not project.drifted and not project.errors


async def test_relock_takes_the_text_on_the_screen_and_says_to_save_it(ide, repo):
    for name, old in ((SYSTEM, "brief"), (TEMPLATE, "Fix")):
        ide.open(name)
        ide.type(name, old, "other")
    result = await ide.act(SYSTEM, f"Re-lock {SYSTEM}", 2)
    assert result["unsaved"] == [ide.uri(SYSTEM)]
    assert f"Save {SYSTEM}" in ide.messages[-1]
    await ide.sees(SYSTEM)
    await ide.sees(TEMPLATE, ("drift", 1))
    assert repo.read(SYSTEM) == FILES[SYSTEM]
    ide.save(SYSTEM)
    assert repo.findings() == []


async def test_discarding_a_relocked_buffer_is_drift(ide):
    ide.open(SYSTEM)
    ide.type(SYSTEM, "brief", "terse")
    await ide.run("relock")
    ide.close(SYSTEM)
    await ide.sees(SYSTEM, ("drift", 2))


async def test_an_editor_that_saves_has_the_saved_text_locked(start, repo):
    ide = await start(repo, options=SAVES)
    ide.on_save = lambda text: text.replace("  \n", "\n")
    for name, old, new in ((SYSTEM, "brief.", "terse.  "), (TEMPLATE, "Fix", "Mend")):
        ide.open(name)
        ide.type(name, old, new)
    assert (await ide.act(SYSTEM, f"Re-lock {SYSTEM}", 2))["unsaved"] == []
    assert ide.messages == [f"Locked {SYSTEM}."]
    assert "Be terse.\n" in repo.read(SYSTEM)
    assert repo.read(TEMPLATE) == FILES[TEMPLATE]
    assert repo.findings() == []


async def test_a_failed_save_locks_nothing(start, repo):
    ide = await start(repo, options=SAVES)
    ide.on_save = lambda text: None
    ide.open(SYSTEM)
    ide.type(SYSTEM, "brief", "terse")
    with pytest.raises(JsonRpcException, match=f"Nothing was locked.*{SYSTEM} could not be saved"):
        await ide.run("relock")
    assert repo.git("status", "--short") == ""
    assert not shows_locked(ide)


@pytest.mark.parametrize("options", [SAVES, {"status": True}])
async def test_a_tab_that_is_stale_after_a_branch_switch_is_not_what_gets_locked(
    start, repo, options
):
    ide = await start(repo, options=options)
    ide.open(SYSTEM)
    await ide.settle()
    repo.edit(SYSTEM, "brief", "terse")
    await ide.settle()
    assert not shows_locked(ide)
    await ide.run("relock")
    assert "terse" in repo.read(SYSTEM)
    assert repo.findings() == []
    assert shows_locked(ide)


async def test_edits_to_a_stale_tab_are_not_locked(ide, repo):
    ide.open(SYSTEM)
    await ide.settle()
    repo.edit(SYSTEM, "brief", "terse")
    lock = repo.read(LOCK)
    ide.type(SYSTEM, "should", "must")
    with pytest.raises(JsonRpcException, match="changed on the disk while it was edited"):
        await ide.run("relock")
    assert repo.read(LOCK) == lock


async def test_text_that_is_only_on_the_screen_never_shows_as_locked(start, repo):
    ide = await start(repo, "neovim", options={"status": True})
    ide.open(SYSTEM)
    ide.type(SYSTEM, "brief.", "terse.  ")
    await ide.run("relock")
    assert not any("Locked" in message for message in ide.messages)
    assert not shows_locked(ide)
    [warning] = await ide.sees(LOCK, ("unsaved", 1))
    assert SYSTEM in warning.message

    ide.type(SYSTEM, "terse.  ", "terse.")  # The save trims the line.
    ide.save(SYSTEM)
    await ide.sees(SYSTEM, ("drift", 2))
    await ide.sees(LOCK)
    assert not shows_locked(ide)
    await ide.run("relock")
    assert shows_locked(ide)
    assert repo.findings() == []


async def test_undoing_a_saved_edit_on_the_screen_alone_is_not_locked(start, repo):
    repo.edit(SYSTEM, "brief", "terse")
    ide = await start(repo, options={"status": True})
    ide.open(SYSTEM)
    ide.type(SYSTEM, "terse", "brief")
    await ide.settle()
    assert [(x.drifted, x.unsaved) for x in ide.statuses[-1]] == [(1, 1)]
    ide.save(SYSTEM)
    await until(lambda: shows_locked(ide))


async def test_a_file_that_was_just_saved_is_not_asked_for_again(ide, repo):
    ide.open(SYSTEM)
    ide.type(SYSTEM, "brief", "terse")
    await ide.settle()
    ide.save(SYSTEM)
    assert (await ide.run("relock"))["unsaved"] == []
    assert ide.messages[-1].startswith("Locked")
