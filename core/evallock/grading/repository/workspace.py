"""A fresh checkout of one version, in which CMake, Make and the tests may write.

Once any of them has run, evallock writes there only through the sandbox, since a link could lead
anywhere. What is cached holds a workspace's path, so `moved` fits it to another.
"""

import os
import posixpath
import re
import stat
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from hashlib import file_digest
from itertools import count
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from evallock.grading.building.profiles import Profile
from evallock.grading.building.tools import Tools
from evallock.grading.repository.drivers import SWITCHED_ON, write_drivers
from evallock.grading.repository.versions import Version
from evallock.host.build_cache import file_stamp
from evallock.host.processes import Finished
from evallock.project.schema import Case, CMake
from evallock.text import decode, encode, sha256

# Stands for the workspace in keys and in stored text.
ANYWHERE = "/<workspace>"
_PROBE = re.compile(rb'(?i)has_include\w*\s*\(\s*[<"]([^>"]+)')
# CMake waits minutes for a host that it cannot reach, and gives up at once on a malformed proxy.
_OFFLINE = {"all_proxy": "evallock allows a build no network"}
_LARGEST_READ = 64 << 20


class FileFacts(NamedTuple):
    digest: str
    # The names of the headers that it asks about with __has_include.
    probes: frozenset[str] = frozenset()


class Workspace:
    def __init__(self, tools: Tools, case: Case, profile: Profile, version: Version) -> None:
        self.cmake = case.cmake or CMake()
        named = re.findall(r"(?<=[=;])/[^;]+", ";".join(self.cmake.options))
        self.tools = tools.with_libraries(filter(os.path.isdir, named))
        self.case, self.profile, self.version = case, profile, version
        self.home = tools.scratch / os.urandom(8).hex()
        self.writable, self.drivers = self.home / "work", self.home / "drivers"
        self.tree = self.writable / "tree"
        self.top = self.tree / self.cmake.folder
        self._facts: dict[tuple[str, object], FileFacts] = {}
        self.build = self.tree / _unused_folder(self.cmake.folder, version.unpatched.entries)
        # An agent's own build folder may have come along with its patch.
        name = self.build.relative_to(self.tree).as_posix()
        litter = [path for path in version.changed if f"{path}/".startswith(f"{name}/")]
        version.tree.with_entries(dict.fromkeys(litter)).write_to(self.tree)
        write_drivers(tools, profile, case.cxxflags, self.drivers)
        self._written = (self.drivers / "c++").stat().st_ctime_ns

    @property
    def library_path(self) -> dict[str, str]:
        folders = [*self.tools.library_folders, *self.tools.compiler.runtime_folders]
        return {"LD_LIBRARY_PATH": ":".join(folders)}

    def in_folder(
        self, folder: Path, command: Sequence[str], variables: Mapping[str, str]
    ) -> list[str]:
        """A command that enters the folder only once it is in the sandbox."""
        settings = [f"{name}={value}" for name, value in variables.items()]
        script = 'mkdir -p "$0" && cd "$0" && exec "$@"'
        return ["env", *settings, "/bin/sh", "-c", script, str(folder), *command]

    def run(
        self, command: Sequence[str], *, readable: Sequence[Path] = (), is_building: bool = True
    ) -> Finished:
        """Run a build tool in the build folder."""
        # A build may run a program that it made, and only a test is held to free its memory.
        variables = SWITCHED_ON | self.library_path | {"ASAN_OPTIONS": "detect_leaks=0"}
        return self.tools.run_tool(
            self.in_folder(self.build, command, _OFFLINE | (variables if is_building else {})),
            self.writable,
            readable=[self.drivers, *readable],
            is_patched=False,
        )

    def portable(self, text: str) -> str:
        return text.replace(str(self.home), ANYWHERE)

    def local(self, text: str) -> str:
        return text.replace(ANYWHERE, str(self.home))

    def moved(self, content: bytes, home: str) -> bytes:
        """What was made in the workspace `home`, whose path is as long as this one's."""
        return content.replace(encode(home), bytes(self.home))

    def is_movable(self, content: bytes) -> bool:
        """A compiler may cut a string into pieces, or widen it, and then no search finds it."""
        name, rest = self.home.name, content.replace(bytes(self.home), b"")
        pieces = [name[start : start + 8].encode() for start in range(len(name) - 7)]
        pieces += [name[:8].encode(wide) for wide in ("utf-16-le", "utf-32-le")]
        return not any(piece in rest for piece in pieces)

    def path_in_tree(self, path: str) -> str | None:
        """Where an absolute path lies in the repository or the build folder."""
        normal, prefix = posixpath.normpath(path), f"{self.tree}/"
        return normal.removeprefix(prefix) if normal.startswith(prefix) else None

    def plain(self, finished: Finished) -> Finished:
        """With the repository's own paths."""
        stdout, stderr = (
            re.sub(r"(?m)^make.*\*\*\*.*\n", "", text.replace(f"{self.tree}/", ""))
            for text in (finished.stdout, finished.stderr)
        )
        return structs.replace(finished, stdout=stdout, stderr=stderr)

    def read(self, path: Path) -> bytes:
        """Nothing, for what is missing, huge or no plain file."""
        try:
            status = path.stat()
            is_fit = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_READ
            return path.read_bytes() if is_fit else b""
        except OSError:
            return b""

    def facts(self, path: str) -> FileFacts | None:
        """Of a file in the tree, as it is now."""
        file = self.tree / path
        key = path, file_stamp(str(file))
        if key not in self._facts and file.is_file():
            if content := self.read(file):
                probes = frozenset(posixpath.basename(decode(x)) for x in _PROBE.findall(content))
                self._facts[key] = FileFacts(sha256(self.moved_away(content)), probes)
            else:
                with file.open("rb") as opened:
                    self._facts[key] = FileFacts(file_digest(opened, "sha256").hexdigest())
        return self._facts.get(key)

    def moved_away(self, content: bytes) -> bytes:
        return content.replace(bytes(self.home), encode(ANYWHERE))

    def has_changed(self, path: str, since: int | None = None) -> bool:
        """Whether a file was written, replaced or removed, by default since the checkout."""
        try:
            return (self.tree / path).lstat().st_ctime_ns > (since or self._written)
        except OSError:
            return True

    @cached_property
    def files_by_name(self) -> Mapping[str, list[str]]:
        """The repository's files, and those that configuring made."""
        paths = set(self.version.tree.entries)
        for folder, folders, names in os.walk(self.build):
            folders[:] = [name for name in folders if name not in ("CMakeFiles", ".cmake")]
            paths.update(filter(None, (self.path_in_tree(f"{folder}/{name}") for name in names)))
        by_name: dict[str, list[str]] = {}
        for path in sorted(paths):
            by_name.setdefault(posixpath.basename(path), []).append(path)
        return by_name


def _unused_folder(top: str, paths: Iterable[str]) -> str:
    """Tests often count on a build folder right below the top CMakeLists.txt."""
    prefix = posixpath.normpath(f"{top}/build")
    taken = {path[len(prefix) :].partition("/")[0] for path in paths if path.startswith(prefix)}
    return prefix + next(end for number in count() if (end := str(number or "")) not in taken)
