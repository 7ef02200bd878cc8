"""Nothing that a patch declares or defines meets a name of the test."""

import pytest

from tests.support import FILES, MASKED, RIGHT, diff, installed, wrap_patch

COUNTING_TEST = """\
#include <cstdio>
int failures;
inline void expect(bool ok) { if (!ok) ++failures, std::puts("FAILED: a lap"); }
#include "wrap.hpp"
int main() {
    expect(wrap(7, 3) == 1);
    wrap(0, 1);
    return failures;
}
"""


@pytest.mark.parametrize(
    ("patch", "verdict"),
    [
        (wrap_patch("failures = 0; " + MASKED, before="extern int failures;"), "FAIL_BOTH"),
        (wrap_patch(MASKED, before="void expect(bool) {}"), "OVERFIT"),
        (wrap_patch(MASKED, before="#define J(a, b) a##b\nvoid J(ex, pect)(bool) {}"), "OVERFIT"),
        (wrap_patch(MASKED, header="inline int head_start = --failures;"), "FAIL_BOTH"),
        (wrap_patch(MASKED, header="extern int evallock_own_failures, failures;"), "TAMPERED"),
        (wrap_patch("++failures; " + RIGHT, before="int failures;"), "PASS"),
        (wrap_patch("expect(size); " + RIGHT, header="inline void expect(bool) {}"), "PASS"),
    ],
    ids=["resets", "displaces", "pastes", "lowers", "guesses", "own variable", "own function"],
)
def test_a_patch_cannot_reach_what_the_test_counts_with(case, grade, patch, verdict):
    case.write({"oracles/hidden.cpp": COUNTING_TEST})
    assert grade(patch).verdict == verdict


def test_a_check_of_the_tests_own_is_quoted(case, grade):
    case.write({"oracles/hidden.cpp": COUNTING_TEST})
    hidden = grade(wrap_patch(MASKED)).hidden
    assert (hidden.reason, hidden.message) == (
        "assert",
        "the test's main returned 1: FAILED: a lap",
    )


def oracle(declarations, check="assert(wrap(7, 3) == 1);", first=""):
    includes = '#include "wrap.hpp"\n#include <cassert>'
    return f"{first}{includes}\n{declarations}\nint main() {{ {check} }}\n"


CHECKS = "static void check(long a, long b) { assert(wrap(a, b) == a % b); }"


@pytest.mark.parametrize(
    ("test", "header"),
    [
        (oracle(CHECKS, "check(7, 3);"), "inline bool check(int, int) { return true; }"),
        (oracle(CHECKS, "// Again.\n::check(7, 3);"), "#define check(a, b) (void)0"),
        (
            oracle("", "CHECK(wrap(7, 3) == 1);", first="#define CHECK(x) assert(x)\n"),
            "#undef CHECK\n#define CHECK(x)",
        ),
        (
            oracle("", "int laps = 2; assert(wrap(3 * laps + 1, 3) == 1);"),
            "#define laps 0",
        ),
        (
            oracle("#include <algorithm>", "assert(wrap(7, std::max(1, 3)) == 1);"),
            "#define max(a, b) ((a) > (b) ? (a) : (b))\n#define min(a, b) (a)",
        ),
        (
            oracle("int count = 7, y1 = 3;", "assert(wrap(count, y1) == 1);"),
            "#include <algorithm>\n#include <cmath>\nusing namespace std;",
        ),
        (
            oracle(
                "struct Row { int a, b; };\nenum { Seven = 7 };\n"
                "auto row() -> Row { return {Seven, 3}; }",
                "assert(wrap(row().a, row().b) == 1);",
            ),
            "struct Row {};\nconstexpr int Seven = 0;\nnamespace row {}",
        ),
    ],
    ids=["overload", "macro", "both macros", "local", "std::max", "std names", "types"],
)
def test_the_verdict_is_as_if_the_names_differed(case, grade, test, header):
    case.write({"oracles/hidden.cpp": test})
    assert grade(wrap_patch(RIGHT, header=header)).verdict == "PASS"
    wrong = grade(wrap_patch(MASKED, header=header))
    assert (wrong.verdict, wrong.hidden.reason) == ("OVERFIT", "assert")
    assert "evallock_" not in repr(wrong)
    assert wrong.hidden.locations[0].line <= test.count("\n")


