"""`evallock strengthen` on ordinary cases, with real builds."""

import json
import re
import sys
from threading import Event

import pytest

from evallock.errors import Cancelled, UsageError
from evallock.grading import Grader
from evallock.strengthen.deciding import accept_checks
from evallock.strengthen.store import stored_proposal
from evallock.strengthen.strengthener import StrengthenOptions, strengthen_cases
from tests.support import Folder, diff, installed, needs

STUB = "#pragma once\n\nstatic inline int days(int year) {\n    return 365;\n}\n"
RIGHT = "year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 366 : 365"
ALSO_RIGHT = "365 + (year % 4 == 0) - (year % 100 == 0) + (year % 400 == 0)"
NO_CENTURIES = "year % 4 == 0 ? 366 : 365"
HEAD = '#include <assert.h>\n#include "days.h"\n\nint main(void) {\n'
ORACLE = HEAD + "    assert(days(1996) == 366);\n    assert(days(2023) == 365); // Odd.\n}\n"


def patch(result):
    return diff("days.h", STUB, STUB.replace("365", result))


def leap_years(folder, oracle=ORACLE, hidden="oracles/hidden.cpp", **keys):
    case = {"id": "leap", "prompt": "task.md", "sources": ["days.h"], "hidden": hidden}
    canaries = [{"patch": "oracles/reference.diff", "expect": "PASS"}]
    files = {"evallock.toml": "", "task.md": "Count leap days.\n", "days.h": STUB, hidden: oracle}
    files |= {"oracles/reference.diff": patch(RIGHT), "harness/prompt.tmpl": "{{ task }}\n"}
    return folder.write(files | {"golden/leap.json": case | {"canaries": canaries} | keys})


def graded_run(project, name, *results):
    lines = (json.dumps({"task_id": "leap", "completion": patch(x)}) + "\n" for x in results)
    project.write({f"{name}.jsonl": "".join(lines)}).evallock("grade", f"{name}.jsonl")


def strengthen(project, *options, mutants=0):
    done = project.evallock("strengthen", "--json", "--max-mutants", mutants, *options)
    assert done.returncode == 0, done.stderr + done.stdout
    return json.loads(done.stdout)


def verdict(project, result):
    return (
        project.write({"try.diff": patch(result)}).evallock("grade", "try.diff").stdout.split()[0]
    )


def test_nothing_changes_until_the_checks_are_accepted_and_then_an_old_score_falls(folder):
    saved = b"\xef\xbb\xbf" + ORACLE.replace("\n", "\r\n").encode()
    project = leap_years(folder, saved)
    project.lock()
    graded_run(project, "old", NO_CENTURIES, ALSO_RIGHT)
    found = strengthen(project, mutants=12)
    assert 0 < len(found["checks"]) <= 16
    assert found["mutants"]["killed_before"] < found["mutants"]["killed_after"] <= 12
    assert project.evallock("check").returncode == 0

    assert strengthen(project, "--accept")["checks"] == found["checks"]
    added = "".join(check["code"] + "\r\n" for check in found["checks"]).encode()
    assert (project / "oracles/hidden.cpp").read_bytes() == saved[:-3] + added + b"}\r\n"
    assert [x["path"] for x in project.findings()] == ["oracles/hidden.cpp"]
    assert strengthen(project, "--accept")["written"] == []

    assert (
        "Passes lost since old: 1 (leap/1). Gained: 0." in project.evallock("regrade", "old").stdout
    )
    assert project.json("runs/old/leap/1.json")["label"] == "PASS"
    assert project.json("runs/old-regraded/leap/2.json")["label"] == "PASS"


@pytest.fixture(scope="module")
def disputed(tmp_path_factory):
    project = leap_years(Folder(tmp_path_factory.mktemp("disputed")))
    graded_run(project, "run", NO_CENTURIES, ALSO_RIGHT, f"/* Again. */ {NO_CENTURIES}", "1")
    return project


