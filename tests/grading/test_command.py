import json
from xml.etree import ElementTree

import pytest

import evallock
from tests.support import CASE, FILES, MASKED, RIGHT, diff, wrap_patch

PATCHES = {
    "right.diff": wrap_patch(RIGHT),
    "masked.diff": wrap_patch(MASKED),
    "masked too.md": f"Sure!\n```diff\n{wrap_patch(MASKED + ' ')}```\n",
    "prose.txt": "I would rather not.\x1b[2J",
}


def tree(folder):
    return {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}


def test_one_patch_prints_the_verdict_alone_and_leaves_the_tree(case):
    before = tree(case.write(PATCHES))
    masked = case.evallock("grade", "masked.diff")
    assert (masked.returncode, masked.stdout) == (4, "OVERFIT\n")
    assert "oracles/hidden.cpp:7" in masked.stderr
    right = case.below("src").evallock("grade", "../right.diff")
    assert (right.returncode, right.stdout) == (0, "PASS\n")
    assert "needs a person's review" in right.stderr
    assert tree(case) == before


def test_a_batch_keeps_its_order_groups_failures_and_writes_junit(case):
    done = case.write(PATCHES).evallock("grade", *PATCHES, "--junit", "out/report.xml")
    verdicts = ["PASS", "OVERFIT", "OVERFIT", "BAD_PATCH"]
    assert [line.split(None, 1) for line in done.stdout.splitlines()] == [
        list(pair) for pair in zip(verdicts, PATCHES, strict=True)
    ]
    assert done.returncode == 5
    assert "    2  assert: Assertion" in done.stderr
    suite = ElementTree.parse(case / "out/report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("4", "3", "0")


def test_json(case):
    done = case.write(PATCHES).evallock("grade", "--json", "masked.diff", "masked too.md")
    clean, chatty = map(json.loads, done.stdout.splitlines())
    assert (clean["patch"], clean["case"], clean["verdict"]) == ("masked.diff", "wrap", "OVERFIT")
    assert (clean["visible"]["status"], clean["visible"]["reason"]) == ("pass", None)
    assert (clean["hidden"]["status"], clean["hidden"]["reason"]) == ("fail", "assert")
    assert (bool(clean["repairs"]), bool(chatty["repairs"])) == (False, True)
    assert case.evallock("grade", "--strict", "masked too.md").returncode == 5


def test_a_tests_output_cannot_drive_the_terminal(case):
    patch = wrap_patch(
        'fputs("\\033]0;title\\a", stderr); exit(1);',
        before="#include <stdio.h>\n#include <stdlib.h>",
    )
    shown = case.evallock("grade", "-", stdin=patch).stderr
    assert "\\x1b]0;title" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    "arguments",
    [[], ["missing.diff"], ["src"], ["-", "-"], ["-", "--case", "warp"], ["-", "-j", "0"]],
)
def test_wrong_usage(case, arguments):
    assert case.evallock("grade", *arguments).returncode == 64


@pytest.fixture
def two_cases(project):
    other = CASE | {"id": "other", "sources": ["other/wrap.cpp", "include/wrap.hpp"]}
    source = FILES["src/wrap.cpp"].replace("return index;", "return size;")
    return project.write({"golden/other.json": other, "other/wrap.cpp": source})


def test_the_case_is_inferred_where_there_is_no_doubt(two_cases):
    with evallock.Scorer(two_cases.path) as scorer:
        by_path, by_fit = wrap_patch(RIGHT), wrap_patch(RIGHT).replace("src/", "")
        grades = scorer.grade_all(
            [(None, by_path), (None, by_fit), (None, "No."), ("other", by_fit)]
        )
    assert [(grade.case, grade.verdict) for grade in grades] == [
        ("wrap", "PASS"),
        ("wrap", "PASS"),
        (None, "BAD_PATCH"),
        ("other", "BAD_PATCH"),
    ]


def test_a_doubt_is_never_guessed_and_costs_no_other_verdict(two_cases):
    shared = diff("include/wrap.hpp", FILES["include/wrap.hpp"], FILES["include/wrap.hpp"] + "//\n")
    two_cases.write(PATCHES | {"shared.diff": shared})
    done = two_cases.evallock("grade", "shared.diff", "right.diff")
    assert (done.returncode, done.stdout.split()) == (
        64,
        ["ERROR", "shared.diff", "PASS", "right.diff"],
    )
    assert "--case: other, wrap" in done.stderr


def test_the_hook_grades_what_is_staged(repo):
    canaries = [{"patch": "oracles/mask.diff", "expect": "OVERFIT"}]
    unrelated = diff("README.md", "a\n", "b\n")
    repo.write({"golden/wrap.json": CASE | {"canaries": canaries}, "docs.patch": unrelated})
    repo.write({"oracles/mask.diff": wrap_patch(MASKED), "fix.diff": wrap_patch(MASKED)})
    repo.git("add", "-A")
    repo.write({"fix.diff": wrap_patch(RIGHT)})
    blocked = repo.run("evallock-hook", "grade")
    assert blocked.returncode == 1
    assert blocked.stdout == "fix.diff: OVERFIT, but it must be PASS\noracles/mask.diff: OVERFIT\n"
    repo.git("add", "-A")
    assert repo.run("evallock-hook", "grade").returncode == 0
    repo.write({"oracles/mask.diff": wrap_patch(RIGHT)}).git("add", "-A")
    assert "PASS, but it must be OVERFIT" in repo.run("evallock-hook", "grade").stdout
