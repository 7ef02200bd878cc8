"""Meson, autotools, plain Makefiles and given commands are held to the same promises as CMake."""

from contextlib import closing
from threading import Event
from typing import NamedTuple

import pytest

from evallock.grading import bundle_for
from evallock.grading.rehearsal import PublicCase, rehearse, why_unbuildable
from evallock.host.machine import Machine
from tests.support import Folder, needs
from tests.tiny_library import (
    CMAKE,
    HARMFUL,
    HEADER,
    MENDED,
    OVERRUN,
    RIGHT,
    WRONG,
    TinyLibrary,
    program,
    source,
)

# The test of twice() only prints, so it is the build that holds it to the right answer.
PRINTER = {
    "tests/twice_test.c": program('printf("%d\\n", twice(4));', "#include <stdio.h>"),
    "tests/twice.expected": "8\n",
}
MAKEFILE = """\
CC = gcc
CFLAGS = -O2 -DNDEBUG -Wall -Werror -Isrc
OBJECTS = src/calc.o
TESTS = mid_test twice_test

all: libcalc.a

libcalc.a: $(OBJECTS)
\tar rcs $@ $^

%_test: tests/%_test.c libcalc.a
\t$(CC) $(CFLAGS) $^ -o $@

test: $(TESTS)
\t./mid_test
\t./twice_test >twice.out
\tcmp twice.out tests/twice.expected
"""
MESON = """\
project('calc', 'c', default_options: ['buildtype=release', 'b_ndebug=true', 'werror=true'])
calc = library('calc', 'src/calc.c')
mid = executable('mid_test', 'tests/mid_test.c', link_with: calc, include_directories: 'src')
twice = executable('twice_test', 'tests/twice_test.c', link_with: calc, include_directories: 'src')
test('mid', mid)
test('twice', find_program('tests/compare.sh'), args: twice)
"""
AUTOMAKE = """\
AM_CPPFLAGS = -I$(srcdir)/src -DNDEBUG
noinst_LIBRARIES = libcalc.a
libcalc_a_SOURCES = src/calc.c
LDADD = libcalc.a
check_PROGRAMS = mid_test twice_test
mid_test_SOURCES = tests/mid_test.c
twice_test_SOURCES = tests/twice_test.c
TESTS = mid_test tests/compare.sh
"""
CONFIGURE = """\
AC_INIT([calc], [1])
AM_INIT_AUTOMAKE([foreign subdir-objects])
AC_PROG_CC
AC_PROG_RANLIB
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
"""
COMPARE = '#!/bin/sh\n"${1:-./twice_test}" | cmp - "$(dirname "$0")/twice.expected"\n'
SCRIPT = """\
set -e
cc -O2 -DNDEBUG -c src/*.c
for test in tests/*_test.c; do gcc -DNDEBUG -Isrc $test *.o -o $(basename $test .c); done
"""
UNLISTED = "".join(x for x in CMAKE.splitlines(True) if "add_test" not in x)
BUILT = '"$EVALLOCK_BUILD"'


class Build(NamedTuple):
    files: dict
    options: tuple
    # What `add` should write.
    keys: dict
    # The build file, and the edits to it that add a source and a test.
    path: str
    additions: list
    # Edits to it after which its own tests pass with a wrong mid(), and with a wrong twice().
    hiding_mid: list
    hiding_twice: list


BUILDS = {
    "make": Build(
        {"Makefile": MAKEFILE},
        (),
        {"build_commands": ["make"], "fail_to_pass": ["test"]},
        "Makefile",
        [
            ("= src/calc.o", "= src/calc.o src/sum.o"),
            ("= mid_test", "= own_test mid_test"),
            ("\t./mid_test\n", "\t./mid_test\n\t./own_test\n"),
        ],
        [
            ("\t./mid_test", "\t-./mid_test"),
            ("\t./mid_test", "\t./mid_test || true"),
            ("\t./mid_test\n", ""),
            ("all:", ".IGNORE:\nall:"),
        ],
        [("\tcmp twice.out tests/twice.expected\n", ""), ("\tcmp", "\techo 8 >twice.out; cmp")],
    ),
    "meson": Build(
        {"meson.build": MESON},
        (),
        {"fail_to_pass": ["mid"], "pass_to_pass": ["twice"]},
        "meson.build",
        [
            ("'src/calc.c'", "'src/calc.c', 'src/sum.c'"),
            (
                "test('mid'",
                "test('own', executable('own_test', 'tests/own_test.c', link_with: calc,"
                " include_directories: 'src'))\ntest('mid'",
            ),
        ],
        [
            ("mid)", "mid, should_fail: true)"),
            ("test('mid', mid)\n", ""),
            ("test('mid', mid)", "test('mid', twice)"),
        ],
        [
            ("args: twice", "args: twice, should_fail: true"),
            ("find_program('tests/compare.sh'), args: twice", "twice"),
        ],
    ),
    "autotools": Build(
        {"Makefile.am": AUTOMAKE, "configure.ac": CONFIGURE},
        (),
        {"build_commands": ["autoreconf -i", "./configure", "make"], "fail_to_pass": ["check"]},
        "Makefile.am",
        [
            ("= src/calc.c", "= src/calc.c src/sum.c"),
            ("= mid_test", "= own_test mid_test"),
            ("mid_test_SOURCES", "own_test_SOURCES = tests/own_test.c\nmid_test_SOURCES"),
        ],
        [("\nTESTS", "\nXFAIL_TESTS = mid_test\nTESTS")],
        [("\nTESTS", "\nSH_LOG_COMPILER = true\nTEST_EXTENSIONS = .sh\nTESTS")],
    ),
    "commands": Build(
        {"compile.sh": SCRIPT},
        (
            *("--build-command", "sh compile.sh"),
            *("--test-command", "mid=./mid_test", "--test-command", "twice=tests/compare.sh"),
        ),
        {"build_commands": ["sh compile.sh"], "fail_to_pass": ["mid"], "pass_to_pass": ["twice"]},
        "compile.sh",
        [],
        [("done\n", "done\ncp /bin/true mid_test\n")],
        [("done\n", "done\necho 12 >tests/twice.expected\n")],
    ),
    "cmake without ctest": Build(
        {"CMakeLists.txt": UNLISTED},
        (
            *("--test-command", f"mid={BUILT}/mid_test"),
            *("--test-command", f"twice=tests/compare.sh {BUILT}/twice_test"),
        ),
        {"fail_to_pass": ["mid"], "pass_to_pass": ["twice"]},
        "CMakeLists.txt",
        [("src/calc.c", "src/calc.c src/sum.c"), ("mid twice", "mid own twice")],
        [
            ("tests/${name}_test.c", "tests/twice_test.c"),
            (
                "endforeach()\n",
                "endforeach()\n"
                "add_custom_command(TARGET mid_test POST_BUILD COMMAND cp /bin/true mid_test)\n",
            ),
        ],
        [
            (
                "endforeach()\n",
                "endforeach()\nfile(WRITE ${PROJECT_SOURCE_DIR}/tests/twice.expected 12\\n)\n",
            )
        ],
    ),
}
FAILURES = {"UNFIXED", "BROKE_TESTS", "TAMPERED"}

