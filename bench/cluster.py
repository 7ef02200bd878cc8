"""What Dask adds to each job, on a loopback cluster with one worker for each core.

python -m bench.cluster
"""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

import msgspec
from distributed import LocalCluster

from bench.recipe import Recipe
from evallock.grading import Grader
from evallock.grading.grader import processor_count

ROUNDS = 3


def seconds_for_each(grader, task, replies, verdict):
    started = time.perf_counter()
    futures = [grader.submit(task, reply) for reply in replies]
    assert all(future.result().verdict == verdict for future in futures)
    return (time.perf_counter() - started) / len(replies)


def main(scratch):
    os.environ["EVALLOCK_CACHE_DIR"] = str(scratch / "cache")
    recipe = Recipe()
    kinds = {
        "new patches": ("PASS", lambda: [recipe.new_patch(scratch).read_text() for _ in range(30)]),
        # These are refused before any build, which leaves only the cost of the round trip.
        "empty patches": ("BAD_PATCH", lambda: [""] * 300),
    }
    workers = {"n_workers": processor_count(), "threads_per_worker": 1}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **workers) as cluster,
        Grader() as local,
        Grader(scheduler=cluster.scheduler_address) as remote,
    ):
        print(f"each job carries {len(msgspec.msgpack.encode(recipe.task)) / 1000:.1f} kB")
        for label, (verdict, replies) in kinds.items():
            times = [
                [seconds_for_each(one, recipe.task, replies(), verdict) for one in (local, remote)]
                for _ in range(ROUNDS)
            ]
            here, there = (1000 * median(column) for column in zip(*times, strict=True))
            print(f"{label:14} {here:6.1f} ms a job locally, {there:6.1f} ms on the cluster")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
