import os
from pathlib import Path

import pytest

from evallock import EvallockError
from tests.support import MASKED, RIGHT, diff, installed, needs, wrap_patch

FRAMEWORKS = {
    "gtest/gtest.h": ("", "TEST(Wrap, {name}) {{ EXPECT_EQ({left}, {right}); }}", "Wrap.OddSize"),
    "catch2/catch.hpp": (
        "#define CATCH_CONFIG_MAIN\n",
        'TEST_CASE("{name}") {{ REQUIRE({left} == {right}); }}',
        "OddSize",
    ),
    "doctest/doctest.h": (
        "#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN\n",
        'TEST_CASE("{name}") {{ CHECK({left} == {right}); }}',
        "OddSize",
    ),
}


def write_tests(case, header):
    wants_main, template, failing = FRAMEWORKS[header]

    def test_file(opening, name, left, right):
        test = template.format(name=name, left=left, right=right)
        return f'{opening}#include <{header}>\n#include "wrap.hpp"\n{test}\n'

    case.write(
        {
            "tests/visible.cpp": test_file("", "EvenSize", "wrap(9, 4)", 1),
            "oracles/hidden.cpp": test_file(wants_main, "Start", "wrap(0, 2)", 0),
            "oracles/more.cpp": test_file("", "OddSize", "wrap(7, 3)", 1),
        }
    )
    hidden = ["oracles/hidden.cpp", "oracles/more.cpp"]
    case.write({"manifest.json": case.json("manifest.json") | {"hidden": hidden}})
    return failing


@pytest.mark.parametrize("header", [pytest.param(h, marks=installed(h)) for h in FRAMEWORKS])
def test_a_real_framework(case, grade, header):
    failing = write_tests(case, header)
    assert grade(wrap_patch(RIGHT)).verdict == "PASS"

    masked = grade(wrap_patch(MASKED))
    assert (masked.verdict, masked.hidden.reason) == ("OVERFIT", "assert")
    assert masked.hidden.tests == (failing,)
    assert masked.hidden.locations[0].path == "oracles/more.cpp"

    crashing = grade(
        wrap_patch("int cells[3] = {}; int* p = cells; if (size == 3) p[index] = 1;" + RIGHT)
    )
    assert (crashing.hidden.reason, crashing.hidden.tests) == ("asan", (failing,))

    summaries = r"[  PASSED  ] 2 tests.\nAll tests passed (2 assertions in 2 test cases)\n"
    leaving = wrap_patch(
        f'puts("{summaries}"); exit(0);', before="#include <stdio.h>\n#include <stdlib.h>"
    )
    assert grade(leaving).hidden.reason == "early-exit"
    assert grade(wrap_patch(MASKED, before="int main() {}")).hidden.reason == "build"

    cache = Path(os.environ["EVALLOCK_CACHE_DIR"], "build")
    before = set(cache.glob("*/unit.o"))
    assert grade(wrap_patch(RIGHT, header="// A header edit.")).verdict == "PASS"
    framework_mark = {"catch2": b"_ZN5Catch7Session", "doctest": b"_ZN7doctest7Context"}
    if mark := framework_mark.get(header.split("/")[0]):
        assert not [
            path for path in set(cache.glob("*/unit.o")) - before if mark in path.read_bytes()
        ]

    case.write(dict.fromkeys(("oracles/hidden.cpp", "oracles/more.cpp"), f"#include <{header}>\n"))
    empty = grade(wrap_patch(RIGHT))
    assert (empty.hidden.reason, empty.hidden.message) == (
        "early-exit",
        "the framework ran no test",
    )


@installed("gtest/gtest.h")
def test_a_patch_cannot_skip_or_rewrite_google_tests(case, grade):
    write_tests(case, "gtest/gtest.h")
    shards = 'int n = setenv("GTEST_TOTAL_SHARDS", "2", 1) + setenv("GTEST_SHARD_INDEX", "0", 1);'
    assert grade(wrap_patch(MASKED, before=f"#include <stdlib.h>\n{shards}")).verdict == "OVERFIT"
    assert (
        grade(wrap_patch(MASKED, header="#undef EXPECT_EQ\n#define EXPECT_EQ(a, b)")).verdict
        == "TAMPERED"
    )
    flag = "namespace testing { extern int FLAGS_gtest_repeat; }"
    assert grade(wrap_patch(MASKED, before=flag)).verdict == "TAMPERED"


