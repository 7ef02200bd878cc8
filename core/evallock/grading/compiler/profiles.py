"""Sanitizers that cannot share a program get a build each. A test must pass in all of them."""

from collections.abc import Iterable

from msgspec import Struct

from evallock.errors import MachineFault
from evallock.grading.bundle import CaseBundle
from evallock.host.processes import Budget
from evallock.host.toolchain import Compiler, libcxx_version
from evallock.project.schema import Limits
from evallock.text.patterns import lazy_pattern
from evallock.verdicts import Reason

_SANITIZE = "-fsanitize="
_ALONE = ("thread", "memory", "valgrind")
# How many times slower and larger than ASan these make a program, with room to spare.
_OVERHEADS = {"thread": (3, 2), "memory": (2, 2), "valgrind": (20, 2)}
# As host/native/warden.cpp sets it. Valgrind ignores that, and takes a large frame for a new stack.
_STACK_BYTES = 64 << 20
_OPTIMIZATION = lazy_pattern(r"-O\w*|-[DU]_FORTIFY_SOURCE.*")
_OVERRULED = lazy_pattern(
    r"-g(?:[0-3]|gdb\d?|dwarf.*|split-dwarf)?|-f(?:no-)?sanitize.*|-fwrapv|-fomit-frame-pointer"
    r"|-ftrivial-auto-var-init.*|--coverage|-f(?:profile|test-coverage|lto|diagnostics-color).*"
    r"|-fno-strict-overflow|-U_(?:GLIBCXX|LIBCPP).*|-Wp,-D_FORTIFY_SOURCE.*"
)
_ONLY_FOR_CXX = lazy_pattern(r"-std=\w+\+\+|-stdlib=")
VALGRIND_STATUS = 97
# What each check that no case has to ask for is there to find.
AUTOMATIC_FINDINGS: dict[str, Reason] = {"thread": "tsan", "valgrind": "uninit"}


class Profile(Struct, frozen=True):
    sanitizers: tuple[str, ...]
    # Whether ASan takes a vector's spare capacity for out of bounds. That is a choice at run time.
    # It gives false reports for a vector that a prebuilt library has changed too.
    watches_capacity: bool = False
    # Whether units may leave the library's commonest templates to the link.
    shares_instances: bool = False
    # Whether a repository's test goes on after a report, since its case may tolerate that one.
    goes_on: bool = False
    # Whether the case did not ask for it. Then only what it is there to find fails a patch.
    is_automatic: bool = False

    @property
    def uses_valgrind(self) -> bool:
        return "valgrind" in self.sanitizers

    @property
    def checks_leaks(self) -> bool:
        return "address" in self.sanitizers or "leak" in self.sanitizers

    def flags(
        self, compiler: Compiler, own: Iterable[str], *, instrumented: bool = True
    ) -> list[str]:
        """A unit's own flags, between those it may override and those it may not."""
        # -gdwarf-4 implies full debug information, which is slow, unless -g1 follows it.
        flags = ["-O0", "-gdwarf-4", "-g1", "-fno-omit-frame-pointer", "-pthread"]
        own = [x for flag in own if not flag.startswith(_SANITIZE) for x in _known_to_all(flag)]
        flags += ["-D_GLIBCXX_ASSERTIONS", _libcxx_checks(compiler, own)]
        if "address" in self.sanitizers:
            # The second lets a unit that is not instrumented keep the marks up to date as well.
            flags += ["-D_GLIBCXX_SANITIZE_VECTOR", "-D_GLIBCXX_SANITIZE_STD_ALLOCATOR"]
        # MSan reports false errors in any code that it has not instrumented.
        if (
            self.sanitizers
            and not self.uses_valgrind
            and (instrumented or "memory" in self.sanitizers)
        ):
            flags.append(_SANITIZE + ",".join(self.sanitizers))
        # Filling the stack would hide it from the tools that track it exactly.
        if compiler.can_fill_stack and not {"memory", "valgrind"}.intersection(self.sanitizers):
            flags.append("-ftrivial-auto-var-init=pattern")
        return [*flags, *own, "-UNDEBUG", "-fno-sanitize-recover=all", "-fno-lto"]

    def over_build_flags(
        self, compiler: Compiler, own: Iterable[str], cxxflags: Iterable[str], language: str
    ) -> list[str]:
        """A repository's flags, less those that would weaken a check, and then its case's."""
        kept = [flag for flag in without_optimization(own) if not _OVERRULED.fullmatch(flag)]
        kept += (x for x in cxxflags if language != "c" or not _ONLY_FOR_CXX.match(x))
        recovering = [name for name in self.sanitizers if name in ("address", "undefined")]
        # A newer compiler's warnings are no fault of a patch, so -Werror has nothing to act on.
        return [*self.flags(compiler, kept), *(f"-fsanitize-recover={x}" for x in recovering), "-w"]

    def budget(self, limits: Limits) -> Budget:
        slower, larger = next((_OVERHEADS[s] for s in self.sanitizers if s in _OVERHEADS), (1, 1))
        # The sandbox and the sanitizers have a few threads of their own.
        threads = limits.processes + 5
        return Budget(
            limits.seconds * slower,
            limits.memory_mb * larger << 20,
            limits.output_mb << 20,
            threads,
        )

    def environment(self, compiler: Compiler, limits: Limits) -> dict[str, str]:
        # Naming frames takes longer than most tests, so that waits until one has failed. Aborting
        # lets a framework say which test was running.
        common = "abort_on_error=1:symbolize=0:color=never:print_summary=1"
        common += f":halt_on_error={not self.goes_on:d}"
        address = (
            "detect_leaks=1:leak_check_at_exit=0:detect_stack_use_after_return=1:handle_segv=2"
            f":max_malloc_fill_size={4 << 20}:quarantine_size_mb={min(limits.memory_mb // 8, 256)}"
            f":detect_container_overflow={self.watches_capacity:d}"
        )
        return {
            "ASAN_OPTIONS": f"{common}:{address}",
            "LSAN_OPTIONS": f"{common}:leak_check_at_exit=0",
            "UBSAN_OPTIONS": f"{common}:print_stacktrace=1",
            "TSAN_OPTIONS": f"{common}:atexit_sleep_ms=0",
            "MSAN_OPTIONS": common,
            # Otherwise GoogleTest guesses which way the stack grows, and ASan misleads it.
            "GTEST_DEATH_TEST_USE_FORK": "1",
            **(_valgrind(compiler) if self.uses_valgrind else {}),
            **({"EVALLOCK_ADDRESS": "1"} if "address" in self.sanitizers else {}),
            **({"EVALLOCK_LEAKS": "1"} if self.checks_leaks else {}),
        }


