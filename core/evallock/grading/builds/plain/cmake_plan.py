"""A plan taken from the project's own CMake.

CMake configures the unpatched project once, in the sandbox, and describes each target through its
file API. evallock then compiles what it describes. So a CMake case gets the same cache, the same
hidden oracle and the same checks as any other.
"""

import shlex
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from evallock.cpp.lexer import is_header, is_unit
from evallock.errors import EvallockError
from evallock.grading.builds.cmake_model import (
    BUILD_FOLDER,
    CMakeTarget,
    read_targets,
    request_model,
)
from evallock.grading.builds.plain.plan import (
    BuildPlan,
    Program,
    compile_flags,
    link_flags,
    outside_folders,
    with_framework,
)
from evallock.grading.bundle import CaseBundle
from evallock.grading.compiler.profiles import without_optimization
from evallock.grading.compiler.units import Unit
from evallock.grading.tools import Tools, write_files
from evallock.host.build_cache import cache_key
from evallock.project.includes import INCLUDE_FLAGS, flag_values
from evallock.project.paths import inside_project
from evallock.project.schema import CMake
from evallock.project.snapshot import join

_LIBRARIES = ("STATIC_LIBRARY", "SHARED_LIBRARY", "OBJECT_LIBRARY")
_LANGUAGES = {"CXX": "c++", "C": "c"}


class _Configured(Struct, frozen=True):
    targets: list[CMakeTarget]
    generated: dict[str, bytes]


def plan_from_cmake(tools: Tools, bundle: CaseBundle, cmake: CMake) -> BuildPlan:
    flags = (*compile_flags(bundle), *link_flags(bundle))
    configured = _configured(tools.with_libraries(outside_folders(flags)), bundle, cmake)
    files = bundle.files | configured.generated
    for path, content in configured.generated.items():
        if content and any(content == bundle.files[source] for source in bundle.case.sources):
            raise _unfit(bundle, f"copies a source to {path}, where no patch would reach it")

    def program(name: str, *, for_oracle: bool) -> Program:
        return with_framework(_program(bundle, configured.targets, name, for_oracle), bundle, files)

    visible = program(cmake.visible, for_oracle=False) if cmake.visible else None
    hidden = program(cmake.hidden, for_oracle=True)
    secret = bundle.secret.difference(bundle.case.shared_tests)
    if visible and any(unit.path in secret for unit in visible.units):
        raise _unfit(bundle, f"builds the oracle into the visible target `{cmake.visible}`")
    if not any(unit.path in bundle.case.hidden_files for unit in hidden.units):
        raise _unfit(bundle, f"builds none of the case's `hidden` files into `{cmake.hidden}`")
    return BuildPlan(visible, hidden, files)


def _configured(tools: Tools, bundle: CaseBundle, cmake: CMake) -> _Configured:
    key = cache_key(
        tools.compiler.identity,
        tools.compiler.tool("cmake"),
        cmake,
        bundle.files,
        bundle.case.new_sources,
        bundle.toolchain.std,
    )
    with tools.cache.building(key):
        if (configured := tools.cache.remembered(key, _Configured)) is None:
            tree = tools.new_folder("cmake") / "tree"
            configured, system_files = _configure(tools, bundle, cmake, tree)
            tools.cache.remember(key, configured, system_files)
        return configured


