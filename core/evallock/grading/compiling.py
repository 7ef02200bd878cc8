"""Compiling and preprocessing one unit, through the cache."""

import os
import posixpath
import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from evallock.grading.cache import Entry, cache_key
from evallock.grading.feeding import Feeder
from evallock.grading.plan import Unit
from evallock.grading.precompiled import leading_headers
from evallock.grading.preprocessed import Segment, project_segments
from evallock.grading.profiles import Profile
from evallock.grading.workshop import Workshop
from evallock.processes import Finished
from evallock.project.includes import flag_values
from evallock.text import decode, encode

_OBJECT, _SEGMENTS, _PRELUDE = "unit.o", "segments", "prelude.h"
_LARGEST_PREPROCESSED = 256 << 20


class Compilation:
    """A failure is the compiler's `Finished`."""

    def __init__(self, workshop: Workshop, unit: Unit, profile: Profile) -> None:
        self.workshop, self.unit = workshop, unit
        self._cache, self._compiler = workshop.machine.cache, workshop.compiler
        self._flags = profile.flags(self._compiler, unit.flags, instrumented=unit.is_instrumented)
        self._inputs = workshop.inputs_of(unit)
        self.is_patched = not workshop.changed.isdisjoint(self._inputs)
        self.is_editable = unit.path in workshop.task.case.editable
        self._key = cache_key(
            self._compiler.identity,
            self._flags,
            (unit.path, unit.folders, unit.language, unit.is_test, self.is_editable),
            {path: workshop.files[path] for path in self._inputs},
            self._inputs & workshop.task.secret,
            [path for path in workshop.task.case.new_sources if path in workshop.files],
        )

    def text(self) -> str:
        if self.is_editable:
            return decode(self.workshop.files[self.unit.path])
        feeder = Feeder(self.workshop.files, self.workshop.task.secret, self.unit.folders)
        return feeder.text(self.unit.path, is_test=self.unit.is_test)

    def object_file(self) -> Path | Finished:
        return self._cached(_OBJECT, ["-c"], lambda product: None)

    def segments(self) -> list[Segment] | Finished:
        """The unit's preprocessed code, less that of system headers."""
        flags = ["-E", "-dD"]
        if not self._compiler.is_clang:
            flags += ["-fpch-preprocess", "-ftrack-macro-expansion=0"]
        product = self._cached(_SEGMENTS, flags, self._keep_project_code)
        if isinstance(product, Finished):
            return product
        return msgspec.msgpack.decode(product.read_bytes(), type=list[Segment])

    def _keep_project_code(self, product: Path) -> None:
        segments = project_segments(decode(product.read_bytes()), self.workshop.files)
        product.write_bytes(msgspec.msgpack.encode(segments))

    def _cached(
        self, name: str, mode: list[str], finish: Callable[[Path], None]
    ) -> Path | Finished:
        key = cache_key(self._key, name)
        with self._cache.building(key):
            if entry := self._cache.find(key, self.workshop.holds):
                return entry.folder / name
            product = self.workshop.new_folder("unit") / name
            prelude = self._prelude(may_build=name == _OBJECT)
            done = self._invoke(mode, product, prelude)
            if prelude and done.status != 0 and not done.exceeded:
                # Errors must read the same whatever is in the cache, and a prelude may be at fault.
                prelude, done = None, self._invoke(mode, product, None)
            if not done.ok:
                return done
            if product.stat().st_size > _LARGEST_PREPROCESSED and name == _SEGMENTS:
                return Finished(1, "", "", "output")
            finish(product)
            read = _dependencies(product)
            system_files = set(filter(os.path.isabs, read))
            # An include that only the preprocessor can work out is missing from the key.
            if read - system_files <= self._inputs:
                system_files -= {str(prelude.folder / _PRELUDE)} if prelude else set()
                self._cache.store(
                    key, [product], system_files.union(prelude.system_files if prelude else ())
                )
            return product

    def _invoke(self, mode: list[str], product: Path, prelude: Entry | None) -> Finished:
        # A patch's own files are named, for the sake of their relative includes.
        source = f"./{self.unit.path}" if self.is_editable else "-"
        command = [self._compiler.path, *(f"-I./{folder}" for folder in self.unit.folders)]
        command += [*self._flags, *mode, "-pipe", "-fdiagnostics-color=never"]
        command += ["-include", str(prelude.folder / _PRELUDE)] if prelude else []
        command += ["-MD", "-MF", f"{product}.d", "-MT", "unit", "-o", str(product)]
        return self.workshop.run_tool(
            [*command, "-x", self.unit.language, source],
            product.parent,
            cwd=self.workshop.tree,
            readable=[prelude.folder] if prelude else [],
            stdin=b"" if self.is_editable else encode(self.text()),
            is_patched=self.is_patched,
        )

    def _prelude(self, *, may_build: bool) -> Entry | None:
        """The precompiled form of as many of the unit's first system headers as pays off."""
        if self.unit.language != "c++" or flag_values(self._flags, ["-include", "-imacros"]):
            return None
        unit, files = self.unit, self.workshop.files
        headers = leading_headers(self.text(), unit.path, unit.folders, files.get)
        entry = self._build_prelude(headers) if headers and may_build else None
        while entry is None and headers:
            entry = self._cache.find(self._prelude_key(headers), self.workshop.holds)
            headers = headers[:-1]
        names = {posixpath.basename(path) for path in files}
        is_shadowed = entry and any(os.path.basename(path) in names for path in entry.system_files)
        return None if is_shadowed else entry

    def _prelude_key(self, headers: list[str]) -> str:
        return cache_key(self._compiler.identity, self._flags, headers)

    def _build_prelude(self, headers: list[str]) -> Entry | None:
        key, holds = self._prelude_key(headers), self.workshop.holds
        with self._cache.building(key):
            if entry := self._cache.find(key, holds):
                return entry
            if not self._cache.is_wanted_often(key):
                return None
            folder = self.workshop.new_folder("prelude")
            header, product = folder / _PRELUDE, folder / f"{_PRELUDE}.gch"
            command = [
                self._compiler.path,
                *self._flags,
                "-MD",
                "-MF",
                f"{product}.d",
                "-MT",
                "unit",
            ]
            command += ["-fpch-instantiate-templates"] if self._compiler.is_clang else []
            header.write_text("".join(f"#include <{name}>\n" for name in headers))
            done = self.workshop.run_tool(
                [*command, "-o", str(product), "-x", "c++-header", "-"],
                folder,
                stdin=header.read_bytes(),
                is_patched=self.is_patched,
            )
            if done.ok:
                self._cache.store(key, [header, product], _dependencies(product))
            return self._cache.find(key, holds)


def _dependencies(product: Path) -> set[str]:
    """The files in the make rule that the compiler wrote beside a product."""
    rule = os.fsdecode(Path(f"{product}.d").read_bytes()).removeprefix("unit:").replace("\\\n", " ")
    names = (re.sub(r"\\([ #])|\$(\$)", r"\1\2", name) for name in re.findall(r"(?:\\ |\S)+", rule))
    return {name if os.path.isabs(name) else posixpath.normpath(name) for name in names} - {
        "-",
        "<stdin>",
    }
