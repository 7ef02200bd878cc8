import shutil
import signal
from hashlib import sha256

import pytest
from lsprotocol import types

from tests.server.client import until
from tests.support import CASE, FILES, LOCK, make_project

SYSTEM, TEMPLATE, GOLDEN = "harness/system.txt", "harness/prompt.tmpl", "golden/wrap.json"
MODEL = '[model]\nprovider = "command"\ncommand = "cat"\n'


async def test_drift_appears_before_saving_and_clears_on_undo(ide):
    for name, old, new, line in [
        (SYSTEM, "should", "must", 3),
        (TEMPLATE, "Fix", "Mend", 1),
        (GOLDEN, '"wrap"', '"round"', 2),
        ("evallock.toml", "0.2", "0.7", 2),
        ("src/wrap.cpp", "return index", "return size", 4),
    ]:
        ide.open(name)
        await ide.sees(name)
        ide.type(name, old, new)
        [drift] = await ide.sees(name, ("drift", line))
        assert "changed since it was locked" in drift.message
        assert drift.severity == types.DiagnosticSeverity.Error
        ide.type(name, new, old)
        await ide.sees(name)


async def test_the_first_answer_to_an_opened_file_is_already_right(start, repo):
    ide = await start(repo, "minimal")
    ide.open(SYSTEM, FILES[SYSTEM].replace("brief", "terse"))
    assert len(await until(lambda: ide.client.diagnostics)) == 1
    assert [x.range.start.line for x in ide.diagnostics(SYSTEM)] == [1]


async def test_opening_a_file_answers_with_the_lock_that_is_on_the_disk_now(start, repo):
    ide = await start(repo, "minimal")
    await ide.settle()
    # Or it could look between the edit and the lock, and rightly find drift.
    ide.process.send_signal(signal.SIGSTOP)
    repo.write({TEMPLATE: "Other.\n", "evallock.toml": MODEL}).lock()
    ide.process.send_signal(signal.SIGCONT)
    ide.open(TEMPLATE)
    await until(lambda: ide.diagnostics(TEMPLATE) is not None)
    assert ide.ever_shown == []


async def test_closing_without_saving_goes_back_to_the_disk(ide):
    ide.open(SYSTEM)
    ide.type(SYSTEM, "brief", "terse")
    await ide.sees(SYSTEM, ("drift", 2))
    ide.close(SYSTEM)
    await ide.sees(SYSTEM)


async def test_outside_changes_show_in_closed_files_with_no_file_watcher(start, repo):
    ide = await start(repo, "minimal")
    await ide.settle()
    repo.git("switch", "-c", "reworded")
    repo.edit(SYSTEM, "brief", "terse")
    repo.commit()
    await ide.sees(SYSTEM, ("drift", 2))
    repo.git("switch", "main")
    await ide.sees(SYSTEM)
    repo.git("switch", "reworded")
    await ide.sees(SYSTEM, ("drift", 2))
    repo.evallock("lock")
    await ide.sees(SYSTEM)
    assert not ide.registrations


async def test_added_renamed_and_removed_cases(ide, repo):
    def changed():
        event = types.FileEvent(ide.uri("golden"), types.FileChangeType.Changed)
        ide.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))

    await until(lambda: ide.registrations)
    repo.write({"golden/more.json": CASE | {"id": "more"}})
    changed()
    await ide.sees("golden/more.json", ("drift", 1))
    (repo / "golden/more.json").unlink()
    (repo / GOLDEN).rename(repo / "golden/moved.json")
    changed()
    await ide.sees("golden/more.json")
    [renamed] = await ide.sees("golden/moved.json", ("drift", 1))
    assert f"renamed from {GOLDEN}" in renamed.message
    (repo / "golden/moved.json").unlink()
    changed()
    on_lock = await until(lambda: ide.diagnostics(LOCK))
    [removed] = [x for x in on_lock if f"{GOLDEN} was removed" in x.message]
    assert GOLDEN in repo.read(LOCK).split("\n")[removed.range.start.line]


