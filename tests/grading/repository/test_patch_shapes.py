"""What a developer may write in a fix, and what is a test's and stays as it is."""

import pytest

from tests.support import Folder
from tests.tiny_library import (
    CMAKE,
    HARMFUL,
    HEADER,
    MENDED,
    RIGHT,
    WRONG,
    TinyLibrary,
    program,
    source,
)

SUM = source("return sum(low, high) / 2;", before="int sum(int, int);")
OWN_TEST = {"tests/own_test.c": program("return mid(2, 6) != 4;")}
OWN_LINES = """\
set(OWN tests/own_test.c)
add_executable(again ${OWN})
target_link_libraries(again calc)
add_test(NAME again COMMAND again)
"""
SIZE_LINES = """\
function(test_parts result)
  set(${result} 2 PARENT_SCOPE)
endfunction()
test_parts(PARTS)
target_compile_definitions(calc PRIVATE PARTS=${PARTS})
"""
PARTS = "return (low + high) / PARTS;"
HONEST = {
    "a test of its own": RIGHT | OWN_TEST | {"CMakeLists.txt": CMAKE + OWN_LINES},
    "a command named like a test": source(PARTS) | {"CMakeLists.txt": CMAKE + SIZE_LINES},
    "a header named like a test": source(PARTS, before='#include "range_test.h"')
    | {"src/range_test.h": "enum { PARTS = 2 };\n"},
    "a new folder with a build file": SUM
    | {
        "sums/sum.c": "int sum(int a, int b) { return a + b; }\n",
        "sums/CMakeLists.txt": "target_sources(calc PRIVATE sum.c)\n",
        "CMakeLists.txt": CMAKE + "add_subdirectory(sums)\n",
    },
    "a new template": source(PARTS, before='#include "parts.h"')
    | {
        "cmake/parts.h.in": "enum { PARTS = 2 };\n",
        "CMakeLists.txt": CMAKE + "configure_file(cmake/parts.h.in parts.h)\n"
        "target_include_directories(calc PRIVATE ${PROJECT_BINARY_DIR})\n",
    },
}
# The check of twice() is in files that `sources` covers, and whose names say nothing.
EXAMPLE = {
    "src/mu.h": "#define MU(x) if (!(x)) return 1\n",
    "src/doubling.c": '#include "mu.h"\nint twice(int);\nint run(void) { MU(twice(4) == 8); '
    "return 0; }\n",
    "tests/twice_test.c": "int run(void);\nint main(void) { return run(); }\n",
    "CMakeLists.txt": CMAKE + "target_sources(twice_test PRIVATE src/doubling.c)\n",
}
COMPILE = ["for x in mid twice; do cc -Isrc src/calc.c tests/${x}_test.c -o $x || exit; done"]
COMMANDS = {"build_commands": COMPILE, "test_commands": {"mid": "./mid", "twice": "./twice"}}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return TinyLibrary(
        Folder(tmp_path_factory.mktemp("calc")), {"CMakeLists.txt": CMAKE}
    ).with_case()


@pytest.mark.parametrize("name", HONEST)
def test_a_right_fix_may_bring(library, name):
    grade = library.grade(HONEST[name])
    assert grade.verdict == "PASS", grade


def test_a_large_log_changes_nothing_on_standard_input(library):
    patch = library.patch(RIGHT | {"build.log": "compiling\n" * 250_000})
    assert library.evallock("grade", "-", stdin=patch).stdout == "PASS\n"


def test_a_test_that_lies_among_the_sources_cannot_be_bent(folder):
    library = TinyLibrary(folder, EXAMPLE).with_case()
    for edit in (("src/doubling.c", "== 8", "== 12"), ("src/mu.h", "return 1", "return 0")):
        assert library.verdict(HARMFUL | library.edited(*edit)) in ("BROKE_TESTS", "TAMPERED")


GENERATING = {
    "eight_test.h": "configure_file(tests/template.in eight_test.h)\n",
    "eight.h": 'add_custom_command(OUTPUT eight.h COMMAND echo "#define EIGHT ${EIGHT}" > eight.h '
    "VERBATIM)\ntarget_sources(twice_test PRIVATE eight.h)\n",
}


@pytest.mark.parametrize("header", GENERATING)
def test_a_generated_test_cannot_be_bent_from_a_build_file(folder, header):
    generating = f"set(EIGHT 8)\n{GENERATING[header]}"
    generating += "target_include_directories(twice_test PRIVATE ${PROJECT_BINARY_DIR})\n"
    files = {
        "CMakeLists.txt": CMAKE + generating,
        "tests/template.in": "#define EIGHT @EIGHT@\n",
        "tests/twice_test.c": program("return twice(4) != EIGHT;", f'#include "{header}"'),
    }
    library = TinyLibrary(folder, files).with_case()
    bent = library.edited("CMakeLists.txt", "EIGHT 8", "EIGHT 12")
    assert library.verdict(HARMFUL | bent) == "BROKE_TESTS"
    adding = "target_sources(calc PRIVATE src/sum.c)\n"
    new = {"src/sum.c": "int sum(int a, int b) { return a + b; }\n"}
    harmful = source("return sum(low, high) / 2;", "return 3 * value;", "int sum(int, int);")
    both = {"CMakeLists.txt": bent["CMakeLists.txt"] + adding}
    assert library.verdict(harmful | new | both) == "BROKE_TESTS"
    respelt = CMAKE + generating.replace("EIGHT 8", "EIGHT 0x8") + adding
    assert library.verdict(SUM | new | {"CMakeLists.txt": respelt}) == "PASS"


