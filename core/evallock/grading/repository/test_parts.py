"""The sources that may be parts of a test, going by the control's build and not by their paths."""

import posixpath
import re
from collections.abc import Callable, Collection
from functools import cache

from evallock.cpp.lexer import includes
from evallock.cpp.names import words_in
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
    return (others if fixed else set()) | (
        set(filter(_Layout(control).is_part, code)) if code else set()
    )


def is_test_part(control: Control, path: str) -> bool:
    return path in control.versions.test_files or _Layout(control).is_part(path)


class _Layout:
    def __init__(self, control: Control) -> None:
        known, self._fixed = control.expectation, control.version.changed
        sources, record = control.versions.sources, known.record
        self._text: Callable[[str], str] = cache(
            lambda x: decode(control.version.tree.read(x) or b"")
        )
        self._read = {path for _, facts in record.units for path in facts.read}
        run = {test.program for test in known.tests}
        tests = [
            x
            for x in record.links
            if x.is_program and (x.output in run or any(y.path not in sources for y in x.units))
        ]
        in_tests = {unit for link in tests for unit in link.units}
        elsewhere = {unit for link in record.links if link not in tests for unit in link.units}
        apart = {unit.path for unit, _ in record.units if unit in elsewhere or unit not in in_tests}
        self._apart = apart
        # The units that only tests are linked from, with no library in between.
        self._loose = {unit.path for unit in in_tests} - apart
        self._mains = {unit.path for unit, facts in record.units if "main" in facts.symbols}
        self._has_library = any(x in sources for x in apart) and self._loose.isdisjoint(self._fixed)
        self._homes = {
            _home(path) for path in self._fixed or control.case.show or () if is_code(path)
        }
        own = (
            y
            for x, y in record.units
            if x.path in self._fixed
            or (x.path in apart and x.path in sources and self._is_at_home(x.path))
        )
        self._core = {path for facts in own for path in facts.read}
        pending = [path for path in self._fixed if is_code(path)]
        for path in pending:
            self._core.add(path)
            pending += self._included(path) - {*pending}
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


def _home(path: str) -> str:
    return posixpath.dirname(path).partition("/")[0]
