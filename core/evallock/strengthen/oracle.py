"""The test files of a case's oracle, whether they are the project's or lie in a hidden patch."""

import re
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from posixpath import commonpath

from msgspec import structs

from evallock.audit.mutants import changed_lines
from evallock.cpp.lexer import includes, is_code
from evallock.grading import CaseBundle, bundle_for
from evallock.project import Case, Project
from evallock.project.shared_tests import withheld
from evallock.repositories.git import RepositoryError
from evallock.repositories.public import with_case_patch
from evallock.repositories.roles import Sources
from evallock.repositories.staging import StagedTree
from evallock.strengthen.proposals import NewCheck
from evallock.strengthen.reading.nodes import is_within
from evallock.strengthen.reading.scenarios import Scenario
from evallock.text import decode, encode, normalize

# Their assertions are known by name.
_FRAMEWORK = re.compile(r"(?:gtest|gmock|catch2?|doctest|unity)[-_./]")


class OracleTests:
    """That of an ordinary case, whose tests are files of the project."""

    def __init__(self, project: Project, bundle: CaseBundle) -> None:
        self.bundle, self._project, case = bundle, project, bundle.case
        self.tests = self._read(case.hidden_files)
        # They show which inputs the task covers, and get no new check.
        self.visible_tests = self._read(set(case.visible_files) - set(case.hidden_files))
        self._fixed_files = sorted(bundle.files.keys() - {*case.editable})

    def is_seed(self, scenario: Scenario) -> bool:
        """In a file that the model sees too, only the part that is withheld from it will do."""
        file, case = scenario.file, self.bundle.case
        if file.path not in case.visible_files:
            return True
        place = len(decode(file.content[: scenario.block.start_byte]))
        return any(a <= place < b for a, b in withheld(self._project.snapshot, case, file.path))

    def headers_of(self, test: str) -> list[bytes]:
        """What it includes that no patch may change. Of several namesakes, the nearest counts."""
        found = [test]
        for includer in found:
            for name, _ in includes(self._content(includer)):
                tail = "/" + name.rpartition("./")[2]
                paths = [x for x in self._fixed_files if f"/{x}".endswith(tail)]
                paths.sort(key=lambda x: -len(commonpath([x, includer])))
                if paths and paths[0] not in found and not _FRAMEWORK.search(name):
                    found.append(paths[0])
        return [self._content(path) for path in found[1:]]

    def _content(self, path: str) -> bytes:
        return self.bundle.files.get(path, b"")

    def project_files(self, tests: Mapping[str, bytes]) -> dict[str, bytes]:
        """What the project must hold for the oracle to have these tests."""
        return dict(tests)

    def bundle_with(self, tests: Mapping[str, bytes]) -> CaseBundle:
        files = {path: normalize(content) for path, content in tests.items()}
        return structs.replace(self.bundle, files=self.bundle.files | files)

    def with_checks(self, checks: Iterable[NewCheck]) -> dict[str, bytes]:
        """The test files that change, each with its own line ends."""
        changed: dict[str, bytes] = {}
        for check in sorted(checks, key=lambda check: check.offset)[::-1]:
            changed[check.path] = _inserted(changed.get(check.path, self.tests[check.path]), check)
        return changed

    def _read(self, paths: Iterable[str]) -> dict[str, bytes]:
        contents = {path: self._project.snapshot.content(path) for path in sorted(paths)}
        return {
            path: content.raw for path, content in contents.items() if content and is_code(path)
        }


class RepositoryOracleTests(OracleTests):
    def __init__(self, bundle: CaseBundle, scratch: Path) -> None:
        assert bundle.tree is not None and bundle.case.hidden_patch is not None
        self.bundle, self._patch = bundle, bundle.case.hidden_patch
        self._under = base = StagedTree.of(bundle.tree, scratch)
        if bundle.case.visible_patch:
            self._under = self._laid_on(base, bundle.case.visible_patch)
        try:
            self._hidden = self._laid_on(self._under, self._patch)
        except RepositoryError:  # The oracle may take the place of the visible test.
            self._under, self._hidden = base, self._laid_on(base, self._patch)
        paths = sorted(filter(is_code, self._hidden.changed_from(self._under)))
        self.tests = {path: new for path in paths if (new := self._hidden.read(path))}
        self.visible_tests = {}
        sources = Sources(bundle.case.sources)
        self._fixed_files = [x for x in self._hidden.files() if is_code(x) and x not in sources]
        self._new_lines = {
            path: changed_lines(decode(self._under.read(path) or b""), decode(content))
            for path, content in self.tests.items()
        }

    def is_seed(self, scenario: Scenario) -> bool:
        """The tests that the repository had before say nothing of the fix."""
        nodes = [each.literal for each in scenario.inputs]
        nodes += [each.expected or each.statement for each in scenario.observations]
        if not scenario.cuts:
            nodes += scenario.statements
        # A new assertion has a scenario of its own, and those after it would only repeat it.
        asserting = {each.statement for each in scenario.observations}
        earlier = [
            x for x in scenario.statements if x in asserting and x.end_byte <= scenario.anchor[1]
        ]
        nodes = [x for x in nodes if not any(is_within(x, statement) for statement in earlier)]
        new = self._new_lines[scenario.file.path]
        return any(
            not new.isdisjoint(range(x.start_point[0] + 1, x.end_point[0] + 2)) for x in nodes
        )

    def _content(self, path: str) -> bytes:
        return self._hidden.read(path) or b""

    def project_files(self, tests: Mapping[str, bytes]) -> dict[str, bytes]:
        return {self._patch: self._hidden.with_files(tests).diff_from(self._under)}

    def bundle_with(self, tests: Mapping[str, bytes]) -> CaseBundle:
        return structs.replace(self.bundle, files=self.bundle.files | self.project_files(tests))

    def _laid_on(self, tree: StagedTree, patch: str) -> StagedTree:
        return with_case_patch(tree, self.bundle.case, patch, self.bundle.files[patch])


@contextmanager
def open_oracle(project: Project, case: Case) -> Iterator[OracleTests]:
    bundle = bundle_for(project, case)
    if bundle.tree is None:
        yield OracleTests(project, bundle)
        return
    with tempfile.TemporaryDirectory(prefix="evallock-") as scratch:
        yield RepositoryOracleTests(bundle, Path(scratch))


def _inserted(content: bytes, check: NewCheck) -> bytes:
    place = check.offset + len(BOM_UTF8) * content.startswith(BOM_UTF8)
    for line_end in re.finditer(b"\r\n", content):
        place += line_end.start() < place
    has_crlf = content.count(b"\r\n") * 2 > content.count(b"\n")
    code = encode(f"\n{check.code}").replace(b"\n", b"\r\n" if has_crlf else b"\n")
    return content[:place] + code + content[place:]
