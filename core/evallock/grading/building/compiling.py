"""Compiling and preprocessing one unit, through the cache."""

import os
from collections.abc import Callable
from pathlib import Path

import msgspec

from evallock.grading.building.dependencies import dependency_flags, read_dependencies
from evallock.grading.building.instances import Instances
from evallock.grading.building.piped_source import PipedSource
from evallock.grading.building.plan import Unit
from evallock.grading.building.precompiled import PRELUDE, Preludes, leading_headers
from evallock.grading.building.preprocessed import Segment, project_segments
from evallock.grading.building.profiles import Profile
from evallock.grading.building.source_tree import SourceTree
from evallock.grading.building.tools import TRUSTED_SECONDS, Tools
from evallock.host.build_cache import Entry, cache_key
from evallock.host.processes import Finished
from evallock.text import decode, encode

_OBJECT, _SEGMENTS = "unit.o", "segments"
_LARGEST_PREPROCESSED = 256 << 20
# A patched unit may take this many times as long as the same unit takes without the patch.
_SLOWDOWN_ALLOWED = 4


class Compilation:
    """A failure is the compiler's `Finished`."""

    def __init__(self, tools: Tools, tree: SourceTree, unit: Unit, profile: Profile) -> None:
        self.tree, self.unit = tree, unit
        self._tools, self._profile = tools, profile
        self._cache, self._compiler = tools.cache, tools.compiler
        self._flags = profile.flags(self._compiler, unit.flags, instrumented=unit.is_instrumented)
        self._instances = Instances(tools, self._flags)
        self._inputs = tree.inputs_of(unit)
        self._unforeseen: set[str] = set()
        self.is_editable = unit.path in tree.editable
        self._key = cache_key(
            self._compiler.identity,
            self._flags,
            (unit.path, unit.folders, unit.language, unit.is_test, self.is_editable),
            unit.insulation,
            profile.shares_instances,
            {path: tree.files[path] for path in self._inputs},
            self._inputs & tree.secret,
            [path for path in tree.bundle.case.new_sources if path in tree.files],
        )

    @property
    def reached(self) -> set[str]:
        """The patched files in this unit. Once it is compiled, the compiler has had its say."""
        return (self._inputs | self._unforeseen) & self.tree.changes.keys()

    def of(self, tree: SourceTree) -> "Compilation":
        """The same unit in another version of the files."""
        return Compilation(self._tools, tree, self.unit, self._profile)

    def text(self) -> str:
        if self.is_editable:
            return decode(self.tree.files[self.unit.path])
        piped = PipedSource(self.tree.files, self.tree.secret, self.unit)
        return piped.text()

    def object_file(self) -> Path | Finished:
        return self._cached(_OBJECT, ["-c"], lambda product: None)

    def instances(self) -> list[Path | Finished]:
        """The objects that this unit's own must be linked with."""
        product = self.object_file()
        return self._instances.needed_by(product) if isinstance(product, Path) else []

    def segments(self) -> list[Segment] | Finished:
        """The unit's preprocessed code, less that of system headers."""
        flags = ["-E", "-dD"]
        if not self._compiler.is_clang:
            flags += ["-fpch-preprocess", "-ftrack-macro-expansion=0"]
        product = self._cached(_SEGMENTS, flags, self._keep_project_code)
        if isinstance(product, Finished):
            return product
        return msgspec.msgpack.decode(product.read_bytes(), type=list[Segment])

    def files_read(self) -> set[str]:
        """What it includes, less missing headers. Empty if it cannot be preprocessed."""
        product = self._tools.new_folder("unit") / "rule"
        if not self._invoke(["-M", "-MG"], product, None).ok:
            return set()
        read = read_dependencies(product)
        # Secret headers are piped in, so the compiler does not name them.
        return self._inputs.union(x for x in read if os.path.isabs(x) or x in self.tree.files)

    def _keep_project_code(self, product: Path) -> None:
        segments = project_segments(decode(product.read_bytes()), self.tree.files)
        product.write_bytes(msgspec.msgpack.encode(segments))

    def _cached(
        self, name: str, mode: list[str], finish: Callable[[Path], None]
    ) -> Path | Finished:
        key = cache_key(self._key, name)
        product, unforeseen = self._tools.once(
            (key, self.tree.changes), lambda: self._make(key, name, mode, finish)
        )
        self._unforeseen |= unforeseen
        return product

    def _make(
        self, key: str, name: str, mode: list[str], finish: Callable[[Path], None]
    ) -> tuple[Path | Finished, set[str]]:
        """Also the project files that the compiler read, and that are missing from the key."""
        with self._cache.building(key):
            product = self._tools.new_folder("unit") / name
            if self._cache.fetch(key, product):
                return product, set()
            prelude = self._prelude(name)
            declared = self._declare_instances(product, prelude) if name == _OBJECT else []
            done = self._invoke([*mode, *declared], product, prelude)
            if prelude and done.status != 0 and not done.exceeded:
                # Errors must read the same whatever is in the cache, and a prelude may be at fault.
                prelude, done = None, self._invoke(mode, product, None)
            if done.exceeded == "time" and self.reached:
                seconds = self._fair_seconds()
                if seconds > self._tools.build_seconds:
                    prelude, done = None, self._invoke(mode, product, None, seconds)
            if not done.ok:
                return done, set()
            if product.stat().st_size > _LARGEST_PREPROCESSED and name == _SEGMENTS:
                return Finished(1, "", "", "output"), set()
            finish(product)
            read = read_dependencies(product).difference(declared)
            system_files = set(filter(os.path.isabs, read))
            unforeseen = read - system_files - self._inputs
            if not unforeseen:
                self._store(key, product, prelude, system_files)
            return product, unforeseen

    def _fair_seconds(self) -> float:
        """A time limit that the case's own version of this unit is well inside, on this machine."""
        tools, trusted = self._tools, self.of(self.tree.trusted())

        def measure() -> float:
            product = tools.new_folder("unit") / _OBJECT
            done = trusted._invoke(["-c"], product, None, TRUSTED_SECONDS)
            # One that stops at an error shows nothing about how long a whole build takes.
            return done.seconds if done.ok else tools.build_seconds

        if self.unit.path not in trusted.tree.files:
            return _SLOWDOWN_ALLOWED * tools.build_seconds
        return _SLOWDOWN_ALLOWED * tools.machine.once(("build time", trusted._key), measure)

    def _store(
        self, key: str, product: Path, prelude: Entry | None, system_files: set[str]
    ) -> None:
        if prelude is not None:
            own = str(prelude.folder)
            system_files = {path for path in system_files if not path.startswith(own)}
            system_files.update(prelude.system_files)
        self._cache.store(key, [product], system_files)

    def _invoke(
        self, mode: list[str], product: Path, prelude: Entry | None, seconds: float | None = None
    ) -> Finished:
        # A patch's own files are named, for the sake of their relative includes.
        source = f"./{self.unit.path}" if self.is_editable else "-"
        command = [self._compiler.path, *(f"-I./{folder}" for folder in self.unit.folders)]
        command += [*self._flags, "-pipe", "-fdiagnostics-color=never"]
        command += ["-include", str(prelude.folder / PRELUDE)] if prelude else []
        command += [*mode, *dependency_flags(product), "-o", str(product)]
        return self._tools.run_tool(
            [*command, "-x", self.unit.language, source],
            product.parent,
            cwd=self.tree.staged(self._tools),
            readable=[prelude.folder] if prelude else [],
            stdin=b"" if self.is_editable else encode(self.text()),
            is_patched=bool(self.reached),
            seconds=seconds,
        )

    def _declare_instances(self, product: Path, prelude: Entry | None) -> list[str]:
        """The flags that do so. A prebuilt library must keep its own copies of the templates."""
        programs = self.tree.plan.programs
        has_library = any(each.framework or each.links_foreign_code for each in programs)
        if prelude is None or has_library or not self._profile.shares_instances:
            return []
        code = b"\n".join(self.tree.files[path] for path in self._inputs)
        text = self._instances.declarations(code, prelude, may_build=bool(self.reached))
        header = product.with_name("instances.h")
        header.write_text(text)
        return ["-include", str(header)] if text else []

    def _prelude(self, name: str) -> Entry | None:
        # Clang's preprocessor would only go back to the headers themselves.
        if self.unit.language != "c++" or (name == _SEGMENTS and self._compiler.is_clang):
            return None
        unit, files = self.unit, self.tree.files
        # Piped text names project headers from the root.
        includer = unit.path if self.is_editable else "-"
        headers = leading_headers(self.text(), includer, unit.folders, files.get)
        return Preludes(self._tools, self._flags, files).best(headers, may_build=name == _OBJECT)
