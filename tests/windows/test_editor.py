import json
import os
from urllib.parse import quote

import pytest

from tests.server.client import Ide, until
from tests.support import CHECKOUT, FILES, MASKED, needs, wrap_patch
from tests.windows.conftest import windows_path

SYSTEM, TEMPLATE = "harness/system.txt", "harness/prompt.tmpl"
ESBUILD = CHECKOUT / "vscode-client/node_modules/.bin/esbuild"
VSCODE = """
const [folder, setting] = JSON.parse(process.argv[2]);
exports.extensions = { getExtension() {} };
exports.workspace = {
  isTrusted: true,
  workspaceFolders: [{ uri: { fsPath: folder } }],
  getConfiguration: () => ({ get: () => setting }),
};
"""
LOCATE = """
require("./locate.js").locateServer().catch(String).then((found) => {
  require("node:fs").writeFileSync("found", found);
});
"""


class WindowsIde(Ide):
    def uri(self, name):
        """As VS Code spells it."""
        return f"file:///z%3A{quote(str(self.folder / name))}"

    def diagnostics(self, name):
        other = self.uri(name).replace("z%3A", "Z:")
        return self.client.diagnostics.get(self.uri(name), self.client.diagnostics.get(other))


@needs("g++")
async def test_the_server_shows_drift_locks_and_grades_on_a_scheduler(windows, repo, cluster):
    cluster.add_worker()
    variables = [f"{name}={value}" for name, value in windows.environment.items()]
    command = ["env", *variables, *windows.command("evallock-server")]
    ide = await WindowsIde.start(repo, options={"scheduler": cluster.address}, command=command)
    try:
        ide.open(SYSTEM, FILES[SYSTEM].replace("\n", "\r\n"))
        await ide.sees(SYSTEM)
        ide.type(SYSTEM, "brief", "terse")
        await ide.sees(SYSTEM, ("drift", 2))
        assert "Lock the project" in await ide.hover(SYSTEM, 2)
        ide.save(SYSTEM)
        await ide.act(SYSTEM, f"Re-lock {SYSTEM}", 2)
        assert repo.findings() == []
        repo.edit(TEMPLATE, "Fix", "Mend")
        await until(lambda: ide.diagnostics(TEMPLATE))

        ide.open("mask.diff", wrap_patch(MASKED))
        await ide.act("mask.diff", "Grade this patch against the hidden oracle")
        await ide.sees("mask.diff", ("OVERFIT", 1))
    finally:
        await ide.stop()


def test_the_extension_finds_the_server(windows, folder, tmp_path):
    if not ESBUILD.exists():
        pytest.skip("the extension's tools are not installed: see what scripts/setup-editors says")
    folder.write({"vscode.js": VSCODE, "main.js": LOCATE})
    options = "--bundle", "--platform=node", "--alias:vscode=./vscode.js", "--outfile=locate.js"
    assert folder.run(ESBUILD, CHECKOUT / "vscode-client/src/locate.ts", *options).returncode == 0

    def found(setting=""):
        done = windows.run(
            folder, "node", "main.js", json.dumps([windows_path(folder.path), setting])
        )
        assert done.returncode == 0, done.stderr
        return folder.read("found")

    assert found() == windows_path(windows.programs / "evallock-server.exe")
    own = folder.below(".venv/Scripts") / "evallock-server.exe"
    os.link(windows.programs / own.name, own)
    assert found() == windows_path(own)
    assert found("${workspaceFolder}/.venv/Scripts/evallock-server") == windows_path(own)
    assert "cannot be run" in found("C:\\absent\\evallock-server.exe")
