"""Tests whose assertions come from a header of their own."""

import json

import pytest

from evallock.strengthen.reading.scenarios import TestFile
from tests.repositories import FIRST, RepositoryProject, edit
from tests.strengthen.test_ordinary import ALSO_RIGHT, NO_CENTURIES, leap_years, strengthen, verdict
from tests.strengthen.test_repository import BUILD, requiring

HEADER = r"""
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int tried, wrong;
#define BLOCK(steps) do { steps } while (0)
#define GIVE_UP(why) do { puts(why); return 1; } while (0)
#define LEAVE(status) return status
#define FINISH() LEAVE(wrong)
#define SLACK 1e-4
#define must(why, holds) do { if (!(holds)) GIVE_UP(why); } while (0) /* The message is first. */
#define T_SAME_m(why, a, b) do { tried++; if ((a) != (b)) { GIVE_UP(why); } } while (0)
#define T_SAME(a, b) T_SAME_m(#a " is not " #b, a, b)
#define SAME T_SAME
#define ints(a, b) BLOCK(int x; int y; x = (a); y = (b); \
    if (x != y) { printf("%d %d", x, y); wrong = 1; } else { tried++; })
#define never(what) if (!(what)) ; else exit(1)
#define about(a, b) BLOCK(double gap = fabs((double)(a) - (double)(b)); if (gap > SLACK) exit(1);)
#define YEAR(year, length, note) \
    do { int got = days(year); puts(note); must(note, got > 0); SAME(got, length); } while (0)
#define SOMETIMES(year) do { if (tried) { SAME(days(year), 1); } } while (0)
#define RELEASE(x) do { if (x) free(x); } while (0)
static inline void same_ints(int n, int wanted) { if (n != wanted) abort(); }
void check_that(int condition, const char* format, ...);
"""


def read(body):
    return TestFile("test.c", f"int main() {{ {body} }}".encode(), [HEADER.encode()]).scenarios()


@pytest.mark.parametrize(
    "statement",
    [
        'must("no", days(4) == 366);',
        'T_SAME_m("no", 366, days(4));',
        "SAME(days(4), 366);",
        "ints(366, days(4));",
        "never(days(4) != 366);",
        "about(days(4), 366);",
        'YEAR(4, 366, "a leap year");',
        "int n = days(4); same_ints(n, 366);",
        'check_that(days(4) == 366, "no %d", 7);',
    ],
)
def test_the_input_and_the_result_are_told_from_the_message(statement):
    (scenario,) = read(statement)
    assert scenario.values == (4,)
    assert [x.expected.text for x in scenario.observations if x.expected] == [b"366"]


@pytest.mark.parametrize("statement", ["SOMETIMES(4);", "RELEASE(make(4));", "GIVE_UP(days(4));"])
def test_a_macro_whose_claim_is_not_plain_gives_no_scenario(statement):
    assert read(statement) == []


@pytest.mark.parametrize(
    "form", ['must("no", days(IN) == OUT)', "ints(OUT, days(IN))", 'YEAR(IN, OUT, "a year")']
)
def test_new_checks_use_the_macro_and_fail_a_wrong_patch(folder, form):
    rows = (("1996", "366"), ("2023", "365"))
    body = "".join(f"    {form.replace('IN', a).replace('OUT', b)};\n" for a, b in rows)
    oracle = f'#include "days.h"\n#include "own.h"\nint main(void) {{\n{body}    FINISH();\n}}\n'
    project = leap_years(folder, oracle, "oracles/hidden.c").write({"oracles/own.h": HEADER})
    assert verdict(project, NO_CENTURIES) == "PASS"
    checks = strengthen(project, "--accept")["checks"]
    assert {x["code"].strip().partition("(")[0] for x in checks} == {form.partition("(")[0]}
    assert verdict(project, NO_CENTURIES) != "PASS" == verdict(project, ALSO_RIGHT)


def test_the_header_may_be_one_that_the_repository_already_had(folder):
    test = """#include "own.h"
#include "spans/parse.h"
#define PARSES(text, wanted) SAME(spans_parse(text, &a, &b), wanted)
int main(void) {
    int a, b;
    PARSES("3..8", 1);
    PARSES("9..4", 0);
    FINISH();
}
"""
    fix = {"src/parse.c": requiring("*begin <= *end"), "tests/order.c": test}
    fix["tests/CMakeLists.txt"] = FIRST["tests/CMakeLists.txt"] + BUILD
    start = {"tests/own.h": HEADER, "other/own.h": "#define SAME(a, b) exit(1)\n"}
    project = RepositoryProject(folder, start, fix, fail_to_pass=["order"], pass_to_pass=[])
    special = edit("src/parse.c", *requiring("*begin != 9"))
    assert project.grade(special).verdict == "PASS"
    done = project.evallock("strengthen", "--accept", "--json", "--max-mutants", "0")
    faults = [x["code"] for x in json.loads(done.stdout)["checks"] if "fault" in x["reason"]]
    assert faults and all(code.endswith(", 0);") for code in faults), done.stdout
    assert project.grade(special).verdict == "UNFIXED"
    assert project.grade(edit("src/parse.c", *requiring("!(*end < *begin)"))).verdict == "PASS"