def test_a_dispute_has_a_small_input_both_results_and_the_votes_and_waits_for_a_person(disputed):
    (dispute,) = strengthen(disputed, "--run", "run", "--accept")["disputes"]
    assert (dispute["input"], dispute["reference"]) == ("days(100)", "365")
    assert dispute["others"] == [{"result": "366", "replies": ["run/leap/1"]}]
    assert (dispute["with_reference"], dispute["against_reference"]) == (1, 1)
    assert disputed.read("oracles/hidden.cpp") != ORACLE
    assert verdict(disputed, NO_CENTURIES) == "PASS"
    assert disputed.evallock("strengthen", "--accept-dispute", dispute["id"]).returncode == 0
    assert disputed.read("oracles/hidden.cpp").endswith("    assert(days(100) == 365);\n}\n")
    assert (verdict(disputed, NO_CENTURIES), verdict(disputed, ALSO_RIGHT)) == ("FAIL_BOTH", "PASS")
    assert disputed.evallock("strengthen", "--dismiss", dispute["id"]).returncode == 64
    disputed.write({"oracles/hidden.cpp": ORACLE})


def test_no_later_check_fails_the_reply_of_a_dismissed_dispute(folder):
    other = {"patch": "oracles/other.diff", "expect": "PASS"}
    project = leap_years(folder).write({other["patch"]: patch(NO_CENTURIES)})
    case = project.json("golden/leap.json")
    project.write({"golden/leap.json": case | {"canaries": [*case["canaries"], other]}})
    (dispute,) = strengthen(project)["disputes"]
    assert dispute["others"][0]["replies"] == [other["patch"]]
    assert project.evallock("strengthen", "--dismiss", dispute["id"]).returncode == 0
    again = strengthen(project.write({"golden/leap.json": case}), "--accept")
    assert (again["disputes"], again["written"]) == ([], ["oracles/hidden.cpp"])
    assert verdict(project, NO_CENTURIES) == "PASS"


FRAMEWORKS = {
    "gtest/gtest.h": "TEST(Days, Leap) {\n  int n = days(1996);\n  EXPECT_EQ(n, 366);\n}\n",
    "catch2/catch.hpp": 'TEST_CASE("days") {\n  SECTION("a") { REQUIRE(days(1996) == 366); }\n}\n',
    "doctest/doctest.h": 'TEST_CASE("days") {\n  CHECK_EQ(days(1996), 366);\n}\n',
}


@pytest.mark.parametrize("header", [pytest.param(x, marks=installed(x)) for x in FRAMEWORKS])
def test_a_framework_gets_checks_in_its_own_macros(folder, header):
    project = leap_years(folder, f'#include <{header}>\n#include "days.h"\n{FRAMEWORKS[header]}')
    checks = strengthen(project, "--accept")["checks"]
    assert not any("assert" in check["code"] for check in checks)
    assert (verdict(project, NO_CENTURIES), verdict(project, ALSO_RIGHT)) == ("FAIL_BOTH", "PASS")


@pytest.mark.parametrize("cc", ["g++", pytest.param("clang", marks=needs("clang"))])
def test_no_check_has_an_input_that_the_reference_does_not_survive_or_repeat(folder, cc):
    head = "#include <stdlib.h>\n#include <unistd.h>\n#include <vector>\n#include <string>\n"
    stub = head + "inline std::vector<std::string> f(int n) {\n    return {};\n}\n"
    fixed = """if (n % 10 == 1) n += __INT_MAX__;
    if (n % 10 == 2) new int[n];
    if (n == 13) for (volatile int spin = 1; spin;) {}
    if (n % 10 == 4) throw n;
    if (n % 10 == 5) exit(0);
    return {std::to_string(n % 10 == 6 ? now() : n), "\\n"};"""
    clock = "#include <time.h>\n"
    clock += "inline long now() { timespec t; clock_gettime(0, &t); return t.tv_nsec; }\n"
    oracle = (
        HEAD.replace("(void)", "()")
        + 'assert(f(20) == std::vector<std::string>({"20", "\\n"}));\n}\n'
    )
    project = leap_years(folder, oracle).write(
        {
            "days.h": stub,
            "oracles/reference.diff": diff(
                "days.h", stub, clock + stub.replace("return {};", fixed)
            ),
            "evallock.toml": f'[toolchain]\ncc = "{cc}"\n',
        }
    )
    checks = strengthen(project)["checks"]
    inputs = {int(check["code"].partition("f(")[2].partition(")")[0]) for check in checks}
    assert inputs
    assert not {n for n in inputs if n == 13 or n % 10 in (1, 2, 4, 5, 6)}


