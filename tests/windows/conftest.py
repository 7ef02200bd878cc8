"""Real Windows programs, under Wine. scripts/setup-windows installs them."""

import io
import os
import shutil
import subprocess
import tomllib
import zipfile
from importlib.resources import files
from pathlib import Path

import pytest

from tests.support import CHECKOUT
from tests.windows import git_relay

INSTALLED = CHECKOUT / ".tools/windows"
# Wine 8's WMI crashes on `platform.system()`, and its debugger would hold a crashed program open.
_SWITCHED_OFF = ("mscoree", "mshtml", "winemenubuilder.exe", "wbemprox", "winedbg.exe")


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def _write_program(path, source, options=""):
    """An .exe as pip makes one for a Python script."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as script:
        script.writestr("__main__.py", source)
    launcher = (files("pip._vendor.distlib") / "t64.exe").read_bytes()
    shebang = f'#!"{windows_path(INSTALLED / "python.exe")}" {options}\n'.encode()
    path.write_bytes(launcher + shebang + archive.getvalue())


class Windows:
    def __init__(self, programs, environment):
        self.programs, self.environment = programs, environment

    def command(self, name):
        folder = self.programs if name.startswith("evallock") else INSTALLED
        return ["wine", str(folder / f"{name}.exe")]

    def run(self, folder, name, *arguments, env=None):
        return folder.run(*self.command(name), *arguments, env=self.environment | (env or {}))


@pytest.fixture(scope="session")
def windows(tmp_path_factory):
    if not shutil.which("wine") or not (INSTALLED / "made-from").exists():
        pytest.skip("Windows Python is not installed: see what scripts/setup-windows says")
    home = tmp_path_factory.mktemp("windows")
    (programs := home / "Scripts").mkdir()
    scripts = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["scripts"]
    for name, target in scripts.items():
        source = f"from {target.replace(':', ' import ')}\nraise SystemExit(main())"
        _write_program(programs / f"{name}.exe", source)
    git = Path(__file__).with_name("git_program.py").read_text()
    _write_program(programs / "git.exe", git, "-I -S")
    sources = [CHECKOUT / "core", CHECKOUT / "server", CHECKOUT / "hooks", INSTALLED / "packages"]
    with git_relay.relaying() as port:
        environment = {
            "WINEPREFIX": str(home / "wine"),
            "WINEDLLOVERRIDES": ",".join(_SWITCHED_OFF) + "=",
            "WINEDEBUG": "-all",
            "WINEPATH": windows_path(programs),
            "LC_ALL": "C.UTF-8",
            "PYTHONPATH": ";".join(map(windows_path, sources)),
            "PYTHONDONTWRITEBYTECODE": "",
            "EVALLOCK_CACHE_DIR": "",
            "RELAY_PORT": str(port),
        }
        quietly = {"env": os.environ | environment, "stdout": subprocess.DEVNULL}
        # Wine's own services would otherwise start and stop with each command, and hold its pipes.
        (home / "wine").mkdir()
        subprocess.run(["wineserver", "--persistent=600"], **quietly, check=True)
        subprocess.run(["wine", "winecfg", "-v", "win10"], **quietly, check=True)
        yield Windows(programs, environment)
        subprocess.run(["wineserver", "--kill"], **quietly)
    shutil.rmtree(home / "wine", ignore_errors=True)
