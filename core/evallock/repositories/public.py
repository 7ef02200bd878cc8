"""What a model may see of a repository case: the commit's files, with the visible patch on them."""

import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from evallock.project import Case, Project
from evallock.project.globs import glob_pattern
from evallock.project.schema import Dependency, Repository
from evallock.repositories.addresses import is_url
from evallock.repositories.clones import Clone, open_clone
from evallock.repositories.dependencies import with_dependencies
from evallock.repositories.finding import clone_with
from evallock.repositories.git import RepositoryError
from evallock.repositories.lfs import pointers_edited_by
from evallock.repositories.staging import StagedTree
from evallock.repositories.trees import Tree, tree_at
from evallock.text import decode, normalize

_MOST_SHOWN = 200


def tree_of(project: Project, case: Case) -> Tree:
    """This clones or fetches where it must, so no check may call it."""
    assert case.repository is not None
    paths = case.hidden_patch, case.visible_patch, *(canary.patch for canary in case.canaries)
    # A case that has `without` has said there which pointers stay.
    diffs = [x for x in paths if x and case.repository.without is None]
    pointers = pointers_edited_by(decode(case_patch(project, path)) for path in diffs)
    arguments = case.repository, case.dependencies, pointers, project.root
    try:
        tree = _tree(*arguments)
        if not all(Path(part.objects).exists() for part in tree.parts):
            _tree.cache_clear()  # A long-lived server outlasts a cleared cache.
            tree = _tree(*arguments)
    except RepositoryError as error:
        raise RepositoryError(f"case `{case.id}`: {error}") from error
    return tree


def clone_of(repository: Repository, root: Path) -> Clone:
    if is_url(repository.url):
        return clone_with(repository.url, repository.commit)
    return open_clone(repository.url, root)


def case_patch(project: Project, path: str) -> bytes:
    """A diff's CRs are its files' own, unless an editor has given one to every line."""
    content = project.snapshot.content(path)
    saved = content.raw if content else b""
    is_converted = saved.count(b"\n") == saved.count(b"\r\n")
    return normalize(saved) if is_converted else saved.removeprefix(BOM_UTF8)


def with_case_patch(tree: StagedTree, case: Case, path: str, diff: bytes) -> StagedTree:
    try:
        return tree.with_diff(diff)
    except RepositoryError as error:
        # Git names the file and the line, and quotes nothing.
        message = f"case `{case.id}`: {path} does not fit the case's commit.\n{error}"
        raise RepositoryError(message) from error


def write_public_tree(project: Project, case: Case, folder: Path) -> None:
    with _versions(project, case) as (_, public):
        public.write_to(folder)


def shown_in_repository(project: Project, case: Case) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """The sources that a prompt quotes, and the files that the visible patch writes."""
    with _versions(project, case) as (base, public):
        files, paths = public.files(), []
        for glob in case.show or ():
            matches = [glob] if glob in files else list(filter(glob_pattern([glob]).match, files))
            if not matches:
                raise RepositoryError(f"case `{case.id}` shows {glob}, which its commit lacks.")
            paths += matches
        if len(paths) > _MOST_SHOWN:
            raise RepositoryError(
                f"case `{case.id}` shows {len(paths)} files, and the limit is {_MOST_SHOWN}."
            )
        tests = sorted(public.changed_from(base).intersection(files))
        sources, visible = (
            {path: normalize(public.read(path) or b"") for path in group}
            for group in (paths, tests)
        )
    return sources, {path: content for path, content in visible.items() if b"\0" not in content}


@lru_cache(maxsize=4096)
def _tree(
    repository: Repository, needed: tuple[Dependency, ...], pointers: frozenset[str], root: Path
) -> Tree:
    without = pointers.union(repository.without or ())
    tree = tree_at(clone_of(repository, root), repository.commit, without)
    if repository.without is not None and tree.missing:
        raise RepositoryError("\n".join(tree.advice))
    return with_dependencies(tree, needed) if needed else tree


@contextmanager
def _versions(project: Project, case: Case) -> Iterator[tuple[StagedTree, StagedTree]]:
    with tempfile.TemporaryDirectory(prefix="evallock-") as scratch:
        base = public = StagedTree.of(tree_of(project, case), Path(scratch))
        if case.visible_patch is not None:
            diff = case_patch(project, case.visible_patch)
            public = with_case_patch(base, case, case.visible_patch, diff)
        yield base, public
