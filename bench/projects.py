"""A locked, committed project of any size, for benchmarks.

`python -m bench.projects FOLDER CASES` writes one. Each case has six files (its JSON, task,
header, source, visible test and oracle), and no two cases share their code.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from random import Random

from evallock.lock.writing import relock
from evallock.project import WorkingTree

FILES_PER_CASE = 6

_SETTINGS = "[decode]\ntemperature = 0.2\n"
_MODEL = '\n[model]\nprovider = "command"\ncommand = "cat"\n'
_SYSTEM = "You are a careful C++ engineer.\nYou should prefer the standard library.\nBe brief.\n"
_TEMPLATE = """{{ task }}
{% for source in sources %}
{{ source.path }}
{{ source.text }}
{% endfor %}
This test must pass:
{{ visible.text }}
"""
_WORDS = ("count", "limit", "total", "width", "offset", "stride", "level", "index", "span", "key")
_OPERATORS = ("+", "-", "*", "^", "|", "&")
_COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")


def make_project(root: Path, cases: int, *, model: bool = False) -> Path:
    """With `model`, the settings have a [model] table, so the template is checked too."""
    files = {
        "evallock.toml": _SETTINGS + (_MODEL if model else ""),
        "harness/prompt.tmpl": _TEMPLATE,
        "harness/system.txt": _SYSTEM,
    }
    for number in range(cases):
        files |= case_files(number)
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    relock(WorkingTree(root))
    git(root, "init", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-m", "Lock the project")
    return root


def git(root: Path, *arguments: str) -> None:
    settings = ("user.name=Bench", "user.email=bench@example.invalid", "gc.auto=0")
    options = [word for setting in settings for word in ("-c", setting)]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", *options, *arguments]
    subprocess.run(command, cwd=root, env=environment, check=True, stdout=subprocess.DEVNULL)


def case_id(number: int) -> str:
    return f"case-{number:05}"


def case_files(number: int) -> dict[str, str]:
    random, name = Random(number), case_id(number)
    functions = [f"{word}_{number}" for word in random.sample(_WORDS, 3)]
    case = {
        "id": name,
        "prompt": f"cases/{name}/task.md",
        "sources": [f"cases/{name}/unit.hpp", f"cases/{name}/unit.cpp"],
        "visible": f"cases/{name}/visible.cpp",
        "hidden": f"oracles/{name}.cpp",
    }
    declarations = "".join(f"unsigned {f}(unsigned first, unsigned second);\n" for f in functions)
    definitions = "".join(_function(random, function) for function in functions)
    return {
        f"golden/{name}.json": json.dumps(case, indent=2) + "\n",
        f"cases/{name}/task.md": f"`{functions[0]}` is wrong for large arguments. Fix it.\n",
        f"cases/{name}/unit.hpp": f"#pragma once\n\n#include <vector>\n\n{declarations}",
        f"cases/{name}/unit.cpp": f'#include "unit.hpp"\n\n#include <algorithm>\n{definitions}',
        f"cases/{name}/visible.cpp": _test(random, functions, checks=3),
        f"oracles/{name}.cpp": _test(random, functions, checks=12),
    }


def _expression(random: Random, names: list[str], depth: int = 2) -> str:
    if depth == 0 or random.random() < 0.2:
        return random.choice([*names, str(random.randrange(2, 5000))])
    left, right = (_expression(random, names, depth - 1) for _ in range(2))
    return f"({left} {random.choice(_OPERATORS)} {right})"


def _function(random: Random, name: str) -> str:
    names, lines = ["first", "second"], []
    for local in random.sample(_WORDS, 3):
        lines.append(f"    unsigned {local} = {_expression(random, names)};\n")
        names.append(local)
        if random.random() < 0.5:
            condition = f"{local} {random.choice(_COMPARISONS)} {_expression(random, names, 1)}"
            lines.append(f"    if ({condition}) return {_expression(random, names, 1)};\n")
    body = "".join(lines) + f"    return {_expression(random, names)};\n"
    return f"\nunsigned {name}(unsigned first, unsigned second) {{\n{body}}}\n"


def _test(random: Random, functions: list[str], checks: int) -> str:
    lines = []
    for _ in range(checks):
        loop = random.random() < 0.3
        names = ["i"] if loop else []
        arguments = ", ".join(_expression(random, names, 1) for _ in range(2))
        check = f"assert({random.choice(functions)}({arguments}) == {_expression(random, names)});"
        head = f"for (unsigned i = 0; i < {random.randrange(2, 99)}; ++i)\n        " if loop else ""
        lines.append(f"    {head}{check}\n")
    return f'#include "unit.hpp"\n\n#include <cassert>\n\nint main() {{\n{"".join(lines)}}}\n'


if __name__ == "__main__":
    make_project(Path(sys.argv[1]), int(sys.argv[2]))
