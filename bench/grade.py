"""`evallock grade` against the plain recipe, on new patches, with the sandbox on.

python -m bench.grade [PROJECT RIGHT_PATCH]

A batch uses every core on both sides.
"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from bench.recipe import CHECKOUT, Recipe
from evallock.grading.grader import processor_count

# One patch takes well under a second, so it needs more rounds to rise above the noise.
ROUNDS, BATCH_ROUNDS = 15, 3
BATCH = 20
EVALLOCK = Path(sys.executable).with_name("evallock")


def seconds(action, *arguments):
    started = time.perf_counter()
    assert action(*arguments), "a right patch did not pass"
    return time.perf_counter() - started


def main(recipe, scratch):
    def evallock(patches, cache):
        env = os.environ | {"EVALLOCK_CACHE_DIR": str(scratch / cache)}
        command = [EVALLOCK, "grade", *patches]
        done = subprocess.run(command, cwd=recipe.project.root, env=env, capture_output=True)
        return done.returncode == 0

    def plain_builds(patches):
        with ThreadPoolExecutor(processor_count()) as pool:
            return all(pool.map(recipe.passes, patches))

    def compare(label, count, *, edits_header=False, is_cold=False):
        plain, ours = [], []
        # In turns, so that a busy moment hits both sides.
        for turn in range(ROUNDS if count == 1 else BATCH_ROUNDS):
            patches = [recipe.new_patch(scratch, edits_header=edits_header) for _ in range(count)]
            plain.append(seconds(plain_builds, patches))
            ours.append(seconds(evallock, patches, f"cold-{turn}" if is_cold else "warm"))
        ratio = median(plain) / median(ours)
        print(f"{label:28}{median(plain):8.2f} s{median(ours):8.2f} s{ratio:7.1f}x")

    compileall.compile_dir(CHECKOUT / "core", quiet=1)  # As pip does for an installed copy.
    evallock([recipe.new_patch(scratch)], "warm")
    print(f"{f'on {processor_count()} cores':28}{'plain':>10}{'evallock':>10}{'ratio':>8}")
    compare("one patch, cold cache", 1, is_cold=True)
    compare("one patch", 1)
    compare(f"{BATCH} patches", BATCH)
    compare("one header patch", 1, edits_header=True)
    compare(f"{BATCH} header patches", BATCH, edits_header=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Recipe(*sys.argv[1:]), Path(folder))