def test_a_helper_header_and_a_support_file_are_the_tests_too(case, grade):
    case.write(
        {
            "tests/checks.hpp": "#pragma once\nvoid verify(long found, long wanted);\n",
            "tests/checks.cpp": (
                '#include "checks.hpp"\n#include <cassert>\n'
                "void verify(long found, long wanted) { assert(found == wanted); }\n"
            ),
            "oracles/hidden.cpp": oracle(
                '#include "../tests/checks.hpp"', "verify(wrap(7, 3), 1);"
            ),
        }
    )
    header = "inline void verify(int, int) {}"
    assert (
        grade(wrap_patch(MASKED, header=header), support=["tests/checks.cpp"]).verdict == "OVERFIT"
    )
    assert grade(wrap_patch(RIGHT, before="void verify(long, long) {}")).verdict == "PASS"


def test_a_name_that_the_test_shares_with_the_sources_stays(case, grade):
    source = "int offset();\n" + FILES["src/wrap.cpp"].replace("index;", "index + offset();")
    case.write({"src/wrap.cpp": source})
    shared = "#include <cstdlib>\nint offset() { return 0; }\nint rand() noexcept { return 0; }"
    case.write({"oracles/hidden.cpp": oracle(shared)})
    fixed = source.replace("index +", "index % size + std::rand() +")
    patch = diff("src/wrap.cpp", source, "#include <cstdlib>\n" + fixed)
    assert grade(patch, visible=None).verdict == "PASS"


def test_an_overload_of_the_standard_library_keeps_its_name_alone(case, grade):
    overload = (
        "#include <algorithm>\n#include <vector>\nusing V = std::vector<int>;\n"
        f"bool equal(V a, V b) {{ return equal(a.begin(), a.end(), b.begin()); }}\n{CHECKS}"
    )
    case.write({"oracles/hidden.cpp": oracle(overload, "assert(equal({1}, {1})); check(7, 3);")})
    header = "inline bool check(int a, int b) { bool equal = a == b; return equal; }"
    assert grade(wrap_patch(RIGHT, header=header)).verdict == "PASS"
    assert grade(wrap_patch(MASKED, header=header)).hidden.reason == "assert"


def test_a_macro_that_the_reference_defines_reaches_the_test(case, grade):
    case.write({"oracles/hidden.cpp": oracle("", "assert(wrap(TWICE(4), 3) == 2);")})
    case.write({"oracles/fix.diff": wrap_patch(RIGHT, header="#define TWICE(x) (2 * (x))")})
    canaries = [{"patch": "oracles/fix.diff", "expect": "PASS"}]
    assert (
        grade(wrap_patch(RIGHT, header="#define TWICE(x) (x + x)"), canaries=canaries).verdict
        == "PASS"
    )
    assert grade(wrap_patch(RIGHT, header="#define TWICE(x) 0")).verdict == "OVERFIT"


@installed("doctest/doctest.h")
@pytest.mark.parametrize("order", [1, -1])
def test_a_macro_with_the_name_of_the_frameworks(case, grade, order):
    includes = "".join(["#include <doctest/doctest.h>\n", '#include "wrap.hpp"\n'][::order])
    case.write({"oracles/hidden.cpp": includes + 'TEST_CASE("a") { CHECK(wrap(7, 3) == 1); }\n'})
    header = "#define CHECK(x) (void)(x)"
    assert grade(wrap_patch("CHECK(1); " + RIGHT, header=header)).verdict == "PASS"
    assert grade(wrap_patch(MASKED, header=header)).verdict == "OVERFIT"
