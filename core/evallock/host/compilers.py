"""Finding a compiler, and asking for its version."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

KNOWN_NAME = re.compile(r"(?:[\w.]+-)*(?:gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(?:-[\d.]+)?")
_WRAPPERS = ("ccache", "sccache", "distcc", "icecc")


def find_compiler(name: str, root: Path) -> str | None:
    """A wrapper's link is passed over: it would look on PATH for the compiler, and find ours."""
    named = filter(None, [shutil.which(root / name)] if "/" in name else _on_path(name))
    for found in named:
        if Path(found).resolve().name not in _WRAPPERS:
            return os.path.abspath(found)
        if "/" in name:
            return find_compiler(Path(name).name, root)
    return None


def _on_path(name: str) -> Iterator[str | None]:
    return (shutil.which(name, path=folder) for folder in os.get_exec_path() if folder)


def banner(name: str, root: Path) -> str | None:
    """The first line of `NAME --version`. This runs whatever the project names."""
    from evallock.host.processes import ask

    program = find_compiler(name, root)
    answer = None if program is None else ask([program, "--version"])
    return answer.partition("\n")[0] if answer else None


def trusted_banner(name: str, root: Path) -> str | None:
    """Like `banner`, but runs only a well-known compiler on PATH that is not the project's."""
    program = find_compiler(name, root) if KNOWN_NAME.fullmatch(name) else None
    if program is None:
        return None
    places = (Path(program).parent.resolve(), Path(program).resolve())
    if any(place.is_relative_to(root.resolve()) for place in places):
        return None
    return banner(name, root)
