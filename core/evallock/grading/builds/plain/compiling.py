"""A unit of an ordinary case: its text piped in, and its system headers precompiled."""

import os
import posixpath
from collections.abc import Callable, Collection, Iterable
from functools import cached_property, partial
from pathlib import Path

from evallock.grading.builds.plain.piped_source import PipedSource
from evallock.grading.builds.plain.source_tree import SourceTree
from evallock.grading.compiler.dependencies import dependency_flags
from evallock.grading.compiler.instances import Instances
from evallock.grading.compiler.objects import (
    OBJECT,
    SEGMENTS,
    SLOWDOWN_ALLOWED,
    Compilation,
    CompilerRun,
    FileFacts,
    Product,
    run_of,
)
from evallock.grading.compiler.precompiled import PRELUDE, Preludes, leading_headers
from evallock.grading.compiler.profiles import Profile
from evallock.grading.compiler.units import Unit
from evallock.grading.tools import TRUSTED_SECONDS, Tools
from evallock.host.build_cache import CacheEntry
from evallock.host.processes import Finished
from evallock.text import decode, encode


class PlainCompilation(Compilation):
    def __init__(self, tools: Tools, tree: SourceTree, unit: Unit, profile: Profile) -> None:
        super().__init__(tools, unit)
        self.tree, self._profile = tree, profile
        self._flags = profile.flags(tools.compiler, unit.flags, instrumented=unit.is_instrumented)
        self._instances = Instances(tools, self._flags)
        self._inputs = tree.inputs_of(unit)
        self._read: set[str] = set()
        self._is_editable = unit.path in tree.editable

    @cached_property
    def recipe(self) -> object:
        unit, tree = self.unit, self.tree
        # What is piped in is not among the files that the compiler says it read.
        piped = () if self._is_editable else self._inputs - tree.editable
        return (
            (self._flags, unit.path, unit.folders, unit.language, unit.is_test, self._is_editable),
            (unit.insulation, self._profile.shares_instances, self._inputs & tree.secret),
            ({path: tree.files[path] for path in piped}, self._inputs),
        )

    @property
    def reached(self) -> set[str]:
        """The patched files in this unit. Once it is compiled, the compiler has had its say."""
        return (self._inputs | self._read) & self.tree.changes.keys()

    def of(self, tree: SourceTree) -> "PlainCompilation":
        """The same unit in another version of the files."""
        return PlainCompilation(self.tools, tree, self.unit, self._profile)

    def original(self) -> "PlainCompilation":
        # An empty stand-in for each file that the patch creates lets a test of it preprocess.
        return self.of(
            self.tree.with_changes(dict.fromkeys(self.tree.bundle.case.new_sources, b""))
        )

    def own_text(self, closed: list[str]) -> Collection[str]:
        """A header that only the patch includes is no part of the test."""
        return self.original()._inputs - self.tree.editable if self.unit.is_test else ()

    def files_read(self) -> set[str]:
        return (read := super().files_read()) and read | self._inputs

    def instances(self) -> list[Path | Finished]:
        """The objects that this unit's own must be linked with."""
        product = self.object_file()
        return self._instances.needed_by(product.file) if isinstance(product, Product) else []

    def content_of(self, path: str) -> bytes | None:
        return self.tree.files.get(path)

    def facts_of(self, path: str) -> FileFacts | None:
        content = self.content_of(path)
        return None if content is None else FileFacts.of(content)

    def files_named(self, name: str) -> Iterable[str]:
        return self.tree.staged_by_name.get(name, ())

    def path_in_tree(self, spelt: str) -> str | None:
        return None if os.path.isabs(spelt) else posixpath.normpath(spelt)

    def once(self, name: object, make: Callable[[], Product | Finished]) -> Product | Finished:
        product = self.tools.once((name, self.tree.identity), make)
        if isinstance(product, Product):
            self._read.update(product.facts.read)
        return product

    def invoke(self, mode: list[str], product: Path) -> CompilerRun:
        prelude = self._prelude(product.name)
        declared = self._declare_instances(product, prelude) if product.name == OBJECT else []
        done = self._run([*mode, *declared], product, prelude)
        plainly = partial(self._run, mode, product, None)
        if prelude and done.status != 0 and not done.exceeded:
            # Errors must read the same whatever is in the cache, and a prelude may be at fault.
            prelude, done = None, plainly()
        if done.exceeded == "time" and self.reached:
            seconds = self._fair_seconds()
            if seconds > self.tools.build_seconds:
                prelude, done = None, plainly(seconds)
        read = set(run_of(done, product).read).difference(declared)
        if prelude is not None:
            read = {path for path in read if not path.startswith(str(prelude.folder))}
            read.update(prelude.system_files)
        return CompilerRun(done, read)

    @cached_property
    def _text(self) -> str:
        if self._is_editable:
            return decode(self.tree.files[self.unit.path])
        return PipedSource(self.tree.files, self.tree.secret, self.unit).text()

    def _fair_seconds(self) -> float:
        """A time limit that the case's own version of this unit is well inside, on this machine."""
        tools, trusted = self.tools, self.of(self.tree.trusted())

        def measure() -> float:
            done = trusted._run(["-c"], tools.new_folder("unit") / OBJECT, None, TRUSTED_SECONDS)
            # One that stops at an error shows nothing about how long a whole build takes.
            return done.seconds if done.ok else tools.build_seconds

        if self.unit.path not in trusted.tree.files:
            return SLOWDOWN_ALLOWED * tools.build_seconds
        name = "build time", tools.compiler.identity, trusted.recipe, trusted.tree.identity
        return SLOWDOWN_ALLOWED * tools.machine.once(name, measure)

    def _run(
        self, mode: list[str], product: Path, prelude: CacheEntry | None, seconds: float = 0
    ) -> Finished:
        # A patch's own files are named, for the sake of their relative includes.
        source = f"./{self.unit.path}" if self._is_editable else "-"
        command = [self.tools.compiler.path, *(f"-I./{folder}" for folder in self.unit.folders)]
        command += [*self._flags, "-pipe", "-fdiagnostics-color=never"]
        command += ["-include", str(prelude.folder / PRELUDE)] if prelude else []
        command += [*mode, *dependency_flags(product), "-o", str(product)]
        return self.tools.run_tool(
            [*command, "-x", self.unit.language, source],
            product.parent,
            cwd=self.tree.staged(self.tools),
            readable=[prelude.folder] if prelude else [],
            stdin=b"" if self._is_editable else encode(self._text),
            is_patched=bool(self.reached),
            seconds=seconds,
        )

    def _declare_instances(self, product: Path, prelude: CacheEntry | None) -> list[str]:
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

    def _prelude(self, name: str) -> CacheEntry | None:
        # Clang's preprocessor would only go back to the headers themselves.
        takes_one = name == OBJECT or (name == SEGMENTS and not self.tools.compiler.is_clang)
        if self.unit.language != "c++" or not takes_one:
            return None
        unit, files = self.unit, self.tree.files
        # Piped text names project headers from the root.
        includer = unit.path if self._is_editable else "-"
        headers = leading_headers(self._text, includer, unit.folders, files.get)
        return Preludes(self.tools, self._flags, files).best(headers, may_build=name == OBJECT)
