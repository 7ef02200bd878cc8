"""Linking a test program with the witness that vouches for its run."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from evallock.grading.building.plan import Program, Unit
from evallock.grading.building.profiles import Profile
from evallock.grading.building.tools import Tools
from evallock.host.processes import Finished
from evallock.host.toolchain import Compiler

# The grader keeps every core busy itself, and waits for a forked child anyway.
_LINKER_FLAGS = {"mold": ["-Wl,--no-fork,--no-threads,--build-id=none"]}
_WITNESS = Path(__file__).parent / "native/witness.cpp"
# Fixed addresses stay clear of the sanitizers' own, and let addr2line name frames afterwards.
WITNESS_FLAGS = ("-no-pie", "-Wl,--wrap=main,--wrap=mkstemp,--wrap=tmpfile")


def witness(tools: Tools, program: Program) -> Path:
    target = [flag for flag in program.units[0].flags if flag.startswith("-m")]
    return tools.machine.native(tools.compiler, _WITNESS, ["-c", "-fPIC", *target])


def faster_linker(compiler: Compiler) -> list[str]:
    if not compiler.linker:
        return []
    return [f"-fuse-ld={compiler.linker}", *_LINKER_FLAGS.get(compiler.linker, ())]


def link(
    tools: Tools,
    program: Program,
    objects: Mapping[Unit, Path],
    instances: Sequence[Path],
    profile: Profile,
) -> Path | Finished:
    compiler, folder = tools.compiler, tools.new_folder("program")
    ours = [witness(tools, program), *instances]
    inputs = [*ours, *(objects[unit] for unit in program.units)]
    # How long a link takes is up to the case far more than to the patch.
    run = partial(tools.run_tool, output=folder, readable=inputs, is_patched=False)
    direct = [*ours, *(objects[unit] for unit in program.units if not unit.is_archived)]
    if members := [str(objects[unit]) for unit in program.units if unit.is_archived]:
        direct.append(folder / "libproject.a")
        archiver = [compiler.tool("ar"), "qcs", str(direct[-1]), *members]
        archived = run(archiver)
        if not archived.ok:
            return archived

    flags = profile.flags(compiler, program.units[0].flags)
    command = [compiler.path, *flags, "-w", *map(str, direct), *program.link_flags]
    command += [*WITNESS_FLAGS, "-o", str(folder / "test")]
    if (faster := faster_linker(compiler)) and run([*command, *faster]).ok:
        return folder / "test"
    # Only the default linker may fail a patch, so that verdicts do not depend on what is installed.
    linked = run(command)
    return folder / "test" if linked.ok else linked
