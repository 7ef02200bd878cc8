"""Whether an oracle holds anything that the visible test does not run."""

import re
from collections import Counter
from collections.abc import Iterable

from evallock.cpp import lexer
from evallock.leaks.case_code import CaseCode
from evallock.leaks.words import is_name
from evallock.project import Case, Project

_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include.*", re.M)


def new_statements(project: Project, case: Case) -> int:
    """How many statements, or data files, the oracle has beyond those of the visible test."""
    secret_code = project.case_file(case).secret.union(case.hidden_files)
    secret_code -= {*case.hidden_data, *(canary.patch for canary in case.canaries)}
    hidden = _statements(map(project.snapshot.text, secret_code))
    code = CaseCode(project.snapshot, case, project.case_file(case))
    run = _statements(test.text for test in code.run_by_tests)
    return (hidden - run).total() + len(case.hidden_data)


def new_lines(project: Project, hidden_patch: str, visible_patch: str) -> int:
    """How many lines a repository's oracle adds beyond those that its visible patch adds."""
    hidden, visible = (
        {line.strip() for line in re.findall(r"(?m)^\+(?!\+\+ )(.*)", project.snapshot.text(path))}
        for path in (hidden_patch, visible_patch)
    )
    return len(hidden - visible - {""})


def _statements(texts: Iterable[str]) -> Counter[tuple[str | int, ...]]:
    """Variables are numbered, so that renaming one makes nothing new."""
    found: Counter[tuple[str | int, ...]] = Counter()
    for text in texts:
        words = [token[0] for token in lexer.tokens(_INCLUDE.sub("", text))]
        statement: list[str | int] = []
        variables: dict[str, int] = {}
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
            is_variable = is_name(word) and word.islower() and after != "(" and before not in ".:>"
            if word == ";" or (word == "{" and before == ")"):
                found[tuple(statement)] += 1
                statement, variables = [], {}
            elif is_variable:
                statement.append(variables.setdefault(word, len(variables)))
            elif statement or word != "}":
                statement.append(word)
    return found
