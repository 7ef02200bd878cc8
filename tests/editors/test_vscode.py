import os
import shutil
from pathlib import Path

from playwright.sync_api import expect

from tests.model_server import STALL, serving
from tests.support import CASE, LOCK, MASKED, RIGHT, needs, wrap_patch

SYSTEM = "harness/system.txt"


@needs("g++")
def test_type_relock_compare_and_grade(vscode, repo):
    repo.write({"mask.diff": wrap_patch(MASKED), "right.diff": wrap_patch(RIGHT)})
    window = vscode(repo)
    page = window.page
    expect(window.status).to_contain_text("locked")
    window.command("Problems: Focus on Problems View")

    window.open(SYSTEM)
    window.append("Be brief.", " Be bold.")
    expect(page.locator(".squiggly-error")).to_be_visible()
    expect(window.problem("changed since it was locked")).to_be_visible()
    expect(window.status).to_contain_text("1 drifted")

    window.quick_fix(f"Re-lock {SYSTEM}")
    expect(window.status).to_contain_text("locked")
    expect(page.locator(".tab.dirty")).to_have_count(0)
    assert "Be bold." in repo.read(SYSTEM)
    assert repo.findings() == []

    window.append("Be bold.", " Be wise.")
    page.get_by_label("Compare with Locked Text").click()
    locked = page.locator(".monaco-diff-editor .editor.original")
    expect(locked).to_contain_text("Be bold.")
    expect(locked).not_to_contain_text("wise")
    window.command("File: Revert File")
    expect(window.status).to_contain_text("locked")

    window.open("mask.diff")
    page.locator(".codelens-decoration a", has_text="Grade against the hidden oracle").click()
    expect(window.problem("OVERFIT on wrap")).to_be_visible()
    expect(window.problem("hidden.cpp")).to_be_visible()

    repo.write({"golden/twin.json": CASE | {"id": "twin"}})
    expect(window.status).to_contain_text("1 drifted")
    page.locator(".explorer-item", has_text="right.diff").click(button="right")
    expect(page.get_by_role("menuitem", name="Grade Patch")).to_be_visible()
    page.keyboard.press("Escape")
    window.open("right.diff")
    page.get_by_label("Grade Patch").click()
    page.locator(".quick-input-list .monaco-list-row", has_text="twin").click()
    expect(window.problem("PASS on twin")).to_be_visible()

    window.command("evallock: Restart Server")
    expect(window.problem("PASS on twin")).to_be_hidden()
    window.command("evallock: Re-lock Everything")
    expect(window.status).to_contain_text("locked")


def test_an_untrusted_workspace_runs_nothing_of_its_own(vscode, repo, tmp_path):
    """The workspace offers a server in three ways: by a setting, in .venv, and through PATH."""
    real, ran = Path(shutil.which("evallock-server")), tmp_path / "ran"
    repo.write(
        {
            ".venv/bin/evallock-server": f'#!/bin/sh\ntouch "{ran}"\nexec "{real}"\n',
            ".vscode/settings.json": {"evallock.server.path": ".venv/bin/evallock-server"},
        }
    )
    (repo / ".venv/bin/evallock-server").chmod(0o755)
    repo.edit(SYSTEM, "brief", "terse")
    lock = repo.read(LOCK)
    window = vscode(repo, trusted=False, path=f"{repo / '.venv/bin'}:{os.environ['PATH']}")
    expect(window.status).to_contain_text("1 drifted")

    window.open(SYSTEM)
    window.line("Be terse.").click()
    window.quick_fix("Re-lock everything")
    expect(window.notification("Trust the workspace first")).to_be_visible()
    assert repo.read(LOCK) == lock
    assert not ran.exists()


def test_a_missing_server_is_explained_and_then_found_in_the_workspace(vscode, repo):
    real = shutil.which("evallock-server")
    folders = os.environ["PATH"].split(os.pathsep)
    others = [folder for folder in folders if not Path(folder, "evallock-server").exists()]
    window = vscode(repo, path=os.pathsep.join(others))
    expect(window.notification("pip install")).to_be_visible()
    expect(window.status).to_contain_text("no server")

    (repo.below(".venv/bin") / "evallock-server").symlink_to(real)
    expect(window.status).to_contain_text("locked")
    expect(window.notification("pip install")).to_be_hidden()

    repo.write({".vscode/settings.json": {"evallock.server.path": shutil.which("true")}})
    expect(window.notification("did not answer as evallock-server does")).to_be_visible()
    expect(window.page.locator(".notification-list-item")).to_have_count(1)
    repo.write({".vscode/settings.json": {}})
    expect(window.status).to_contain_text("locked")
    expect(window.page.locator(".notification-list-item")).to_have_count(0)


@needs("bwrap")
def test_the_server_starts_while_a_file_search_hangs(vscode, repo, tmp_path):
    repo.edit(SYSTEM, "brief", "terse")
    window = vscode(repo, search_hangs=True)
    expect(window.status).to_contain_text("1 drifted")
    assert (tmp_path / "home/searching").exists()


def test_a_relock_locks_what_is_on_the_disk_or_nothing(vscode, repo):
    window = vscode(repo, settings={"files.trimTrailingWhitespace": True})
    expect(window.status).to_contain_text("locked")
    window.open(SYSTEM)
    window.append("Be brief.", " Be bold.   ")
    window.line("You write").click()
    expect(window.status).to_contain_text("1 drifted")
    window.command("evallock: Re-lock Everything")
    expect(window.notification("Locked")).to_be_visible()
    assert "Be bold.\n" in repo.read(SYSTEM)
    assert repo.findings() == []
    repo.commit()

    # The file changes behind a tab with edits, so VS Code refuses to save that.
    window.append("Be bold.", " Be wise.")
    expect(window.status).to_contain_text("1 drifted")
    lock = repo.read(LOCK)
    repo.git("checkout", "HEAD~", "--", SYSTEM)
    window.command("evallock: Re-lock Everything")
    expect(window.notification("Nothing was locked")).to_be_visible()
    expect(window.status).to_contain_text("1 drifted")
    assert repo.read(LOCK) == lock


@needs("g++")
def test_a_preview_stays_true_and_a_replay_warns_and_can_be_cancelled(vscode, repo, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with serving() as model:
        model.script = lambda seen: STALL
        table = f'[model]\nprovider = "openai"\nname = "scripted"\nbase_url = "{model.url}"\n'
        repo.write({"evallock.toml": table}).lock()
        window = vscode(repo)
        expect(window.status).to_contain_text("locked")

        window.command("evallock: Replay the Prompt Change")
        dialog = window.page.locator(".monaco-dialog-box")
        expect(dialog).to_contain_text("Nothing differs")
        assert model.requests == []
        dialog.get_by_role("button", name="Send").click()
        window.notification("The replay").get_by_role("button", name="Cancel").click()
        expect(window.notification("The replay was cancelled")).to_be_visible()

    window.command("evallock: Preview What the Model Gets")
    expect(window.line("go round")).to_be_visible()
    repo.edit("tasks/wrap.md", "go round", "turn about")
    expect(window.line("turn about")).to_be_visible()
