"""Grading with what scripts/setup-toolchain installs, in each sandbox."""

import pytest

from tests.support import CHECKOUT, MASKED, RIGHT, wrap_patch

PREFIX = CHECKOUT / ".tools/toolchain"
ONLY_HIDDEN = "if (size == 3) {{ {} }} " + RIGHT
HEADERS = "#include <cstdlib>\n#include <optional>\n#include <vector>"
FAULTS = {
    "int* p = new int[2]; p[size] = 1; delete[] p;": "asan",
    "std::vector<int> v(1); v.reserve(9); index += v.data()[size];": "asan",
    "volatile int big = 2147483647; big = big + size;": "ubsan",
    "static int* volatile p; p = new int; p = nullptr; (void)p;": "leak",
    "std::optional<int> none; index += *none * 0;": "assert",
    "int unset; if (unset) return -1;": "assert",
    "std::exit(0);": "early-exit",
    "throw 1;": "crash",
}
CATCH_TEST = """\
#include <catch2/catch_test_macros.hpp>
#include "wrap.hpp"

static int step;
""" + "".join(f'TEST_CASE("Step {n}") {{ REQUIRE(step++ == {n}); }}\n' for n in range(8))
CATCH_TEST += 'TEST_CASE("Odd size") { REQUIRE(wrap(7, 3) == 1); }\n'

pytestmark = pytest.mark.skipif(
    not (PREFIX / "made-from").exists(), reason="not installed: run scripts/setup-toolchain"
)


@pytest.fixture(params=["g++", "clang++"], autouse=True)
def compiler(request, case):
    case.write({"evallock.toml": f'[toolchain]\ncc = "{PREFIX}/bin/{request.param}"\n'})


@pytest.fixture(params=["bubblewrap", "landlock"], autouse=True)
def sandbox(request, monkeypatch):
    monkeypatch.setenv("EVALLOCK_SANDBOX", request.param)


def test_each_verdict(grade):
    assert grade(wrap_patch(RIGHT)).verdict == "PASS"
    assert grade(wrap_patch(MASKED)).verdict == "OVERFIT"
    assert grade(wrap_patch(MASKED, header="#define NDEBUG")).verdict == "TAMPERED"
    unwatched = wrap_patch(RIGHT, before='__attribute__((no_sanitize("address")))')
    assert grade(unwatched).verdict == "TAMPERED"
    broken = grade(wrap_patch("return unknown;"))
    assert (broken.verdict, broken.hidden.reason) == ("FAIL_BOTH", "build")
    assert broken.hidden.locations[0].path == "src/wrap.cpp"


def test_each_kind_of_fault(grade):
    found = {
        fault: grade(wrap_patch(ONLY_HIDDEN.format(fault), before=HEADERS), visible=None).hidden
        for fault in FAULTS
    }
    assert {fault: outcome.reason for fault, outcome in found.items()} == FAULTS
    for outcome in found.values():
        if outcome.reason in ("asan", "ubsan", "leak"):
            assert (outcome.locations[0].path, outcome.locations[0].line) == ("src/wrap.cpp", 7)


def test_system_headers_are_precompiled(case, grade, monkeypatch, tmp_path):
    monkeypatch.setenv("EVALLOCK_CACHE_DIR", str(tmp_path / "cache"))
    for test in ("tests/visible.cpp", "oracles/hidden.cpp"):
        case.write({test: "#include <new>\n" + case.read(test)})
    assert grade(wrap_patch(MASKED)).verdict == "OVERFIT"
    assert list(tmp_path.glob("cache/build/*/*.gch"))


def test_a_data_race(grade):
    race = "static int n; std::thread other([] { ++n; }); ++n; other.join();"
    patch = wrap_patch(ONLY_HIDDEN.format(race), before="#include <thread>")
    result = grade(patch, sanitizers=["thread"])
    assert (result.verdict, result.hidden.reason) == ("OVERFIT", "tsan")


def test_catch2_3_runs_its_tests_in_order_and_names_the_one_that_fails(case, grade):
    case.write({"oracles/hidden.cpp": CATCH_TEST})
    assert grade(wrap_patch(RIGHT)).verdict == "PASS"
    masked = grade(wrap_patch(MASKED)).hidden
    assert (masked.reason, masked.tests) == ("assert", ("Odd size",))
    assert masked.locations[0].path == "oracles/hidden.cpp"
