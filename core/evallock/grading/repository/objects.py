"""Compiling a repository's units through a cache that all its commits and patches share.

An object's key is its command, and the content of each file that the compiler said it read.
"""

import os
import posixpath
import re
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from evallock.grading.building.dependencies import dependency_flags, read_dependencies
from evallock.grading.building.symbols import defined_symbols, read_symbols
from evallock.grading.building.tools import TRUSTED_SECONDS
from evallock.grading.repository.drivers import graded_flags, real_compiler
from evallock.grading.repository.preludes import Prelude, prelude_for
from evallock.grading.repository.targets import Unit
from evallock.grading.repository.workspace import Workspace
from evallock.host.build_cache import cache_key
from evallock.host.machine import Memo
from evallock.host.processes import Finished

_OBJECT, _FACTS, _READINGS = "unit.o", "facts", "readings"
_MOST_READINGS = 8
_RUNTIME_NAME = re.compile(r"(?!_Z)|_Z[nd]")
# A patched unit may take this many times as long as the case's own version of it.
_SLOWDOWN_ALLOWED = 4


class Compiled(Struct, frozen=True):
    key: str
    # The files of the tree that the compiler read, and the others.
    read: tuple[str, ...]
    system_files: tuple[str, ...]
    # What it defines that could stand in for a part of the C or C++ runtime.
    symbols: tuple[str, ...]
    seconds: float
    # The workspace whose path the object holds.
    home: str


