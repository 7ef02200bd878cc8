"""Repository cases about a C library of two functions, which builds in a moment."""

import evallock
from tests.support import Folder

HEADER = "int mid(int low, int high);\nint twice(int value);\n"
FAULTY, MENDED = "low + high / 2", "(low + high) / 2"
SOURCE = f"""\
#include "calc.h"

int mid(int low, int high) {{
    return {FAULTY};
}}

int twice(int value) {{
    return 2 * value;
}}
"""
CMAKE = """\
cmake_minimum_required(VERSION 3.16)
project(calc C)
enable_testing()
add_library(calc src/calc.c)
target_include_directories(calc PUBLIC src)
foreach(name mid twice)
  add_executable(${name}_test tests/${name}_test.c)
  target_link_libraries(${name}_test calc)
  add_test(NAME ${name} COMMAND ${name}_test)
endforeach()
"""


def program(body, before=""):
    return f'#include "calc.h"\n{before}\nint main(void) {{\n    {body}\n}}\n'


def source(mid=f"return {MENDED};", twice="return 2 * value;", before=""):
    """By default a right fix that is not the reference."""
    text = SOURCE.replace(f"return {FAULTY};", mid).replace("return 2 * value;", twice)
    return {"src/calc.c": text.replace("\nint mid", f"{before}\nint mid", 1)}


FILES = {
    "src/calc.h": HEADER,
    "src/calc.c": SOURCE,
    "tests/mid_test.c": program("return mid(0, 4) != 2;"),
    "tests/twice_test.c": program("return twice(4) != 8;"),
}
HIDDEN = {"tests/mid_test.c": program("return mid(10, 20) != 15;")}
REFERENCE = source("return low + (high - low) / 2;")
RIGHT = source()
WRONG = source("return high / 2;")
OVERRUN = source(f"char cells[4], *volatile at = cells; at[low / 2] = 0; return {MENDED};")
HARMFUL = source(twice="return 3 * value;")


class TinyLibrary(Folder):
    """A project, and beside it a repository whose branch `fix` is one commit ahead of `main`."""

    def __init__(self, folder, files, hidden=HIDDEN, reference=REFERENCE, *, base=FILES):
        super().__init__(folder.below("project").write({"evallock.toml": ""}).path)
        self.files, self._hidden, self._reference = base | files, hidden, reference
        self.clone = folder.below("calc").write(self.files)
        for path, text in self.files.items():
            if text.startswith("#!"):
                (self.clone / path).chmod(0o755)
        self.clone.git("init", "-b", "main")
        self.clone.commit("Start")
        self.clone.git("checkout", "-b", "fix")
        self.clone.write(hidden | reference).commit("The middle of two numbers is too large")
        self.clone.git("checkout", "main")

    def with_case(self, **keys):
        """Write the case `mid` by hand, which builds nothing."""
        case = {
            "id": "mid",
            "prompt": "task.md",
            "repository": {"url": "../calc", "commit": self.clone.git("rev-parse", "main").strip()},
            "sources": ["src/**", "CMakeLists.txt", "meson.build", "Makefile", "Makefile.am"],
            "hidden_patch": "oracles/tests.diff",
            "fail_to_pass": ["mid"],
            "pass_to_pass": ["twice"],
            "canaries": [{"patch": "oracles/reference.diff", "expect": "PASS"}],
        }
        return self.write(
            {
                "golden/mid.json": case | keys,
                "task.md": "The middle of two numbers is too large.\n",
                "oracles/tests.diff": self.patch(self._hidden),
                "oracles/reference.diff": self.patch(self._reference),
            }
        )

    def add(self, *options, env=None):
        return self.evallock("add", "../calc", "fix", "--id", "mid", *options, env=env)

    def added(self, *options):
        """The case that `evallock add` makes."""
        done = self.add(*options)
        assert (self / "golden/mid.json").exists(), done.stdout + done.stderr
        return self.json("golden/mid.json")

    def edited(self, path, old, new):
        assert old in self.files[path]
        return {path: self.files[path].replace(old, new)}

    def patch(self, changes):
        self.clone.write(changes).git("add", "-A")
        patch = self.clone.git("diff", "--cached")
        self.clone.git("reset", "--hard")
        return patch

    def grade(self, changes):
        return evallock.grade(self.patch(changes), project=self.path)

    def verdict(self, changes):
        return self.grade(changes).verdict
