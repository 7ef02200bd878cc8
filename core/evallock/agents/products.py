"""The files in a workspace that a build or a test made, and the agent did not write."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

BUILD_PRODUCTS = (
    *("*.o", "*.a", "*.so", "*.d", "*.gch", "*.pch", "*.gcda", "*.gcno", "a.out", "__pycache__/"),
    *("CMakeFiles/", "CMakeCache.txt", "cmake_install.cmake", "CTestTestfile.cmake", "Testing/"),
    *("compile_commands.json", "build.ninja", ".ninja_deps", ".ninja_log"),
    *("*.lo", "*.la", ".deps/", ".libs/", "autom4te.cache/", "config.log", "config.status"),
)
_CMAKE_LIST = re.compile(r"^set\(CMAKE_MAKEFILE_(?:OUTPUTS|PRODUCTS)\n(.*?)^ *\)", re.M | re.S)
_LARGEST_LIST = 8 << 20


def is_cmakes_makefile(content: bytes) -> bool:
    """`cmake .` writes one over the repository's own."""
    return content.startswith(b"# CMAKE generated file: DO NOT EDIT!")


def made_by_cmake(build: Path, workspace: Path) -> Iterator[str]:
    """Such as a configured header. It may lie outside the build folder."""
    for names in _CMAKE_LIST.findall(_text(build / "CMakeFiles/Makefile.cmake")):
        for name in re.findall(r'"(.+)"', names):
            yield os.path.relpath(build / name, workspace)


def _text(path: Path) -> str:
    """The agent may have put a link or a pipe in its place."""
    with suppress(OSError):
        if os.path.realpath(path) == str(path) and path.is_file():
            with path.open("rb") as file:
                return os.fsdecode(file.read(_LARGEST_LIST))
    return ""
