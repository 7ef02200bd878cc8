"""The plain recipe that evallock replaces, and patches that no cache has seen."""

import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

from evallock.cpp.lexer import is_unit
from evallock.grading import bundle_for, infer_case
from evallock.patches import apply_reply, unified_diff
from evallock.project import open_project
from evallock.project.includes import include_folders

CHECKOUT = Path(__file__).resolve().parent.parent
REFERENCE = CHECKOUT / "oracles/ring-queue/reference.diff"


class Recipe:
    """`patch -p1`, two builds at -O1 -g one after the other, and their exit statuses."""

    def __init__(self, project_folder=CHECKOUT, right_patch=REFERENCE):
        self.project = open_project(Path(project_folder))
        self.reply = Path(right_patch).read_text()
        self.task = bundle_for(self.project, infer_case(self.project, self.reply))

    def passes(self, patch_path):
        case = self.task.case
        flags = [f"-std={self.task.toolchain.std}", "-O1", "-g", "-fsanitize=address,undefined"]
        flags += [*case.cxxflags, *(f"-I{folder}" for folder in include_folders(case))]
        with tempfile.TemporaryDirectory() as scratch:

            def succeeds(*command):
                return subprocess.run(command, cwd=scratch, capture_output=True).returncode == 0

            for path in self.task.files:
                Path(scratch, path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self.project.root / path, Path(scratch, path))
            if not succeeds("patch", "-p1", "-i", Path(patch_path).resolve()):
                return False
            sources = list(filter(is_unit, case.sources))
            results = [
                succeeds(self.task.toolchain.driver, *flags, *sources, *tests, "-o", "test")
                and succeeds("./test")
                for tests in (case.visible_files, case.hidden_files)
            ]
            return all(results)

    def new_patch(self, folder, *, edits_header=False):
        """The right patch, plus a function that gives the compiler new code."""
        before = self.task.sources
        after = before | apply_reply(self.reply, before).files
        path = next(path for path in before if is_unit(path) != edits_header)
        name = f"fresh_{secrets.token_hex(6)}"
        after[path] += f"\ninline int {name}(int x) {{ return x + 1; }}\n"
        after[path] += f"inline int {name}_result = {name}(1);\n"
        patch = Path(folder, f"{name}.diff")
        patch.write_text(unified_diff(before, after))
        return patch
