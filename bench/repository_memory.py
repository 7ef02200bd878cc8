"""The peak memory of evallock's own process as a repository grows.

python -m bench.repository_memory
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.repository import EVALLOCK, run
from demo.spans import FIRST, HISTORY, write_history

# How many files are added to the demo's library, and the size of each.
SIZES = ((0, 0), (200, 2_000_000), (20_000, 200))
GRADE = """
import resource, sys, evallock
assert evallock.grade(open(sys.argv[1]).read()).verdict == "PASS"
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
"""


def peak_mb(count, size):
    filler = {f"assets/{n % 100}/{n}.txt": os.urandom(size // 2).hex() for n in range(count)}
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "project")
        write_history(Path(scratch, "spans"), [("start", "Start", FIRST | filler), HISTORY[1]])
        project.mkdir()
        run(EVALLOCK, "add", "../spans", "touching", "--id", "case", cwd=project)
        run(EVALLOCK, "lock", cwd=project)
        # A shell in between keeps this process's own peak out of the child's.
        command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", GRADE]
        return int(subprocess.check_output([*command, "oracles/case/reference.diff"], cwd=project))


if __name__ == "__main__":
    for count, size in SIZES:
        print(
            f"{count} more files, {count * size // 10**6} MB: {peak_mb(count, size)} MB", flush=True
        )
