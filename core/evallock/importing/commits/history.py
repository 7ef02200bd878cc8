"""The commits that the user names, one by one or as ranges."""

from collections.abc import Iterable

from msgspec import Struct

from evallock.repositories.clones import Clone
from evallock.repositories.git import RepositoryError


class Commit(Struct, frozen=True):
    hash: str
    parents: tuple[str, ...]
    message: str
    # Whether the user named it by itself, and so expects it to make a case.
    is_named: bool

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0]


def commits_named(clone: Clone, revisions: Iterable[str]) -> list[Commit]:
    """Those of a range come oldest first, since each shares most objects with the last."""
    found: dict[str, Commit] = {}
    for revision in revisions:
        start, is_range, end = revision.partition("..")
        if is_range:
            ends = (clone.require(name or "HEAD") for name in (start, end.removeprefix(".")))
            commits = _log(clone, "..".join(ends), is_named=False)
            if not commits:
                raise RepositoryError(f"the range {revision} is empty. Name the older end first.")
        else:
            commits = _log(clone, f"{clone.require(revision)}^!", is_named=True)
        found |= {c.hash: c for c in commits if c.is_named or c.hash not in found}
    return list(found.values())


def merged_by(clone: Clone, commit: Commit) -> list[Commit]:
    """The commits that a merge brings in."""
    if len(commit.parents) < 2:
        return []
    return _log(clone, f"{commit.parents[0]}..{commit.hash}", is_named=False)[:-1]


def changed_paths(clone: Clone, commit: Commit) -> list[str]:
    options = "-r", "-z", "--name-only", "--no-renames"
    return clone.ask("diff-tree", *options, commit.parents[0], commit.hash).split("\0")[:-1]


def _log(clone: Clone, span: str, *, is_named: bool) -> list[Commit]:
    options = "--reverse", "--topo-order", "-z", "--no-show-signature", "--encoding=UTF-8"
    entries = clone.ask("log", *options, "--format=%H %P%n%B", span, "--").split("\0")[:-1]
    lines = (entry.partition("\n") for entry in entries)
    return [
        Commit(hashes.split()[0], tuple(hashes.split()[1:]), message, is_named)
        for hashes, _, message in lines
    ]
