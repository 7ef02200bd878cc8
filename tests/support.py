"""Small real projects for tests."""

import difflib
import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from evallock.lock.writing import relock
from evallock.project import WorkingTree, load_project
from evallock.runs.folder import stored_evidence

CHECKOUT = Path(__file__).parent.parent
LOCK = "harness/harness.lock.json"

CASE = {
    "id": "wrap",
    "prompt": "tasks/wrap.md",
    "sources": ["include/wrap.hpp", "src/wrap.cpp"],
    "visible": "tests/visible.cpp",
    "hidden": "oracles/hidden.cpp",
}
FILES = {
    "evallock.toml": "[decode]\ntemperature = 0.2\n",
    "harness/prompt.tmpl": "Fix this.\n{{ task }}\nReply with a diff.\n",
    "harness/system.txt": "You write C++.\nBe brief.\nYou should prefer the standard library.\n",
    "golden/wrap.json": json.dumps(CASE, indent=2) + "\n",
    "tasks/wrap.md": "Make wrap() go round.\n",
    "include/wrap.hpp": "#pragma once\n\nint wrap(int index, int size);\n",
    "src/wrap.cpp": (
        '#include "wrap.hpp"\n\nint wrap(int index, int size) {\n    return index;\n}\n'
    ),
    "tests/visible.cpp": (
        '#include "wrap.hpp"\n#include <cassert>\n\nint main() {\n    assert(wrap(9, 4) == 1);\n}\n'
    ),
    "oracles/hidden.cpp": (
        '#include "wrap.hpp"\n#include <cassert>\n\nint main() {\n'
        "    for (int secret_size = 1; secret_size < 9; ++secret_size)\n"
        "        for (int secret_lap = 0; secret_lap < 5; ++secret_lap)\n"
        "            assert(wrap(secret_lap * secret_size + secret_size / 2, secret_size)"
        " == secret_size / 2);\n}\n"
    ),
}
RIGHT = "return index % size;"
MASKED = "return index & (size - 1);"


def diff(path, old, new):
    lines = difflib.unified_diff(
        (old or "").splitlines(keepends=True),
        new.splitlines(keepends=True),
        "/dev/null" if old is None else f"a/{path}",
        f"b/{path}",
    )
    return "".join(lines)


def wrap_patch(body, *, before="", header=""):
    """A diff that gives wrap() this body, puts code before it, and adds code to its header."""
    source, declarations = FILES["src/wrap.cpp"], FILES["include/wrap.hpp"]
    patched = source.replace("return index;", body)
    if before:
        patched = patched.replace("int wrap(", f"{before}\nint wrap(", 1)
    extended = f"{declarations}{header}\n" if header else declarations
    return diff("src/wrap.cpp", source, patched) + diff("include/wrap.hpp", declarations, extended)


def needs(*programs):
    missing = [program for program in programs if shutil.which(program) is None]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}")


def installed(header):
    found = Path("/usr/include", header).exists()
    return pytest.mark.skipif(not found, reason=f"not installed: {header}")


def spinning_below(pid):
    """Every process below this one, if one of them is a test that spins."""
    with suppress(psutil.Error):
        below = psutil.Process(pid).children(recursive=True)
        busy = [x for x in below if x.name() == "test" and x.cpu_times().user > 0.3]
        return busy and below


class Folder:
    def __init__(self, path):
        self.path = Path(path)

    def __truediv__(self, name):
        return self.path / name

    def below(self, name):
        (self / name).mkdir(parents=True, exist_ok=True)
        return Folder(self / name)

    def write(self, files):
        for name, content in files.items():
            (self / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, dict):
                content = json.dumps(content, indent=2) + "\n"
            (self / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def read(self, name):
        return (self / name).read_bytes().decode()

    def json(self, name):
        return json.loads(self.read(name))

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write({name: self.read(name).replace(old, new)})

    def run(self, *command, stdin="", env=None):
        return subprocess.run(
            [str(word) for word in command],
            cwd=self.path,
            input=stdin,
            capture_output=True,
            text=True,
            env=os.environ | (env or {}),
            timeout=600,
        )

    def evallock(self, *arguments, **options):
        return self.run("evallock", *arguments, **options)

    def git(self, *arguments):
        done = self.run("git", *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def commit(self, message="Change"):
        self.git("add", "-A")
        self.git("commit", "-m", message)

    def lock(self):
        return relock(WorkingTree(self.path), None, stored_evidence)

    def load(self):
        return load_project(WorkingTree(self.path))

    def findings(self, *options):
        return json.loads(self.evallock("check", "--json", *options).stdout)["findings"]


def make_project(folder):
    folder.write(FILES).lock()
    return folder
