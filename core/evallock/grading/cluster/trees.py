"""Getting a repository's tree to a worker, which has no clone. It travels once, with no history."""

import shutil
import tempfile
from pathlib import Path

from msgspec import structs

from evallock.host.storage import cache_folder
from evallock.repositories.git import git
from evallock.repositories.trees import Part, Tree
from evallock.text import encode


def packed(part: Part) -> bytes:
    """The commit and its files, as git sends them."""
    folder = Path(part.clone)
    objects = git(folder, "rev-list", "--objects", "--no-walk", part.commit)
    return git(folder, "pack-objects", "--stdout", "-q", stdin=objects)


def missing_parts(tree: Tree) -> list[str]:
    return [part.commit for part in tree.parts if not _home(part.commit).exists()]


def keep(commit: str, pack: bytes) -> None:
    home = _home(commit)
    home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix="draft-", dir=home.parent))
    try:
        hashing = f"--object-format={'sha256' if len(commit) == 64 else 'sha1'}"
        git(draft, "init", "--bare", "--quiet", "--template=", hashing)
        git(draft, "--git-dir=.", "index-pack", "--stdin", stdin=pack)
        (draft / "shallow").write_bytes(encode(f"{commit}\n"))
        draft.rename(home)
    except OSError:
        if not home.exists():  # Otherwise another job got there first.
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def as_kept(tree: Tree) -> Tree:
    homes = [_home(part.commit) for part in tree.parts]
    parts = (
        structs.replace(part, clone=str(home.parent), objects=str(home / "objects"))
        for part, home in zip(tree.parts, homes, strict=True)
    )
    return structs.replace(tree, parts=tuple(parts))


def _home(commit: str) -> Path:
    return cache_folder() / "trees" / commit