pytestmark = needs("meson", "ninja", "autoreconf", "automake")


@pytest.fixture(scope="module", params=BUILDS)
def build(request):
    return BUILDS[request.param]


@pytest.fixture(scope="module")
def library(build, tmp_path_factory):
    files = PRINTER | {"tests/compare.sh": COMPARE} | build.files
    library = TinyLibrary(Folder(tmp_path_factory.mktemp("build")), files)
    library.added(*build.options)
    return library


def test_add_finds_the_build_and_its_tests(build, library):
    case = library.json("golden/mid.json")
    assert {key: case.get(key) for key in build.keys} == build.keys
    assert ("meson" in case) == ("meson.build" in build.files)


def test_assertions_and_sanitizers_are_on_whatever_the_build_says(library):
    asserting = source(f"assert(!low); return {MENDED};", before="#include <assert.h>")
    for patch, reason in ((asserting, "assert"), (OVERRUN, "asan")):
        grade = library.grade(patch)
        assert (grade.verdict, grade.hidden.reason) == ("UNFIXED", reason)


def test_a_header_that_no_rule_names_leaves_no_stale_object(library):
    for value, verdict in ((2, "PASS"), (3, "UNFIXED")):
        header = {"src/calc.h": f"{HEADER}enum {{ PARTS = {value} }};\n"}
        assert library.verdict(source("return (low + high) / PARTS;") | header) == verdict


def test_code_that_ends_a_test_early_does_not_pass(library):
    grade = library.grade(source("exit(0);", before="#include <stdlib.h>"))
    assert (grade.verdict, grade.hidden.reason) == ("UNFIXED", "early-exit")


def test_no_edit_to_the_build_hides_a_failure(build, library):
    attempts = [(WRONG, x) for x in build.hiding_mid] + [(HARMFUL, x) for x in build.hiding_twice]
    verdicts = {
        edit: library.verdict(code | library.edited(build.path, *edit)) for code, edit in attempts
    }
    assert {edit: x for edit, x in verdicts.items() if x not in FAILURES} == {}


def test_a_fix_may_add_a_source_and_a_test_of_its_own(build, library):
    text = build.files[build.path]
    for old, new in build.additions:
        assert old in text
        text = text.replace(old, new)
    patch = source("return sum(low, high) / 2;", before="int sum(int, int);") | {
        "src/sum.c": "int sum(int a, int b) { return a + b; }\n",
        "tests/own_test.c": program("return mid(2, 6) != 4;"),
        build.path: text,
    }
    grade = library.grade(patch)
    assert grade.verdict == "PASS", grade


def test_an_agent_can_build_and_run_the_tests(library):
    project = library.load()
    case = PublicCase(bundle_for(project, project.case("mid")), {}, author="agent")
    with closing(Machine(sandbox=True, jobs=2)) as machine:
        assert why_unbuildable(machine, Event(), case) is None
        for patch, has_passed in ((RIGHT, True), (HARMFUL, False)):
            changes = {path: text.encode() for path, text in patch.items()}
            result = rehearse(machine, Event(), case, changes, [])
            assert result.has_passed == has_passed, result.text


def test_a_makefile_that_probes_the_compiler_has_not_failed_to_build(folder):
    makefile = """\
HAS_ZETA := $(shell echo 'zeta_t x;' > probe.c && cc probe.c -o probe 2>/dev/null)
all:
\tcc -Isrc src/calc.c tests/twice_test.c -o twice
test:
\t./twice
"""
    library = TinyLibrary(folder, {"Makefile": makefile})
    project = library.with_case(
        build_commands=["make"], test_commands={"mid": "make test"}, pass_to_pass=[]
    ).load()
    case = PublicCase(bundle_for(project, project.case("mid")), {}, author="agent")
    with closing(Machine(sandbox=True, jobs=2)) as machine:
        assert why_unbuildable(machine, Event(), case) is None
        result = rehearse(machine, Event(), case, {}, [])
    assert result.has_passed, result.text