async def test_the_open_buffer_of_a_deleted_case_does_not_hide_its_removal(ide, repo):
    ide.open(GOLDEN)
    await ide.sees(GOLDEN)
    (repo / GOLDEN).unlink()
    assert any(f"{GOLDEN} was removed" in x["message"] for x in await ide.settle())


async def test_a_case_that_was_never_saved_is_checked(ide):
    ide.open("golden/new.json", '{"id": "new",\n "sources": 3}')
    await ide.sees("golden/new.json", ("drift", 1), ("bad-case", 2))


async def test_changed_lines_show_without_git_after_a_save_and_a_relock(start, project):
    ide = await start(project)
    ide.open(SYSTEM)
    await ide.sees(SYSTEM)
    ide.type(SYSTEM, "brief", "terse")
    ide.save(SYSTEM)
    assert [x["line"] for x in await ide.settle()] == [2]
    await ide.act(SYSTEM, "Re-lock everything", 2)
    ide.type(SYSTEM, "should", "must")
    ide.save(SYSTEM)
    assert [x["locked"] for x in await ide.settle()] == [
        "You should prefer the standard library.\n"
    ]


async def test_a_hand_written_lock_of_raw_bytes_needs_no_git_for_changed_lines(start, folder):
    files = {name: text.replace("\n", "\r\n") for name, text in FILES.items()}
    del files["evallock.toml"]
    lock = {
        "system_prompt_sha256": sha256(files[SYSTEM].encode()).hexdigest(),
        "golden_manifest_sha256": sha256((GOLDEN + files[GOLDEN]).encode()).hexdigest(),
    }
    ide = await start(folder.write(files | {LOCK: lock}))
    for name, old in ((SYSTEM, "brief"), (GOLDEN, "wrap"), (TEMPLATE, "Fix")):
        ide.open(name)
        await ide.sees(name)
        ide.type(name, old, "other")
        await ide.sees(name, *[("drift", 2)] * (name != TEMPLATE))
        ide.save(name)
    assert [(x["path"], x["line"]) for x in await ide.settle()] == [(GOLDEN, 2), (SYSTEM, 2)]
    await ide.act(GOLDEN, "Re-lock golden")
    assert [x["path"] for x in folder.findings()] == [SYSTEM]


@pytest.mark.parametrize(("kind", "width"), [("vscode", 3), ("neovim", 6)])
async def test_columns_are_in_the_units_of_the_editor(start, repo, kind, width):
    ide = await start(repo, kind)
    ide.open(GOLDEN)
    ide.type(GOLDEN, '"prompt": "tasks/wrap.md"', '"x-é😀": "\u2028", "prompt": "é😀"')
    shown = await ide.sees(GOLDEN, ("bad-case", 3), ("drift", 3))
    start_column = len('  "x-": "", "prompt": ') + width + (1 if kind == "vscode" else 3)
    assert shown[0].range.start.character == start_column
    assert shown[0].range.end.character == start_column + width + 2


async def test_buffers_as_editors_read_odd_files_are_no_drift(start, repo):
    repo.write({SYSTEM: b"\xef\xbb\xbfOne.\r\nTwo.\x0c\r\n", "tasks/wrap.md": b"Caf\xe9\n"})
    repo.write({TEMPLATE: ""}).lock()
    ide = await start(repo)
    ide.open(SYSTEM, "One.\r\nTwo.\x0c\r\n")
    ide.open("tasks/wrap.md", "Caf\ufffd\n")
    ide.open(TEMPLATE, "\n")
    assert await ide.settle() == []
    ide.type(SYSTEM, "Two", "2\ud83d")
    await ide.sees(SYSTEM, ("drift", 2))


async def test_a_uri_is_answered_as_the_editor_spelt_it(ide):
    spelt = ide.uri(SYSTEM).replace("%C3%A9", "é").replace("system", "%73ystem")
    ide.open(spelt, "Other.\n")
    await until(lambda: ide.client.diagnostics.get(spelt))