def test_inputs_that_do_not_compile_are_left_out_and_a_missed_canary_is_caught(folder):
    stub = "struct Date { int year, month, day; };\ninline int days(Date d) {\n    return 0;\n}\n"
    oracle = HEAD + "    assert(days({1996, 2, 3}) == 63);\n}\n"
    fixes = {"reference": "d.month * 30 + d.day", "february": "d.month == 2 ? 60 + d.day : d.day"}
    verdicts = zip(fixes, ("PASS", "FAIL_BOTH"), strict=True)
    canaries = [{"patch": f"oracles/{name}.diff", "expect": x} for name, x in verdicts]
    project = leap_years(folder, oracle, canaries=canaries).write({"days.h": stub})
    for name, result in fixes.items():
        project.write({f"oracles/{name}.diff": diff("days.h", stub, stub.replace("0", result))})
    assert strengthen(project)["checks"][0]["reason"] == "fails oracles/february.diff"


def test_a_model_suggests_inputs_and_sees_no_oracle_and_its_results_are_not_trusted(folder):
    reply = "```c\nassert(days(1234) == 1);\nassert(days(-77) == 365);\nsystem(1);\n```"
    script = f"import sys; open('seen.txt', 'w').write(sys.stdin.read()); print({reply!r})"
    settings = f'[models.helper]\nprovider = "command"\ncommand = ["{sys.executable}", "m.py"]\n'
    project = leap_years(folder, hidden="oracles/hidden.c", oracle=ORACLE)
    project.write({"m.py": script, "evallock.toml": settings})
    codes = [check["code"].strip() for check in strengthen(project, "--model", "helper")["checks"]]
    assert "assert(days(1234) == 365);" in codes
    assert not any("-77" in code for code in codes)
    assert "Count leap days." in project.read("seen.txt")
    assert not any(secret in project.read("seen.txt") for secret in ("1996", "2023", "400"))


def test_a_check_that_every_model_fails_and_a_recited_reference_are_pointed_out(folder):
    long_fix = " + ".join(f"(year == {n}) * {n % 7}" for n in range(9)) + f" + ({RIGHT})"
    project = leap_years(folder, ORACLE.replace("1996) == 366", "1900) == 365"))
    project.write({"oracles/reference.diff": patch(long_fix)})
    graded_run(project, "a", NO_CENTURIES)
    graded_run(project, "b", "365 + !(year & 3)")
    (unfair,) = strengthen(project, "--run", "a", "--run", "b")["suspicions"]
    assert "from 2 models) fails at oracles/hidden.cpp:5" in unfair["message"]
    graded_run(project, "c", long_fix, ALSO_RIGHT)
    (recited,) = strengthen(project, "--run", "a", "--run", "c")["suspicions"]
    assert (recited["kind"], recited["replies"]) == ("recited", ["c/leap/1"])


def test_a_file_that_the_model_sees_too_gets_checks_only_in_its_secret_part(folder):
    secret = "#ifdef SECRET\nvoid more() {\n    assert(days(2023) == 365);\n}\n"
    secret += "#else\nvoid more() {}\n#endif\n"
    shared = (
        HEAD.replace("int main", secret + "int main") + "assert(days(1996) == 366);\nmore();\n}\n"
    )
    keys = {"visible": "test.cpp", "hidden_cxxflags": ["-DSECRET"]}
    project = leap_years(folder, shared, "test.cpp", **keys)
    before = project.evallock("render", "leap").stdout
    assert strengthen(project, "--accept")["written"] == ["test.cpp"]
    assert project.read("test.cpp").partition("#else")[2] == shared.partition("#else")[2]
    assert project.evallock("render", "leap").stdout == before


