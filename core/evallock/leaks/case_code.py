"""A case's code, sorted into what is secret and what is public anyway."""

import re
from collections.abc import Iterable
from functools import cached_property

from evallock.cpp.conditions import Macros, names_defined
from evallock.cpp.lexer import is_header, is_unit
from evallock.leaks.diffs import read_diff
from evallock.leaks.liveness import Parts, split_source, split_test
from evallock.leaks.statements import (
    Statement,
    added_lines,
    code_statements,
    data_statements,
    diff_statements,
)
from evallock.leaks.words import ShownText
from evallock.project import Case, Snapshot
from evallock.project.cases import CaseFile
from evallock.project.includes import defined_by
from evallock.project.needs import public_text
from evallock.project.shared_tests import shown_text
from evallock.text import encode, sha256

_MAX_DATA_BYTES = 2**20
_BUILD_FILES = ("CMakeLists.txt", ".cmake", ".in")


def is_fix(case: Case, path: str) -> bool:
    return case.reference is not None and path == case.reference.patch != case.hidden_patch


def _is_diff(case: Case, path: str) -> bool:
    return path == case.hidden_patch or is_fix(case, path)


def statements_of(snapshot: Snapshot, case: Case, path: str) -> list[Statement]:
    """All that a secret file has, whether or not it runs."""
    if _is_diff(case, path):
        return diff_statements(snapshot.text(path), is_fix=is_fix(case, path))
    if path not in case.hidden_data:
        return code_statements(snapshot.text(path))
    content = snapshot.peek(path) or b""
    is_text = b"\0" not in content and len(content) <= _MAX_DATA_BYTES
    return data_statements(snapshot.text(path)) if is_text else []


class CaseCode:
    def __init__(self, snapshot: Snapshot, case: Case, file: CaseFile) -> None:
        self.case = case
        self._snapshot = snapshot
        self._file = file

    @cached_property
    def digest(self) -> str:
        """Of everything that the answers below depend on."""
        file, case = self._file, self.case
        paths = sorted((file.public | file.secret | {file.path}) - {case.prompt, *case.data})
        return sha256(encode(repr([(path, self._snapshot.digest(path)) for path in paths])))

    @cached_property
    def tests(self) -> tuple[str, ...]:
        """The files of the visible test."""
        return (self.case.visible_patch,) if self.case.visible_patch else self.case.visible_files

    @cached_property
    def run_by_tests(self) -> list[ShownText]:
        return [ShownText(self.parts_of_test(path).run) for path in self.tests]

    @cached_property
    def shown_by_tests(self) -> list[ShownText]:
        return [ShownText(self.parts_of_test(path).shown) for path in self.tests]

    def parts_of_test(self, path: str) -> Parts:
        case, text = self.case, shown_text(self._snapshot, self.case, path, keep_lines=True)
        if path == case.visible_patch:
            # The rest of the program is in the repository, so what it calls or defines is unknown.
            return split_source(read_diff(text).added_in_place, None)
        callers = self._texts({*case.visible_files, *case.support} - {path})
        return split_test(text, callers, self._macros(path, self._file.public, case.cxxflags))

    def parts_of_source(self, path: str) -> Parts:
        macros = self._macros(path, self._file.public, self.case.cxxflags)
        return split_source(self._snapshot.text(path), macros)

    def statements(self, secret: str) -> list[Statement]:
        return statements_of(self._snapshot, self.case, secret)

    def added_lines(self, secret: str) -> list[Statement]:
        """Empty unless the secret file is a diff."""
        return added_lines(self._snapshot.text(secret)) if _is_diff(self.case, secret) else []

    def running_statements(self, secret: str) -> list[Statement]:
        case, files = self.case, self._file.public | self._file.secret
        if secret in case.hidden_data or _is_diff(case, secret):
            return self.statements(secret)
        callers = self._texts(filter(_is_code, files - {secret, *case.visible_files}))
        macros = self._macros(secret, files, case.cxxflags + case.hidden_cxxflags)
        return code_statements(split_test(self._snapshot.text(secret), callers, macros).run)

    def public_beside(self, secret: str) -> list[ShownText]:
        """A statement of the secret file is no secret if one of these has it."""
        public = list(self.run_by_tests)
        if self.case.needs:
            public.append(ShownText(public_text(self._snapshot, self.case)))
        if secret in self.case.shared_tests:
            public.append(ShownText(shown_text(self._snapshot, self.case, secret)))
        if _is_diff(self.case, secret):
            public.append(ShownText(read_diff(self._snapshot.text(secret)).before))
        if is_fix(self.case, secret):
            public += (ShownText(self.parts_of_source(x).run) for x in self.case.local_sources)
        return public

    def _texts(self, paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self._snapshot.text, sorted(paths)))

    def _macros(self, path: str, files: frozenset[str], flags: tuple[str, ...]) -> Macros:
        if not re.search(r"#[ \t]*if", self._snapshot.text(path)):
            return Macros()
        unknown = names_defined("\n".join(self._texts(filter(_is_code, files - {path}))))
        if cmake := self.case.cmake:
            build = self._texts(file for file in files if file.endswith(_BUILD_FILES))
            unknown += re.findall(r"(?:-D)?(\w+)", "\n".join([*build, *cmake.options]))
        return Macros(defined_by(flags), frozenset(unknown))


def _is_code(path: str) -> bool:
    return is_unit(path) or is_header(path)
