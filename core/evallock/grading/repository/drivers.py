"""The compilers that CMake is given: scripts that add the sanitizers and the witness.

While CMake only looks the compiler over, they add nothing. They serve every link, and builds that
a test starts by itself.
"""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from evallock.grading.building import linking
from evallock.grading.building.profiles import Profile, without_optimization
from evallock.grading.building.tools import Tools
from evallock.host.toolchain import Compiler
from evallock.text import encode, sha256

# In the environment of whatever is built or run for a verdict.
SWITCHED_ON = {"EVALLOCK_BUILDING": "1"}

_WITNESS = Path(__file__).parent / "native/witness.cpp"
_C_DRIVERS = {"clang++": "clang", "g++": "gcc", "c++": "cc"}
# Flags that would weaken a check, or only cost time.
_OVERRULED = re.compile(
    r"-g(?:[0-3]|gdb\d?|dwarf.*|split-dwarf)?|-f(?:no-)?sanitize.*|-fwrapv|-fomit-frame-pointer"
    r"|-ftrivial-auto-var-init.*|--coverage|-f(?:profile|test-coverage|lto|diagnostics-color).*"
    r"|-U_(?:GLIBCXX|LIBCPP).*"
)
_SCRIPT = """#!/bin/sh
[ -n "$EVALLOCK_BUILDING" ] || exec {real} "$@"
kind=program
for word; do
    shift
    case $word in
        -c|-E|-S|-M|-MM|-r|-fsyntax-only|--version|-print-*|-dump*) kind=unit ;;
        -shared) kind=library ;;
        -static|-static-*|-pie|-s|-fsanitize=*|-fno-sanitize*|-flto*|-fuse-ld=*|-O*) continue ;;
        -Wl,--no-undefined|-Wl,-z,defs|-Wl,-s|-Wl,--strip-all|-Wl,--fatal-warnings) continue ;;
    esac
    set -- "$@" "$word"
done
set -- "$@" {flags}
[ $kind = unit ] && exec {real} "$@"
[ $kind = program ] && set -- {witness} "$@" {program_flags}
{faster}exec {real} "$@"
"""


def real_compiler(compiler: Compiler, language: str) -> str:
    if language != "C":
        return compiler.path
    folder, _, name = compiler.path.rpartition("/")
    return f"{folder}/" + re.sub(r"(?:clang|g|c)\+\+", lambda driver: _C_DRIVERS[driver[0]], name)


def graded_flags(compiler: Compiler, profile: Profile, own: Iterable[str]) -> list[str]:
    """A newer compiler's warnings are no fault of a patch, so -Werror has nothing to act on."""
    kept = (flag for flag in without_optimization(own) if not _OVERRULED.fullmatch(flag))
    return [*profile.flags(compiler, kept), "-w"]


def write_drivers(tools: Tools, profile: Profile, cxxflags: Iterable[str], folder: Path) -> None:
    compiler = tools.compiler
    # It includes the ordinary witness, of which the cache's key would know nothing.
    included = sha256((Path(linking.__file__).parent / "native/witness.cpp").read_bytes())
    flags = ["-c", "-fPIC", "-fno-exceptions", f"-DINCLUDED={included}"]
    folder.mkdir()
    witness = folder / "witness.o"
    witness.write_bytes(tools.machine.native(compiler, _WITNESS, flags).read_bytes())
    for name, language in (("cc", "C"), ("c++", "CXX")):
        real = shlex.quote(real_compiler(compiler, language))
        faster = shlex.join(linking.faster_linker(compiler))
        script = _SCRIPT.format(
            real=real,
            flags=shlex.join(graded_flags(compiler, profile, cxxflags if name == "c++" else ())),
            witness=shlex.quote(str(witness)),
            program_flags=shlex.join([*linking.WITNESS_FLAGS, "-Wl,--wrap=exit"]),
            faster=f'{real} "$@" {faster} 2>/dev/null && exit\n' if faster else "",
        )
        (folder / name).write_bytes(encode(script))
        (folder / name).chmod(0o755)