async def test_template_errors(start, repo):
    repo.write({"evallock.toml": MODEL}).lock()
    ide = await start(repo)
    ide.open(TEMPLATE)
    ide.type(TEMPLATE, "task", "tsak")
    shown = await ide.sees(TEMPLATE, ("drift", 2), ("bad-template", 2))
    assert "unknown variable `tsak`" in shown[1].message
    ide.type(TEMPLATE, "{{ tsak }}", "{% if %}")
    await until(lambda: "Expected an expression" in ide.diagnostics(TEMPLATE)[1].message)


async def test_a_pasted_oracle_is_reported_and_never_quoted(ide):
    ide.open(SYSTEM)
    ide.type(SYSTEM, "Be brief.\n", FILES["oracles/hidden.cpp"])
    ide.open("oracles/hidden.cpp")
    ide.type("oracles/hidden.cpp", "< 9", "< 10")
    await ide.settle()
    assert "oracle-leak" in [x.code for x in ide.diagnostics(SYSTEM)]
    await ide.sees("oracles/hidden.cpp", ("drift", 5))
    assert "secret_" not in repr(ide.ever_shown) + await ide.hover("oracles/hidden.cpp", 5)


async def test_a_broken_project_is_reported_and_recovers(ide, repo):
    ide.open("evallock.toml")
    ide.type("evallock.toml", "[decode]", "[decode")
    await ide.sees("evallock.toml", ("bad-settings", 1))
    ide.type("evallock.toml", "[decode", "[decode]")
    lock = repo.read(LOCK)
    repo.write({LOCK: b"\xff{"})
    await ide.sees(LOCK, ("bad-lock", 1))
    repo.write({LOCK: lock})
    assert await ide.settle() == []


async def test_several_folders_and_nested_projects(start, folder):
    outer, other = make_project(folder.below("outer")), make_project(folder.below("other"))
    for project in (outer, make_project(outer.below("deep/inner")), other):
        project.edit(SYSTEM, "brief", "terse")
    ide = await start(folder, folders=[outer], options={"status": True})
    await ide.sees(f"outer/{SYSTEM}", ("drift", 1))
    await ide.sees(f"outer/deep/inner/{SYSTEM}", ("drift", 1))
    assert ide.diagnostics(f"other/{SYSTEM}") is None

    await ide.act(f"outer/deep/inner/{SYSTEM}", "Re-lock everything")
    assert {x.uri: x.drifted for x in ide.statuses[-1]} == {
        ide.uri("outer"): 1,
        ide.uri("outer/deep/inner"): 0,
    }

    added, removed = (types.WorkspaceFolder(ide.uri(name), name) for name in ("other", "outer"))
    event = types.WorkspaceFoldersChangeEvent([added], [removed])
    ide.client.workspace_did_change_workspace_folders(types.DidChangeWorkspaceFoldersParams(event))
    await ide.sees(f"other/{SYSTEM}", ("drift", 1))
    await ide.sees(f"outer/{SYSTEM}")


async def test_a_folder_is_silent_until_it_becomes_a_project_and_after(start, folder):
    files = {name: text for name, text in FILES.items() if name != "evallock.toml"}
    folder.write(files | {"golden/broken.json": "{"})
    ide = await start(folder, "minimal")
    ide.open(SYSTEM)
    ide.type(SYSTEM, "brief", "terse")
    assert await ide.settle() == []
    assert not ide.client.diagnostics
    assert not ide.messages
    folder.write({"evallock.toml": ""})
    await ide.sees("golden/broken.json", ("bad-case", 1))
    ide.close(SYSTEM)
    shutil.rmtree(folder.path)
    await ide.sees("golden/broken.json")


async def test_a_file_opened_on_its_own_finds_its_project(start, repo):
    ide = await start(repo, folders=[])
    ide.open(SYSTEM, "Other.\n")
    await ide.sees(SYSTEM, ("drift", 1))
