"""Precompiling system headers without changing what compiles.

A unit gets only those that it includes before anything else, in the same order. So a forgotten
#include still fails, and no macro of the unit can miss a header that it was meant to affect.
"""

import posixpath
import re
from collections.abc import Iterable, Sequence

from evallock.cpp.lexer import Include
from evallock.grading.compiler.dependencies import dependency_flags, read_dependencies
from evallock.grading.tools import Tools
from evallock.host.build_cache import CacheEntry, cache_key
from evallock.project.includes import Reader, flag_values, resolve
from evallock.text import decode, encode
from evallock.text.patterns import lazy_pattern

PRELUDE = "prelude.h"
_OPENING = lazy_pattern(
    r"""
      \s+ | //[^\n\\]*(?=\n) | /\*(?:[^*\\]|\*(?!/))*+\*/
    | \#[ \t]*(?:
          include[ \t]*(?P<mark>[<"])(?P<header>[^>"\n]+)[>"]
        | pragma[ \t]+once\b
        | line\ \d+\ "[^\n]*"
        | undef[ \t]+NDEBUG\b
        | ifndef[ \t]+(?P<guard>[A-Za-z]\w*_(?:H|HH|HPP|INCLUDED)_*)\s+
          \#[ \t]*define[ \t]+(?P=guard)[ \t]*(?=\n) )
    """,
    re.VERBOSE,
)


class Preludes:
    def __init__(self, tools: Tools, flags: list[str], paths: Iterable[str]) -> None:
        self._tools, self._flags = tools, flags
        self._own_names = set(map(posixpath.basename, paths))
        self._cache, self._compiler = tools.cache, tools.compiler

    def best(self, headers: list[str], *, may_build: bool) -> CacheEntry | None:
        """The prelude that covers the most of these leading headers."""
        if not headers or flag_values(self._flags, ["-include", "-imacros"]):
            return None
        entry = self._build(headers) if may_build else None
        while entry is None and headers:
            entry = self._tools.cached(self._key(headers))
            headers = headers[:-1]
        return None if entry is None or self._is_shadowed(entry) else entry

    def _is_shadowed(self, entry: CacheEntry) -> bool:
        """Whether a project header might stand in for one that the prelude took from the system."""
        return any(path.rpartition("/")[2] in self._own_names for path in entry.system_files)

    def _key(self, headers: list[str]) -> str:
        return cache_key(self._compiler.identity, self._flags, headers)

    def _build(self, headers: list[str]) -> CacheEntry | None:
        key = self._key(headers)
        with self._cache.building(key):
            entry = self._tools.cached(key)
            if entry is not None or not self._cache.is_wanted_often(key):
                return entry
            folder = self._tools.new_folder("prelude")
            source, product = folder / PRELUDE, folder / f"{PRELUDE}.gch"
            text = encode("".join(f"#include <{name}>\n" for name in headers))
            source.write_bytes(text)
            command = [self._compiler.path, *self._flags, *dependency_flags(product)]
            # Without -c, a clang whose configuration has linker flags would want to link as well.
            command += ["-c", "-o", str(product), "-x", "c++-header"]
            # Clang would look for a named source again at each use, and g++ needs one.
            command += (
                ["-fpch-instantiate-templates", "-"] if self._compiler.is_clang else [PRELUDE]
            )
            if self._tools.run_tool(command, folder, stdin=text).ok:
                source.write_text("#error The compiler did not take the precompiled form.\n")
                self._cache.store(key, [source, product], read_dependencies(product) - {PRELUDE})
            return self._tools.cached(key)


def leading_headers(text: str, path: str, folders: Sequence[str], read: Reader) -> list[str]:
    headers: list[str] = []
    seen: set[str] = set()

    def scan(text: str, path: str) -> bool:
        """Collect headers up to the first real code. True if the file has none."""
        position = 0
        while match := _OPENING.match(text, position):
            position = match.end()
            if not match["header"]:
                continue
            target = resolve(Include(match["header"], match["mark"] == '"'), path, folders, read)
            if target is None:
                headers.append(match["header"])
                continue
            if target in seen:
                return False
            seen.add(target)
            if not scan(decode(read(target) or b""), target):
                return False
        return position == len(text)

    scan(text, path)
    return headers