def _configure(
    tools: Tools, bundle: CaseBundle, cmake: CMake, tree: Path
) -> tuple[_Configured, list[str]]:
    build = tree / BUILD_FOLDER
    write_files(tree, dict.fromkeys(bundle.case.new_sources, b"") | bundle.files)
    request_model(build)
    tool = tools.compiler.tool("cmake")
    command = [tool, "-S", str(tree / cmake.folder), "-B", str(build), "--no-warn-unused-cli"]
    command += [f"-DCMAKE_CXX_COMPILER={tools.compiler.path}", *cmake.options]
    # Each of these would hide source files from the plan.
    command += ["-DCMAKE_UNITY_BUILD=OFF", "-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON"]
    done = tools.run_tool(command, tree, is_patched=False)
    if not done.ok:
        tools.machine.require_disk_space()
        complaint = done.stderr.replace(f"{tree}/", "").strip()[-2000:]
        raise _unfit(bundle, f"cannot be configured (without network):\n{complaint}")
    targets, system_files = read_targets(tree, build)
    needed = [
        t for name in (cmake.visible, cmake.hidden) if name for t in _closure(bundle, targets, name)
    ]
    if any(target.generates_code for target in needed):
        # The unpatched code need not compile: only what the build generates on the way is wanted.
        names = [
            target.name for target in needed if target.type == "UTILITY" or target.generates_code
        ]
        tools.run_tool(
            [tool, "--build", str(build), "--target", *names, "--", "-k"], tree, is_patched=False
        )
    generated = {
        path.relative_to(tree).as_posix(): path.read_bytes().replace(bytes(tree), b".")
        for path in build.rglob("*")
        if (is_header(path.name) or is_unit(path.name)) and path.is_file() and not path.is_symlink()
        if "CMakeFiles" not in path.parts
    }
    return _Configured(targets, generated), system_files


def _program(
    bundle: CaseBundle, targets: list[CMakeTarget], name: str, for_oracle: bool
) -> Program:
    executable, *dependencies = _closure(bundle, targets, name)
    if executable.type != "EXECUTABLE":
        raise _unfit(bundle, f"does not make `{name}` an executable")
    libraries = [target for target in dependencies if target.type in _LIBRARIES]
    own_files = tuple(artifact for target in libraries for artifact in target.artifact_names)
    flags = [word for fragment in executable.link_fragments for word in shlex.split(fragment)]
    links_everything = any("whole-archive" in flag for flag in flags)
    units = [
        unit
        for target in (executable, *libraries)
        for unit in _units(
            bundle, target, for_oracle, target.type == "STATIC_LIBRARY" and not links_everything
        )
    ]
    outside = (flag for flag in flags if not flag.endswith(own_files) and "-rpath,." not in flag)
    own = link_flags(bundle, for_oracle=for_oracle)
    data = bundle.case.data + (bundle.case.hidden_data if for_oracle else ())
    return Program(tuple(dict.fromkeys(units)), (*outside, *own), data)


def _units(
    bundle: CaseBundle, target: CMakeTarget, for_oracle: bool, is_archived: bool
) -> Iterator[Unit]:
    case, own = bundle.case, compile_flags(bundle, for_oracle=for_oracle)
    for group in target.groups:
        if group.language not in _LANGUAGES:
            raise _unfit(bundle, f"uses {group.language}, and only C and C++ can be graded")
        flags = [word for fragment in group.fragments for word in shlex.split(fragment)]
        flags = without_optimization([*flags, *(f"-D{name}" for name in group.definitions)])
        flags += [f"-isystem{folder}" for folder in group.folders if folder.startswith("/")]
        if group.language == "CXX":
            flags = [f"-std={bundle.toolchain.std}", *flags, *own]
        named = [*group.folders, *case.include_dirs, *flag_values(own, INCLUDE_FLAGS)]
        folders = tuple(filter(None, map(inside_project, named)))
        for source in group.sources:
            path = inside_project(source)
            if path is None:
                raise _unfit(bundle, f"compiles {source}, which lies outside the project")
            is_listed = path in case.visible_files or path in case.hidden_files
            is_test = is_listed or (target.type == "EXECUTABLE" and path not in case.editable)
            yield Unit(
                path, tuple(flags), folders, _LANGUAGES[group.language], is_test, is_archived
            )


def _closure(bundle: CaseBundle, targets: list[CMakeTarget], name: str) -> list[CMakeTarget]:
    """A target, then all that it depends on."""
    found = [target for target in targets if target.name == name]
    if not found:
        known = ", ".join(sorted(target.name for target in targets if target.type == "EXECUTABLE"))
        raise _unfit(bundle, f"has no target `{name}`. Its executables: {known or 'none'}")
    for target in found:
        found += [
            other for other in targets if other.id in target.dependencies and other not in found
        ]
    return found


def _unfit(bundle: CaseBundle, what: str) -> EvallockError:
    lists = join(bundle.case.cmake.folder if bundle.case.cmake else "", "CMakeLists.txt")
    return EvallockError(f"case `{bundle.case.id}`: {lists} {what}")
