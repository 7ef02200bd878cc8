"""Finding a compiler, and asking for its version."""

import os
import re
import shutil
from pathlib import Path

_KNOWN_NAME = re.compile(r"(?:[\w.]+-)*(?:gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(?:-[\d.]+)?")


def find_compiler(name: str, root: Path) -> str | None:
    found = shutil.which(root / name if "/" in name else name)
    return None if found is None else os.path.abspath(found)


def banner(name: str, root: Path) -> str | None:
    """The first line of `NAME --version`. This runs whatever the project names."""
    from evallock.host.processes import ask

    program = find_compiler(name, root)
    answer = None if program is None else ask([program, "--version"])
    return answer.partition("\n")[0] if answer else None


def trusted_banner(name: str, root: Path) -> str | None:
    """Like `banner`, but runs only a well-known compiler on PATH that is not the project's."""
    program = find_compiler(name, root) if _KNOWN_NAME.fullmatch(name) else None
    if program is None:
        return None
    places = (Path(program).parent.resolve(), Path(program).resolve())
    if any(place.is_relative_to(root.resolve()) for place in places):
        return None
    return banner(name, root)
