"""Keeping what the first steps of a build wrote, for any version that they would find the same.

Those are the steps before the first compile. The kernel's access times tell which files they read.
"""

import os
import stat
from collections.abc import Iterator

from msgspec import Struct

from evallock.grading.builds.workspace import CHECKED_OUT, Workspace, named_folders
from evallock.grading.tools import Tools
from evallock.host.build_cache import cache_key, file_stamp
from evallock.project.schema import Case
from evallock.repositories.roles import is_build_file
from evallock.text import decode, encode, sha256
from evallock.verdicts import GRADER_VERSION

_LARGEST = 64 << 20
# These change with a package that is installed or removed, and so does what a build finds.
_SYSTEM = ("/etc/ld.so.cache", "/usr/include", "/usr/local/include", "/usr/bin")


class _Written(Struct, frozen=True, array_like=True):
    path: bytes
    mode: int
    changed: int
    content: bytes


class _Steps(Struct, frozen=True):
    count: int
    home: str
    # Each file that they read or wrote, with git's name for what it held before.
    read: dict[bytes, str]
    written: list[_Written]


def build_identity(tools: Tools, case: Case) -> str:
    """All but the tree that decides what a build does."""
    compiler = tools.compiler
    outside = [path for top in named_folders(case) for path in (top, *_paths_below(top))]
    stamps = [file_stamp(path) for path in (*_SYSTEM, *compiler.tools.values(), *outside)]
    return cache_key(
        (GRADER_VERSION, compiler.identity, compiler.tools, stamps, len(bytes(tools.scratch))),
        (case.cmake, case.meson, case.build_commands, case.cxxflags, case.dependencies),
    )


def restore_steps(space: Workspace) -> int:
    """How many steps are now done. Nothing may have run in the workspace yet."""
    steps, entries = space.tools.cache.remembered(_key(space), _Steps), space.version.tree.entries
    if steps is None or any(entries[decode(x)].object_id != y for x, y in steps.read.items()):
        return 0
    for file in steps.written:
        path, content = space.tree / decode(file.path), space.moved(file.content, steps.home)
        if stat.S_ISDIR(file.mode):
            path.mkdir(exist_ok=True)
            continue
        path.unlink(missing_ok=True)
        if stat.S_ISLNK(file.mode):
            path.symlink_to(decode(content))
        elif file.mode:
            path.write_bytes(content)
            path.chmod(stat.S_IMODE(file.mode))
            os.utime(path, ns=(file.changed, file.changed))
    return steps.count


def keep_steps(space: Workspace, count: int) -> None:
    """Unless they compiled something, or read a file of the patch."""
    entries, read, written, size = space.version.tree.entries, {}, [], 0
    if space.driver.units or space.driver.failures or space.driver.links:
        return
    found = {os.path.relpath(path, space.tree) for path in _paths_below(str(space.tree))}
    for path in sorted(found | entries.keys()):
        status = (space.tree / path).lstat() if path in found else None
        is_written = status is None or path not in entries or status.st_ctime_ns > space.written
        if path in entries and (is_written or (status and status.st_atime_ns != CHECKED_OUT)):
            read[encode(path)] = entries[path].object_id
        if is_written:
            written.append(_written(space, path, status))
            if (size := size + len(written[-1].content)) > _LARGEST:
                return
    # Where nothing seems read, the file system keeps no access times.
    is_watched = any(x.st_atime_ns != CHECKED_OUT for x in _unwritten(space, read, written))
    is_trusted = not space.namespace or read.keys().isdisjoint(map(encode, space.version.changed))
    if is_watched and is_trusted and space.is_movable(b"".join(x.content for x in written)):
        space.tools.cache.remember(_key(space), _Steps(count, str(space.home), read, written))


def _key(space: Workspace) -> str:
    entries = space.version.tree.entries
    # With the build files in it, a fix that changes one does not push out the other version.
    listed = (x + entries[x].mode + entries[x].object_id * is_build_file(x) for x in entries)
    identity = build_identity(space.tools, space.case)
    return cache_key("configured", identity, sha256(encode("\0".join(listed))))


def _unwritten(
    space: Workspace, read: dict[bytes, str], written: list[_Written]
) -> Iterator[os.stat_result]:
    return ((space.tree / decode(x)).lstat() for x in read.keys() - {y.path for y in written})


def _written(space: Workspace, path: str, status: os.stat_result | None) -> _Written:
    file = space.tree / path
    if status is None:
        return _Written(encode(path), 0, 0, b"")
    is_link = stat.S_ISLNK(status.st_mode)
    content = encode(os.readlink(file)) if is_link else space.read(file) or b""
    return _Written(encode(path), status.st_mode, status.st_mtime_ns, content)


def _paths_below(top: str) -> Iterator[str]:
    for folder, folders, files in os.walk(top):
        yield from (f"{folder}/{name}" for name in sorted((*folders, *files)))
