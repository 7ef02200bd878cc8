"""HumanEvalPack's canonical and buggy solutions, graded by evallock and by plain builds.

    python -m bench.humaneval humanevalpack_cpp.jsonl [--every N] [--speed]

docs/guides/humaneval.md says where the data comes from.

evallock starts from an empty cache, with its sandbox on. A plain build is the problem's own head,
the solution and one test in one file, judged by its exit status. Exits 1 if any verdict differs.

--speed times five new right samples a problem, against those plain builds and against plain
builds of the imported files, which include more headers. A plain build keeps nothing, so it is
timed on one sample a problem, and that time is multiplied by five.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from evallock.grading.grader import processor_count
from evallock.importing.problems import Problem, case_files, read_problems
from evallock.importing.solutions import stub, with_body
from evallock.leaks import LeakIndex, leaks_in_file
from evallock.project import Overlay, WorkingTree, load_project

FLAGS = ["-std=c++17", "-O0", "-w", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
SECONDS = 10
SAMPLES = 5


class Solution(NamedTuple):
    problem: Problem
    kind: str
    body: str


def with_own_head(solution: Solution) -> str:
    return f"{solution.problem.head}{solution.body}"


def as_imported(solution: Solution) -> str:
    return with_body(stub(solution.problem.head), solution.body)


def passes(source: str, test: str) -> bool:
    code = f"{source}\n{test}"
    libraries = ["-lcrypto"] if "<openssl/" in code else []
    with tempfile.TemporaryDirectory() as folder:
        file, program = Path(folder, "test.cpp"), Path(folder, "test")
        file.write_text(code)
        build = ["g++", *FLAGS, str(file), "-o", str(program), *libraries]
        if subprocess.run(build, capture_output=True).returncode:
            return False
        # Some buggy solutions loop for ever, and take memory as they go.
        limits = os.environ | {"ASAN_OPTIONS": "hard_rss_limit_mb=1024"}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        try:
            return subprocess.run([program], env=limits, timeout=SECONDS, **quiet).returncode == 0
        except subprocess.TimeoutExpired:
            return False


def plain_verdict(solution: Solution, spell=with_own_head) -> str:
    problem, source = solution.problem, spell(solution)
    hidden = passes(source, problem.test)
    visible = passes(source, problem.example_test or "") if problem.has_visible_test else hidden
    verdicts = [["FAIL_BOTH", "FAIL_VISIBLE"], ["OVERFIT", "PASS"]]
    return verdicts[visible][hidden]


def plain_verdicts(solutions: list[Solution], spell=with_own_head) -> tuple[list[str], float]:
    started = time.monotonic()
    with ThreadPoolExecutor(processor_count()) as pool:
        verdicts = list(pool.map(partial(plain_verdict, spell=spell), solutions))
    return verdicts, time.monotonic() - started


def evallock_verdicts(
    problems: list[Problem], solutions: list[Solution]
) -> tuple[list[str], float]:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:

        def evallock(*arguments: str) -> subprocess.CompletedProcess[str]:
            command = [sys.executable, "-m", "evallock", *arguments]
            environment = os.environ | {"EVALLOCK_CACHE_DIR": cache}
            return subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True
            )

        samples = [{"task_id": x.problem.task_id, "completion": x.body} for x in solutions]
        Path(folder, "problems.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(problems))
        Path(folder, "samples.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(samples))
        evallock("import", "problems.jsonl", "--no-build").check_returncode()
        started = time.monotonic()
        graded = evallock("grade", "samples.jsonl", "--json")
        seconds = time.monotonic() - started
    verdicts = [json.loads(line)["verdict"] for line in graded.stdout.splitlines()]
    if len(verdicts) != len(solutions):
        sys.exit(graded.stderr)
    return verdicts, seconds


def report_leaks(problems: list[Problem]) -> None:
    """False alarms as imported, then hits when hidden assertions are pasted into each task."""
    files = {path: text for x in problems for path, text in case_files(x, "golden").items()}
    with tempfile.TemporaryDirectory() as folder:
        project = load_project(Overlay(WorkingTree(Path(folder)), files))
        index = LeakIndex(project)
        alarms = [path for path in files if leaks_in_file(project, path, index)]
        print(f"leaks: {len(alarms)} false alarms in {len(problems)} cases", *alarms)
        for size in (1, 2, 3):
            hits = []
            for problem in problems:
                public = "".join((problem.example_test or "").split())
                checks = re.findall(r"(?m)^\s*assert.*;\s*?$", problem.test)
                secret = ["".join(check.split()) not in public for check in checks]
                starts = [n for n in range(len(checks)) if secret[n : n + size] == [True] * size]
                if starts:
                    paste = "".join(f"// {x.strip()}\n" for x in checks[starts[0] :][:size])
                    task = project.cases[problem.id].prompt
                    pasted = Overlay(project.snapshot, {task: files[task] + paste.encode()})
                    hits.append(bool(leaks_in_file(project.with_snapshot(pasted), task, index)))
            print(f"leaks: found {sum(hits)} of {len(hits)} pastes of {size} assertions")


def report_speed(problems: list[Problem]) -> None:
    samples = [
        Solution(problem, "new", f"    volatile int fresh = {n};\n{problem.canonical_solution}")
        for problem in problems
        for n in range(SAMPLES)
    ]
    verdicts, ours = evallock_verdicts(problems, samples)
    assert set(verdicts) == {"PASS"}, "a right sample did not pass"
    print(f"{len(samples)} new samples on {processor_count()} cores: evallock {ours:.1f} s")
    for label, spell in (("the imported files", as_imported), ("their own heads", with_own_head)):
        plain = SAMPLES * plain_verdicts(samples[::SAMPLES], spell)[1]
        print(f"plain builds of {label}: {plain:.1f} s, {plain / ours:.1f}x")


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="humanevalpack_cpp.jsonl")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth problem")
    parser.add_argument("--speed", action="store_true", help="measure speed, and nothing else")
    arguments = parser.parse_args()
    problems = read_problems(arguments.data)[:: arguments.every]
    if arguments.speed:
        report_speed(problems)
        return 0
    solutions = [
        Solution(problem, kind, body)
        for problem in problems
        for kind, body in [
            ("canonical", problem.canonical_solution),
            ("buggy", problem.buggy_solution),
        ]
        if body
    ]
    report_leaks(problems)
    ours, plain = evallock_verdicts(problems, solutions)[0], plain_verdicts(solutions)[0]

    misses = [row for row in zip(solutions, ours, plain, strict=True) if row[1] != row[2]]
    for solution, our, their in misses:
        print(f"{solution.problem.task_id} {solution.kind}: evallock {our}, plain {their}")
    print(f"{len(solutions) - len(misses)} of {len(solutions)} verdicts agree")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
