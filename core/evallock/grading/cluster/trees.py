"""Getting a repository's tree to a worker, which has no clone. It travels once, with no history."""

from pathlib import Path

from msgspec import structs

from evallock.repositories import store
from evallock.repositories.store import home_of, keep
from evallock.repositories.trees import Part, Tree

__all__ = ["as_kept", "keep", "missing_parts", "packed"]


def packed(part: Part) -> bytes:
    return store.packed(Path(part.clone), part.commit)


def missing_parts(tree: Tree) -> list[str]:
    return [part.commit for part in tree.parts if not home_of(part.commit).exists()]


def as_kept(tree: Tree) -> Tree:
    parts = (Part.kept(part.prefix, part.commit) for part in tree.parts)
    return structs.replace(tree, parts=tuple(parts))
