"""Precompiling a repository's test framework, without changing what compiles.

A unit's prelude is the #include lines that it starts with, up to its framework's. It is g++ alone
that takes one: clang would look for the files in the checkout where the prelude was made.
"""

import posixpath
import re
from pathlib import Path
from typing import NamedTuple

from evallock.cpp.lexer import Include
from evallock.grading.building.dependencies import dependency_flags, read_dependencies
from evallock.grading.building.frameworks import find_framework
from evallock.grading.repository.targets import Unit
from evallock.grading.repository.workspace import Workspace
from evallock.host.build_cache import cache_key
from evallock.project.includes import INCLUDE_FLAGS, flag_values, reachable, resolve
from evallock.project.paths import folder_of
from evallock.text import decode, encode

_PRELUDE, _READ = "prelude.h", "read"
_OPENING = re.compile(
    r"""[\s\ufeff]+ | //[^\n\\]*(?=\n) | /\*(?:[^*\\]|\*(?!/))*+\*/
    | (?P<line>\#[ \t]*include[ \t]*(?P<mark>[<"])(?P<header>[^>"\n]+)[>"])""",
    re.VERBOSE,
)


class Prelude(NamedTuple):
    header: Path
    # The absolute paths of what it holds, of which a compiler that uses it says nothing.
    read: set[str]


def prelude_for(space: Workspace, unit: Unit, command: list[str]) -> Prelude | None:
    """`command` is the compiler with the unit's flags."""
    tools, cache = space.tools, space.tools.cache
    is_forced = flag_values(unit.flags, ["-include", "-imacros"])
    if tools.compiler.is_clang or unit.language != "CXX" or is_forced:
        return None
    text, reached = _opening(space, unit)
    if not text or not space.version.changed.isdisjoint(reached):
        return None
    # Any new file could be found in place of one that the prelude holds.
    tree = {path: space.facts(path) for path in reached}, space.files_by_name
    words = [*map(space.portable, [*command, unit.folder]), folder_of(unit.source), text]
    key = cache_key(tools.compiler.identity, words, tree)
    with cache.building(key):
        if tools.cached(key) is None and cache.is_wanted_often(key):
            _precompile(space, unit, command, text, reached, key)
        entry = tools.cached(key)
    if entry is None:
        return None
    own = decode(space.read(entry.folder / _READ)).split("\0")[:-1]
    if not own and not entry.system_files:
        return None
    return Prelude(entry.folder / _PRELUDE, {*entry.system_files, *map(space.local, own)})


def _opening(space: Workspace, unit: Unit) -> tuple[str, set[str]]:
    """The prelude's text, and every file of the tree that it may reach."""

    def read(path: str) -> bytes | None:
        return space.read(space.tree / path) if (space.tree / path).is_file() else None

    named = (posixpath.join(unit.folder, x) for x in flag_values(unit.flags, INCLUDE_FLAGS))
    inside = (space.path_in_tree(f"{folder}/_") for folder in named)
    folders = [folder_of(path) for path in inside if path]
    source, position, text = decode(read(unit.source) or b""), 0, ""
    reached: set[str] = set()
    while match := _OPENING.match(source, position):
        position = match.end()
        if match["line"]:
            text += f"{match['line']}\n"
            include = Include(match["header"], match["mark"] == '"')
            if path := resolve(include, unit.source, folders, read):
                reached |= reachable([path], folders, read)
            if find_framework([("", encode(text)), *((x, read(x) or b"") for x in reached)]):
                return text, reached
    return "", set()


def _precompile(
    space: Workspace, unit: Unit, command: list[str], text: str, reached: set[str], key: str
) -> None:
    """An entry with no product records that it cannot be done."""
    folder = space.tools.new_folder("prelude")
    source, product, listed = folder / _PRELUDE, folder / f"{_PRELUDE}.gch", folder / _READ
    source.write_bytes(encode(text))
    # A quoted name is looked for beside the unit first.
    beside = "-iquote", str((space.tree / unit.source).parent)
    whole = [command[0], *beside, *command[1:], *dependency_flags(product), "-o", str(product)]
    done = space.tools.run_tool(
        [*whole, "-x", "c++-header", str(source)],
        folder,
        cwd=Path(unit.folder),
        readable=[space.tree],
        is_patched=False,
    )
    paths = (
        {posixpath.join(unit.folder, x) for x in read_dependencies(product)} if done.ok else set()
    )
    own = {inside for path in paths if (inside := space.path_in_tree(path))}
    others = {path for path in paths if not space.path_in_tree(path)} - {str(source)}
    if (
        not done.ok
        or not own <= reached
        or any(map(space.has_changed, own & {*space.version.tree.entries}))
    ):
        space.tools.cache.store(key, [])
        return
    source.write_text("#error The compiler did not take the precompiled form.\n")
    listed.write_bytes(encode("".join(space.portable(f"{space.tree / x}\0") for x in sorted(own))))
    space.tools.cache.store(key, [source, product, listed], others)
