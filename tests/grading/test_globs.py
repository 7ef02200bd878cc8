"""Globs, `show` and `outside` in an ordinary case."""

import pytest

from tests.support import CASE, FILES, MASKED, RIGHT, diff, needs, wrap_patch

pytestmark = needs("g++")
GLOBS = ["include/**", "src/**"]
NOTES = diff("NOTES.md", None, "I mended it.\n")


def in_new_files(body, header="src/detail/types.h"):
    """`types.h` is also the name of a system header, which this one does not hide."""
    include = f'#include "{header.partition("/")[2]}"'
    return (
        wrap_patch("return modulo(index, size);", before=include)
        + diff(header, None, "int modulo(int index, int size);\n")
        + diff("src/modulo.cpp", None, f"int modulo(int index, int size) {{ {body} }}\n")
    )


@pytest.mark.parametrize(("body", "verdict"), [(RIGHT, "PASS"), (MASKED, "OVERFIT")])
def test_a_patch_may_create_files_under_a_glob(grade, body, verdict):
    assert grade(in_new_files(body), sources=GLOBS).verdict == verdict


def test_a_new_header_that_the_tests_read_may_share_a_system_headers_name(grade):
    patch = wrap_patch(RIGHT, header='#include "types.h"') + diff("include/types.h", None, "//\n")
    assert grade(patch, sources=GLOBS).verdict == "PASS"
    assert grade(patch.replace("+//", "+#error"), sources=GLOBS).verdict == "FAIL_BOTH"


def test_a_reference_that_creates_files_clears_the_case(grade, case):
    case.write({"fix.diff": in_new_files(RIGHT)})
    canaries = [{"patch": "fix.diff", "expect": "PASS"}]
    assert grade(wrap_patch("return;"), sources=GLOBS, canaries=canaries).verdict == "FAIL_BOTH"


def test_cmake_builds_a_new_file_that_its_own_glob_finds(grade, case):
    build = (
        "cmake_minimum_required(VERSION 3.16)\nproject(wrap CXX)\nfile(GLOB code src/*.cpp)\n"
        "include_directories(include)\nadd_executable(oracle oracles/hidden.cpp ${code})\n"
    )
    case.write({"CMakeLists.txt": build})
    keys = {"sources": GLOBS, "visible": None, "cmake": {"hidden": "oracle"}}
    assert grade(in_new_files(RIGHT), **keys).verdict == "PASS"


@pytest.mark.parametrize("path", ["include/expected.hpp", "include/deque", "src/sub/deque"])
def test_a_new_file_cannot_stand_in_for_a_header_of_the_tests(grade, case, each_compiler, path):
    oracle = (
        '#include "wrap.hpp"\n#include <expected.hpp>\n#include <deque>\n'
        "int main() { return wrap(9, 4) != expected * (int)std::deque<int>(1).size(); }\n"
    )
    case.write({"oracles/hidden.cpp": oracle, "lib/expected.hpp": "const int expected = 1;\n"})
    forged = "namespace std { template <class> struct deque { deque(int) {} int size(); }; }"
    patch = diff(path, None, f"{forged if 'deque' in path else 'const int expected = 9;'}\n")
    graded = grade(patch, sources=GLOBS, visible=None, include_dirs=["lib"])
    assert graded.verdict == "TAMPERED"
    assert "takes the place of a header" in graded.message


@pytest.mark.parametrize(
    "extra",
    [
        NOTES,
        diff("src/CMakeLists.txt", None, "project(x)\n"),
        diff("src/wrap_test.cpp", None, "int main() {}\n"),
        diff("tests/visible.cpp", FILES["tests/visible.cpp"], "int main() {}\n"),
    ],
    ids=["notes", "build file", "new test", "visible test"],
)
def test_an_edit_outside_is_tampering_or_dropped(grade, extra):
    sources = [*GLOBS, "tests/*.hpp"]
    assert grade(wrap_patch(RIGHT) + extra, sources=sources).verdict == "TAMPERED"
    dropped = grade(wrap_patch(RIGHT) + extra, outside="drop")
    assert (dropped.verdict, len(dropped.dropped)) == ("PASS", 1)


def test_a_source_that_is_not_shown_may_still_be_changed(grade):
    assert grade(wrap_patch(RIGHT), show=["include/wrap.hpp"]).verdict == "PASS"


def test_the_case_is_told_from_a_glob(project):
    other = CASE | {"id": "other", "sources": ["other/a.cpp"]}
    project.write({"golden/wrap.json": CASE | {"sources": GLOBS}, "golden/other.json": other})
    project.write({"other/a.cpp": "\n", "fix.diff": in_new_files(RIGHT)})
    assert project.evallock("grade", "fix.diff").stdout == "PASS\n"
