"""What a configured tree builds, read from the files that CMake wrote."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from evallock.grading.repository.workspace import Workspace

_REPLIES = ".cmake/api/v1/reply"
_TARGET_FOLDER = re.compile(r"(?:^|/)CMakeFiles/([^/]+)\.dir/")
_LOADABLE = ("EXECUTABLE", "SHARED_LIBRARY", "MODULE_LIBRARY")
_PRECOMPILED = (".gch", ".pch")


class Unit(Struct, frozen=True):
    target: str
    # From the top of the repository, or absolute.
    source: str
    # From the build folder.
    output: str
    folder: str
    language: str
    flags: tuple[str, ...]


class Target(Struct, frozen=True):
    name: str
    type: str
    # Where its Makefile lies, from the build folder.
    folder: str
    # Absolute paths.
    artifacts: tuple[str, ...]
    dependencies: tuple[str, ...]
    units: tuple[Unit, ...]
    # What Make must take as up to date, though it is never built.
    unwanted: tuple[str, ...]
    link_flags: tuple[str, ...]
    generates_files: bool
    is_in_all: bool

    @property
    def is_loadable(self) -> bool:
        """Whether a test can use it without being linked to it."""
        return self.type in _LOADABLE


class UnreadableBuild(Exception):
    """CMake ended well, and did not say how it would build."""


def read_targets(space: Workspace) -> dict[str, Target]:
    try:
        model = _json(space, max((space.build / _REPLIES).glob("codemodel-v2-*.json")).name)
        described = [_json(space, t["jsonFile"]) for t in model["configurations"][0]["targets"]]
        names = {target["id"]: target["name"] for target in described}
        units, in_all = _units(space), _targets_in_all(space)
        targets = [_target(space, target, names, units, in_all) for target in described]
    except (ValueError, LookupError, TypeError) as error:
        raise UnreadableBuild(f"CMake's account of the build cannot be read: {error!r}") from error
    return {target.name: target for target in targets}


def in_build_order(targets: dict[str, Target], names: Iterable[str]) -> list[Target]:
    """These and all that they need, each after what it needs."""
    order: list[Target] = []
    seen: set[str] = set()

    def visit(name: str) -> None:
        if name in targets and name not in seen:
            seen.add(name)
            for dependency in targets[name].dependencies:
                visit(dependency)
            order.append(targets[name])

    for name in names:
        visit(name)
    return order


def _json(space: Workspace, name: str) -> Any:
    return json.loads(space.read(space.build / _REPLIES / name).decode(errors="surrogateescape"))


def _target(
    space: Workspace,
    target: Any,
    names: dict[str, str],
    units: dict[str, list[Unit]],
    in_all: set[str],
) -> Target:
    name, sources = target["name"], target.get("sources", [])
    groups = target.get("compileGroups", [])
    own = units.get(name, [])
    if len(own) < sum(len(g["sourceIndexes"]) for g in groups if g["language"] in ("C", "CXX")):
        raise UnreadableBuild(f"CMake did not export the commands that compile `{name}`")
    fragments = target.get("link", {}).get("commandFragments", [])
    return Target(
        name=name,
        type=target["type"],
        folder=posixpath.normpath(f"{target['paths']['build']}/CMakeFiles/{name}.dir"),
        artifacts=tuple(
            posixpath.normpath(space.build / artifact["path"])
            for artifact in target.get("artifacts", [])
        ),
        dependencies=tuple(
            sorted(names[x["id"]] for x in target.get("dependencies", []) if x["id"] in names)
        ),
        units=tuple(unit for unit in own if not unit.output.endswith(_PRECOMPILED)),
        unwanted=tuple(unit.output for unit in own if unit.output.endswith(_PRECOMPILED)),
        link_flags=tuple(word for part in fragments for word in shlex.split(part["fragment"])),
        generates_files=any(source["path"].endswith(".rule") for source in sources),
        is_in_all=name in in_all,
    )


def _units(space: Workspace) -> dict[str, list[Unit]]:
    listed = space.read(space.build / "compile_commands.json") or b"[]"
    units: dict[str, list[Unit]] = {}
    for entry in json.loads(listed.decode(errors="surrogateescape"), strict=False):
        compiler, *words = shlex.split(entry["command"])
        language = {"cc": "C", "c++": "CXX"}.get(compiler.removeprefix(f"{space.drivers}/"))
        source = entry["file"]
        # Make compiles any other language by itself.
        if source.endswith((".s", ".S", ".asm", ".cu")) or "-o" not in words:
            continue
        if language is None:
            raise UnreadableBuild(f"the build chooses a compiler of its own, {compiler}")
        output = posixpath.join(entry["directory"], words[words.index("-o") + 1])
        output = posixpath.relpath(output, space.build)
        if (target := _TARGET_FOLDER.search(output)) is None or output.startswith(".."):
            raise UnreadableBuild(f"the build puts an object file in an unknown place, {output}")
        source = space.path_in_tree(source) or source
        unit = Unit(target[1], source, output, entry["directory"], language, tuple(_flags(words)))
        units.setdefault(unit.target, []).append(unit)
    return units


def _flags(words: list[str]) -> Iterator[str]:
    """Without the source, the output, and a precompiled header, whose text serves as well."""
    rest = iter(range(len(words)))
    for index in rest:
        if words[index : index + 2] == ["-Xclang", "-include-pch"]:
            for _ in range(3):
                next(rest)
        elif words[index] in ("-o", "-c"):
            next(rest, None)
        else:
            yield words[index]


def _targets_in_all(space: Workspace) -> set[str]:
    needs: dict[str, list[str]] = {}
    rules = space.read(space.build / "CMakeFiles/Makefile2").decode(errors="surrogateescape")
    for goal, needed in re.findall(r"(?m)^((?:.*/)?all): (.*/all)$", rules):
        needs.setdefault(goal, []).append(needed)
    goals = ["all"]
    for goal in goals:
        goals += needs.pop(goal, [])
    return {found[1] for goal in goals if (found := _TARGET_FOLDER.search(goal))}
