"""`version_1/` is a project exactly as the first release wrote it. Never write it again."""

import json
import shutil
import sys
from pathlib import Path

import msgspec
import pytest

from evallock.experiments.results import read_result
from tests.released.stored import assert_holds, assert_read_whole, assert_run_is_read_whole

HERE = Path(__file__).parent
RUNS = HERE / "version_1/runs"


@pytest.fixture
def released(folder):
    shutil.copytree(HERE / "version_1", folder.path, dirs_exist_ok=True)
    folder.git("init", "-b", "main")
    folder.commit()
    return folder


def test_the_lock_holds_and_still_sees_drift(released):
    assert [found for found in released.findings() if found["severity"] == "error"] == []
    released.edit("oracles/total/large.txt", "-7", "-8")
    errors = [found for found in released.findings() if found["severity"] == "error"]
    assert [(found["code"], found["path"]) for found in errors] == [
        ("drift", "oracles/total/large.txt")
    ]


def test_the_cases_and_settings_are_read_whole(released):
    project = released.load()
    case = released.json("golden/total.json")
    del case["x-owner"]
    assert_holds(msgspec.to_builtins(project.case("total")), case)
    settings = project.settings
    assert (settings.model.command, settings.limits.seconds) == (("sh", "model.sh"), 20)
    assert (settings.toolchain.std, settings.lock.require_replay) == ("c++17", True)


@pytest.mark.parametrize("name", sorted(path.name for path in RUNS.glob("*/")))
def test_a_run_is_read_whole(name):
    assert_run_is_read_whole(RUNS / name, 4)


@pytest.mark.parametrize("name", ["haste", "kind", "why"])
def test_a_replay_or_blame_is_read_whole(name):
    path = RUNS / f"{name}.json"
    assert_read_whole(read_result(path), path)


def test_stored_results_can_be_compared_and_reported(released):
    flip = json.loads(released.evallock("flip", "haste-a", "haste-b", "--json").stdout)
    assert flip["difference"] == -0.5
    for name in ("first", "haste", "why"):
        done = released.evallock("report", name, "-o", "-")
        assert done.returncode == 0 and "midpoint" in done.stdout, done.stderr


def test_a_released_baseline_serves_a_new_blame(released):
    done = released.evallock("blame", "--repeats", "1", "--json")
    assert json.loads(done.stdout)["causes"] == [], done.stderr


def test_a_program_on_the_released_interface_runs(released):
    done = released.run(sys.executable, HERE / "program_1.py")
    assert done.stdout == "done\n", done.stderr
