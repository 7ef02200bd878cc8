"""A real Dask cluster on loopback, with each worker in a process of its own."""

import os
import subprocess
import sys
from contextlib import contextmanager

from distributed import Client, LocalCluster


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


@contextmanager
def running_cluster(folder):
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as local,
        Client(local, set_as_default=False) as client,
    ):
        cluster = Cluster(local.scheduler_address, client, folder)
        try:
            yield cluster
        finally:
            for worker in cluster.workers:
                worker.kill()
                worker.wait()
