"""`version_2/project/` is exactly as the second release wrote it. Never write it again.

`add` made its case `clamp` from the repository in `version_2/clamp.fast-import`.
"""

import json
import shutil
import tomllib
from pathlib import Path

import msgspec
import pytest

from evallock.experiments.results import read_result
from evallock.verdicts import GRADER_VERSION
from tests.released.stored import assert_holds, assert_read_whole, assert_run_is_read_whole
from tests.support import LOCK, needs

FROZEN = Path(__file__).parent / "version_2"
RUNS = FROZEN / "project/runs"


@pytest.fixture
def released(folder):
    project = folder.below("project")
    shutil.copytree(FROZEN / "project", project.path, dirs_exist_ok=True)
    project.git("init", "-b", "main")
    project.commit()
    return project


@pytest.fixture
def origin(folder):
    origin = folder.below("clamp")
    origin.git("init", "-b", "main")
    done = origin.run("git", "fast-import", stdin=(FROZEN / "clamp.fast-import").read_text())
    assert done.returncode == 0, done.stderr


def errors(project):
    return [(x["code"], x["path"]) for x in project.findings() if x["severity"] == "error"]


def labels(run):
    paths = sorted(run.glob("*/*.json"))
    return [(path.parent.name, json.loads(path.read_text())["label"]) for path in paths]


def test_the_lock_holds_and_warns_only_of_the_grader_and_the_machine(released):
    found = {(x["code"], x["severity"]) for x in released.findings() if x["code"] != "toolchain"}
    assert found == (set() if GRADER_VERSION == "2" else {("grader", "warning")})


def test_the_lock_sees_drift_in_its_values_and_in_no_other_key(released):
    released.edit("bot.yaml", "evaluation", "research")
    released.edit("ask.py", "RETRIES = 3", "RETRIES = 4")
    assert errors(released) == []
    released.edit("bot.yaml", "0.9", "0.8")
    released.edit("ask.py", "You may change", "Change")
    released.edit("oracles/clamp/tests.diff", "700", "800")
    drifted = ["ask.py", "bot.yaml", "oracles/clamp/tests.diff"]
    assert sorted(errors(released)) == [("drift", path) for path in drifted]


def test_a_new_lock_keeps_the_hashes_and_the_replay_behind_them(released):
    stored = released.json(LOCK)
    del stored["grader_version"], stored["toolchain"]["cc_banner"]
    assert released.evallock("lock").returncode == 0
    assert_holds(released.json(LOCK), stored)
    assert released.findings() == []


def test_the_case_and_the_settings_are_read_whole(released):
    project = released.load()
    assert_read_whole(project.case("clamp"), released / "golden/clamp.json")
    stored = tomllib.loads(released.read("evallock.toml"))
    assert_holds(msgspec.to_builtins(project.settings), stored)


@pytest.mark.parametrize(
    ("name", "count"),
    [("plain", 8), ("agent", 2), ("samples", 3), ("thorough-a", 12), ("thorough-b", 12)],
)
def test_a_run_is_read_whole(name, count):
    assert_run_is_read_whole(RUNS / name, count)


def test_a_replay_with_a_margin_is_read_whole():
    assert_read_whole(read_result(RUNS / "thorough.json"), RUNS / "thorough.json")


def test_stored_runs_can_be_compared_and_ranked(released):
    flip = json.loads(released.evallock("flip", "plain", "agent", "--json").stdout)
    assert flip["difference"] == 0.125
    done = released.evallock("rank", "plain", "agent", "samples")
    assert done.returncode == 0, done.stderr
    assert all(score in done.stdout for score in ("37.5%", "50.0%", "75.0%", "$0.00016"))


@pytest.mark.parametrize(
    ("name", "shown"),
    [("plain", "BROKE_TESTS"), ("agent", "I will edit the file."), ("thorough", "40 points")],
)
def test_a_stored_result_can_be_reported(released, name, shown):
    done = released.evallock("report", name, "-o", "-")
    assert done.returncode == 0 and shown in done.stdout, done.stderr


@needs("cmake")
@pytest.mark.parametrize("name", ["plain", "agent"])
def test_stored_replies_get_the_verdicts_that_they_had(released, origin, name):
    done = released.evallock("regrade", name, "--id", "again")
    assert done.returncode == 0, done.stderr
    assert labels(released / "runs/again") == labels(RUNS / name)
