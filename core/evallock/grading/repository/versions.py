"""The trees that a repository case builds: with or without a patch, and with which tests."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from posixpath import basename
from threading import Event

from msgspec import structs

from evallock.errors import EvallockError
from evallock.grading.builds.workspace import Version
from evallock.grading.bundle import CaseBundle
from evallock.grading.tools import Tools, open_tools
from evallock.host.machine import Machine
from evallock.patches import Applied, BadPatch, OutsideSources, apply_reply, named_paths
from evallock.project.globs import glob_pattern
from evallock.project.paths import inside_project
from evallock.repositories.dependencies import foreign_paths
from evallock.repositories.git import RepositoryError
from evallock.repositories.public import with_case_patch
from evallock.repositories.roles import Sources, is_build_file, is_code
from evallock.repositories.staging import StagedTree
from evallock.text import decode, encode, sha256

Changes = Mapping[str, bytes | None]


@contextmanager
def tools_for(machine: Machine, stop: Event, bundle: CaseBundle) -> Iterator[Tools]:
    assert bundle.tree is not None
    # A clone has the later commits, and so the fix.
    clones = tuple(folder for part in bundle.tree.parts for folder in (part.clone, part.objects))
    with open_tools(machine, stop, bundle.toolchain, bundle.limits, bundle.root) as tools:
        yield structs.replace(tools, private_folders=clones)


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
        self.sources = Sources(
            self._case.sources, self.test_files, fixed, foreign_paths(self._case)
        )
        self._trees: dict[object, tuple[StagedTree, StagedTree]] = {}

    def apply(self, reply: str, *, strict: bool = False) -> Applied:
        """Raises `BadPatch` or `OutsideSources`."""
        return self._apply(reply, self.sources.__contains__, strict)

    def outside(self, reply: str, applied: Applied) -> Changes:
        """Of the edits that were dropped, the new files and build files that a fix may need."""
        texts = "".join(filter(None, applied.files.values()))
        wanted = {
            path
            for path in applied.dropped
            if is_build_file(path)
            or (path not in self.hidden.entries and path not in self.public.entries)
            if is_build_file(path) or is_code(path) or basename(path) in texts
            if not self.sources.is_foreign(path)
            if inside_project(path) == path and ".git" not in path.lower().split("/")
        }
        with suppress(BadPatch, OutsideSources):
            if wanted:
                whole = self._apply(
                    reply, lambda path: path in wanted or path in self.sources, False
                )
                return {x: y for x, y in as_changes(whole).items() if x in wanted and y is not None}
        return {}

    def author_of(self, changes: Changes) -> str:
        """Empty for the case's own changes."""
        return (
            ""
            if not changes or changes == self.reference
            else sha256(encode(repr(sorted(changes.items()))))
        )

    @cached_property
    def reference(self) -> Changes | None:
        if self._reference is None:
            return None
        try:
            return as_changes(self.apply(self._reference))
        except (BadPatch, OutsideSources) as error:
            message = f"case `{self._case.id}`: its reference fix does not apply.\n{error}"
            raise EvallockError(message) from error

    def patched(self, tests: StagedTree, changes: Changes, *, joins_words: bool = False) -> Version:
        """`tests` is `public` or a hidden tree. A build file may be changed by both."""
        files = dict(changes)
        for path, ours in changes.items():
            if tests.entries.get(path) != self.public.entries.get(path):
                base, theirs = self.public.read(path) or b"", tests.read(path)
                is_both = ours is not None and theirs is not None and is_build_file(path)
                files[path] = (
                    tests.merged(base, ours or b"", theirs or b"", joins_words)
                    if is_both
                    else theirs
                )
        name = id(tests), tuple(files.items())
        if name not in self._trees:
            self._trees[name] = tests, tests.with_files(files)
        return Version(self._trees[name][1], frozenset(changes), tests=frozenset(self.test_files))

    def _apply(self, reply: str, is_open: Callable[[str], bool], strict: bool) -> Applied:
        texts = _Texts(self.public, is_open)
        is_shown = glob_pattern(self._case.show or ()).match
        return apply_reply(
            reply,
            texts,
            exists=self.public.entries.__contains__,
            strict=strict,
            may_create=is_open,
            outside=self._case.outside or "drop",
            shown=list(filter(is_shown, texts)),
            raw=True,
        )

    def _with(self, tree: StagedTree, path: str | None) -> StagedTree:
        if path is None:
            return tree
        return with_case_patch(tree, self._case, path, self._bundle.files[path])


def as_changes(applied: Applied) -> Changes:
    return {path: None if text is None else encode(text) for path, text in applied.files.items()}


class _Texts(Mapping[str, str | None]):
    """The sources, each read only if a reply needs it."""

    def __init__(self, tree: StagedTree, is_open: Callable[[str], bool]) -> None:
        self._tree = tree
        self._paths = dict.fromkeys(filter(is_open, tree.files()))

    def __getitem__(self, path: str) -> str | None:
        if path not in self._paths:
            raise KeyError(path)
        return decode(self._tree.read(path) or b"")

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