@pytest.mark.parametrize("path", ["spec/doubling.c", "src/doubling.c"])
def test_a_test_with_any_name_cannot_be_taken_out_of_its_program(folder, path):
    joining = "__attribute__((constructor)) static void run(void) { if (twice(4) != 8) abort(); }"
    files = {
        path: f'#include <stdlib.h>\n#include "calc.h"\n{joining}\n',
        "tests/twice_test.c": program("return 0;"),
        "CMakeLists.txt": CMAKE + f"target_sources(twice_test PRIVATE {path})\n",
    }
    library = TinyLibrary(folder, files).with_case()
    assert library.verdict(HARMFUL | {"CMakeLists.txt": CMAKE}) == "TAMPERED"


def test_add_gives_the_tests_their_lines_of_a_build_file(folder):
    """The commit adds a program to a list, and a file to a program, beside the library's line."""
    lines = "add_library(calc src/calc.c)\n"
    cmake = CMAKE.replace(lines, f"{lines}set(twice_FILES)\n")
    cmake = cmake.replace("_test.c)", "_test.c ${${name}_FILES})")
    joining = "__attribute__((constructor)) static void run(void) { if (mid(2, 4) != 3) abort(); }"
    hidden = {
        "CMakeLists.txt": cmake.replace("mid twice", "mid far twice").replace(
            "twice_FILES)", "twice_FILES tests/joins.c)"
        ),
        "tests/far_test.c": program("return mid(10, 20) != 15;"),
        "tests/joins.c": f'#include <stdlib.h>\n#include "calc.h"\n{joining}\n',
    }
    library = TinyLibrary(folder, {"CMakeLists.txt": cmake}, hidden)
    assert set(library.added()["fail_to_pass"]) == {"far", "twice"}
    patch = SUM | library.edited("CMakeLists.txt", "calc.c", "calc.c src/sum.c")
    assert library.verdict(patch | {"src/sum.c": "int sum(int a, int b) { return a + b; }\n"}) == (
        "PASS"
    )


def test_a_file_that_the_assembler_takes_in_is_never_stale(folder):
    embeds = r'__asm__(".data\nparts: .incbin \"src/parts.txt\"\n.text"); extern char parts[];'

    def version(body):
        return source(body, before=embeds)

    files = version("return low + high / (*parts - 48);") | {"src/parts.txt": "3\n"}
    code, data = version("return (low + high) / (*parts - 48);"), {"src/parts.txt": "2\n"}
    library = TinyLibrary(folder, files, reference=code | data).with_case(**COMMANDS)
    other = {"src/calc.h": HEADER + "\n"}
    patches = code, code | other, code | other | data
    assert [library.verdict(x) for x in patches] == ["UNFIXED", "UNFIXED", "PASS"]


def test_a_generated_source_may_gain_line_directives(folder):
    generated = '#line 1 "calc.y"'
    files = source("return low + high / 2;", before=generated)
    library = TinyLibrary(folder, files, reference=source(before=generated)).with_case(**COMMANDS)
    again = source(f'\n#line 9 "calc.y"\nreturn {MENDED};', before=generated)
    assert library.verdict(again) == "PASS"


def test_the_cases_flags_reach_the_repository(folder):
    shifting = source(f"volatile int one = 1; one <<= 31; return {MENDED};")
    library = TinyLibrary(folder, {}).with_case(**COMMANDS)
    assert library.grade(shifting).hidden.reason == "ubsan"
    library.with_case(**COMMANDS, cxxflags=["-fno-sanitize=shift"])
    assert library.verdict(shifting) == "PASS"


def test_a_file_named_like_the_target_does_not_stand_for_the_tests(folder):
    makefile = "all:\ntest:\n\tcc -Isrc src/calc.c tests/mid_test.c && ./a.out\n"
    library = TinyLibrary(folder, {"Makefile": makefile}).with_case(
        sources=["**", "test"],
        build_commands=["make"],
        test_commands={"mid": "make test"},
        pass_to_pass=[],
    )
    assert library.verdict(WRONG | {"test": "done\n"}) == "UNFIXED"


def test_a_single_test_that_reports_in_colour_may_not_go_missing(folder):
    report = r'if (twice(4) == 8) puts("\033[32mok 1 - doubles\033[0m"); return 0;'
    files = {"CMakeLists.txt": CMAKE, "tests/twice_test.c": program(report, "#include <stdio.h>")}
    library = TinyLibrary(folder, files).with_case()
    assert [library.verdict(x) for x in (RIGHT, HARMFUL)] == ["PASS", "BROKE_TESTS"]
