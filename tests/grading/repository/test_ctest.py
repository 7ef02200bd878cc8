"""Tests run as CTest would run them, in whatever way a repository is built."""

import pytest

from demo.spans import FIRST, write_history
from tests.repositories import FIX, HALF_STRICT, TOUCHING, RepositoryProject, edit, overlap_patch
from tests.support import Folder, installed, needs

WRONG = overlap_patch(f"return {HALF_STRICT};")
SPAN_TEST = "add_test(NAME span COMMAND span_test)"
SCRIPT_TEST = "add_test(NAME span COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/check.sh)"
PRINTS = """#include <stdio.h>
#include "spans/span.hpp"
int main() { puts(spans::overlap({5, 9}, {0, 5}) ? "overlap" : "apart"); }
"""


def with_test(definition, **files):
    return {"tests/CMakeLists.txt": (SPAN_TEST, definition), **files}


def printing(definition, files=None):
    """The fix comes with a new definition of the test `span`, whose program only prints."""
    changes = with_test(definition) | {"tests/span_test.cpp": PRINTS, **(files or {})}
    return {"fix": TOUCHING | changes}


BUILDS = {
    "a shared library": {"start": {"CMakeLists.txt": ("spans src/", "spans SHARED src/")}},
    "an object library": {"start": {"CMakeLists.txt": ("spans src/", "spans OBJECT src/")}},
    "its own precompiled header": {
        "start": with_test(f"target_precompile_headers(span_test PRIVATE <stdio.h>)\n{SPAN_TEST}")
    },
    "a header that a built program writes": {
        "start": {
            "src/generate.c": '#include <stdio.h>\nint main(void) { puts("#define ONE 1"); }\n',
            "src/parse.c": ("#include <stdio.h>", '#include <stdio.h>\n#include "one.h"'),
            "CMakeLists.txt": (
                "add_library(spans ",
                "add_executable(generate src/generate.c)\n"
                "add_custom_command(OUTPUT one.h COMMAND generate > one.h DEPENDS generate)\n"
                "add_library(spans one.h ",
            ),
        }
    },
    "a pattern to pass": printing(
        f"{SPAN_TEST}\nset_tests_properties(span PROPERTIES PASS_REGULAR_EXPRESSION apart)"
    ),
    "a pattern to fail": printing(
        f"{SPAN_TEST}\nset_tests_properties(span PROPERTIES FAIL_REGULAR_EXPRESSION overlap)"
    ),
    "a test that must fail": printing(
        f"{SPAN_TEST}\nset_tests_properties(span PROPERTIES WILL_FAIL ON)",
        {"tests/span_test.cpp": PRINTS.replace("puts", "return 'a' == *")},
    ),
    "a script": printing(
        SCRIPT_TEST,
        {"tests/check.sh": 'test "$(./span_test)" = apart\n'},
    ),
    "a fixture": {
        "fix": TOUCHING
        | with_test(
            f"{SPAN_TEST}\nadd_test(NAME prepare COMMAND ${{CMAKE_COMMAND}} -E touch ready)\n"
            "set_tests_properties(prepare PROPERTIES FIXTURES_SETUP ready)\n"
            "set_tests_properties(span PROPERTIES FIXTURES_REQUIRED ready)"
        )
        | {
            "tests/span_test.cpp": PRINTS.replace(
                "puts(", 'return !fopen("ready", "r") || \'o\' == *('
            )
        }
    },
    "a test that ends by exit": printing(
        SPAN_TEST,
        {
            "tests/span_test.cpp": "#include <stdlib.h>\n"
            + PRINTS.replace("puts(", "exit('o' == *(").replace('");', '"));')
        },
    ),
}


@pytest.mark.parametrize("name", BUILDS)
def test_the_fix_passes_and_a_wrong_patch_does_not(folder, name):
    project = RepositoryProject(folder, **BUILDS[name])
    right, wrong = project.grade(FIX), project.grade(WRONG)
    assert (right.verdict, wrong.verdict) == ("PASS", "UNFIXED"), (right, wrong)


def test_a_build_that_runs_its_tests_does_not_fail_with_them(folder):
    after_link = "add_custom_command(TARGET span_test POST_BUILD COMMAND span_test)"
    project = RepositoryProject(folder, with_test(f"{after_link}\n{SPAN_TEST}"))
    grade = project.grade(overlap_patch("return true;"))
    assert (grade.verdict, grade.hidden.reason) == ("UNFIXED", "assert")


@needs("valgrind")
@pytest.mark.parametrize("sandbox", ["", "landlock"])
def test_a_script_that_would_use_valgrind_does_not_find_it(folder, monkeypatch, sandbox):
    monkeypatch.setenv("EVALLOCK_SANDBOX", sandbox)
    script = {"tests/check.sh": "$(which valgrind) ./span_test | grep -x apart\n"}
    homeless = "set_tests_properties(span PROPERTIES ENVIRONMENT HOME=/dev/null)"
    project = RepositoryProject(folder, **printing(f"{SCRIPT_TEST}\n{homeless}", script))
    assert project.grade(FIX).verdict == "PASS"
    assert project.grade(WRONG).hidden.message == "span: the test exited with 1"


@needs("clang++")
def test_with_clang(spans):
    spans.write({"evallock.toml": '[toolchain]\ncc = "clang"\n'})
    assert [spans.grade(patch).verdict for patch in (FIX, WRONG)] == ["PASS", "UNFIXED"]


