"""Machines that lack something, and projects that must not get a program run."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import CASE, FILES, LOCK, needs

ONLY_PYTHON = {"PATH": str(Path(sys.executable).parent)}
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def with_toolchain(project, **values):
    lock = project.json(LOCK)
    return project.write({LOCK: lock | {"toolchain": lock["toolchain"] | values}})


def tripwire(folder, name):
    """A program that leaves a mark if it is ever run."""
    folder.write({name: f"#!/bin/sh\n: > '{folder / 'ran'}'\ncat\n"})
    (folder / name).chmod(0o755)
    return folder / name


def test_check_and_lock_work_without_git_or_a_compiler(repo):
    banner = repo.json(LOCK)["toolchain"]["cc_banner"]
    assert repo.evallock("check", env=ONLY_PYTHON).returncode == 0
    repo.edit("harness/system.txt", "brief", "terse")
    done = repo.evallock("check", env=ONLY_PYTHON)
    assert (done.returncode, done.stderr) == (1, "")
    assert repo.evallock("check", "--staged", env=ONLY_PYTHON).returncode == 70
    assert repo.evallock("lock", env=ONLY_PYTHON).returncode == 0
    assert repo.json(LOCK)["toolchain"]["cc_banner"] == banner


def test_an_ascii_locale_gives_the_same_answers(repo):
    task = "tâches/é.md"
    repo.write({task: "Café\n", "golden/é.json": CASE | {"id": "e", "prompt": task}}).lock()
    repo.commit()
    assert repo.evallock("lock", env=ASCII_LOCALE).stdout.startswith("No change")
    repo.write({task: "Thé\n"}).commit()
    for options in ([], ["--staged"]):
        done = repo.evallock("check", *options, env=ASCII_LOCALE)
        assert done.returncode == 1 and "- Caf\\xe9\n  + Th\\xe9\n" in done.stdout


@needs("g++")
def test_another_compiler_or_grader_is_only_a_warning(project):
    with_toolchain(project, cc_banner="g++ 4.8")
    project.write({LOCK: project.json(LOCK) | {"grader_version": "0"}})
    assert [(found["code"], found["severity"]) for found in project.findings()] == [
        ("toolchain", "warning"),
        ("grader", "warning"),
    ]
    assert project.evallock("check").returncode == 0


@pytest.mark.parametrize("cc", ["./bin/g++", "g++", "wrapper"])
def test_check_runs_no_compiler_of_the_project(project, cc):
    (project / "evallock.toml").unlink()
    tripwire(project, "bin/g++")
    tripwire(project, "bin/wrapper")
    path = f"{project / 'bin'}{os.pathsep}{os.environ['PATH']}"
    done = with_toolchain(project, cc=cc, cc_banner="x").evallock("check", env={"PATH": path})
    assert done.returncode == 0
    assert not (project / "ran").exists()


def test_check_runs_no_program_that_the_repository_s_settings_name(repo):
    program = f"'{tripwire(repo, 'program')}'"
    repo.write({".gitattributes": "* filter=x diff=x\n", "empty": ""})
    repo.edit("harness/system.txt", "brief", "terse")
    repo.commit()
    for name in ("core.fsmonitor", "core.pager", "filter.x.clean", "diff.x.textconv"):
        repo.git("config", name, program)
    os.utime(repo / ".git/index", (1, 1))  # Git now distrusts every file's time.
    for options in ([], ["--staged"], ["--github"]):
        assert repo.evallock("check", *options).returncode == 1
    assert not (repo / "ran").exists()
    repo.git("status")
    assert (repo / "ran").exists()


def test_a_partial_clone_is_not_filled_for_the_locked_text(repo):
    repo.write({"harness/system.txt": "New.\n"}).commit()
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = repo.below("../clone")
    clone.git("clone", "--filter=blob:none", repo.path.as_uri(), ".")
    [found] = clone.findings()
    assert (found["code"], found["locked"]) == ("drift", None)


def test_a_read_only_project_can_be_checked_and_lock_names_the_file(project):
    # Root ignores permissions for as long as it has the capability to.
    plain = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if plain and (not shutil.which("setpriv") or project.run(*plain, "true").returncode):
        pytest.skip("cannot give up root's rights")
    project.write({"harness/system.txt": FILES["harness/system.txt"] + "More.\n"})
    (project / "harness").chmod(0o555)
    checked, locked = (project.run(*plain, "evallock", command) for command in ("check", "lock"))
    (project / "harness").chmod(0o755)
    assert (checked.returncode, locked.returncode) == (1, 70)
    assert locked.stderr == f"evallock: Permission denied: {project / LOCK}\n"


def test_a_broken_git_configuration_is_named(repo):
    repo.write({"gitconfig": "[broken\n"}).edit("harness/system.txt", "brief", "terse")
    done = repo.evallock("check", env={"GIT_CONFIG_GLOBAL": str(repo / "gitconfig")})
    assert done.returncode == 70
    assert done.stderr.startswith("evallock: git does not work here: fatal: bad config line 1")
