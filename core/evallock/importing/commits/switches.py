"""The build options of a new case: the tests on, and the documentation off."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from evallock.project.schema import CMake, Meson
from evallock.repositories.staging import StagedTree
from evallock.text import decode

_TEST_SWITCH = re.compile(r"(?i)(?:\w*(?:_|build|enable|with|unit))?test(?:s|ing)?(?:_enabled?)?")
_OTHER_SWITCH = re.compile(
    r"(?i)(?:^|_)(?:no|disable|skip|without|cuda|fuzz|perf|bench|slow|long|install|online|network"
    r"|external|system|google|stress|python|coverage|valgrind|download|run|pedantic|fast)(?:_|$)"
)
# Building it often needs tools that the tests do not, such as Doxygen.
_DOCUMENTATION_SWITCH = re.compile(r"(?i)(?:\w*(?:_|build|enable|with))?(?:docs?|documentation)")


class _CMakeCall(NamedTuple):
    name: str
    arguments: list[str]


def cmake_for(tree: StagedTree, top: str, given: Collection[str]) -> CMake:
    """A switch that `given` sets stays as it is set there."""
    folder = "" if top == "." else f"{top}/"
    lists = re.compile(rf"{re.escape(folder)}(?:CMakeLists\.txt|(?:cmake/)?[^/]*\.cmake)")
    text = "\n".join(
        decode(tree.read(path) or b"") for path in filter(lists.fullmatch, tree.files())
    )
    chosen = {re.split("[:=]", option.removeprefix("-D"))[0] for option in given}
    ours = (f"-D{name}={value}" for name, value in switches_in(text).items() if name not in chosen)
    return CMake(folder=top, options=(*ours, *given))


def meson_for(tree: StagedTree, top: str, given: Collection[str]) -> Meson:
    files = (posixpath.normpath(f"{top}/{name}") for name in ("meson_options.txt", "meson.options"))
    text = "\n".join(decode(tree.read(path) or b"") for path in files)
    ours = [
        f"-D{name}={'enabled' if 'feature' in rest else 'true'}"
        for name, rest in re.findall(r"(?s)option\s*\(\s*'([\w-]+)'(.*?)(?=\boption\s*\(|\Z)", text)
        if _TEST_SWITCH.fullmatch(word := name.replace("-", "_")) and not _OTHER_SWITCH.search(word)
        if re.search(r"value\s*:\s*(?:false|'disabled')", rest)
    ]
    return Meson(top, (*ours, *given))


def switches_in(text: str) -> dict[str, str]:
    """The values for those that may be set otherwise by default."""
    switches = {}
    for name, default in _defaults(text):
        if _OTHER_SWITCH.search(name):
            continue
        if _TEST_SWITCH.fullmatch(name) and name != "TEST" and default not in ("ON", "TRUE", "1"):
            switches[name] = "ON"
        elif _DOCUMENTATION_SWITCH.fullmatch(name) and default not in ("OFF", "FALSE", "0", ""):
            switches[name] = "OFF"
    return switches


def _defaults(text: str) -> Iterator[tuple[str, str]]:
    """Each switch with its default. One that is only asked about has an empty one."""
    code = re.sub(r'("(?:\\.|[^"\\])*")|#.*', lambda token: token[1] or "", text)
    calls = re.findall(r'(?m)^\W*(\w+)\s*\(((?:"(?:\\.|[^"\\])*"|[^)"])*)', code)
    words = ((x, re.findall(r'"(?:\\.|[^"\\])*"|[^\s("]+', y)) for x, y in calls)
    found = [_CMakeCall(x.lower(), [word.strip('"') for word in y]) for x, y in words if y]
    project = next((c.arguments[0] for c in found if c.name == "project"), "")
    decided = {c.arguments[0] for c in found if c.name in ("set", "option")}
    for command in found:
        name, *rest = command.arguments
        is_cached = command.name == "set" and "CACHE" in rest and "BOOL" in rest
        if command.name in ("option", "cmake_dependent_option") or is_cached:
            default = "".join(rest[:1] if is_cached else rest[1:2])
            yield name.replace("${PROJECT_NAME}", project), default.upper()
        elif command.name == "if":
            asked = (word for word in command.arguments if word not in decided)
            yield from ((word.replace("${PROJECT_NAME}", project), "") for word in asked)
        elif command.name == "include" and name == "CTest":
            decided.add("BUILD_TESTING")
