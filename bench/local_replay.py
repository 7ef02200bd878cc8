"""A true replay against a model server on this machine, with cases short enough for a CPU.

    llama-server -m smollm.gguf --alias smollm2-360m --port 8080 -t 1 -np 1 -c 1024
    python -m bench.local_replay http://127.0.0.1:8080/v1 FOLDER

It writes a project to FOLDER, locks it, edits one line of the template, and replays.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Bug(NamedTuple):
    signature: str
    body: str
    task: str
    visible: str
    hidden: str


BUGS = {
    "add": Bug(
        "int add(int a, int b)",
        "return a - b;",
        "add must return the sum of a and b.",
        "add(1, 2) == 3",
        "add(-4, 9) == 5 && add(7, 0) == 7",
    ),
    "larger": Bug(
        "int larger(int a, int b)",
        "return a < b ? a : b;",
        "larger must return the larger of a and b.",
        "larger(1, 2) == 2",
        "larger(9, -4) == 9 && larger(3, 3) == 3",
    ),
    "square": Bug(
        "int square(int n)",
        "return n + n;",
        "square must return n multiplied by itself.",
        "square(3) == 9",
        "square(-5) == 25 && square(0) == 0",
    ),
    "is_even": Bug(
        "bool is_even(int n)",
        "return n % 2 == 1;",
        "is_even must return true for even numbers only.",
        "is_even(4)",
        "is_even(-6) && !is_even(-3) && !is_even(7)",
    ),
}
LOCKED_LINE = "Reply with only the corrected function in a cpp code block."
EDITED_LINE = "Reply with a complete program that has a main function to show the fix."
TEMPLATE = "{{ task }} Fix the bug.\n```cpp\n{{ sources[0].text }}```\n%s\n"
SETTINGS = """\
[model]
provider = "openai"
name = "local"
base_url = "%s"

[decode]
temperature = 0.4
max_tokens = 96
"""


def project_files(url: str) -> dict[str, str]:
    files = {
        "evallock.toml": SETTINGS % url,
        "harness/system.txt": "You fix C++ code.\n",
        "harness/prompt.tmpl": TEMPLATE % LOCKED_LINE,
    }
    for name, bug in BUGS.items():
        test = f"#include <cassert>\n{bug.signature};\nint main() {{ assert(%s); }}\n"
        case = {
            "id": name,
            "prompt": f"tasks/{name}.md",
            "sources": [f"src/{name}.cpp"],
            "visible": f"tests/{name}.cpp",
            "hidden": f"oracles/{name}.cpp",
        }
        files |= {
            f"golden/{name}.json": json.dumps(case),
            f"tasks/{name}.md": bug.task,
            f"src/{name}.cpp": f"{bug.signature} {{\n    {bug.body}\n}}\n",
            f"tests/{name}.cpp": test % bug.visible,
            f"oracles/{name}.cpp": test % bug.hidden,
        }
    return files


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("url")
    parser.add_argument("folder", type=Path, help="a folder that does not exist yet")
    options = parser.parse_args()
    options.folder.mkdir(parents=True)
    for path, text in project_files(options.url).items():
        (options.folder / path).parent.mkdir(exist_ok=True)
        (options.folder / path).write_text(text)
    # Git's index is enough to keep the locked text.
    for command in (["evallock", "lock"], ["git", "init", "-q"], ["git", "add", "."]):
        subprocess.run(command, cwd=options.folder, check=True)
    (options.folder / "harness/prompt.tmpl").write_text(TEMPLATE % EDITED_LINE)
    return subprocess.call(["evallock", "replay", "--concurrency", "1"], cwd=options.folder)


if __name__ == "__main__":
    sys.exit(main())
