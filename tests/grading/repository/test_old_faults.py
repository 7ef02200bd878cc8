"""A sanitizer's report that is there with the fix and without costs no case, and hides no other."""

import time
from contextlib import closing
from threading import Event

import pytest

from evallock.errors import EvallockError
from evallock.grading import bundle_for
from evallock.grading.rehearsal import PublicCase, rehearse
from evallock.host.machine import Machine
from tests.tiny_library import CMAKE, MENDED, RIGHT, TinyLibrary, program, source

MAKEFILE = """\
test:
\tcc -Isrc src/calc.c tests/mid_test.c -o mid && ./mid
\tcc -Isrc src/calc.c tests/twice_test.c -o twice && ./twice
"""
HEADERS = "#include <stdlib.h>\n#include <string.h>"
FAULTS = {
    "leak": "for (int n = 0; n < 4; ++n) { static void* volatile p; p = malloc(9); p = 0; }",
    "ubsan": "volatile int {} = 2147483647; {} += 1;",
    "asan": "char* {} = calloc(2, 1); volatile char c = {}[2]; free({});",
}


def with_fault(kind, name, rest):
    return f"{FAULTS[kind].replace('{}', name)}\n    {rest}"


@pytest.mark.parametrize("kind", FAULTS)
def test_an_old_report_is_tolerated_and_a_new_one_is_not(folder, kind):
    def version(mid, before=""):
        return source(mid, with_fault(kind, "old", "return 2 * value;"), f"{HEADERS}{before}")

    files = version("return low + high / 2;") | {"Makefile": MAKEFILE}
    library = TinyLibrary(folder, files, reference=version("return low + (high - low) / 2;"))
    case = library.added()
    assert [name.partition(":")[0] for name in case["tolerated"]] == [kind]
    assert library.verdict(version(f"return {MENDED};", "\n\n/* Lines move. */")) == "PASS"
    grade = library.grade(version(with_fault(kind, "fresh", f"return {MENDED};")))
    assert (grade.verdict, grade.hidden.reason) == ("UNFIXED", kind)


def test_a_leak_that_the_reference_shares_needs_no_entry(folder):
    leaky = program("void* kept = malloc(9); return twice(4) != 8 || !kept;", HEADERS)
    library = TinyLibrary(
        folder, {"CMakeLists.txt": CMAKE, "tests/twice_test.c": leaky}
    ).with_case()
    assert library.verdict(RIGHT) == "PASS"
    grade = library.grade(source(twice=with_fault("leak", "", "return 2 * value;"), before=HEADERS))
    assert (grade.verdict, grade.hidden.reason) == ("BROKE_TESTS", "leak")


@pytest.mark.parametrize("ending", ["return 0;", "exit(0);"])
def test_one_more_leaked_block_fails_a_line_that_leaks_already(folder, ending):
    def version(blocks, mid=f"return {MENDED};"):
        leak = 'char* deep[40]; deep[0] = strdup("a text that passes through registers");'
        leaks = f"for (int n = 0; n < {blocks}; ++n) {{ {leak} strlen(deep[0]); }}"
        return source(mid, f"{leaks} return 2 * value;", HEADERS)

    test = {"tests/twice_test.c": program(f"if (twice(4) != 8) abort();\n{ending}", HEADERS)}
    files = version(1, "return low + high / 2;") | test | {"CMakeLists.txt": CMAKE}
    reference = version(1, "return low + (high - low) / 2;")
    library = TinyLibrary(folder, files, reference=reference).with_case()
    assert library.verdict(version(1)) == library.verdict(version(0)) == "PASS"
    shallow = source(twice="char* volatile p = malloc(9); p = 0; return 2 * value;", before=HEADERS)
    assert library.verdict(shallow) == "PASS"
    grade = library.grade(version(2))
    assert (grade.verdict, grade.hidden.reason) == ("BROKE_TESTS", "leak")


def test_a_number_of_leaks_that_varies_by_itself_is_not_the_fault_of_a_patch(folder):
    ticks = f"(now.tv_sec - {int(time.time())}) * 50 + now.tv_nsec / 20000000"
    body = "struct timespec now; timespec_get(&now, TIME_UTC);\n"
    body += f"for (long n = {ticks}; n >= 0; --n) if (!malloc(9)) return 1;"
    test = {"tests/twice_test.c": program(body, f"{HEADERS}\n#include <time.h>")}
    library = TinyLibrary(folder, {"CMakeLists.txt": CMAKE} | test).with_case()
    with pytest.raises(EvallockError, match="fails at times even with its reference fix"):
        library.grade(RIGHT)


def test_an_agent_is_not_shown_an_old_leak_as_its_failure(folder):
    """The hidden test has that leak on another line."""

    def leaky(check, before):
        return program(f"if (!malloc(9)) return 1;\n    return {check};", f"{HEADERS}{before}")

    files = {"CMakeLists.txt": CMAKE, "tests/mid_test.c": leaky("mid(0, 4) != 2", "")}
    library = TinyLibrary(folder, files, {"tests/mid_test.c": leaky("mid(2, 4) != 3", "\n\n")})
    assert library.added()["tolerated"]
    project = library.load()
    case = PublicCase(bundle_for(project, project.case("mid")), {}, author="agent")
    fresh = source(with_fault("leak", "", f"return {MENDED};"), before=HEADERS)
    with closing(Machine(sandbox=True, jobs=2)) as machine:
        results = [
            rehearse(machine, Event(), case, {x: y.encode() for x, y in changes.items()}, [])
            for changes in (RIGHT, fresh)
        ]
    assert [result.has_passed for result in results] == [True, False], results


def test_a_flood_of_old_leaks_hides_no_new_fault(folder):
    """Each of 3,000 stacks is a report of its own, after that of an old overrun."""
    leak = "static void* volatile p; p = malloc(9); p = 0;"
    flood = f"void leak(void) {{ {leak} }}\n#define A(x) x x x x x x x x x x\n"
    twice = with_fault("asan", "old", "A(A(A(leak(); leak(); leak();))) return 2 * value;")

    def version(mid):
        return source(mid, twice, f"{HEADERS}\n{flood}")

    test = program("return mid(10, 20) != 15 || twice(4) != 8;")
    files = version("return low + high / 2;") | {"Makefile": MAKEFILE}
    library = TinyLibrary(
        folder, files, {"tests/mid_test.c": test}, version("return low + (high - low) / 2;")
    )
    assert {name.partition(":")[0] for name in library.added()["tolerated"]} == {"asan", "leak"}
    grade = library.grade(version(with_fault("asan", "fresh", f"return {MENDED};")))
    assert (grade.verdict, grade.hidden.reason) == ("UNFIXED", "asan")
