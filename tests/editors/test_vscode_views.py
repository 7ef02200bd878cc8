"""One user's day in one window, from an empty folder on. Each test starts where the last ended."""

import re
import sys
import time

import pytest
import tomli_w
from playwright.sync_api import expect

from tests.agents.scripts import CLIENT, online
from tests.editors.libraries import OWN_BUILD, library_without_a_build
from tests.model_server import serving
from tests.server.test_weaknesses import FIX, JULIAN
from tests.strengthen.test_ordinary import ALSO_RIGHT, NO_CENTURIES, graded_run, leap_years
from tests.support import CHECKOUT, LOCK, Folder, needs

pytestmark = needs("g++")

LONG_JOB_MS = 600_000
SYSTEM = "harness/system.txt"
RIGHT, WRONG = "oracles/midpoint/reference.diff", "oracles/midpoint/overflow.diff"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Folder(tmp_path_factory.mktemp("day")).below("my evals")


@pytest.fixture(scope="module")
def model():
    with pytest.MonkeyPatch.context() as patch, serving() as model:
        patch.setenv("OPENAI_API_KEY", "any")
        yield model


@pytest.fixture(scope="module")
def window(shared_vscode, project, model):
    return shared_vscode(project)


@pytest.fixture(autouse=True)
def last_picture(window, request):
    yield
    window.picture(request.node.name)


@pytest.fixture
def started(window, project):
    """So that a test also runs alone."""
    if not (project / LOCK).exists():
        assert project.evallock("init").returncode == 0
    window.tidy()
    expect(window.status).to_be_visible()
    return project


def test_the_walkthrough_leads_from_an_empty_folder_to_why_a_patch_failed(window, project):
    page, deadline = window.page, time.monotonic() + 60

    def step(title, button):
        page.locator(".getting-started-step", has_text=title).click()
        page.locator(".getting-started-step.expanded .monaco-button", has_text=button).click()

    window.command("View: Toggle Primary Side Bar Visibility")
    # Without a network, VS Code reads no walkthrough in a window's first seconds.
    while not page.get_by_alt_text("The example case").count() and time.monotonic() < deadline:
        window.command("evallock: Get Started")
        page.wait_for_timeout(3000)
    expect(page.get_by_alt_text("The example case")).not_to_have_js_property("naturalWidth", 0)
    window.picture("walkthrough")
    step("Start a project", "Start a Project")
    expect(window.status).to_contain_text("locked")

    step("Change the prompt", "Open the System Prompt")
    window.append(project.read(SYSTEM).split("\n")[1][:20], " Be bold.")
    expect(window.status).to_contain_text("1 drifted")
    window.quick_fix("Restore the locked text", picture="drift")
    expect(window.status).to_contain_text("locked")
    window.command("File: Revert File")

    step("Grade a patch", "Open the Patch")
    # The step takes the focus as it unfolds, and an editor that loses it fetches no lens.
    window.line("inline int midpoint").click()
    window.lens("Grade against the hidden oracle").dblclick()
    expect(window.notification("OVERFIT on midpoint")).to_be_visible()
    window.lens("Why it failed").click()
    expect(window.line("OVERFIT on midpoint")).to_be_visible()
    expect(page.locator(".getting-started-step .codicon.complete")).to_have_count(4)

    window.tidy()
    window.open(WRONG)
    window.command("evallock: Why It Failed")
    expect(window.line("signed integer overflow")).to_be_visible()
    window.picture("why")


def test_half_typed_lines_and_renamed_keys(window, started):
    settings = started.read("evallock.toml")
    started.write({"bot.py": 'import os\nTONE = "kind"\nSIGN = "Bye."\n'})
    names = '\n[lock]\ninclude = ["bot.py#TONE", "bot.py#SIGN"]\n'
    started.write({"evallock.toml": settings + names}).lock()
    window.open("bot.py")
    window.append("TONE", ' "ly"')
    expect(window.status).to_contain_text("1 drifted")
    window.append("import os", "\nif os.name ==")
    window.command("Problems: Focus on Problems View")
    expect(window.problem("in `TONE`")).to_contain_text("Ln 3")
    expect(window.problem("cannot read")).to_be_hidden()
    window.picture("half-typed")

    window.line("TONE").click()
    window.command("File: Revert File")
    window.line("SIGN").click()
    window.page.keyboard.press("Home")
    window.page.keyboard.type("LAST_")
    expect(window.problem("there is no `SIGN`")).to_be_visible()
    window.quick_fix("Lock bot.py#LAST_SIGN in place of bot.py#SIGN")
    expect(window.problem("renamed from bot.py#SIGN")).to_be_visible()
    window.command("evallock: Re-lock Everything")
    expect(window.status).to_contain_text("locked")
    assert "bot.py#LAST_SIGN" in started.read("evallock.toml")
    window.command("View: Toggle Panel Visibility")
    started.write({"evallock.toml": settings}).lock()


