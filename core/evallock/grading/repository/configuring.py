"""Running CMake. Its checks of the compiler are made once for a case, and never by a patch."""

import msgspec
from msgspec import Struct

from evallock.grading.building.cmake_model import request_model
from evallock.grading.building.tools import Tools, write_files
from evallock.grading.repository.versions import Version
from evallock.grading.repository.workspace import Workspace
from evallock.host.build_cache import cache_key, file_stamp
from evallock.host.processes import Finished
from evallock.project.schema import Case

_SETTINGS = (
    "--no-warn-unused-cli",
    "-Wno-dev",
    "-GUnix Makefiles",
    "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    "-DCMAKE_RULE_MESSAGES=OFF",
    # Each unit is compiled and cached by itself.
    "-DCMAKE_UNITY_BUILD=OFF",
    "-DCMAKE_CXX_SCAN_FOR_MODULES=OFF",
    # CMake 4 refuses older projects without it.
    "-DCMAKE_POLICY_VERSION_MINIMUM=3.5",
)


class _Checks(Struct, frozen=True):
    """The files in which CMake keeps what it found out."""

    home: str
    files: dict[str, bytes]


def configure(space: Workspace) -> Finished:
    request_model(space.build)
    version = space.version
    is_reusable = not version.changes_build and version.changed <= version.tree.entries.keys()
    if is_reusable and (checks := _checks_for(space)):
        files = {name: space.moved(content, checks.home) for name, content in checks.files.items()}
        write_files(space.build, files)
    return _run_cmake(space)


def cmake_identity(tools: Tools, case: Case) -> object:
    """All but the tree that decides what CMake makes."""
    compiler = tools.compiler
    # These change with a library that is installed or removed, and so does what CMake finds.
    system = ["/etc/ld.so.cache", "/usr/include", "/usr/local/include", compiler.tool("cmake")]
    return (
        (compiler.identity, compiler.tools, [file_stamp(path) for path in system]),
        (case.cmake, _SETTINGS, len(bytes(tools.scratch))),
    )


def _checks_for(space: Workspace) -> _Checks | None:
    tools, unpatched = space.tools, space.version.unpatched
    key = cache_key("checks", cmake_identity(tools, space.case), unpatched.identity)
    stored = tools.new_folder("checks") / "checks"
    with tools.cache.building(key):
        if tools.cache.fetch(key, stored):
            return msgspec.msgpack.decode(stored.read_bytes(), type=_Checks)
        version = Version(unpatched, unpatched, frozenset(), is_trusted=True)
        fresh = Workspace(tools, space.case, space.profile, version)
        if not _run_cmake(fresh).ok:
            return None
        paths = [fresh.build / "CMakeCache.txt", *fresh.build.glob("CMakeFiles/[0-9]*/*.cmake")]
        checks = _Checks(
            str(fresh.home), {str(p.relative_to(fresh.build)): fresh.read(p) for p in paths}
        )
        stored.write_bytes(msgspec.msgpack.encode(checks))
        tools.cache.store(key, [stored])
        return checks


def _run_cmake(space: Workspace) -> Finished:
    compiler = space.tools.compiler
    command = [compiler.tool("cmake"), "-S", str(space.top), "-B", ".", *space.cmake.options]
    command += [f"-DCMAKE_MAKE_PROGRAM={compiler.tool('make')}", *_SETTINGS]
    command += [f"-DCMAKE_C_COMPILER={space.drivers}/cc"]
    command += [f"-DCMAKE_CXX_COMPILER={space.drivers}/c++"]
    return space.plain(space.run(command, is_building=False))
