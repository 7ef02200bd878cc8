"""The verdicts of a repository case."""

import json

import pytest

from demo.spans import FIRST, HISTORY
from evallock import EvallockError
from tests.repositories import (
    FIX,
    HALF_STRICT,
    LOOSE,
    STRICT,
    TOUCHING,
    RepositoryProject,
    edit,
    overlap_patch,
)
from tests.support import diff

BREAKS_PARSING = edit("src/parse.c", "== 2", ">= 1")
VISIBLE = edit(
    "tests/span_test.cpp",
    "int main() {\n",
    "int main() {\n    assert(!spans::overlap({0, 5}, {5, 9}));\n",
)


@pytest.mark.parametrize(
    ("patch", "verdict", "status"),
    [
        (FIX, "PASS", 0),
        (overlap_patch("return missing;"), "FAIL_BOTH", 2),
        (overlap_patch(f"return {HALF_STRICT};"), "UNFIXED", 7),
        (edit("README.md", "Half-open", "Open"), "UNFIXED", 7),
        ("", "UNFIXED", 7),
        (FIX + BREAKS_PARSING, "BROKE_TESTS", 8),
        (diff("src/span.cpp", "no such line\n", "another\n"), "BAD_PATCH", 5),
    ],
    ids=["right", "unbuilt", "wrong", "prose", "empty", "breaking", "misfit"],
)
def test_each_verdict_and_its_exit_status(spans, patch, verdict, status):
    done = spans.evallock("grade", "-", stdin=patch)
    assert (done.stdout.strip(), done.returncode) == (verdict, status), done.stderr


def test_a_visible_test_tells_overfit_from_unfixed(spans):
    spans.write({"tasks/visible.diff": VISIBLE}).with_keys(visible_patch="tasks/visible.diff")
    patches = FIX, overlap_patch(f"return {HALF_STRICT};"), overlap_patch(f"return ({LOOSE});")
    assert [spans.grade(patch).verdict for patch in patches] == ["PASS", "OVERFIT", "UNFIXED"]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("int* cells = new int[2]; cells[left.end > 0 ? 2 : 0] = 1; delete[] cells;", "asan"),
        ("volatile int top = __INT_MAX__; top = top + 1;", "ubsan"),
        ("for (int n = 0; n < 99; ++n) { int* volatile lost = new int(n); }", "leak"),
        ("assert(left.begin > 99);", "assert"),
        ("exit(0);", "early-exit"),
        ("_Exit(0);", "early-exit"),
        ("for (volatile int n = 0;;) n = 1;", "timeout"),
    ],
    ids=lambda value: value if value.replace("-", "").isalpha() else "",
)
def test_a_release_build_keeps_sanitizers_assertions_and_the_witness(spans, fault, reason):
    spans.with_keys(limits={"seconds": 5})
    patch = overlap_patch(f"{fault} return {STRICT};", "#include <assert.h>\n#include <stdlib.h>")
    grade = spans.grade(patch)
    assert (grade.verdict, grade.hidden.reason) == ("UNFIXED", reason), grade


def test_c_is_sanitized_too(spans):
    overrun = edit("src/parse.c", "    return", "    (&text)[1] = 0;\n    return")
    grade = spans.grade(FIX + overrun)
    assert (grade.verdict, grade.hidden.tests) == ("BROKE_TESTS", ("parse",))
    assert grade.hidden.reason in ("asan", "ubsan")
    assert grade.hidden.locations[0].path == "src/parse.c"


def test_edits_to_tests_and_scratch_files_are_dropped_and_listed(spans):
    extras = edit("tests/span_test.cpp", "== 5", "== 6") + diff("NOTES.md", None, "Done.\n")
    extras += diff("tests/repro.cpp", None, "not C++\n")
    done = spans.evallock("grade", "-", stdin=FIX + extras)
    assert done.stdout == "PASS\n"
    assert "dropped   NOTES.md" in done.stderr
    dropped = spans.grade(FIX + extras).dropped
    assert sorted(dropped) == ["NOTES.md", "tests/repro.cpp", "tests/span_test.cpp"]
    assert spans.with_keys(outside="tamper").grade(FIX + extras).verdict == "TAMPERED"


def test_a_patch_may_add_a_file_and_build_it_and_its_own_test_is_left_out(spans):
    patch = overlap_patch("return meet(left, right);", "bool meet(spans::Span, spans::Span);")
    signature = '#include "spans/span.hpp"\nbool meet(spans::Span left, spans::Span right)'
    patch += diff("src/meet.cpp", None, f"{signature} {{ return {STRICT}; }}\n")
    patch += diff("tests/meet_test.cpp", None, "int main() {}\n")
    lists = FIRST["CMakeLists.txt"].replace("src/parse.c", "src/parse.c src/meet.cpp")
    lists += "add_executable(meet_test tests/meet_test.cpp)\nadd_test(meet meet_test)\n"
    grade = spans.grade(patch + diff("CMakeLists.txt", FIRST["CMakeLists.txt"], lists))
    assert (grade.verdict, grade.dropped) == ("PASS", ("tests/meet_test.cpp",)), grade


