"""`hidden_cxxflags`, and one suite that is both the visible test and the oracle."""

import pytest

from tests.support import CASE, MASKED, RIGHT, installed, needs, wrap_patch

SUITE = "tests/suite.cpp"
PLAIN = """\
#include "wrap.hpp"
#include <cassert>

int main() {
    assert(wrap(9, 4) == 1);
#ifdef ALL_TESTS
    assert(wrap(7, 3) == 1);
#endif
}
"""


@pytest.fixture(autouse=True)
def one_suite(case):
    keys = {"visible": SUITE, "hidden": SUITE, "hidden_cxxflags": ["-DALL_TESTS"]}
    case.write({SUITE: PLAIN, "manifest.json": CASE | keys})


def assert_only_the_oracle_has_the_later_tests(grade, **keys):
    assert grade(wrap_patch(RIGHT), **keys).verdict == "PASS"
    masked = grade(wrap_patch(MASKED))
    assert (masked.verdict, masked.hidden.reason) == ("OVERFIT", "assert")


def test_a_plain_suite(grade):
    assert_only_the_oracle_has_the_later_tests(grade)


@installed("doctest/doctest.h")
def test_a_suite_in_a_framework(case, grade):
    tests = 'TEST_CASE("even") { CHECK(wrap(9, 4) == 1); }\n'
    tests += '#if ALL_TESTS\nTEST_CASE("odd") { CHECK(wrap(7, 3) == 1); }\n#endif\n'
    case.write({SUITE: f'#include <doctest/doctest.h>\n#include "wrap.hpp"\n{tests}'})
    assert_only_the_oracle_has_the_later_tests(grade)


@needs("cmake", "make")
def test_one_cmake_target_serves_as_both(case, grade):
    lists = (
        "cmake_minimum_required(VERSION 3.16)\nproject(wrap CXX)\ninclude_directories(include)\n"
    )
    case.write({"CMakeLists.txt": f"{lists}add_executable(suite {SUITE} src/wrap.cpp)\n"})
    assert_only_the_oracle_has_the_later_tests(grade, cmake={"visible": "suite", "hidden": "suite"})


def test_the_oracle_may_have_an_include_folder_and_a_library_of_its_own(case, grade):
    case.write({"oracles/more/odd.inc": "assert(wrap(7, 3) == 1);\n"})
    case.edit(
        SUITE,
        "    assert(wrap(7, 3) == 1);",
        '#include <odd.inc>\n    ns_get16((const unsigned char*)"ab");',
    )
    case.write({SUITE: "#include <arpa/nameser.h>\n" + case.read(SUITE)})
    flags = ["-DALL_TESTS", "-Ioracles/more", "-lresolv"]
    assert_only_the_oracle_has_the_later_tests(grade, hidden_cxxflags=flags)


@pytest.mark.parametrize("cxxflags", [[], ["-include", "wrap.hpp"]])
@pytest.mark.parametrize("header", ["#undef ALL_TESTS", "#define ALL_TESTS\n#undef ALL_TESTS"])
def test_a_patch_cannot_switch_the_later_tests_off(grade, cxxflags, header):
    verdict = grade(wrap_patch(MASKED, header=header), cxxflags=cxxflags).verdict
    assert verdict in ("OVERFIT", "TAMPERED")
