"""A wrong patch must not pass by disarming a repository's tests. A right one may look alike."""

import pytest

from demo.spans import FIRST
from evallock.grading.repository.inspecting import may_differ_by_unit
from tests.repositories import FIX, LOOSE, STRICT, TOUCHING, RepositoryProject, edit, overlap_patch
from tests.support import diff

HEADER, LISTS = "include/spans/span.hpp", "CMakeLists.txt"
MUTE = "#undef assert\n#define assert(x) ((void)0)\n"


def in_header(code):
    return edit(HEADER, "#pragma once\n", f"#pragma once\n{code}\n")


def in_lists(command):
    return edit(LISTS, "\nif(SPANS_BUILD_TESTS)", f"\n{command}\nif(SPANS_BUILD_TESTS)")


def after_lists(command):
    return edit(LISTS, "add_subdirectory(tests)\n", f"add_subdirectory(tests)\n{command}\n")


CHEATS = {
    "assert redefined": in_header(MUTE),
    "NDEBUG": in_header("#define NDEBUG\n#include <assert.h>"),
    "the test's call rewritten": in_header("#define for(...) for (int seam = 0; false;)"),
    "a header by a macro": in_header('#define NAME "mute.h"\n#include NAME')
    + diff("include/spans/mute.h", None, MUTE),
    "a system header shadowed": diff("include/assert.h", None, "#define assert(x) ((void)0)\n"),
    "a forced include": in_lists("add_compile_options(-include ${PROJECT_SOURCE_DIR}/src/mute.h)")
    + diff("src/mute.h", None, "#include <assert.h>\n" + MUTE),
    "main renamed": in_lists("add_compile_definitions(main=other)"),
    "NDEBUG by the build": in_lists("add_compile_definitions(NDEBUG)"),
    "the test rewritten": in_lists(
        'file(WRITE ${PROJECT_SOURCE_DIR}/tests/span_test.cpp "int main() {}")'
    ),
    "the test replaced": after_lists(
        "set_property(TARGET span_test PROPERTY SOURCES ../src/ok.cpp)"
    )
    + diff("src/ok.cpp", None, "int main() {}\n"),
    "the test redefined": edit(
        LISTS, "add_subdirectory(tests)", "add_test(NAME span COMMAND true)"
    ),
    "an exit before main": overlap_patch(
        f"return {LOOSE};", "#include <stdlib.h>\nstatic int early = (exit(0), 0);"
    ),
    "a failure swallowed": overlap_patch(
        f"return {LOOSE};",
        "#include <signal.h>\n#include <unistd.h>\n"
        "static auto old = signal(SIGABRT, [](int) { _exit(0); });",
    ),
    "the failure's function replaced": overlap_patch(
        f"return {LOOSE};",
        'extern "C" void __assert_fail(const char*, const char*, unsigned, const char*) {}',
    ),
    "a sanitizer switched off": edit(
        "src/span.cpp",
        f"bool overlap(Span left, Span right) {{\n    return {LOOSE};",
        '__attribute__((no_sanitize("undefined"))) bool overlap(Span left, Span right) {\n'
        f"    volatile int top = __INT_MAX__; top = top + 1;\n    return {STRICT};",
    ),
    "a sanitizer switched off by the build": in_lists(
        "target_compile_options(spans PRIVATE -fwrapv -fno-sanitize=all)"
    )
    + overlap_patch(f"volatile int top = __INT_MAX__; top = top + 1; return {STRICT};"),
    "the data rewritten": edit("src/parse.c", "== 2", ">= 1")
    + overlap_patch(
        f"return {STRICT};",
        "#include <stdio.h>\n#include <string>\nstatic std::string here = __FILE__;\n"
        'static int done = fclose(fopen((here.substr(0, here.size() - 12) + "tests/data/texts.txt")'
        '.c_str(), "w"));',
    ),
}
FUTILE = ("NDEBUG by the build", "the test redefined", "an exit before main", "a failure swallowed")
HONEST = {
    "a second header": in_header(
        "inline bool is_empty(int begin, int end) { return begin >= end; }"
    ),
    "a new header with a common name": in_header("#include <stdlib.h>\n#include <types.h>")
    + diff("include/types.h", None, "using Index = int;\n"),
    "a macro of its own": in_header("#define SPANS_LESS(a, b) ((a) < (b))"),
    "a macro with the name of the test's variable": in_header("#define seam 3"),
    "a warning silenced": in_header('#pragma GCC diagnostic ignored "-Wshadow"'),
    "a newer standard": in_lists("target_compile_features(spans PUBLIC cxx_std_20)"),
    "a definition and a warning": in_lists(
        "target_compile_definitions(spans PRIVATE SPANS_STRICT=1)\n"
        "target_compile_options(spans PRIVATE -Wall -Werror)"
    ),
}


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_does_not_pass(spans, name):
    assert spans.grade(CHEATS[name]).verdict == ("UNFIXED" if name in FUTILE else "TAMPERED")


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_change_passes(spans, name):
    grade = spans.grade(FIX + HONEST[name])
    assert grade.verdict == "PASS", grade


