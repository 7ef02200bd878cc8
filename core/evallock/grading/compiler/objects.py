"""Compiling and preprocessing a unit, through a cache that all cases and patches share.

A product's key is its command, and the content of each file that the compiler said it read.
"""

import os
import posixpath
import re
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from evallock.grading.compiler.dependencies import read_dependencies
from evallock.grading.compiler.preprocessed import CodeSegment, project_segments
from evallock.grading.compiler.symbols import defined_symbols
from evallock.grading.compiler.units import Unit
from evallock.grading.tools import Tools
from evallock.host.build_cache import cache_key
from evallock.host.processes import Finished
from evallock.text import decode, sha256
from evallock.text.patterns import lazy_pattern

OBJECT, SEGMENTS = "unit.o", "segments"
# A patched unit may take this many times as long as the case's own version of it.
SLOWDOWN_ALLOWED = 4

_FACTS = "facts"
_MOST_READINGS = 8
_LARGEST_PREPROCESSED = 256 << 20
_RUNTIME_NAME = lazy_pattern(r"(?!_Z)|_Z[nd]")
_PROBE = lazy_pattern(rb'(?i)has_include\w*\s*\(\s*[<"]([^>"]+)')
# The assembler reads such a file, and the compiler never hears of it.
_EMBEDDING = lazy_pattern(rb"(?i)incbin|\.include\s*\\")

# The files of the tree that a compiler read, and the names of all others.
Reading = tuple[tuple[str, ...], tuple[str, ...]]


class FileFacts(NamedTuple):
    digest: str
    # The names of the headers that it asks about with __has_include.
    probes: frozenset[str]
    embeds_files: bool

    @classmethod
    def of(cls, content: bytes) -> "FileFacts":
        lower = content.lower()
        asked = _PROBE.findall(content) if b"has_include" in lower else ()
        embeds = (b"incbin" in lower or b".include" in lower) and _EMBEDDING.search(content)
        probes = frozenset(posixpath.basename(decode(name)) for name in asked)
        return cls(sha256(content), probes, bool(embeds))


class Compiled(Struct, frozen=True):
    read: tuple[str, ...]
    system_files: tuple[str, ...]
    # What it defines that could be `main`, or stand in for a part of the C or C++ runtime.
    symbols: tuple[str, ...]
    seconds: float
    # The checkout whose path the product may hold.
    home: str


class Product(NamedTuple):
    file: Path
    facts: Compiled


class CompilerRun(NamedTuple):
    finished: Finished
    # The files that it read, as it spelt them.
    read: Collection[str] = ()


