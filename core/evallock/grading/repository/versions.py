"""The trees that a repository case builds: with or without a patch, and with which tests."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from posixpath import basename

from msgspec import Struct, structs

from evallock.cpp.lexer import is_unit
from evallock.errors import EvallockError
from evallock.grading.bundle import CaseBundle
from evallock.patches import Applied, BadPatch, OutsideSources, apply_reply, named_paths
from evallock.project.globs import glob_pattern
from evallock.repositories.cmake_edits import split_edit
from evallock.repositories.git import RepositoryError
from evallock.repositories.public import with_case_patch
from evallock.repositories.roles import Sources, is_build_file
from evallock.repositories.staging import StagedTree
from evallock.text import decode, encode

Changes = Mapping[str, bytes | None]


class Version(Struct, frozen=True):
    tree: StagedTree
    # The same tests, without the patch.
    unpatched: StagedTree
    changed: frozenset[str]
    # Whether the case's author wrote all of it.
    is_trusted: bool

    @property
    def changes_build(self) -> bool:
        return any(is_build_file(path) for path in self.changed)


class Versions:
    """`public` is what a model sees, and `hidden` is that with the oracle."""

    def __init__(self, bundle: CaseBundle, scratch: Path) -> None:
        assert bundle.tree is not None
        self._bundle, self._case = bundle, bundle.case
        self.base = StagedTree.of(bundle.tree, scratch)
        self.public = self._with(self.base, self._case.visible_patch)
        try:
            self.hidden = self._with(self.public, self._case.hidden_patch)
        except RepositoryError:  # The oracle may take the place of the visible test.
            self.hidden = self._with(self.base, self._case.hidden_patch)
        self.visible_files = self.public.changed_from(self.base)
        self.test_files = self.visible_files | self.hidden.changed_from(self.base)
        reference = self._case.reference
        self._reference = decode(bundle.files[reference.patch]) if reference else None
        fixed = set(named_paths(self._reference or ""))
        self.sources = Sources(self._case.sources, self.test_files, fixed)

    def apply(self, reply: str, *, strict: bool = False) -> Applied:
        """Raises `BadPatch` or `OutsideSources`."""
        texts = _Texts(self.public, self.sources)
        is_shown = glob_pattern(self._case.show or ()).match
        applied = apply_reply(
            reply,
            texts,
            exists=self.public.entries.__contains__,
            strict=strict,
            may_create=self.sources.__contains__,
            outside=self._case.outside or "drop",
            shown=list(filter(is_shown, texts)),
            raw=True,
        )
        return self._without_own_tests(applied)

    @cached_property
    def reference(self) -> Changes | None:
        if self._reference is None:
            return None
        try:
            return as_changes(self.apply(self._reference))
        except (BadPatch, OutsideSources) as error:
            message = f"case `{self._case.id}`: its reference fix does not apply.\n{error}"
            raise EvallockError(message) from error

    def patched(self, tests: StagedTree, changes: Changes, *, is_trusted: bool) -> Version:
        """`tests` is `public` or `hidden`."""
        files = {path: self._under_oracle(tests, path, new) for path, new in changes.items()}
        return Version(tests.with_files(files), tests, frozenset(changes), is_trusted)

    def _under_oracle(self, tests: StagedTree, path: str, patched: bytes | None) -> bytes | None:
        """A build file may be changed by both the patch and the oracle."""
        if tests.entries.get(path) == self.public.entries.get(path):
            return patched
        theirs = tests.read(path)
        if patched is None or theirs is None:
            return theirs
        return tests.merged(self.public.read(path) or b"", patched, theirs)

    def _without_own_tests(self, applied: Applied) -> Applied:
        """A patch's own tests are dropped, so the lines that would build them must go too."""
        tests = [path for path in applied.dropped if is_unit(path) or is_build_file(path)]
        tests = [p for p in tests if p not in self.public.entries]
        files, dropped = dict(applied.files), list(applied.dropped)
        for path, text in applied.files.items():
            if not is_build_file(path) or text is None or (old := self.public.read(path)) is None:
                continue
            # A folder of tests is named by `add_subdirectory`, and not by its CMakeLists.txt.
            named = [p.removesuffix(basename(p)) if is_build_file(p) else p for p in tests]
            files[path] = split_edit(decode(old), text, named).library
            if files[path] == decode(old):
                del files[path]
                dropped.append(path)
        return structs.replace(applied, files=files, dropped=tuple(dropped))

    def _with(self, tree: StagedTree, path: str | None) -> StagedTree:
        if path is None:
            return tree
        return with_case_patch(tree, self._case, path, self._bundle.files[path])


def as_changes(applied: Applied) -> Changes:
    return {path: None if text is None else encode(text) for path, text in applied.files.items()}


class _Texts(Mapping[str, str | None]):
    """The sources, each read only if a reply needs it."""

    def __init__(self, tree: StagedTree, sources: Sources) -> None:
        self._tree = tree
        self._paths = dict.fromkeys(path for path in tree.files() if path in sources)

    def __getitem__(self, path: str) -> str | None:
        if path not in self._paths:
            raise KeyError(path)
        return decode(self._tree.read(path) or b"")

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