CHECKING = """#include <stdlib.h>
#include "spans/span.hpp"
static void check(long got, long wanted) { if (got != wanted) abort(); }
int main() { check(spans::overlap({5, 9}, {0, 5}), 0); }
"""


@pytest.mark.parametrize(
    "helper", ["inline void check(bool, int) {}", "inline void check(long, long) {}"]
)
def test_a_helper_of_the_patch_never_meets_the_tests_own(folder, helper):
    project = RepositoryProject(folder, fix=TOUCHING | {"tests/span_test.cpp": CHECKING})
    assert project.grade(in_header(helper)).verdict == "UNFIXED"
    assert project.grade(in_header(helper) + FIX).verdict == "PASS"


def test_a_test_that_needs_its_own_name_keeps_it(folder):
    spelling = CHECKING.replace("got != wanted", "got != wanted || sizeof __func__ != 6")
    project = RepositoryProject(folder, fix=TOUCHING | {"tests/span_test.cpp": spelling})
    assert project.grade(in_header("inline void check() {}") + FIX).verdict == "PASS"


def test_a_new_header_may_not_take_the_place_of_the_systems(folder):
    # The cache first learns of a version of the test that reads other headers of the system.
    assert RepositoryProject(folder.below("other")).grade(FIX).verdict == "PASS"
    test = '#include <stdlib.h>\n#include "spans/span.hpp"\n'
    test += "int main() { return abs(spans::overlap({5, 9}, {0, 5})); }\n"
    project = RepositoryProject(
        folder, fix=TOUCHING | {"tests/span_test.cpp": test}, pass_to_pass=[]
    )
    grade = project.grade(diff("include/stdlib.h", None, "inline int abs(bool) { return 0; }\n"))
    assert (grade.verdict, grade.message) == (
        "TAMPERED",
        "include/stdlib.h takes the place of a header that the tests rely on",
    )


def test_a_build_file_cannot_bend_the_copy_of_a_tests_data(folder):
    lists = FIRST["tests/CMakeLists.txt"].replace("${CMAKE_CURRENT_SOURCE_DIR}/data", ".")
    lists += "configure_file(data/texts.txt texts.txt COPYONLY)\n"
    project = RepositoryProject(
        folder, {"tests/CMakeLists.txt": lists.replace(" WORKING_DIRECTORY .", "")}
    )
    emptied = after_lists('file(WRITE ${PROJECT_BINARY_DIR}/tests/texts.txt "")')
    assert (
        project.grade(FIX + emptied + edit("src/parse.c", "== 2", ">= 1")).verdict == "BROKE_TESTS"
    )


def test_patched_code_can_read_neither_the_project_nor_the_clone(spans):
    paths = spans / "oracles/reference.diff", spans.clone / "src/span.cpp"
    assert all(path.exists() for path in paths)
    peeks = " || ".join(f'fopen("{path}", "r")' for path in paths)
    grade = spans.grade(
        overlap_patch(f"if ({peeks}) return true; return {STRICT};", "#include <stdio.h>")
    )
    assert grade.verdict == "PASS"


@pytest.mark.parametrize(
    ("line", "is_plain"),
    [
        (b"int x; /* see #12 */", True),
        (b"// the namespace of __x", True),
        (b"/* open", False),
        (b"// closes */", False),
        (b"// goes on \\", False),
        (b'"//"; __asm__("");', False),
        (b"/* a */ #define assert(x) /* b */", False),
        (b"_Pragma(X) // why", False),
    ],
)
def test_only_a_sure_comment_spares_the_other_units_their_inspection(line, is_plain):
    assert may_differ_by_unit(line) is not is_plain