class Compilation(ABC):
    """A unit in one version of the files. A failure is the compiler's `Finished`."""

    home = ""
    # Where a build that may have run a patch's code stores what it makes. No other looks there.
    namespace = ""

    def __init__(self, tools: Tools, unit: Unit) -> None:
        self.tools, self.unit = tools, unit

    @property
    @abstractmethod
    def recipe(self) -> object:
        """All that decides the product, apart from the files that are read."""

    @abstractmethod
    def content_of(self, path: str) -> bytes | None: ...

    @abstractmethod
    def facts_of(self, path: str) -> FileFacts | None: ...

    @abstractmethod
    def files_named(self, name: str) -> Iterable[str]: ...

    @abstractmethod
    def path_in_tree(self, spelt: str) -> str | None: ...

    @abstractmethod
    def invoke(self, mode: list[str], product: Path) -> CompilerRun: ...

    @abstractmethod
    def once(self, name: object, make: Callable[[], Product | Finished]) -> Product | Finished: ...

    def may_keep(self, content: bytes, read: Iterable[str], started: int) -> bool:
        return True

    def portable(self, text: str) -> str:
        return text

    def own_text(self, closed: list[str]) -> Collection[str]:
        """The files that are a test's own code. `closed` are those that no patch may change."""
        return closed

    def object_file(self) -> Product | Finished:
        return self._cached(OBJECT, (), ["-c"], Path.read_bytes)

    def segments(self, paths: Collection[str]) -> list[CodeSegment] | Finished:
        """The preprocessed code of these files of the tree."""
        mode = ["-E", "-dD"]
        if not self.tools.compiler.is_clang:
            mode += ["-fpch-preprocess", "-ftrack-macro-expansion=0"]
        by_name = {posixpath.basename(path): path for path in paths}

        def locate(spelt: str) -> str | None:
            path = self.path_in_tree(spelt)
            # A patch could reach its own header by another route, such as /proc/self/cwd.
            if path is None and re.match(r"/+(?:\./+)*(?:proc|dev)/|.*\.\./", spelt):
                return by_name.get(posixpath.basename(spelt))
            return path if path in paths else None

        def finish(file: Path) -> bytes:
            text = self.portable(decode(file.read_bytes()))
            content = msgspec.msgpack.encode(project_segments(text, locate))
            file.write_bytes(content)
            return content

        product = self._cached(SEGMENTS, sorted(paths), mode, finish)
        if isinstance(product, Finished):
            return product
        return msgspec.msgpack.decode(product.file.read_bytes(), type=list[CodeSegment])

    def files_read(self) -> set[str]:
        """What it includes, less missing headers. Empty if it cannot be preprocessed."""
        run = self.invoke(["-M", "-MG"], self.tools.new_folder("unit") / "rule")
        paths = (self.path_in_tree(spelt) or spelt for spelt in run.read)
        return {path for path in paths if os.path.isabs(path) or self.facts_of(path)}

    @cached_property
    def _identity(self) -> str:
        return cache_key(self.tools.compiler.identity, self.recipe)

    def _cached(
        self, name: str, detail: object, mode: list[str], finish: Callable[[Path], bytes]
    ) -> Product | Finished:
        cache, recipe = self.tools.cache, cache_key(self._identity, name, detail)

        def make() -> Product | Finished:
            file = self.tools.new_folder("unit") / name
            known = cache.remembered(recipe, list[Reading]) or [((self.unit.path,), ())]
            # Jobs that want the same product wait for the first, and those with another do not.
            with cache.building(cache_key(self._key(recipe, known[0]), self.namespace)):
                found = self._find(recipe, known, file)
                # Whoever was waited for may have read other files.
                if not found and (now := cache.remembered(recipe, list[Reading])) != known:
                    found = self._find(recipe, now or [], file)
                return found or self._compile(recipe, mode, file, finish)

        return self.once(recipe, make)

    def _key(self, recipe: str, reading: Reading) -> str:
        facts = {path: self.facts_of(path) for path in reading[0]}
        # A new file of the same name could be found first, and __has_include reads nothing.
        names = {*reading[1], *map(posixpath.basename, facts)}
        names.update(name for fact in facts.values() if fact for name in fact.probes)
        namesakes = sorted(path for name in names for path in self.files_named(name))
        digests = {path: fact and fact.digest for path, fact in facts.items()}
        return cache_key(recipe, digests, reading[1], namesakes)

    def _find(self, recipe: str, readings: list[Reading], file: Path) -> Product | None:
        keys = (self._key(recipe, reading) for reading in readings)
        for key in (cache_key(key, space) for key in keys for space in {"", self.namespace}):
            with ExitStack() as hold, suppress(FileNotFoundError):
                if entry := self.tools.cache.find(key, hold):
                    facts = (entry.folder / _FACTS).read_bytes()
                    try:
                        file.hardlink_to(entry.folder / file.name)
                    except OSError:  # Another file system.
                        shutil.copy(entry.folder / file.name, file)
                    return Product(file, msgspec.msgpack.decode(facts, type=Compiled))
        return None

    def _compile(
        self, recipe: str, mode: list[str], file: Path, finish: Callable[[Path], bytes]
    ) -> Product | Finished:
        started = time.time_ns()
        done, spelt = self.invoke(mode, file)
        if not done.ok:
            return done
        if not file.exists():
            return Finished(1, "", "error: the compiler wrote no output")
        if file.name == SEGMENTS and file.stat().st_size > _LARGEST_PREPROCESSED:
            return Finished(1, "", "", "output")
        content, paths = finish(file), {name: self.path_in_tree(name) for name in spelt}
        read = tuple(sorted(set(filter(None, paths.values()))))
        others = tuple(sorted(name for name, path in paths.items() if path is None))
        defined = defined_symbols(content) if content.startswith(b"\x7fELF") else ()
        symbols = tuple(filter(_RUNTIME_NAME.match, defined))
        facts = Compiled(read, others, symbols, done.seconds, self.home)
        reading = read, tuple(sorted(set(map(posixpath.basename, others))))
        key = cache_key(self._key(recipe, reading), self.namespace)
        is_whole = all(fact and not fact.embeds_files for fact in map(self.facts_of, read))
        if is_whole and all(map(os.path.isabs, others)) and self.may_keep(content, read, started):
            cache = self.tools.cache
            file.with_name(_FACTS).write_bytes(msgspec.msgpack.encode(facts))
            cache.store(key, [file, file.with_name(_FACTS)], others)
            if reading not in (known := cache.remembered(recipe, list[Reading]) or []):
                cache.remember(recipe, [reading, *known][:_MOST_READINGS])
        return Product(file, facts)


def run_of(done: Finished, product: Path) -> CompilerRun:
    """For a command that was given `dependency_flags(product)`."""
    return CompilerRun(done, read_dependencies(product) if done.ok else ())