class Objects:
    def __init__(self, space: Workspace, usual_seconds: Callable[[Unit], float | None]) -> None:
        """`usual_seconds` says how long the case's own version of a unit takes to compile."""
        self._space, self._tools, self._cache = space, space.tools, space.tools.cache
        self._usual_seconds = usual_seconds
        self._once = Memo()
        self.results: dict[Unit, Compiled | Finished] = {}
        self._fresh: dict[Unit, Path] = {}

    def compile(self, unit: Unit) -> Compiled | Finished:
        """A failure is the compiler's `Finished`."""
        return self.results.get(unit) or self._once(unit, lambda: self.retry(unit))

    def retry(self, unit: Unit) -> Compiled | Finished:
        self.results[unit] = self._find_or_compile(unit)
        return self.results[unit]

    def place(self, unit: Unit, compiled: Compiled, target: Path) -> Finished | None:
        target.parent.mkdir(parents=True, exist_ok=True)
        if unit not in self._fresh:
            with ExitStack() as hold, suppress(FileNotFoundError):
                if entry := self._cache.find(compiled.key, hold):
                    home = _facts_in(entry.folder).home
                    content = (entry.folder / _OBJECT).read_bytes()
                    target.write_bytes(self._space.moved(content, home))
                    return None
            # The cache has lost it since.
            if isinstance(again := self._compile(unit), Finished):
                return again
        self._fresh.pop(unit).rename(target)
        return None

    def invoke(
        self,
        unit: Unit,
        mode: list[str],
        product: Path,
        seconds: float,
        prelude: Prelude | None = None,
    ) -> Finished:
        space = self._space
        mode = [*mode, *(["-include", str(prelude.header)] if prelude else [])]
        readable = [space.tree, *([prelude.header.parent] if prelude else [])]
        command = [*self._command(unit), *mode, "-pipe", "-fdiagnostics-color=never"]
        command += [*dependency_flags(product), "-o", str(product), str(space.tree / unit.source)]
        done = self._tools.run_tool(
            command, product.parent, cwd=Path(unit.folder), readable=readable, seconds=seconds
        )
        return space.plain(done)

    def _command(self, unit: Unit) -> list[str]:
        space, compiler = self._space, self._tools.compiler
        own = [*unit.flags, *(space.case.cxxflags if unit.language == "CXX" else ())]
        return [real_compiler(compiler, unit.language), *graded_flags(compiler, space.profile, own)]

    def _recipe(self, unit: Unit) -> str:
        words = [*self._command(unit), unit.folder, unit.source]
        length = len(bytes(self._space.home))
        return cache_key(self._tools.compiler.identity, [*map(self._space.portable, words)], length)

    def _key(self, recipe: str, read: Iterable[str], system_names: Iterable[str]) -> str:
        facts = {path: self._space.facts(path) for path in read}
        # A new file of the same name could be found first, and __has_include reads nothing.
        names = {*system_names, *map(posixpath.basename, facts)}
        names.update(name for fact in facts.values() if fact for name in fact.probes)
        by_name = self._space.files_by_name
        namesakes = [by_name[name] for name in sorted(names) if name in by_name]
        return cache_key(
            recipe, {path: fact and fact.digest for path, fact in facts.items()}, namesakes
        )

    def _readings(self, recipe: str) -> list[tuple[list[str], list[str]]]:
        """What this command has read before: files of the tree, and the names of others."""
        with ExitStack() as hold, suppress(FileNotFoundError):
            if entry := self._cache.find(recipe, hold):
                content = (entry.folder / _READINGS).read_bytes()
                return msgspec.msgpack.decode(content, type=list[tuple[list[str], list[str]]])
        return []

    def _find_or_compile(self, unit: Unit) -> Compiled | Finished:
        recipe = self._recipe(unit)
        known = self._readings(recipe)
        # Jobs that want the same object wait for the first, and those with another do not.
        likely = self._key(recipe, *(known[0] if known else ([unit.source], [])))
        with self._cache.building(likely):
            for reading in self._readings(recipe):
                with ExitStack() as hold, suppress(FileNotFoundError):
                    if entry := self._cache.find(self._key(recipe, *reading), hold):
                        return _facts_in(entry.folder)
            return self._compile(unit)

    def _compile(self, unit: Unit) -> Compiled | Finished:
        space, product = self._space, self._tools.new_folder("unit") / _OBJECT
        started = time.time_ns()
        seconds = TRUSTED_SECONDS if space.version.is_trusted else self._tools.build_seconds
        prelude = prelude_for(space, unit, self._command(unit))
        done = self.invoke(unit, ["-c"], product, seconds, prelude)
        if prelude and not done.ok:  # Only a plain build may fail a patch.
            prelude, done = None, self.invoke(unit, ["-c"], product, seconds)
        if done.exceeded == "time" and not space.version.is_trusted:
            fair = _SLOWDOWN_ALLOWED * (self._usual_seconds(unit) or seconds)
            done = self.invoke(unit, ["-c"], product, fair) if fair > seconds else done
        if not done.ok:
            return done
        paths = {posixpath.join(unit.folder, path) for path in read_dependencies(product)}
        if prelude:
            paths = {x for x in paths if Path(x).parent != prelude.header.parent} | prelude.read
        read = sorted({inside for path in paths if (inside := space.path_in_tree(path))})
        others = sorted(path for path in paths if space.path_in_tree(path) is None)
        recipe, reading = self._recipe(unit), (read, sorted(set(map(os.path.basename, others))))
        key = self._key(recipe, *reading)
        content = product.read_bytes()
        symbols = tuple(filter(_RUNTIME_NAME.match, defined_symbols(read_symbols(content))))
        compiled = Compiled(key, tuple(read), tuple(others), symbols, done.seconds, str(space.home))
        is_self_contained = not any(path.startswith(str(space.home)) for path in others)
        if is_self_contained and self._stood_still(read, started) and space.is_movable(content):
            self._store(recipe, reading, compiled, product)
        self._fresh[unit] = product
        return compiled

    def _stood_still(self, read: list[str], since: int) -> bool:
        """A test that runs meanwhile could swap a file or a folder under the compiler."""
        space = self._space
        tracked = (Path(path) for path in read if path in space.version.tree.entries)
        folders = {str(folder) for path in tracked for folder in path.parents} - {"."}
        return not any(space.has_changed(path, since) for path in (*read, *folders))

    def _store(
        self, recipe: str, reading: tuple[list[str], list[str]], compiled: Compiled, product: Path
    ) -> None:
        facts, readings = product.with_name(_FACTS), product.with_name(_READINGS)
        facts.write_bytes(msgspec.msgpack.encode(compiled))
        self._cache.store(compiled.key, [product, facts], compiled.system_files)
        known = self._readings(recipe)
        if reading not in known:
            readings.write_bytes(msgspec.msgpack.encode([reading, *known][:_MOST_READINGS]))
            self._cache.store(recipe, [readings])


def _facts_in(folder: Path) -> Compiled:
    return msgspec.msgpack.decode((folder / _FACTS).read_bytes(), type=Compiled)