def test_the_guilty_sentence_is_marked_asked_about_and_undone(window, started, model):
    model.script = lambda seen: started.read(WRONG if "short" in seen.text else RIGHT)
    table = f'\n[model]\nprovider = "openai"\nname = "scripted"\nbase_url = "{model.url}"\n'
    locked = "You fix C++ code.\nReply with a diff.\n"
    started.write({"evallock.toml": started.read("evallock.toml") + table, SYSTEM: locked}).lock()
    window.open(SYSTEM)
    added = "\nName things well.\nStay calm. Keep the code short.\nEnd with a summary."
    expect(window.line("You fix C++ code.")).to_be_visible()
    window.append("Reply with a diff.", added)
    expect(window.status).to_contain_text("1 drifted")
    window.quick_fix("Blame")
    window.dialog("needs a baseline").get_by_role("button", name="Send 5").click()
    window.dialog("The blame sends").get_by_role("button", name="Send").click()
    expect(window.lens("To blame for midpoint")).to_be_visible()
    painted = window.page.locator(".view-line [class*=TextEditorDecorationType]")
    expect(painted).to_have_text([re.compile(r"^Keep\sthe\scode\sshort\.$")])
    window.command("Problems: Focus on Problems View")
    expect(window.problem("this sentence is to blame")).to_contain_text("Ln 4, Col 12")
    window.command("Notifications: Clear All Notifications")
    window.picture("blame")

    window.append("You fix C++ code.", "\nBe kind.")
    expect(window.problem("this sentence is to blame")).to_contain_text("Ln 5, Col 12")
    window.command("evallock: Re-lock Everything")
    expect(window.dialog("measured as harmful")).to_be_visible()
    window.picture("harm")
    window.dialog("measured as harmful").get_by_role("button", name="Cancel").click()
    window.command("View: Toggle Panel Visibility")

    window.lens("To blame for midpoint").click()
    expect(window.report().locator(".culprit")).to_contain_text("Keep the code short.")
    window.picture("report")
    window.open(SYSTEM)
    window.lens("Undo only").click()
    expect(window.lens("To blame")).to_be_hidden()
    window.command("evallock: Re-lock Everything")
    expect(window.status).to_contain_text("locked")
    assert started.read(SYSTEM).endswith("well.\nStay calm.\nEnd with a summary.\n")


def test_a_run_of_an_agent_opens_as_a_report_and_as_diffs(window, started, model, tmp_path):
    edit = "sed -i 's|return .*;|return (low + high) / 2;|' examples/midpoint/midpoint.hpp"
    model.play(edit)
    obey = 'os.system(json.loads(ask(sys.stdin.read())[1])["choices"][0]["message"]["content"])'
    (tmp_path / "agent.py").write_text(f"{CLIENT}\n{obey}\n")
    command = [sys.executable, "-S", str(tmp_path / "agent.py")]
    agent = {"provider": "agent", "command": command, **online(model)}
    started.write({"evallock.toml": tomli_w.dumps({"model": agent})}).lock()

    window.command("Focus on Runs View")
    window.command("evallock: Run the Model")
    window.dialog("The run sends 5 requests").get_by_role("button", name="Send").click()
    expect(window.report().locator("body")).to_contain_text("passes 0.0%")
    window.tidy()
    window.row("0.0% (1 case").locator(".monaco-tl-twistie").click()
    window.page.locator(".customview-tree .monaco-list-row", has_text="0/5").click()
    window.row("#1").click()
    expect(window.page.locator(".editor.modified")).to_contain_text("(low + high) / 2")
    expect(window.line("The agent's steps")).to_be_visible()
    window.picture("sample")
    window.row("#1").get_by_label("Why a Sample Failed").click()
    expect(window.line("signed integer overflow")).to_be_visible()
    window.command("Testing: Focus on Test Explorer View")
    expect(window.row("0/5 samples passed in run-")).to_be_visible()


