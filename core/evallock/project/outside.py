"""The files and folders outside a project that its cases' options name.

A build may read them, so they can move a verdict, and the lock has a hash of each.
"""

import hashlib
import os
import re
import shlex
import stat
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from evallock.host.storage import cache_folder
from evallock.project.loading import Project
from evallock.project.result_cache import recall, remember
from evallock.project.schema import Case

# Where a build writes.
_OUTPUT = re.compile(r"-D\s*(?:CMAKE_INSTALL_\w+|prefix)\b|--(?:exec-)?prefix\b|DESTDIR=|\d?>")
_INNER_PATH = re.compile(r"""(?:^|[\s=;:,'"\[(]|-[ILCB]|-isystem)(/[^\s;:,'"\])]+)""")
_SYSTEM = re.compile(r"/(?:usr|s?bin|lib\w*|nix/store)(?:/.*)?")
# Every build reads these, named or not. They are the machine, like its compiler.
_SHARED = re.compile(
    r"/(?:dev|proc|sys|etc)(?:/.*)?|/|/(?:tmp|var|var/tmp|usr|usr/local)"
    r"|(?:/usr|/usr/local)?/(?:s?bin(?:/.*)?|(?:lib\w*|include|share)(?:/[\w-]*-linux-\w+)?)"
)
_PARTS_OF_A_PREFIX = ("bin", "cmake", "include", "lib", "lib64", "share")
_DESCRIPTIONS = (".cmake", ".pc", ".ini")
_OWN_FOLDER = re.compile(r"\$\{(?:CMAKE_CURRENT_LIST_DIR|pcfiledir)\}|@DIRNAME@")
_UNREAD = (".git", "__pycache__")
_LARGEST_DESCRIPTION = 4 << 20


def named_paths_of(case: Case, locked: Collection[str] = ()) -> list[str]:
    """The absolute paths in its options that exist here, or that are among the `locked`."""

    def is_there(path: str) -> bool:
        return path in locked or os.path.exists(path)

    found: list[str] = []
    words = _words_of(case)
    for before, word in zip(["", *words], words, strict=False):
        if _OUTPUT.match(word) or before in (">", ">>", "2>", "--prefix"):
            continue
        for value in word.split(";"):
            # A path with a space in it is a whole value. Flags and lists hold several paths.
            whole = re.fullmatch(r"(?:[^=/]*=|-[ILCB]|-isystem)?(/.*)", value)
            paths = [whole[1]] if whole and is_there(os.path.normpath(whole[1])) else None
            found += map(os.path.normpath, paths or _INNER_PATH.findall(value))
    return sorted({path for path in found if is_there(path) and not _is_shared(path)})


def readable_for(case: Case) -> list[str]:
    """What its build may read outside the tree: what is named, and what that leads to."""
    return sorted({path for named in named_paths_of(case) for path in _reached_from(named)})


def outside_of(project: Project, case: Case) -> dict[str, str]:
    """The hash of each path that it names. Where this machine lacks one, the locked hash."""
    locked = project.lock.outside if project.lock else {}
    paths = named_paths_of(case, locked)
    return {path: digest_of(path, project.root) or locked.get(path, "") for path in paths}


