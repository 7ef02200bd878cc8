"""What a build asked to download."""

from msgspec import Struct

from evallock.project.schema import Dependency


class Want(Struct, frozen=True):
    # As yet with no commit and no hash.
    dependency: Dependency
    # None for a file. Empty for a repository's default branch.
    revision: str | None = None
    # The submodules to take. None means all.
    submodules: tuple[str, ...] | None = None
    # The hash that the build expects of a file, as ALGORITHM=DIGEST.
    expected: str = ""
    mirrors: tuple[str, ...] = ()


class Asked(Struct, frozen=True):
    """What a build asked for in one try."""

    wants: tuple[Want, ...]
    # The tool's words, if it failed.
    complaint: str | None
