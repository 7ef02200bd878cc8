"""Linking a test program with the witness that vouches for its run."""

from collections.abc import Callable, Iterable
from pathlib import Path

from evallock.grading.tools import Tools
from evallock.host.processes import Finished
from evallock.host.toolchain import Compiler

# The grader keeps every core busy itself, and waits for a forked child anyway.
_LINKER_FLAGS = {"mold": ["-Wl,--no-fork,--no-threads,--build-id=none"]}
_WITNESS = Path(__file__).parent / "native/witness.cpp"
# Fixed addresses stay clear of the sanitizers' own, and let addr2line name frames afterwards.
_WITNESS_FLAGS = ("-no-pie", "-Wl,--wrap=main,--wrap=mkstemp,--wrap=tmpfile")


def witness(tools: Tools, flags: Iterable[str], *, wraps_exit: bool = False) -> Path:
    """For a program that is built with these flags."""
    own = [flag for flag in flags if flag in ("-m32", "-m64", "-mx32")]
    own += ["-DEVALLOCK_WRAPS_EXIT"] * wraps_exit
    return tools.machine.native(tools.compiler, _WITNESS, ["-c", "-fPIC", "-fno-exceptions", *own])


def link_program(
    compiler: Compiler,
    command: list[str],
    run: Callable[[list[str]], Finished],
    *,
    has_witness: bool = True,
    shortcuts: Iterable[str] = (),
) -> Finished:
    command = [*command, *(_WITNESS_FLAGS if has_witness else ())]
    faster = list(shortcuts)
    if compiler.linker:
        faster += [f"-fuse-ld={compiler.linker}", *_LINKER_FLAGS.get(compiler.linker, ())]
    if faster and (done := run([*command, *faster])).ok:
        return done
    # Only the default linker may fail a patch, so that verdicts do not depend on what is installed.
    return run(command)
