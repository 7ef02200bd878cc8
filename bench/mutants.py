"""A repository case's mutants in one build, against Ninja and CTest for each.

python -m bench.mutants PROJECT CASE [SAMPLE]

evallock tries every mutant. Ninja tries SAMPLE of them, evenly spread, or else all. Both sides use
every core and the same flags, and CTest gets the case's time limit.
"""

import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from bench.repository import CORES, Comparison, run
from evallock.audit.mutants import fixed_code, mutants_of, spread
from evallock.audit.mutation import try_mutants
from evallock.console.progress import progress_line
from evallock.grading import Grader
from evallock.grading.applying import edit_of
from evallock.project import open_project


def timed(action):
    """Its result, and the seconds on the clock and on the processors."""
    started, used = time.perf_counter(), sum(os.times()[:4])
    result = action()
    return result, time.perf_counter() - started, sum(os.times()[:4]) - used


def by_ninja(comparison, files):
    build = comparison.ninja / "bench-build"
    comparison.write(comparison.ninja, files)
    if run("ninja", "-j", CORES, cwd=build, check=False).returncode:
        return "invalid"
    limit = "--timeout", comparison.bundle.limits.seconds
    done = run("ctest", "-j", CORES, "--stop-on-failure", *limit, cwd=build, check=False)
    return "killed" if done.returncode else "survived"


def main(folder, case_id, sample=None):
    project = open_project(Path(folder).resolve())
    case = project.case(case_id)
    with tempfile.TemporaryDirectory() as scratch, Grader() as grader:
        comparison = Comparison(project, case, Path(scratch))
        fix = edit_of(comparison.bundle, project.snapshot.text(case.reference.patch))
        mutants = mutants_of(fix.before, fixed_code(fix))
        with progress_line() as shown:
            found, *ours = timed(
                lambda: try_mutants(grader, comparison.bundle, fix, mutants, shown)
            )
        print(f"evallock: {dict(Counter(found.fates))}, {found.graded} with a build of their own")
        print(f"evallock: {ours[0]:.0f} s, {ours[1]:.0f} s of processor time", flush=True)
        comparison.start_ninja()
        some = spread(mutants, int(sample or len(mutants)))
        edits = (fix.after | {mutant.path: mutant.text} for mutant in some)
        fates, *theirs = timed(lambda: [by_ninja(comparison, files) for files in edits])
    own = {x: y.replace("unreached", "survived") for x, y in zip(mutants, found.fates, strict=True)}
    differing = [(x, fate) for x, fate in zip(some, fates, strict=True) if own[x] != fate]
    for mutant, fate in differing:
        print(f"{mutant.path}:{mutant.line}: {mutant.change}: {own[mutant]}, and by Ninja {fate}")
    print(f"Ninja: {dict(Counter(fates))}, the same on {len(some) - len(differing)} of {len(some)}")
    for name, total, part in zip(("clock", "processor"), ours, theirs, strict=True):
        fast, slow = total / len(mutants), part / len(some)
        print(f"{name} time for a mutant: {fast:.3f} s against {slow:.3f} s, {slow / fast:.1f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