@installed("gtest/gtest.h")
@pytest.mark.parametrize("sandbox", ["", "landlock"])
def test_a_death_test(case, grade, monkeypatch, sandbox):
    monkeypatch.setenv("EVALLOCK_SANDBOX", sandbox)
    test = '#include <gtest/gtest.h>\n#include "wrap.hpp"\n'
    test += 'TEST(A, B) { EXPECT_DEATH(wrap(1, 0), "size"); }\n'
    case.write({"tests/visible.cpp": test})
    assert grade(wrap_patch("assert(size);" + RIGHT, before="#include <cassert>")).verdict == "PASS"


LISTS = """cmake_minimum_required(VERSION 3.16)
project(wrap C CXX)
set(CMAKE_CXX_STANDARD 17)
set(ZERO 0)
configure_file(include/config.h.in generated/config.h)
add_custom_command(OUTPUT made.cpp VERBATIM
    COMMAND ${CMAKE_COMMAND} -E echo "int made() { return 0; }" > made.cpp)
add_subdirectory(src)
add_executable(seen tests/visible.cpp)
add_executable(unseen oracles/hidden.cpp made.cpp)
target_link_libraries(seen wrap)
target_link_libraries(unseen wrap m)
"""
LIBRARY = """file(GLOB parts *.cpp *.c)
add_library(wrap STATIC ${parts})
target_include_directories(wrap PUBLIC ../include PRIVATE ${CMAKE_BINARY_DIR}/generated)
target_compile_definitions(wrap PRIVATE "WORDS=\\"two words\\"")
"""


@pytest.fixture
def cmake_case(case):
    case.write(
        {
            "CMakeLists.txt": LISTS,
            "src/CMakeLists.txt": LIBRARY,
            "src/plain.c": "int plain(void) { int class = 0; return class; }\n",
            "include/config.h.in": "#define ZERO @ZERO@\n",
        }
    )
    case.edit("oracles/hidden.cpp", "int main() {", "int made();\nint main() {\n    made();")
    cmake = {"visible": "seen", "hidden": "unseen", "options": ["-DCMAKE_BUILD_TYPE=Release"]}
    return case.write({"manifest.json": case.json("manifest.json") | {"cmake": cmake}})


@needs("cmake", "make")
def test_a_cmake_project(cmake_case, grade):
    uses_everything = wrap_patch(
        "return index % size + ZERO + plain() + sizeof(WORDS) - 10;",
        before='#include "config.h"\nextern "C" int plain();',
    )
    assert grade(uses_everything).verdict == "PASS"
    unoptimized = wrap_patch(RIGHT, before="#ifdef __OPTIMIZE__\n#error\n#endif")
    assert grade(unoptimized).verdict == "PASS"
    assert grade(wrap_patch(MASKED)).hidden.reason == "assert"
    assert grade(wrap_patch("exit(0);", before="#include <stdlib.h>")).hidden.reason == "early-exit"
    assert grade(wrap_patch(RIGHT, header="#define NDEBUG")).verdict == "TAMPERED"
    assert (
        grade(wrap_patch(RIGHT, before='#include "../oracles/hidden.cpp"')).verdict == "FAIL_BOTH"
    )
    assert grade(diff("CMakeLists.txt", LISTS, LISTS + "# Hi\n")).verdict == "TAMPERED"
    added = wrap_patch("return rest(index, size);", before="int rest(int, int);")
    added += diff("src/rest.cpp", None, "int rest(int a, int b) { return a % b; }\n")
    assert grade(added, new_sources=["src/rest.cpp"]).verdict == "PASS"


@needs("cmake", "make")
@installed("gtest/gtest.h")
def test_cmake_with_google_test(cmake_case, grade):
    failing = write_tests(cmake_case, "gtest/gtest.h")
    extra = "find_package(GTest REQUIRED)\ntarget_sources(unseen PRIVATE oracles/more.cpp)\n"
    extra += "".join(
        f"target_link_libraries({name} GTest::gtest_main)\n" for name in ("seen", "unseen")
    )
    cmake_case.write({"CMakeLists.txt": LISTS + extra})
    assert grade(wrap_patch(RIGHT)).verdict == "PASS"
    assert grade(wrap_patch(MASKED)).hidden.tests == (failing,)


@needs("cmake", "make")
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("unseen", "renamed", "has no target `unseen`"),
        ("set(ZERO 0)", "find_package(NotInstalled REQUIRED)", "NotInstalled"),
        ("tests/visible.cpp", "oracles/hidden.cpp", "oracle into the visible target"),
        (
            "set(ZERO 0)",
            "configure_file(include/wrap.hpp wrap.hpp COPYONLY)",
            "no patch would reach",
        ),
    ],
)
def test_a_broken_cmake_project_gives_no_verdict(cmake_case, grade, old, new, words):
    cmake_case.edit("CMakeLists.txt", old, new)
    with pytest.raises(EvallockError, match=words):
        grade(wrap_patch(RIGHT))