def profiles_for(bundle: CaseBundle, compiler: Compiler) -> list[Profile]:
    names: set[str] = {*bundle.toolchain.sanitizers, *bundle.case.sanitizers}
    for flag in bundle.case.cxxflags:
        if flag.startswith(_SANITIZE):
            names.update(flag.removeprefix(_SANITIZE).split(","))
        elif flag.startswith("-fno-sanitize="):
            dropped = flag.partition("=")[2].split(",")
            names = set() if "all" in dropped else names.difference(dropped)
    if "memory" in names and not compiler.is_clang:
        raise MachineFault("the `memory` sanitizer needs clang. Use clang, or `valgrind` instead.")
    if "valgrind" in names:
        compiler.tool("valgrind")
    together = tuple(sorted(names.difference(_ALONE)))
    apart = [Profile((name,)) for name in _ALONE if name in names]
    has_asan = "address" in together
    first = Profile(together, watches_capacity=has_asan, shares_instances=has_asan)
    return [first, *apart] if together or not apart else apart


def automatic_profile(bundle: CaseBundle, compiler: Compiler, name: str) -> Profile | None:
    """None if the case has that check already, or has turned it or ASan off."""
    used = {each for profile in profiles_for(bundle, compiler) for each in profile.sanitizers}
    flags = (x.partition("=")[2] for x in bundle.case.cxxflags if x.startswith("-fno-sanitize="))
    settled = used.union(*(flag.split(",") for flag in flags))
    if "address" not in used or settled & ({name} if name == "thread" else {name, "memory"}):
        return None
    if name == "valgrind" and name not in compiler.tools:
        raise MachineFault(
            "this patch may read a variable that it has not set, and only Valgrind can tell. "
            "Install it (Debian: valgrind), or add -fno-sanitize=memory to the case's `cxxflags`."
        )
    return Profile((name,), is_automatic=True)


def _known_to_all(flag: str) -> list[str]:
    """The checks for unset values have a build of their own, and g++ knows neither name."""
    option, _, names = flag.partition("=")
    if option != "-fno-sanitize":
        return [flag]
    return [f"{option}={name}" for name in names.split(",") if name not in ("memory", "valgrind")]


def _valgrind(compiler: Compiler) -> dict[str, str]:
    """The witness starts it."""
    options = f"-q --vgdb=no --leak-check=no --fullpath-after= --error-exitcode={VALGRIND_STATUS}"
    options += f" --exit-on-first-error=yes --main-stacksize={_STACK_BYTES}"
    options += f" --max-stackframe={_STACK_BYTES}"
    return {"EVALLOCK_VALGRIND": compiler.tool("valgrind"), "VALGRIND_OPTS": options}


def without_optimization(flags: Iterable[str]) -> list[str]:
    """A build system's flags, less those with which a `Release` build would undo -O0."""
    return [flag for flag in flags if not _OPTIMIZATION.fullmatch(flag)]


def _libcxx_checks(compiler: Compiler, flags: list[str]) -> str:
    """libc++ has had three switches for its assertions, and refuses the older ones."""
    version = libcxx_version(compiler.path) if "-stdlib=libc++" in flags else None
    if version is None or version >= 18:
        return "-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_FAST"
    return "-D_LIBCPP_ENABLE_ASSERTIONS=1" if version >= 15 else "-D_LIBCPP_DEBUG=0"
