"""Grading on a real Dask cluster."""

import os
import shutil

import psutil
import pytest

from evallock import EvallockError
from evallock.grading import Grader, bundle_for
from evallock.grading.cluster.requirement import required_of
from evallock.grading.cluster.worker import Fingerprint, release
from tests.support import LOCK, MASKED, RIGHT, wrap_patch

BODIES = [RIGHT, MASKED, "return index %;", "return -1;"]


def the_task(case):
    project = case.load()
    return bundle_for(project, project.case("wrap"))


def test_the_same_output_as_on_one_machine(case, cluster):
    cluster.add_worker()
    patches = {f"{index}.diff": wrap_patch(body) for index, body in enumerate(BODIES)}
    local = case.write(patches).evallock("grade", *patches)
    remote = case.evallock("grade", *patches, "--scheduler", cluster.address)
    assert (remote.returncode, remote.stdout, remote.stderr) == (4, local.stdout, local.stderr)
    assert list((cluster.folder / "worker-0/cache").rglob("unit.o"))


def test_nothing_is_lost_when_a_worker_is_killed_and_no_disk_is_shared(case, cluster):
    doomed, _ = cluster.add_worker(), cluster.add_worker()
    task = the_task(case)
    shutil.rmtree(case.path)
    with Grader(scheduler=cluster.address) as grader:
        futures = [grader.submit(task, wrap_patch(body)) for body in BODIES * 2]
        while not psutil.Process(doomed.pid).children():
            assert not all(future.done() for future in futures)
        doomed.kill()
        verdicts = [future.result().verdict for future in futures]
    assert verdicts == ["PASS", "OVERFIT", "FAIL_BOTH", "FAIL_BOTH"] * 2


@pytest.fixture
def other_compiler(tmp_path):
    """An environment whose g++ is of another version, and builds nothing."""
    (tmp_path / "g++").write_text("#!/bin/sh\necho 'g++ (Other) 99.0.0'\n")
    (tmp_path / "g++").chmod(0o755)
    return {"PATH": f"{tmp_path}:{os.environ['PATH']}"}


def test_a_worker_without_the_locked_compiler_is_refused(project, cluster, other_compiler, caplog):
    cluster.add_worker(other_compiler)
    with Grader(scheduler=cluster.address) as grader:
        with pytest.raises(EvallockError, match=r"(?s)toolchain differs.*the lock's.*99\.0\.0"):
            grader.grade(the_task(project), wrap_patch(RIGHT))
        cluster.add_worker()
        assert grader.grade(the_task(project), wrap_patch(RIGHT)).verdict == "PASS"
    assert "refused the worker" in caplog.text


def test_a_scheduler_in_the_environment_makes_the_local_compiler_irrelevant(
    repo, cluster, other_compiler
):
    cluster.add_worker()
    env = other_compiler | {"EVALLOCK_SCHEDULER": cluster.address}
    repo.write({"mask.diff": wrap_patch(MASKED)}).git("add", "mask.diff")
    assert repo.evallock("grade", "mask.diff", env=env).stdout == "OVERFIT\n"
    assert "OVERFIT, but it must be PASS" in repo.run("evallock-hook", "grade", env=env).stdout
    assert repo.evallock("grade", "mask.diff", "--scheduler", "", env=env).returncode == 70

    assert "99.0.0" in repo.evallock("check", env=other_compiler).stdout
    assert "99.0.0" not in repo.evallock("check", env=env).stdout
    repo.write({"evallock.toml": '[model]\nprovider = "command"\ncommand = "cat mask.diff"\n'})
    assert repo.evallock("lock", env=env).returncode == 0
    locked = repo.json(LOCK)["toolchain"]["cc_banner"]
    assert locked and "99.0.0" not in locked
    options = "--repeats", "1", "--id", "far", "--scheduler", cluster.address
    assert repo.evallock("run", *options, env=other_compiler).returncode == 0
    assert locked in repo.read("runs/far/run.json")


def test_without_a_locked_compiler_the_workers_are_held_to_most_of_them():
    def has(compiler, processor="x86_64", evallock=None):
        return Fingerprint(compiler, processor, evallock or release())

    workers = [has("12"), has("13"), has("13"), has("13", "aarch64"), ImportError("evallock")]
    workers += [has(None), has("14", evallock="old")] * 3
    by_name = dict(enumerate(workers))
    assert required_of(by_name, "g++", None) == has("13")
    assert required_of(by_name, "g++", "12") == has("12")
    with pytest.raises(EvallockError, match="the lock's `14`"):
        required_of(by_name, "g++", "14")
