"""The shell script with which an agent builds and runs the visible test, as the grader will."""

import os
from shlex import join, quote

from evallock.grading.building.plan import Plan, Program
from evallock.grading.building.profiles import Profile, profiles_for
from evallock.grading.bundle import CaseBundle
from evallock.host.toolchain import Compiler

SCRIPT_NAME = "run-visible-tests"
# Beside the script's `bin`.
OVERLAY = "test-files"

# It works in a copy, so that it leaves nothing in the workspace.
_OPENING = f"""\
#!/bin/sh
set -e
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
cp -R "$EVALLOCK_WORKSPACE/." "$(dirname "$0")/../{OVERLAY}/." "$build"
cd "$build"
"""


def script_for_plan(compiler: Compiler, bundle: CaseBundle, plan: Plan) -> str:
    if plan.visible is None:
        return "#!/bin/sh\necho 'This case has no visible test.'\n"
    libraries = os.pathsep.join([*plan.library_folders, *compiler.runtime_folders])
    lines = [f"export LD_LIBRARY_PATH={quote(libraries)}"] if libraries else []
    lines.append("export ASAN_OPTIONS=detect_stack_use_after_return=1")
    for profile in profiles_for(bundle, compiler):
        lines += _build(compiler, plan.visible, profile)
        timeout = ["timeout", "--verbose", f"{profile.budget(bundle.limits).seconds:g}"]
        arguments = plan.visible.framework.arguments if plan.visible.framework else ()
        lines.append(join([*timeout, *profile.command(compiler, ".objects/test"), *arguments]))
    return _OPENING + "\n".join([*lines, "echo 'The visible test passed.'\n"])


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