def test_cases_run_in_the_test_explorer(window, started):
    fix, results = started.read(RIGHT), window.page.locator(".result-summary")
    started.write({RIGHT: started.read(WRONG)})
    window.command("Testing: Focus on Test Explorer View")
    expect(window.row("midpoint")).to_be_visible()
    window.row("midpoint").locator(".monaco-tl-twistie").click()
    expect(window.row("expects OVERFIT")).to_be_visible()
    window.command("Test: Run All Tests")
    expect(results).to_contain_text("2/3")
    expect(window.page.locator(".xterm")).to_be_visible()
    window.picture("tests")

    started.write({RIGHT: fix})
    window.command("Test: Rerun Failed Tests")
    expect(results).to_contain_text("1/1")

    started.write(
        {RIGHT: re.sub(r"(?m)^\+ +return", "+ for (volatile int i = 0; !i;); return", fix)}
    )
    started.write({"evallock.toml": "[limits]\nseconds = 3000\n"})
    window.command("Test: Rerun Last Run")
    window.page.get_by_role("button", name="Cancel Test Run").first.click()
    expect(window.notification("Testing the cases was cancelled")).to_be_visible()
    started.write({RIGHT: fix})


def test_a_weak_oracle_is_marked_and_strengthened(window, started):
    graded_run(leap_years(started).write({FIX: JULIAN}), "old", NO_CENTURIES, ALSO_RIGHT)
    started.lock()
    window.command("View: Show Explorer")
    window.open("golden/leap.json")
    window.lens("Audit this case").click()
    expect(window.notification("leap is sound, but")).to_be_visible(timeout=LONG_JOB_MS)
    expect(window.line("? 365 : 366").locator(".squiggly-inline-unnecessary").first).to_be_visible()
    window.hover("1582", "becomes `1583`")
    window.picture("weak")

    window.line("? 365 : 366").click()
    window.quick_fix("Strengthen leap")
    expect(window.line("Either side may be wrong")).to_be_visible(timeout=LONG_JOB_MS)
    window.hover("2023", "old/leap/1")
    window.picture("dispute")
    window.line("2023").click()
    window.quick_fix("Dismiss the disputed", picture="decisions")
    window.lens("new checks").click()
    expect(window.notification("checks into oracles/hidden.cpp")).to_be_visible()
    window.lens("Accept the disputed").click()
    expect(window.notification("Wrote 1 check into")).to_be_visible()
    expect(window.lens("Accept")).to_be_hidden()
    expect(window.status).to_contain_text("1 drifted")
    assert started.read("oracles/hidden.cpp").count("assert(") > 4


def test_a_rejected_commit_is_added_with_options_and_its_task_made_fair(window, started):
    library_without_a_build(Folder(started.path.parent))

    def add(**answers):
        window.command("evallock: Add a Case from a Commit")
        for question in ("repository", "commit", "options"):
            expect(window.page.locator(".quick-input-title")).to_contain_text(question)
            if question in answers:
                window.page.locator(".quick-input-box input").fill(answers[question])
            window.picture(question)
            window.page.keyboard.press("Enter")

    add(repository="../calc", commit="fix")
    expect(window.line("--build-command")).to_be_visible()
    window.picture("rejected")
    add(options=OWN_BUILD)
    expect(window.line("fixes: mid")).to_be_visible(timeout=LONG_JOB_MS)
    window.line("The middle").click()
    window.picture("added")

    window.page.keyboard.press("Control+a")
    window.page.keyboard.type("Mend it.")
    expect(window.status).to_contain_text("1 error")
    window.quick_fix("Add what the tests of calc")
    expect(window.line("int thrice(int value);")).to_be_visible()
    window.command("evallock: Re-lock Everything")
    expect(window.status).to_contain_text("locked")


def test_the_tour_shows_the_pictures_of_the_readme(window, started):
    window.command("evallock: Show the Tour")
    pictures = window.report().locator("img")
    expect(pictures).to_have_count((CHECKOUT / "vscode-client/README.md").read_text().count("!["))
    for picture in pictures.all():
        expect(picture).not_to_have_js_property("naturalWidth", 0)
