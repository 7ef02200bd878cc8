"""One version of a case's files: as they are, or with a patch."""

from collections.abc import Mapping
from pathlib import Path

from evallock.cpp.lexer import is_header
from evallock.grading.building.plan import Plan, Unit
from evallock.grading.building.tools import Tools, write_files
from evallock.grading.bundle import CaseBundle
from evallock.project.includes import flag_values, reachable
from evallock.project.paths import inside_project


class SourceTree:
    def __init__(self, bundle: CaseBundle, plan: Plan, changes: Mapping[str, bytes | None]) -> None:
        self.bundle, self.plan = bundle, plan
        self.editable, self.secret = frozenset(bundle.case.editable), bundle.secret
        self.changes = dict(changes)
        merged = {**plan.files, **changes}
        self.files = {path: content for path, content in merged.items() if content is not None}

    def with_changes(self, changes: Mapping[str, bytes | None]) -> "SourceTree":
        return SourceTree(self.bundle, self.plan, changes)

    def inputs_of(self, unit: Unit) -> set[str]:
        """The project files that a unit may read."""
        forced = filter(None, map(inside_project, flag_values(unit.flags, ["-include"])))
        return reachable([unit.path, *forced], unit.folders, self.files.get) & self.files.keys()

    def staged(self, tools: Tools) -> Path:
        """A folder of the files that a compiler may see. No secret one is ever written there."""

        def stage() -> Path:
            units = {unit for program in self.plan.programs for unit in program.units}
            paths = {path for unit in units for path in self.inputs_of(unit)}
            paths = paths.union(filter(is_header, self.files)) - self.secret
            folder = tools.new_folder("build") / "tree"
            write_files(folder, {path: self.files[path] for path in paths})
            return folder

        return tools.once(("staged", self.files), stage)
