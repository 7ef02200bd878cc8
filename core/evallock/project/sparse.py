"""The files that a sparse checkout keeps off the disk. They are still the project's."""

import os
from contextlib import suppress
from pathlib import Path

from evallock.project.snapshot import Snapshot

_PATTERNS = "info/sparse-checkout"


def left_out(root: Path) -> Snapshot | None:
    """None for any other folder, which is told without starting git."""
    if not _may_be_sparse(root.absolute()):
        return None
    from evallock.project.git import GitRepository

    repository = GitRepository.around(root)
    return repository.offline().left_out() if repository else None


def _may_be_sparse(root: Path) -> bool:
    for folder in (root, *root.parents):
        place = folder / ".git"
        if os.path.lexists(place):
            # A linked work tree or a submodule has a file here, which names git's folder.
            with suppress(OSError):
                place = folder / os.fsdecode(place.read_bytes().removeprefix(b"gitdir:").strip())
            return os.path.exists(place / _PATTERNS)
    return False
