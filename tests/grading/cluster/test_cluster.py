"""A real Dask cluster on loopback, with each worker in a process of its own."""

import os
import shutil
import subprocess
import sys

import psutil
import pytest
from distributed import Client, LocalCluster

from evallock import EvallockError
from evallock.grading import Grader, bundle_for
from tests.support import MASKED, RIGHT, wrap_patch

BODIES = [RIGHT, MASKED, "return index %;", "return -1;"]


class Cluster:
    def __init__(self, address, client, folder):
        self.address, self.client, self.folder = address, client, folder
        self.workers = []

    def add_worker(self, env=None):
        home = self.folder / f"worker-{len(self.workers)}"
        home.mkdir()
        options = ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        own = {"EVALLOCK_CACHE_DIR": str(home / "cache"), "TMPDIR": str(home)}
        self.workers.append(
            subprocess.Popen(
                [sys.executable, "-m", "distributed.cli.dask_worker", self.address, *options],
                cwd=home,
                env=os.environ | own | (env or {}),
                stderr=subprocess.DEVNULL,
            )
        )
        self.client.wait_for_workers(len(self.workers), timeout=120)
        return self.workers[-1]


@pytest.fixture
def cluster(tmp_path):
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as local,
        Client(local, set_as_default=False) as client,
    ):
        cluster = Cluster(local.scheduler_address, client, tmp_path)
        yield cluster
        for worker in cluster.workers:
            worker.kill()
            worker.wait()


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


def test_a_worker_with_another_compiler_is_refused(case, cluster, tmp_path, caplog):
    (tmp_path / "g++").write_text("#!/bin/sh\necho 'g++ (Other) 99.0.0'\n")
    (tmp_path / "g++").chmod(0o755)
    cluster.add_worker({"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    with Grader(scheduler=cluster.address) as grader:
        with pytest.raises(EvallockError, match=r"(?s)toolchain differs.*99\.0\.0"):
            grader.grade(the_task(case), wrap_patch(RIGHT))
        cluster.add_worker()
        assert grader.grade(the_task(case), wrap_patch(RIGHT)).verdict == "PASS"
    assert "refused the worker" in caplog.text