def test_under_landlock(spans, monkeypatch):
    monkeypatch.setenv("EVALLOCK_SANDBOX", "landlock")
    assert [spans.grade(patch).verdict for patch in (FIX, WRONG)] == ["PASS", "UNFIXED"]


def test_a_submodule_is_part_of_the_tree(folder):
    project = RepositoryProject(
        folder, {"src/parse.c": ("#include <stdio.h>", '#include "../base/io.h"')}
    )
    base, clone = Folder(folder / "base"), project.clone
    write_history(base.path, [("io", "Start", {"io.h": "#include <stdio.h>\n"})])
    clone.git("checkout", "start")
    clone.git("-c", "protocol.file.allow=always", "submodule", "add", str(base.path), "base")
    clone.commit()
    project.with_keys(
        repository={"url": "../the clone", "commit": clone.git("rev-parse", "@").strip()}
    )
    assert project.grade(FIX).verdict == "PASS"


def test_a_url_is_cloned_once(spans, tmp_path, monkeypatch):
    monkeypatch.setenv("EVALLOCK_CACHE_DIR", str(tmp_path / "cache"))
    repository = spans.json("golden/fix.json")["repository"] | {"url": spans.clone.path.as_uri()}
    spans.with_keys(repository=repository).lock()
    assert spans.evallock("check").returncode == 0
    assert not (tmp_path / "cache/repositories").exists()
    assert spans.grade(FIX).verdict == "PASS"
    spans.clone.path.rename(tmp_path / "gone")
    assert spans.evallock("grade", "-", stdin=FIX).stdout == "PASS\n"


@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
def test_a_partial_clone_fetches_the_files_of_the_commit(spans, left_out):
    spans.clone.git("config", "uploadpack.allowFilter", "true")
    spans.git(
        "clone", "--no-checkout", f"--filter={left_out}", spans.clone.path.as_uri(), "../partial"
    )
    spans.with_keys(repository=spans.json("golden/fix.json")["repository"] | {"url": "../partial"})
    assert spans.grade(FIX).verdict == "PASS"


def test_a_clone_that_has_lost_a_file_gives_no_verdict(spans):
    lost = spans.clone.git("rev-parse", "start:tests/data/texts.txt").strip()
    (spans.clone / f".git/objects/{lost[:2]}/{lost[2:]}").unlink()
    done = spans.evallock("grade", "-", stdin=FIX)
    assert (done.returncode, "lacks 1 file" in done.stderr) == (70, True)


GOOGLE_TEST = """#include <gtest/gtest.h>
#include "spans/span.hpp"
TEST(Span, Length) { EXPECT_EQ(spans::length({3, 8}), 5); }
TEST(Span, Touching) { EXPECT_FALSE(spans::overlap({5, 9}, {0, 5})); }
TEST(Span, Hopeless) { FAIL(); }
"""


def google_test(definition):
    lists = FIRST["tests/CMakeLists.txt"].replace(SPAN_TEST, definition)
    lists = lists.replace("span_test spans)", "span_test spans gtest_main gtest)")
    return TOUCHING | {"tests/span_test.cpp": GOOGLE_TEST, "tests/CMakeLists.txt": lists}


@installed("gtest/gtest.h")
def test_single_tests_can_be_named_and_skipped(folder):
    lists = {"fail_to_pass": ["span::Span.Touching"], "pass_to_pass": ["span::Span.Length"]}
    project = RepositoryProject(folder, fix=google_test(SPAN_TEST), **lists)
    breaking = FIX + edit("include/spans/span.hpp", "end - span", "end + span")
    assert [project.grade(x).verdict for x in (FIX, WRONG, breaking)] == [
        "PASS",
        "UNFIXED",
        "BROKE_TESTS",
    ]
    project.with_keys(fail_to_pass=["span"], pass_to_pass=[], skip=["span::Span.Hopeless"])
    assert project.grade(FIX).verdict == "PASS"
    assert project.grade(WRONG).hidden.tests == ("span::Span.Touching",)


@installed("../src/googletest/googletest/src/gtest-all.cc")
def test_a_death_test_of_a_google_test_that_is_built_with_the_sanitizers(folder):
    fix = google_test(
        "set(GTEST /usr/src/googletest/googletest)\n"
        "add_library(gtest ${GTEST}/src/gtest-all.cc)\n"
        "target_include_directories(gtest PRIVATE ${GTEST})\n"
        "add_test(NAME span COMMAND span_test --gtest_death_test_style=threadsafe)"
    )
    dies = 'EXPECT_DEATH(abort(), "");'
    fix["tests/span_test.cpp"] = GOOGLE_TEST.replace("FAIL();", dies)
    assert RepositoryProject(folder, fix=fix).grade(FIX).verdict == "PASS"


@installed("gtest/gtest.h")
def test_tests_that_a_program_lists_itself(folder):
    fix = google_test("include(GoogleTest)\ngtest_discover_tests(span_test)")
    project = RepositoryProject(
        folder, fix=fix, fail_to_pass=["Span.Touching"], pass_to_pass=["Span.Length"]
    )
    assert [project.grade(patch).verdict for patch in (FIX, WRONG)] == ["PASS", "UNFIXED"]
