"""A problem of HumanEval-X or HumanEvalPack, and the files of the case that it becomes."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from evallock.errors import EvallockError
from evallock.importing.records import Record, case_id_of, read_records
from evallock.importing.solutions import open_braces, stub, with_body
from evallock.patches import unified_diff
from evallock.project.schema import ID_PATTERN, Canary, Case
from evallock.project.snapshot import join
from evallock.verdicts import Verdict

# As the problems were written and checked. Optimizing would only slow the builds down.
_FLAGS = ("-std=c++17", "-O0")
_LIBRARIES = {"<openssl/": "crypto"}


class Problem(msgspec.Struct, frozen=True):
    task_id: str
    prompt: str
    canonical_solution: str
    test: str
    declaration: str | None = None
    example_test: str | None = None
    buggy_solution: str | None = None

    @property
    def id(self) -> str:
        return case_id_of(self.task_id)

    @property
    def head(self) -> str | None:
        """The code that a solution continues. A `declaration` may run on into the body."""
        heads = (self.declaration or "", self.prompt)
        return next((head for head in heads if open_braces(head) == 1), None)

    @property
    def has_visible_test(self) -> bool:
        return bool(self.example_test and self.example_test.strip())

    @property
    def buggy_patch(self) -> str:
        return f"oracles/{self.id}/buggy.diff"


def read_problems(path: Path) -> list[Problem]:
    return problems_in(path, read_records(path))


def problems_in(path: Path, records: Iterable[Record]) -> list[Problem]:
    problems: dict[str, Problem] = {}
    for record in records:
        place, problem = record.place, record.read_as(Problem)
        if not re.fullmatch(ID_PATTERN, problem.id) or len(problem.id) > 200:
            raise EvallockError(f"{place}: `{problem.task_id}` cannot name a case.")
        if problem.head is None or not re.search(r"\bint\s+main\s*\(", problem.test):
            advice = "Import the C++ file of HumanEval-X or HumanEvalPack."
            raise EvallockError(f"{place}: {problem.task_id} is not a C++ problem. {advice}")
        if problems.setdefault(problem.id.lower(), problem) is not problem:
            raise EvallockError(f"{place}: a second problem would be named {problem.id}.")
    if not problems:
        raise EvallockError(f"{path} holds no problems.")
    return list(problems.values())


def case_files(
    problem: Problem, golden: str, buggy_verdict: Verdict = Verdict.FAIL_BOTH
) -> dict[str, bytes]:
    """The case's own JSON comes last, so that it never names a file that is not written yet."""
    public, secret = f"problems/{problem.id}", f"oracles/{problem.id}"
    source, text = f"{public}/solution.hpp", stub(problem.head or "")
    task = f"Write the last function of {source}.\n\n```cpp\n{problem.prompt.strip()}\n```\n"
    files = {f"{public}/task.md": task, source: text, f"{secret}/hidden.cpp": _test(problem.test)}
    visible = None
    if problem.has_visible_test:
        visible = f"{public}/visible.cpp"
        files[visible] = _test(problem.example_test or "")
    canaries = []
    for canary, body in _solutions(problem, buggy_verdict):
        files[canary.patch] = unified_diff({source: text}, {source: with_body(text, body)})
        canaries.append(canary)
    case = Case(
        id=problem.id,
        prompt=f"{public}/task.md",
        sources=(source,),
        hidden=f"{secret}/hidden.cpp",
        visible=visible,
        cxxflags=_FLAGS,
        canaries=tuple(canaries),
        libraries=tuple(name for sign, name in _LIBRARIES.items() if sign in text + problem.test),
    )
    files[join(golden, f"{problem.id}.json")] = (
        json.dumps(msgspec.to_builtins(case), indent=2) + "\n"
    )
    return {path: content.encode(errors="replace") for path, content in files.items()}


def _solutions(problem: Problem, buggy_verdict: Verdict) -> Iterator[tuple[Canary, str]]:
    yield Canary(f"oracles/{problem.id}/canonical.diff", Verdict.PASS), problem.canonical_solution
    if problem.buggy_solution:
        yield Canary(problem.buggy_patch, buggy_verdict), problem.buggy_solution


def _test(code: str) -> str:
    """The tests lean on the solution's includes and its `using namespace std`."""
    return f'#include "solution.hpp"\n{code.strip()}\n'
