"""One source file with its flags, whether evallock planned it or a repository's build asked."""

from msgspec import Struct

# What a test's name gets in front of it. No patch may use a name that starts so.
RENAMED = "evallock_own_"


class Insulation(Struct, frozen=True):
    """How a test is rewritten, to keep its names apart from those of one patch."""

    # The test's own files. Nothing else is rewritten.
    files: frozenset[str] = frozenset()
    renamed: frozenset[str] = frozenset()
    # The patch's macros that end where the test's #include ends.
    shielded: frozenset[str] = frozenset()
    # The test's own namespaces and types, and the members of those types.
    scopes: frozenset[str] = frozenset()
    members: frozenset[str] = frozenset()


class Unit(Struct, frozen=True, omit_defaults=True):
    # From the top of the tree, or absolute.
    path: str
    flags: tuple[str, ...]
    # Include folders inside the project.
    folders: tuple[str, ...] = ()
    language: str = "c++"
    is_test: bool = False
    # A member of a static library, linked only if something needs it.
    is_archived: bool = False
    # A framework's implementation is slow to instrument, and is not what is being judged.
    is_instrumented: bool = True
    insulation: Insulation = Insulation()
    # Where a repository's build started the compiler, and how it spelt the path there.
    cwd: str = ""
    spelling: str = ""