def test_a_proposal_is_kept_outside_the_project_and_only_while_the_case_is_the_same(folder):
    project = leap_years(folder)
    files, stages = set(folder.path.rglob("*")), []
    with Grader() as grader:
        options = StrengthenOptions(mutants=0)
        (made,) = strengthen_cases(
            project.load(), ["leap"], grader, options, progress=lambda *x: stages.append(x)
        )
    assert (0, 1, "leap: trying new inputs") in stages
    assert stored_proposal(project.load(), "leap") == made
    assert set(folder.path.rglob("*")) == files
    project.edit("oracles/hidden.cpp", "2023", "2021")
    assert stored_proposal(project.load(), "leap") is None
    with pytest.raises(UsageError, match="has changed since"):
        accept_checks(project.load(), "leap")


def test_it_can_be_cancelled(folder):
    project, cancel = leap_years(folder).load(), Event()
    with Grader() as grader, pytest.raises(Cancelled):
        list(
            strengthen_cases(
                project, ["leap"], grader, progress=lambda *_: cancel.set(), cancel=cancel
            )
        )
    assert stored_proposal(project, "leap") is None


def test_a_case_that_gives_no_start_says_why(folder):
    loop = HEAD + "for (int y = 4; y < 99; y += 4) assert(days(y) == 366);\n}\n"
    assert "literal input" in strengthen(leap_years(folder, loop))["notes"][0]
    assert "No canary expects PASS" in strengthen(leap_years(folder, canaries=[]))["notes"][0]
    done = leap_years(folder, ORACLE.replace("366", "367")).evallock("strengthen")
    assert done.returncode == 70
    assert "its reference gets FAIL_BOTH" in done.stdout


def test_regrading_a_samples_run_keeps_its_missing_cases_and_its_strictness(folder):
    project = leap_years(folder)
    project.write({"golden/other.json": project.json("golden/leap.json") | {"id": "other"}})
    sloppy = patch(RIGHT).replace("@@ -1,5 +1,5 @@", "@@ -1,9 +1,9 @@")
    project.write({"old.jsonl": json.dumps({"task_id": "leap", "completion": sloppy})})
    project.evallock("grade", "old.jsonl", "--strict")
    assert project.evallock("regrade", "old", "--id", "new").returncode == 0
    for name in ("leap/1.json", "other/1.json"):
        old, new = (project.json(f"runs/{run}/{name}") for run in ("old", "new"))
        assert (new["label"], new["grade"]["message"]) == ("BAD_PATCH", old["grade"]["message"])
    assert project.json("runs/new/run.status")["unanswered"] == ["other"]


def test_a_case_that_this_machine_cannot_build_does_not_stop_the_others(folder):
    project = leap_years(folder)
    lacking = project.json("golden/leap.json") | {"id": "early", "hidden": "oracles/early.cpp"}
    project.write({"golden/early.json": lacking})
    project.write({"oracles/early.cpp": "#include <not/installed.h>\n" + ORACLE})
    done = project.evallock("strengthen", "--json", "--max-mutants", 0)
    early, leap = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, early["checks"]) == (70, [])
    assert "not/installed.h" in early["error"]
    assert leap["checks"]


@pytest.mark.parametrize(
    ("result", "is_any_order"),
    [("a > b ? (a > c ? a : c) : (b > c ? b : c)", True), ("a < b ? b : a > c ? c : a", False)],
)
def test_the_order_of_three_numbers_is_kept_unless_it_makes_no_difference(
    folder, result, is_any_order
):
    stub = "inline int pick(int a, int b, int c) { return 0; }\n"
    rows = zip(("9, 2, 5", "1, 3, 8", "4, 2, 7"), "987" if is_any_order else "534", strict=True)
    body = "".join(f"    assert(pick({given}) == {wanted});\n" for given, wanted in rows)
    project = leap_years(folder, f"{HEAD}{body}}}\n")
    reference = diff("days.h", stub, stub.replace("0", result))
    project.write({"days.h": stub, "oracles/reference.diff": reference})
    made = [re.findall(r"\d+", check["code"]) for check in strengthen(project)["checks"]]
    assert made and any(int(b) >= int(c) for _, b, c, _ in made) == is_any_order
