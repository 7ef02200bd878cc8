"""A library's headers as this machine has them installed. A later release holds the fix."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from evallock.cpp.lexer import is_header

_SYSTEM_FOLDERS = ("/usr/include", "/usr/local/include")
# Shorter lines are in any header.
_TELLING_LENGTH = 20
_LEAST_SHARE = 1 / 3


def installed_copies(
    tree: Path, is_editable: Callable[[str], bool], compiler: str, folders: Iterable[str]
) -> Iterator[Path]:
    """A name alone is no proof: a library's own error.h must not hide the system's."""
    beside_compiler = Path(compiler).resolve().parent.parent / "include"
    roots = {path.resolve() for path in (*map(Path, (*_SYSTEM_FOLDERS, *folders)), beside_compiler)}
    for own in tree.rglob("*"):
        path = own.relative_to(tree)
        if not is_header(own.name) or not is_editable(path.as_posix()) or own.is_symlink():
            continue
        # The file include/fmt/core.h is installed as fmt/core.h, and src/tiny.h as tiny.h.
        names = [Path(*path.parts[start:]) for start in range(len(path.parts))]
        for other in (root / name for root in roots for name in names):
            if own.is_file() and other.is_file() and _is_version_of(own, other):
                yield other.resolve()


def _is_version_of(own: Path, other: Path) -> bool:
    ours, theirs = _telling_lines(own), _telling_lines(other)
    return len(ours & theirs) > _LEAST_SHARE * len(ours)


def _telling_lines(path: Path) -> set[bytes]:
    """Without comments, which may be a licence that other libraries have too."""
    lines = (b"".join(line.split()) for line in path.read_bytes().splitlines())
    code = (line for line in lines if any(mark in line for mark in b";{") and line[:1] not in b"/*")
    return {line for line in code if len(line) >= _TELLING_LENGTH}
