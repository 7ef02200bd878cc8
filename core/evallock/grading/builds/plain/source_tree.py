"""One version of a case's files: as they are, or with a patch."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from evallock.cpp.lexer import is_header
from evallock.grading.builds.plain.plan import (
    BuildPlan,
    Program,
    has_computed_include,
    named_by_flags,
)
from evallock.grading.bundle import CaseBundle
from evallock.grading.compiler.units import Unit
from evallock.grading.tools import Tools, write_files
from evallock.host.build_cache import cache_key
from evallock.patches import BadPatch, OutsideSources
from evallock.project.includes import reachable
from evallock.text import decode, encode


class SourceTree:
    def __init__(
        self, bundle: CaseBundle, plan: BuildPlan, changes: Mapping[str, bytes | None]
    ) -> None:
        self.bundle, self.plan = bundle, plan
        self.editable, self.secret = frozenset(bundle.case.editable), bundle.secret
        self.changes = dict(changes)
        merged = {**plan.files, **changes}
        self.files = {path: content for path, content in merged.items() if content is not None}

    def with_changes(self, changes: Mapping[str, bytes | None]) -> "SourceTree":
        return SourceTree(self.bundle, self.plan, changes)

    def with_reference(self) -> "SourceTree | None":
        bundle = self.bundle
        if bundle.case.reference is None:
            return None
        try:
            applied = bundle.apply(decode(bundle.files[bundle.case.reference.patch]))
        except (BadPatch, OutsideSources):
            return None
        return self.with_changes(as_changes(applied.files))

    def trusted(self) -> "SourceTree":
        """The version that the case's author vouches for: the reference, or else the original."""
        return self.with_reference() or self.with_changes({})

    def inputs_of(self, unit: Unit) -> set[str]:
        """The project files that a unit seems to read. Only the compiler can tell for sure."""
        forced = named_by_flags(unit.flags, unit.folders, self.files.get)
        return reachable([unit.path, *forced], unit.folders, self.files.get) & self.files.keys()

    def inputs_of_all(self, units: Iterable[Unit]) -> set[str]:
        return {path for unit in units for path in self.inputs_of(unit)}

    def may_be_read_by(self, units: Iterable[Unit]) -> set[str]:
        """Where a macro names a header, that may be any."""
        paths = self.inputs_of_all(units)
        if any(has_computed_include(self.files[path]) for path in paths):
            paths.update(filter(is_header, self.files.keys() - self.secret))
        return paths

    def reached_by_sources(self, program: Program) -> set[str]:
        folders = list(dict.fromkeys(f for unit in program.units for f in unit.folders))
        return reachable(self.editable, folders, self.files.get) & self.files.keys()

    @cached_property
    def identity(self) -> str:
        return cache_key(self.files)

    @cached_property
    def staged_by_name(self) -> dict[str, list[str]]:
        """The files that a compiler may see, by their names. No secret one is among them."""
        paths = self.inputs_of_all({unit for x in self.plan.programs for unit in x.units})
        paths = paths.union(filter(is_header, self.files), self.editable & self.files.keys())
        by_name: dict[str, list[str]] = {}
        for path in paths - self.secret:
            by_name.setdefault(path.rpartition("/")[2], []).append(path)
        return by_name

    def staged(self, tools: Tools) -> Path:
        def stage() -> Path:
            paths = (path for paths in self.staged_by_name.values() for path in paths)
            folder = tools.new_folder("build") / "tree"
            write_files(folder, {path: self.files[path] for path in paths})
            return folder

        return tools.once(("staged", self.identity), stage)


def as_changes(texts: Mapping[str, str | None]) -> dict[str, bytes | None]:
    return {path: None if text is None else encode(text) for path, text in texts.items()}
