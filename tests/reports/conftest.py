import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.experiments.replies import GOOD, OVERFIT, PROSE, SYSTEM, unless
from tests.model_server import Raw, serving
from tests.reports.pages import HOSTILE
from tests.support import Folder, make_project

QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def measured(tmp_path_factory):
    """A project with the runs `mixed` and `base`, the replay `tried` and the blame `why`."""
    lab = make_project(Folder(tmp_path_factory.mktemp("measured")))
    with serving() as server, pytest.MonkeyPatch.context() as patch:
        patch.delenv("OPENAI_API_KEY", raising=False)
        model = f'[model]\nprovider = "openai"\nname = "scripted"\nbase_url = "{server.url}"\n'
        lab.write({"evallock.toml": model + lab.read("evallock.toml")}).lock()
        lab.git("init")
        lab.commit()
        server.play(GOOD, OVERFIT, PROSE + HOSTILE, Raw(400, {"error": "too long"}))
        lab.evallock("run", "--id", "mixed", "--repeats", 4)
        server.script = unless("You must")
        lab.evallock("run", "--id", "base")
        lab.evallock("baseline", "base")
        lab.edit(SYSTEM, "You write", "You <b>mend</b>")
        lab.edit(SYSTEM, "should prefer", "must prefer")
        lab.evallock("replay", "--id", "tried")
        lab.evallock("blame", "--id", "why")
    return lab


@pytest.fixture
def copied(measured, folder):
    """The same project, for a test that changes it."""
    shutil.copytree(measured.path, folder.path, dirs_exist_ok=True)
    return folder


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if chromium is None:
        pytest.skip("not installed: chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)


@pytest.fixture
def open_report(browser, tmp_path):
    """Writes a report and opens it. Any request, script error or breach of policy fails."""
    page, path, complaints = browser.new_page(), tmp_path / "report.html", []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda asked: asked.url == path.as_uri() or complaints.append(asked.url))

    def open_(folder, *arguments):
        done = folder.evallock("report", *arguments, "-o", path)
        assert done.returncode == 0, done.stderr
        page.goto(path.as_uri())
        return page

    yield open_
    page.close()
    assert complaints == []
