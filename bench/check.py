"""`evallock check` and the hook, against a bare script that reads and hashes the same files.

Run it as `python -m bench.check`. It exits 1 if a target is missed. Times are the best of
several interleaved rounds, in CPU seconds (children included) so that a busy machine counts less.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench.projects import FILES_PER_CASE, git, make_project

MAX_RATIO = 2.0
GROWTH = 10

_SCRIPTS = Path(sys.executable).parent
_CHECK = [str(_SCRIPTS / "evallock"), "check"]
_HOOK = [str(_SCRIPTS / "evallock-hook"), "check"]
_BARE = [
    sys.executable,
    "-c",
    """
import hashlib, json
with open("harness/harness.lock.json", "rb") as lock:
    paths = json.load(lock)["files"]
for path in paths:
    with open(path, "rb") as file:
        hashlib.sha256(file.read()).hexdigest()
""",
]


class Times(NamedTuple):
    bare_script: float
    warm_check: float
    warm_hook: float
    check_after_edit: float
    hook_after_edit: float
    first_check: float


def cpu_seconds(command: list[str], root: Path, expected_exit: int = 0) -> float:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    environment = os.environ | {"EVALLOCK_CACHE_DIR": str(root.parent / "cache")}
    # An installed package has its bytecode, so a checkout may keep its own too.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    before = spent()
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    if done.returncode != expected_exit:
        sys.exit(f"{command[0]} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return spent() - before


def best(samples: list[list[float]]) -> list[float]:
    return [min(column) for column in zip(*samples, strict=True)]


def after_an_edit(root: Path) -> list[float]:
    """No remembered result fits, so this is the whole check, with the locked text from git."""
    with (root / "harness/system.txt").open("a") as system:
        system.write("Explain nothing.\n")
    git(root, "add", "harness")
    return [cpu_seconds(command, root, expected_exit=1) for command in (_CHECK, _HOOK)]


def measure(cases: int, rounds: int, *, model: bool) -> Times:
    with tempfile.TemporaryDirectory() as scratch:
        root = make_project(Path(scratch, "project"), cases, model=model)
        first = cpu_seconds(_CHECK, root)
        cpu_seconds(_HOOK, root)
        warm = [[cpu_seconds(each, root) for each in (_BARE, _CHECK, _HOOK)] for _ in range(rounds)]
        return Times(*best(warm), *best([after_an_edit(root) for _ in range(2)]), first)


def show(title: str, times: Times, smaller: Times | None = None) -> None:
    print(title)
    for index, name in enumerate(Times._fields):
        line = f"  {name.replace('_', ' '):18}{times[index]:7.2f} s"
        line += f"{times[index] / times.bare_script:7.1f}x the bare script"
        print(line + (f"{times[index] / smaller[index]:7.1f}x the time" if smaller else ""))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-growth", action="store_true", help="skip the ten-fold project")
    arguments = parser.parse_args()
    size = f"{arguments.cases:,} cases, {arguments.cases * FILES_PER_CASE:,} files"
    plain = measure(arguments.cases, arguments.rounds, model=False)
    show(size, plain)
    modelled = measure(arguments.cases, arguments.rounds, model=True)
    show(f"{size}, with a [model] table", modelled)
    misses = [
        f"a warm check takes {ratio:.1f}x the bare script"
        for times in (plain, modelled)
        if (ratio := times.warm_check / times.bare_script) > MAX_RATIO
    ]
    if not arguments.no_growth:
        large = measure(arguments.cases * GROWTH, 2, model=True)
        show(f"{GROWTH} times the size", large, modelled)
        misses += [
            f"{name.replace('_', ' ')} grows {after / before:.1f}x"
            for name, before, after in zip(Times._fields, modelled, large, strict=True)
            if name != "bare_script" and after / before > GROWTH
        ]
    for miss in misses:
        print(f"Missed: {miss}.")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
