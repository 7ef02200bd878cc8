"""The sources that may be parts of a test, going by the control's build and not by their paths."""

import posixpath
import re
from collections.abc import Callable, Collection
from functools import cache

from evallock.cpp.lexer import includes
from evallock.cpp.names import words_in
from evallock.grading.compiler.units import Unit
from evallock.grading.repository.control import Control
from evallock.repositories.roles import is_build_file, is_code, is_prose
from evallock.text import decode

_CHECK = re.compile(r"(?i)assert|check|expect|require|verif|(?<![a-z])(?:fail|test|spec)")
_CHECKS_NAME = re.compile(r"(?i)(?<![a-z])(?:spec|check|verif|suite|harness|mock)|unit\.")
# What a generator turns into the library's code.
_BECOMES_CODE = re.compile(
    r"\.(?:[ylS]|yy|ll|re|rl|g4|s|asm|proto|gperf|[ch]\w*\.(?:in|cmake\w*))$"
)


def doubtful_sources(control: Control, changed: Collection[str]) -> set[str]:
    """Of these. A library of headers is read by tests alone, and must still be open to a patch."""
    tree, fixed = control.tree, control.version.changed
    edited = {x for x in changed if x in tree.entries and x not in fixed and not is_build_file(x)}
    others = {
        x for x in edited if not is_code(x) and not is_prose(x) and not _BECOMES_CODE.search(x)
    }
    code = set(filter(is_code, edited))
    parts = set(filter(_Layout(control).is_part, code)) if code else set()
    return parts | others if fixed else parts


def is_test_part(control: Control, path: str) -> bool:
    return path in control.versions.test_files or _Layout(control).is_part(path)


class _Layout:
    def __init__(self, control: Control) -> None:
        record, tree = control.expectation.record, control.version.tree
        sources, self._fixed = control.versions.sources, control.version.changed
        self._text: Callable[[str], str] = cache(lambda path: decode(tree.read(path) or b""))
        self._read = {path for _, facts in record.units for path in facts.read}
        self._mains = {unit.path for unit, facts in record.units if "main" in facts.symbols}
        # The units that only tests are linked from, with no library in between, and all others.
        self._loose = _linked_into_tests_alone(control)
        self._apart = {unit.path for unit, _ in record.units} - self._loose
        has_library = any(path in sources for path in self._apart)
        self._has_library = has_library and self._loose.isdisjoint(self._fixed)
        # The top folders of the library, and the files that are surely part of it.
        self._homes = set(map(_home, filter(is_code, self._fixed or control.case.show or ())))
        library = {x for x in self._apart if x in sources and self._is_at_home(x)} | self._fixed
        self._core = {x for unit, facts in record.units if unit.path in library for x in facts.read}
        reached = list(filter(is_code, self._fixed))
        for path in reached:
            reached += self._included(path).difference(reached)
        self._core.update(reached)
        self._homes |= {_home(path) for path in self._core if path in sources}

    def is_part(self, path: str) -> bool:
        if path in self._core or path not in self._read:
            return False
        if path in self._loose and (self._has_library or path in self._mains):
            return True
        if _CHECKS_NAME.search(posixpath.basename(path)):
            return True
        if not self._fixed:  # Nothing shows where the library is.
            return False
        if path not in self._apart and not self._is_at_home(path):
            return True
        is_unit = path in self._loose or path in self._apart
        is_tied = is_unit or not self._core.isdisjoint(self._included(path))
        checks = set(filter(_CHECK.search, words_in(self._text(path))))
        for other in self._core if checks else ():
            checks -= words_in(self._text(other))
        is_called = any(re.search(rf"\b{name}\s*\(", self._text(path)) for name in checks)
        return is_called or not is_tied

    def _is_at_home(self, path: str) -> bool:
        return not self._homes or _home(path) in self._homes

    def _included(self, path: str) -> set[str]:
        names = {
            posixpath.basename(x.name) for x in includes(self._text(path).encode(errors="replace"))
        }
        return {other for other in self._read if posixpath.basename(other) in names}


def _linked_into_tests_alone(control: Control) -> set[str]:
    known, sources = control.expectation, control.versions.sources
    run, in_tests, elsewhere = {test.program for test in known.tests}, set[Unit](), set[Unit]()
    for link in known.record.links:
        is_test = link.output in run or any(unit.path not in sources for unit in link.units)
        (in_tests if is_test and link.is_program else elsewhere).update(link.units)
    elsewhere.update(unit for unit, _ in known.record.units if unit not in in_tests)
    return {unit.path for unit in in_tests} - {unit.path for unit in elsewhere}


def _home(path: str) -> str:
    return posixpath.dirname(path).partition("/")[0]
