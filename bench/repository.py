"""`evallock grade` on repository cases, against Ninja: incremental, and from nothing.

python -m bench.repository [PROJECT [CASE...]]

Without a project, it makes one of the demo's library. Both sides use every core, and every
patch is new to the cache: it adds a comment to each file of code that it changes.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from demo.spans import write_history
from evallock.grading import bundle_for
from evallock.grading.applying import edit_of
from evallock.grading.compiler.profiles import profiles_for
from evallock.grading.grader import processor_count
from evallock.grading.repository.versions import Versions
from evallock.host.toolchain import find_toolchain
from evallock.patches import unified_diff
from evallock.project import open_project
from evallock.project.schema import CMake
from evallock.repositories.roles import is_code
from evallock.text import decode, encode

ROUNDS = 5
CORES = str(processor_count())
EVALLOCK = Path(sys.executable).with_name("evallock")


def run(*command, cwd, check=True):
    return subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, check=check)


def seconds(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


class Comparison:
    def __init__(self, project, case, scratch):
        self.project, self.case, self.scratch = project, case, scratch
        self.bundle = bundle_for(project, case)
        self.versions = Versions(self.bundle, scratch)
        self.cmake = case.cmake or CMake()
        self.compiler = find_toolchain(self.bundle.toolchain.driver)
        self.fix = edit_of(self.bundle, decode(self.bundle.files[case.reference.patch])).after
        self.ninja = scratch / "ninja"
        self.edited = set()

    def checkout(self, folder, *options):
        self.versions.hidden.write_to(folder)
        compilers = (
            f"-DCMAKE_C_COMPILER={self.compiler.c_path}",
            f"-DCMAKE_CXX_COMPILER={self.compiler.path}",
        )
        return [
            "cmake",
            "-S",
            self.cmake.folder,
            "-B",
            "bench-build",
            *self.cmake.options,
            *compilers,
            *options,
        ]

    def write(self, folder, files):
        changes = {path: None if text is None else encode(text) for path, text in files.items()}
        tree = self.versions.patched(self.versions.hidden, changes).tree
        for path in self.edited | files.keys():
            content, file = tree.read(path), folder / path
            if content is None:
                file.unlink(missing_ok=True)
            elif not file.exists() or file.read_bytes() != content:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)

    def start_ninja(self):
        """With evallock's flags, and none of a build type's."""
        flags = shlex.join(
            [*profiles_for(self.bundle, self.compiler)[0].flags(self.compiler, []), "-w"]
        )
        options = [f"-DCMAKE_{language}_FLAGS={flags}" for language in ("C", "CXX")]
        configure = self.checkout(self.ninja, "-GNinja", "-DCMAKE_BUILD_TYPE=Same", *options)
        run(*configure, cwd=self.ninja)
        self.incremental(self.fix)

    def incremental(self, files):
        self.write(self.ninja, files)
        self.edited = set(files)
        run("ninja", "-k0", "-j", CORES, cwd=self.ninja / "bench-build", check=False)
        run("ctest", "-j", CORES, cwd=self.ninja / "bench-build", check=False)

    def grade(self, files, verdict):
        old = {path: self.versions.public.read(path) for path in files}
        before = {path: None if text is None else decode(text) for path, text in old.items()}
        patch = self.scratch / "patch.diff"
        patch.write_bytes(encode(unified_diff(before, files)))
        done = run(
            EVALLOCK, "grade", patch, "--case", self.case.id, cwd=self.project.root, check=False
        )
        assert decode(done.stdout).strip() == verdict, decode(done.stdout + done.stderr)

    def readers(self):
        """How many objects read each of the sources."""
        listed = decode(run("ninja", "-t", "deps", cwd=self.ninja / "bench-build").stdout)
        build = self.ninja / "bench-build"
        paths = (
            os.path.relpath(build / x.strip(), self.ninja)
            for x in listed.split("\n")
            if x[:1] == " "
        )
        known = self.versions.public.entries
        return Counter(path for path in paths if path in known and path in self.versions.sources)

    def print_rows(self):
        full = seconds(self.start_ninja)
        readers = self.readers()
        main = max(readers, key=readers.__getitem__)
        wrong = {main: decode(self.versions.public.read(main))}
        # The case is warm, as in the middle of a run.
        self.grade(self.fix, "PASS")
        ninja, right = [], []
        for _ in range(ROUNDS if full < 60 else 2):  # In turns, so that a busy moment hits both.
            ninja.append(seconds(self.incremental, fresh(self.fix)))
            right.append(seconds(self.grade, fresh(self.fix), "PASS"))
        failed = [seconds(self.grade, fresh(wrong), "UNFIXED") for _ in range(2)]
        for label, rival, theirs, ours in (
            (f"right patch to {', '.join(self.fix)}", "Ninja", median(ninja), median(right)),
            (f"wrong patch to {main}", "full build", full, median(failed)),
        ):
            times = f"{rival} {theirs:.1f} s, evallock {ours:.1f} s"
            print(f"{self.case.id}, {label}: {times}: {theirs / ours:.2f}x", flush=True)


def fresh(files):
    remark = f"\n/* {os.urandom(8).hex()} */\n"
    return {path: text and text + remark * is_code(path) for path, text in files.items()}


def demo_project(scratch):
    write_history(scratch / "spans")
    (scratch / "project").mkdir()
    run(EVALLOCK, "add", "../spans", "touching", cwd=scratch / "project")
    run(EVALLOCK, "lock", cwd=scratch / "project")
    return scratch / "project"


def main(folder=None, *case_ids):
    with tempfile.TemporaryDirectory() as scratch:
        project = open_project(Path(folder).resolve() if folder else demo_project(Path(scratch)))
        for case in map(project.case, case_ids or project.cases):
            if case.repository and case.reference:
                Comparison(project, case, Path(tempfile.mkdtemp(dir=scratch))).print_rows()


if __name__ == "__main__":
    main(*sys.argv[1:])
