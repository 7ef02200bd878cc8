"""What this repository ships: the example set, the demo and the packages."""

import json
import re
import sys
import tarfile
from importlib.metadata import version

import pytest

from tests.support import CHECKOUT, Folder, installed, needs

EXAMPLES = sorted(path.stem for path in (CHECKOUT / "golden").glob("*.json"))


@needs("valgrind")
@installed("gtest/gtest.h")
@pytest.mark.parametrize("case", EXAMPLES)
def test_an_example_is_sound(case):
    done = Folder(CHECKOUT).evallock("audit", case, "--repeats", "2")
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_demo_runs_to_its_end(folder):
    done = folder.run(sys.executable, CHECKOUT / "demo/tour.py")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.index("\nOVERFIT\n") < done.stdout.index("\nPASS\n")
    assert "\nUNFIXED\n" in done.stdout
    assert "Passes lost since replies: 1 (midpoint/1)." in done.stdout
    assert not list(folder.path.iterdir())


def test_the_wheel_works_outside_the_checkout(folder, tmp_path):
    def succeeds(*command):
        done = folder.run(*command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    # `build` makes the wheel from the source package, so this tests both.
    succeeds(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", CHECKOUT)
    (wheel,), (source,) = ((tmp_path / "dist").glob(kind) for kind in ("*.whl", "*.tar.gz"))
    with tarfile.open(source) as archive:
        assert "oracles" not in {name.split("/")[1] for name in archive.getnames()}
    succeeds(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    succeeds(sys.executable, "-m", "pip", "--python", programs / "python", "install", "-q", wheel)

    succeeds(programs / "evallock", "init")
    assert succeeds(programs / "evallock", "grade", "oracles/midpoint/reference.diff") == "PASS\n"
    folder.git("init")
    folder.git("add", ".")
    succeeds(programs / "evallock-hook", "check")
    assert succeeds(programs / "evallock-server", "--version") == f"{version('evallock')}\n"


def test_the_dev_container_has_only_packages_that_ci_tests_with():
    def packages(file):
        command = re.search(r"--no-install-recommends((?:.*\\\n)*.*)", file.read_text())[1]
        return set(command.partition("&&")[0].split())

    folder = CHECKOUT / ".devcontainer"
    build = json.loads((folder / "devcontainer.json").read_text())["build"]
    dockerfile = folder / build["dockerfile"]
    assert {"build-essential", "cmake"} < packages(dockerfile) <= packages(CHECKOUT / ".ci/run")
