import json
import os
import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.editors.programs import TOOLS, program
from tests.editors.workbench import Workbench

PATIENCE_MS = 120_000
_QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_SETTINGS = {
    "chat.disableAIFeatures": True,
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "extensions.ignoreRecommendations": True,
    "editor.minimap.enabled": False,
    "editor.quickSuggestions": False,
    "files.autoSave": "off",
    "git.enabled": False,
    "json.schemaDownload.enable": False,
    "remote.autoForwardPorts": False,
    "security.workspace.trust.startupPrompt": "never",
    "telemetry.telemetryLevel": "off",
    "workbench.colorTheme": "Default Dark Modern",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}


@contextmanager
def _code_server(home, *, trusted, path, settings, search_hangs):
    """Yields its address. Everything that it stores goes below `home`."""
    server, package = program("code-server"), TOOLS / "evallock.vsix"
    if not package.exists():
        pytest.skip("the extension is not packaged: see what scripts/setup-editors says")
    (home / "data/User").mkdir(parents=True)
    (home / "data/User/settings.json").write_text(json.dumps(_SETTINGS | settings))
    command = [server, "--user-data-dir", home / "data", "--extensions-dir", home / "extensions"]
    environment = os.environ | {
        "PATH": f"{server.parent}{os.pathsep}{path}",
        "EXTENSIONS_GALLERY": "{}",
        "HOME": str(home),
        # As when started from a terminal. Otherwise a login shell's PATH replaces this one.
        "VSCODE_CLI": "1",
    }
    subprocess.run([*command, "--install-extension", package], env=environment, check=True)
    command += ["--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-telemetry"]
    command += ["--disable-update-check", *["--disable-workspace-trust"] * trusted]
    if search_hangs:
        [ripgrep] = server.resolve().parents[1].glob("**/@vscode/ripgrep/bin/rg")
        (home / "rg").write_text('#!/bin/sh\ntouch "$HOME/searching"\nexec sleep 3000\n')
        (home / "rg").chmod(0o755)
        command = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", home / "rg", ripgrep, *command]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            announcements = (re.search(r"listening on (http:\S+)", x) for x in process.stdout)
            yield next(filter(None, announcements))[1]
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def code_windows(scratch):
    """Opens a folder in code-server, with the packaged extension, in Chromium."""
    chromium = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE_MS)
    with ExitStack() as stack:

        def open_folder(folder, *, trusted=True, path=None, settings=None, search_hangs=False):
            home, path = scratch / "home", path or os.environ["PATH"]
            address = stack.enter_context(
                _code_server(
                    home,
                    trusted=trusted,
                    path=path,
                    settings=settings or {},
                    search_hangs=search_hangs,
                )
            )
            playwright = stack.enter_context(sync_playwright())
            browser = playwright.chromium.launch(executable_path=chromium, args=_QUIET_CHROMIUM)
            page = browser.new_page(viewport={"width": 1280, "height": 720})
            page.set_default_timeout(PATIENCE_MS)
            stack.callback(page.screenshot, path=scratch / "last.png")
            return Workbench(page, address, folder.path, scratch)

        yield open_folder


@pytest.fixture
def vscode(tmp_path):
    with code_windows(tmp_path) as open_folder:
        yield open_folder


@pytest.fixture(scope="module")
def shared_vscode(tmp_path_factory):
    """A window takes long to start, so the tests of a module may share one."""
    with code_windows(tmp_path_factory.mktemp("vscode")) as open_folder:
        yield open_folder
