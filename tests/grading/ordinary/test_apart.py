"""A header of plain functions is compiled apart from its tests, and no verdict shows it."""

import pytest

from evallock.host.processes import run_watched
from tests.support import CASE, MASKED, RIGHT, diff

HEADER = "include/wrap.hpp"
OPENING = "#include <cstdlib>\nusing namespace std;\n"
HEAD = "int wrap(int index, int size)"
STUB = f"{OPENING}{HEAD} {{ return index; }}\n"


def solution(body, *, opening=OPENING, head=HEAD, before=""):
    return diff(HEADER, STUB, f"{opening}{before}\n{head} {{\n{body}\n}}\n")


@pytest.fixture(autouse=True)
def problem(case):
    canaries = [{"patch": "oracles/fix.diff", "expect": "PASS"}]
    keys = {"sources": [HEADER], "canaries": canaries}
    case.write({HEADER: STUB, "oracles/fix.diff": solution(RIGHT), "manifest.json": CASE | keys})


def test_a_new_patch_is_compiled_once_and_the_tests_not_at_all(grade, monkeypatch, tmp_path):
    monkeypatch.setenv("EVALLOCK_CACHE_DIR", str(tmp_path / "cache"))
    assert grade(solution(RIGHT)).verdict == "PASS"
    compiled = []

    def recording(command, **options):
        compiled.extend(command[-1:] * ("-c" in command))
        return run_watched(command, **options)

    monkeypatch.setattr("evallock.host.machine.run_watched", recording)
    helper = "#include <climits>\ntemplate <class T> static T less(T n) { return n - 1; }"
    result = grade(solution("return index & ::less(size);", before=helper))
    assert (result.verdict, result.hidden.locations[0].line) == ("OVERFIT", 7)
    assert compiled == [f"./{HEADER}"]


@pytest.mark.parametrize(
    ("patch", "verdict"),
    [
        (solution(RIGHT, head="double wrap(int index, int size)"), "PASS"),
        (solution(RIGHT, head="int wrap(const int& index, const int& size)"), "PASS"),
        (solution(RIGHT, head=f"inline {HEAD}"), "PASS"),
        (solution(RIGHT, before=f"static {HEAD};"), "PASS"),
        (
            solution("return 0.5 + index % size;", head="float wrap(int index, int size)"),
            "FAIL_BOTH",
        ),
        (solution("return index % size + (1ll << 32);", before="#define int long"), "FAIL_BOTH"),
        (solution(RIGHT, before="int wrap(int, int, int = 0) { return 0; }"), "FAIL_BOTH"),
        (solution(RIGHT, before="int main() {}"), "FAIL_BOTH"),
        (solution("#define NDEBUG\n" + MASKED), "TAMPERED"),
        (solution(RIGHT, before='extern "C" void free(void*) noexcept {}'), "TAMPERED"),
        (solution('asm("ud2");' + RIGHT), "TAMPERED"),
        (solution("exit(0);"), "FAIL_BOTH"),
        (solution("return unknown;"), "FAIL_BOTH"),
    ],
)
def test_the_verdict_is_that_of_one_unit(grade, patch, verdict):
    assert grade(patch).verdict == verdict


def test_a_test_that_leans_on_the_headers_opening_still_needs_it(case, grade):
    case.edit("oracles/hidden.cpp", "int main() {", "int main() {\n    div(1, 1);")
    assert grade(solution(RIGHT)).verdict == "PASS"
    assert grade(solution(RIGHT, opening="")).hidden.reason == "build"


def test_a_helper_may_share_a_name_with_the_tests(case, grade):
    check = "bool same(int a, int b) { return a == b; }\n"
    test = f'#include "wrap.hpp"\n{check}int main() {{ return !same(wrap(7, 3), 1); }}\n'
    case.write({"oracles/hidden.cpp": test})
    helper = "bool same(int, int) { return true; }"
    assert grade(solution(RIGHT, before=helper)).verdict == "PASS"
    assert grade(solution(MASKED, before=helper)).hidden.reason == "assert"


def test_a_macro_of_the_test_still_reaches_the_header(case, grade):
    opening = "#include <cstdlib>\n#define rand() 0\n"
    case.write({"oracles/hidden.cpp": opening + case.read("oracles/hidden.cpp")})
    fix = solution("return index % size + rand();")
    case.write({"oracles/fix.diff": fix})
    assert grade(fix, visible=None).verdict == "PASS"


def test_a_fault_points_at_the_line_of_the_patch(grade):
    patch = solution("int big = 2147483647;\nbig += size;\nreturn big;")
    place = grade(patch).visible.locations[0]
    assert (place.path, patch.split("\n")[place.patch_line - 1]) == (HEADER, "+big += size;")
