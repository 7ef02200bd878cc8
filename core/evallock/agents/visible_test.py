"""The shell script with which an agent builds and runs the visible test, as the grader will."""

import os
from shlex import join, quote

from evallock.agents.products import LEFTOVERS
from evallock.grading.building.plan import Plan, Program
from evallock.grading.building.profiles import Profile, profiles_for
from evallock.grading.bundle import CaseBundle
from evallock.grading.repository.drivers import graded_flags, real_compiler
from evallock.grading.repository.search_path import path_setting
from evallock.host.toolchain import Compiler
from evallock.project.schema import CMake

SCRIPT_NAME = "run-visible-tests"
# Beside the script's `bin`.
OVERLAY = "test-files"
# In the agent's home folder.
BUILD = "build"

# It works in a copy, so that it leaves nothing in the workspace.
_OPENING = f"""\
#!/bin/sh
set -e
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
cp -R "$EVALLOCK_WORKSPACE/." "$(dirname "$0")/../{OVERLAY}/." "$build"
cd "$build"
"""
# Its build folder is outside the workspace, and stays from one call to the next.
_REPOSITORY = """\
#!/bin/sh
# Builds the repository and runs its tests. With names of tests, it builds and runs only those.
set -e
{exports}
cmake={cmake}
build=$HOME/{build}
mkdir -p "$build"
cd "$build"
files() (cd "$EVALLOCK_WORKSPACE"; find . -name .git -prune -o ! -type d -print | LC_ALL=C sort)
files >files-before
trap 'files | LC_ALL=C comm -13 files-before - >>{leftovers} || :' EXIT
if [ ! -e Makefile ]; then
    printf '%s\\n' {c_launcher} >launch-c
    printf '%s\\n' {launcher} >launch
    chmod +x launch launch-c
    LDFLAGS={sanitizers} "$cmake" -S "$EVALLOCK_WORKSPACE"/{folder} -B . {options} \\
        "-DCMAKE_C_COMPILER_LAUNCHER=$build/launch-c" \\
        "-DCMAKE_CXX_COMPILER_LAUNCHER=$build/launch" >/dev/null
fi
"$cmake" --build . --target cmake_check_build_system >/dev/null
targets= pattern=
for name; do
    targets="$targets $(grep -q "^$name:" Makefile && echo "$name" || echo all)"
    pattern="$pattern${{pattern:+|}}^$(printf %s "$name" | sed 's/[][().*+?^$|]/\\\\&/g')\\$"
done
"$cmake" --build . --parallel "$(nproc)" --target ${{targets:-all}} -- --silent
{path_setting}"${{cmake%/*}}/ctest" --output-on-failure --no-tests=error -R "${{pattern:-.}}"
"""
_CMAKE_OPTIONS = (
    *("--no-warn-unused-cli", "-Wno-dev", "-GUnix Makefiles", "-DCMAKE_RULE_MESSAGES=OFF"),
    *("-DCMAKE_TARGET_MESSAGES=OFF", "-DCMAKE_POLICY_VERSION_MINIMUM=3.5"),
)


def script_for_plan(compiler: Compiler, bundle: CaseBundle, plan: Plan) -> str:
    if plan.visible is None:
        return "#!/bin/sh\necho 'This case has no visible test.'\n"
    lines = _exports(compiler, plan.library_folders)
    for profile in profiles_for(bundle, compiler):
        lines += _build(compiler, plan.visible, profile)
        timeout = ["timeout", "--verbose", f"{profile.budget(bundle.limits).seconds:g}"]
        arguments = plan.visible.framework.arguments if plan.visible.framework else ()
        lines.append(join([*timeout, *profile.command(compiler, ".objects/test"), *arguments]))
    return _OPENING + "\n".join([*lines, "echo 'The visible test passed.'\n"])


def script_for_repository(compiler: Compiler, bundle: CaseBundle, folders: list[str]) -> str:
    """It names none of the case's tests, since their names can say what the oracle checks."""
    cmake, profile = bundle.case.cmake or CMake(), profiles_for(bundle, compiler)[0]
    flags = graded_flags(compiler, profile, bundle.case.cxxflags)
    sanitizers = " ".join(flag for flag in flags if flag.startswith("-fsanitize="))
    compilers = [f"-DCMAKE_{x}_COMPILER={real_compiler(compiler, x)}" for x in ("C", "CXX")]
    options = [*cmake.options, *compilers, *_CMAKE_OPTIONS]
    return _REPOSITORY.format(
        exports="\n".join(_exports(compiler, folders)),
        cmake=quote(os.path.realpath(compiler.tool("cmake"))),
        build=BUILD,
        leftovers=LEFTOVERS,
        launcher=_launcher(flags),
        c_launcher=_launcher(graded_flags(compiler, profile, ())),
        sanitizers=quote(sanitizers),
        folder=quote(cmake.folder),
        options=join(options),
        path_setting=path_setting(profile, "$build"),
    )


def _launcher(flags: list[str]) -> str:
    """Coming last, the flags overrule the optimization and NDEBUG of a release build."""
    return quote(f'#!/bin/sh\nexec "$@" {join(flags)}')


def _exports(compiler: Compiler, folders: list[str]) -> list[str]:
    libraries = os.pathsep.join([*folders, *compiler.runtime_folders])
    lines = [f"export LD_LIBRARY_PATH={quote(libraries)}"] if libraries else []
    # A prebuilt library, such as a test framework, gives false reports about a vector's capacity.
    options = "detect_stack_use_after_return=1:detect_container_overflow=0"
    return [*lines, f"export ASAN_OPTIONS={options}"]


def _build(compiler: Compiler, program: Program, profile: Profile) -> list[str]:
    lines = ["rm -rf .objects", "mkdir .objects"]
    for number, unit in enumerate(program.units):
        flags = profile.flags(compiler, unit.flags, instrumented=unit.is_instrumented)
        command = [compiler.path, *(f"-I./{folder}" for folder in unit.folders), *flags, "-c"]
        source = f"./{unit.path}"
        product = f".objects/{number}.{'member' if unit.is_archived else 'o'}"
        line = join([*command, "-o", product, "-x", unit.language, source])
        # A patch may delete a source, or not create one that it could.
        lines.append(line if unit.is_test else f"[ ! -e {quote(source)} ] || {line}")
    inputs = ".objects/*.o"
    if any(unit.is_archived for unit in program.units):
        lines.append(f"{quote(compiler.tool('ar'))} qcs .objects/project.a .objects/*.member")
        inputs += " .objects/project.a"
    linker = join([compiler.path, *profile.flags(compiler, program.units[0].flags), "-w"])
    return [*lines, f"{linker} {inputs} {join(program.link_flags)} -no-pie -o .objects/test"]
