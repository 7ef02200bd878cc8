"""Tiny faulty programs, graded as a case's patches are, to see each sanitizer fire."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import structs

from evallock.grading.bundle import CaseBundle
from evallock.grading.compiler.profiles import profiles_for
from evallock.host.toolchain import Compiler
from evallock.patches import unified_diff
from evallock.project.schema import Case, Limits
from evallock.verdicts import Reason

_SOURCE, _TEST = "probe.cpp", "probe_test.cpp"
_HARMLESS = "void probe() {}\n"
_MAIN = "void probe();\nint main() { probe(); }\n"
_OVERRUN = "void probe() { volatile int* cells = new int[2]; cells[2] = 1; delete[] cells; }\n"
_OVERFLOW = "void probe() { volatile int top = __INT_MAX__; top = top + 1; }\n"
_LEAK = "void probe() { for (int n = 0; n < 99; ++n) { int* volatile lost = new int(n); } }\n"
_RACE = """#include <pthread.h>
static volatile int shared;
static void* work(void*) { for (int n = 0; n < 9999; ++n) shared = shared + 1; return 0; }
void probe() {
    pthread_t other;
    pthread_create(&other, 0, work, 0);
    work(0);
    pthread_join(other, 0);
}
"""
_UNINITIALIZED = "volatile int seen;\nvoid probe() { volatile int never; if (never) seen = 1; }\n"
_FAULTS: dict[str, list[tuple[str, Reason, str]]] = {
    "address": [("a heap overflow", "asan", _OVERRUN), ("a leak", "leak", _LEAK)],
    "leak": [("a leak", "leak", _LEAK)],
    "undefined": [("a signed overflow", "ubsan", _OVERFLOW)],
    "thread": [("a data race", "tsan", _RACE)],
    "memory": [("an uninitialized read", "uninit", _UNINITIALIZED)],
    "valgrind": [("an uninitialized read", "uninit", _UNINITIALIZED)],
}
# The flags of a case that can blunt a sanitizer. Paths and libraries mean nothing to a probe.
_CODE_FLAGS = ("-f", "-O", "-std=", "-m")


class Probe(NamedTuple):
    sanitizer: str
    fault: str
    reason: Reason
    bundle: CaseBundle
    patch: str


def _builds(bundle: CaseBundle, compiler: Compiler) -> list[tuple[str, ...]]:
    """A configured sanitizer that a flag turns off is probed too, and so is seen not to fire."""
    builds = [profile.sanitizers for profile in profiles_for(bundle, compiler)]
    dropped = {*bundle.toolchain.sanitizers, *bundle.case.sanitizers}.difference(*builds)
    return [*builds, *((name,) for name in sorted(dropped))]


def probes_for(bundle: CaseBundle, compiler: Compiler) -> Iterator[Probe]:
    flags = tuple(
        flag
        for flag in bundle.case.cxxflags
        if flag.startswith(_CODE_FLAGS) and not flag.startswith("-fsanitize=")
    )
    for sanitizers in _builds(bundle, compiler):
        switch = (f"-fsanitize={','.join(sanitizers)}",)
        probe_bundle = structs.replace(
            bundle,
            case=Case("probe", _TEST, (_SOURCE,), _TEST, cxxflags=switch + flags),
            toolchain=structs.replace(bundle.toolchain, sanitizers=()),
            limits=Limits(),
            files={_SOURCE: _HARMLESS.encode(), _TEST: _MAIN.encode()},
            secret=frozenset([_TEST]),
            namesakes=frozenset(),
            tree=None,
        )
        for sanitizer in sanitizers:
            for fault, reason, code in _FAULTS.get(sanitizer, []):
                patch = unified_diff({_SOURCE: _HARMLESS}, {_SOURCE: code})
                yield Probe(sanitizer, fault, reason, probe_bundle, patch)