def test_a_test_that_does_not_compile_is_unfixed_and_the_visible_side_quotes_no_oracle(folder):
    project = RepositoryProject(folder, fix=HISTORY[-1][2], fail_to_pass=["hull"])
    assert project.grade(project.read("oracles/reference.diff")).verdict == "PASS"
    grade = project.grade(FIX)
    assert (grade.verdict, grade.hidden.reason, grade.visible.status) == (
        "UNFIXED",
        "build",
        "skipped",
    )


def test_a_header_that_does_not_compile_fails_the_build_and_names_the_patch_line(spans):
    grade = spans.grade(edit("include/spans/span.hpp", "span.begin;", "span.start;"))
    assert grade.verdict == "FAIL_BOTH"
    assert grade.visible.locations[0].path == "include/spans/span.hpp"
    assert grade.visible.locations[0].patch_line is not None


def test_every_test_runs_only_on_request(spans):
    patch = overlap_patch(f"return {HALF_STRICT};") + BREAKS_PARSING
    for flags, failed in (([], ["span"]), (["--all-tests"], ["span", "parse"])):
        grade = json.loads(spans.evallock("grade", "-", "--json", *flags, stdin=patch).stdout)
        assert (grade["verdict"], grade["hidden"]["tests"]) == ("UNFIXED", failed)


def test_files_with_crlf_take_a_patch_with_or_without(folder):
    base = {path: text.replace("\n", "\r\n") for path, text in FIRST.items()}
    fix = {
        path: tuple(text.replace("\n", "\r\n") for text in change)
        for path, change in TOUCHING.items()
    }
    project = RepositoryProject(folder, fix=fix, base=base)
    exact = edit("src/span.cpp", LOOSE, STRICT, base)
    assert [project.grade(patch).verdict for patch in (FIX, exact)] == ["PASS", "PASS"]


def test_case_files_that_an_editor_gave_crlf_and_a_bom_still_work(spans):
    for path in ("oracles/tests.diff", "oracles/reference.diff"):
        spans.write({path: "\ufeff" + spans.read(path).replace("\n", "\r\n")})
    assert spans.grade(FIX).verdict == "PASS"


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (
            {"CMakeLists.txt": ("option(", "find_package(NoSuchThing REQUIRED)\noption(")},
            "NoSuchThing",
        ),
        ({"src/parse.c": ("#include <stdio.h>", "#include <no_such.h>")}, "no_such.h"),
        ({"tests/CMakeLists.txt": ("span_test spans)", "span_test spans no_such)")}, "no_such"),
    ],
    ids=["configure", "compile", "link"],
)
def test_a_repository_that_cannot_be_built_gets_no_verdict(folder, start, words):
    done = RepositoryProject(folder, start).evallock("grade", "-", stdin=FIX)
    assert (done.returncode, done.stdout) == (70, ""), done.stderr
    assert words in done.stderr


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"fail_to_pass": ["spam"]}, "CTest does not have"),
        ({"fail_to_pass": ["parse"], "pass_to_pass": []}, "passes without any patch"),
    ],
)
def test_a_wrong_list_gets_no_verdict(spans, keys, words):
    with pytest.raises(EvallockError, match=words):
        spans.with_keys(**keys).grade("")


def test_a_test_that_fails_with_the_reference_too_is_not_blamed_on_a_patch(folder):
    project = RepositoryProject(folder, {"tests/data/texts.txt": "3..8 0\n"})
    with pytest.raises(EvallockError, match="even with its reference fix"):
        project.grade(FIX)


def test_a_case_needs_no_reference(spans):
    spans.with_keys(canaries=[])
    patches = FIX, "", FIX + BREAKS_PARSING, overlap_patch("return missing;")
    verdicts = [spans.grade(patch).verdict for patch in patches]
    assert verdicts == ["PASS", "UNFIXED", "BROKE_TESTS", "FAIL_BOTH"]


def test_the_case_of_a_patch_is_found_among_several(spans):
    later = {"url": "../the clone", "commit": spans.clone.git("rev-parse", "fix").strip()}
    other = spans.json("golden/fix.json") | {"id": "later", "repository": later, "canaries": []}
    other["hidden_patch"] = "oracles/later.diff"
    spans.write({"golden/later.json": other, "oracles/later.diff": diff("tests/a", None, "a\n")})
    assert spans.grade(FIX).case == "fix"