def digest_of(named: str, root: Path) -> str | None:
    """Of all that naming this path makes readable, less the project. None if it is not there."""
    if not os.path.exists(named):
        return None
    closed = {str(root.resolve()), str(cache_folder())}
    files = sorted(
        dict(x for path in _reached_from(named) for x in _files_in(path, closed)).items()
    )
    stamps = [(path, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in files]
    key = hashlib.sha256(ascii(stamps).encode()).hexdigest()
    if (known := recall(Path(named), "outside", tuple[str, str])) and known[0] == key:
        return known[1]
    # No program can set a ctime, but two writes in quick succession may share one.
    is_settled = all(status.st_ctime < time.time() - 2 for _, status in files)
    listing = [(path, _content_of(path, status)) for path, status in files]
    digest = hashlib.sha256(ascii(listing).encode()).hexdigest()
    if is_settled:
        remember(Path(named), "outside", (key, digest))
    return digest


def _words_of(case: Case) -> list[str]:
    words = [*case.cxxflags, *case.hidden_cxxflags, *case.libraries]
    words += (option for build in (case.cmake, case.meson) if build for option in build.options)
    commands = *case.build_commands, *case.test_commands.values()
    return [*words, *(word for command in commands for word in _split(command))]


def _split(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return command.split()


def _is_shared(path: str) -> bool:
    return _SHARED.fullmatch(re.sub(r"^/+", "/", path)) is not None


def _reached_from(named: str) -> list[str]:
    """Conan's and vcpkg's files say where the packages lie, and those are followed."""
    reached: dict[str, None] = {}
    pending = [Path(named)]
    while pending:
        path = pending.pop()
        if str(path) in reached:
            continue
        if Path.home().is_relative_to(path) or str(path) in ("/home", "/opt"):
            pending += _existing(path / part for part in _PARTS_OF_A_PREFIX)
            continue
        reached[str(path)] = None
        if os.path.isfile(path):
            pending += [*_mentioned_in(path), *_vcpkg_around(path)]
        # A library's own sources are a stranger's words, which must open no other folder.
        elif path == Path(named) and not _existing([path / "CMakeLists.txt", path / "meson.build"]):
            pending += _descriptions_in(path)
    return [x for x in reached if not any(str(up) in reached for up in Path(x).parents)]


def _mentioned_in(file: Path) -> Iterator[Path]:
    text = ""
    with suppress(OSError):
        is_binary = file.suffix not in (*_DESCRIPTIONS, ".txt", "")
        if not is_binary and file.stat().st_size < _LARGEST_DESCRIPTION:
            text = os.fsdecode(file.read_bytes())
    text = "" if "\0" in text else re.sub(r"(?m)^\s*#.*", "", text)
    own = "/\1"  # The file's folder may have spaces in its name.
    text = _OWN_FOLDER.sub(own, text)
    whole = re.findall(r"""(?m)(?:["']|^\w+=)(/[^"';\n]*)""", text)
    for written in dict.fromkeys([*whole, *_INNER_PATH.findall(text)]):
        path = Path(os.path.normpath(written.rstrip().replace(own, str(file.parent))))
        if path == file.parent or path in file.parents:
            # The file may lie anywhere, as in a folder of downloads. Only a prefix is meant.
            yield from _existing(path / part for part in _PARTS_OF_A_PREFIX)
            yield from () if _is_shared(str(path)) else _descriptions_in(path)
        else:
            yield from _existing([path])


def _vcpkg_around(file: Path) -> list[Path]:
    roots = (up for up in file.parents if os.path.exists(up / ".vcpkg-root"))
    parts = ".vcpkg-root", "scripts", "triplets", "installed"
    return _existing(up / part for up in roots for part in parts if file.name == "vcpkg.cmake")


def _descriptions_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [path for path in folder.iterdir() if path.suffix in _DESCRIPTIONS]
    return []


def _existing(paths: Iterable[Path]) -> list[Path]:
    own = (x for x in paths if not _SYSTEM.fullmatch(str(x)) and not _is_shared(str(x)))
    return [path for path in own if os.path.exists(path)]


def _files_in(top: str, closed: Collection[str]) -> Iterator[tuple[str, os.stat_result]]:
    paths = [] if os.path.isdir(top) else [top]
    for folder, folders, names in os.walk(top):
        paths += (f"{folder}/{x}" for x in folders if os.path.islink(f"{folder}/{x}"))
        paths += (f"{folder}/{name}" for name in names if name not in _UNREAD)
        inner = (name for name in folders if name not in _UNREAD)
        folders[:] = [x for x in inner if os.path.realpath(f"{folder}/{x}") not in closed]
    for path in paths:
        with suppress(OSError):
            yield path, os.stat(path) if os.path.isfile(path) else os.lstat(path)


def _content_of(path: str, status: os.stat_result) -> str:
    with suppress(OSError):
        if not stat.S_ISREG(status.st_mode):
            return os.readlink(path)
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return ""
