"""evallock add"""

import pytest

from demo.spans import FIRST, HISTORY, write_history
from evallock.importing.commits.layout import library_globs
from evallock.importing.commits.switches import switches_in
from evallock.importing.commits.tasks import doubts_about, task_from
from evallock.project import Case
from tests.repositories import TOUCHING
from tests.support import Folder, installed

MESSAGE = "Spans that only touch are said to overlap"


@pytest.fixture
def home(folder):
    """A project beside the repository `spans`, which `write` creates."""
    return folder.below("project").write({"evallock.toml": ""})


def write(home, start=None, fix=TOUCHING, base=FIRST):
    history = [("first", "First", base), ("start", "Start", {"NEWS": "", **(start or {})})]
    write_history(home / "../spans", [*history, ("fix", MESSAGE, fix)])
    return Folder(home / "../spans")


def add(home, *arguments):
    return home.evallock("add", "../spans", *(arguments or ["fix", "--id", "touch"]))


def more_tests(**programs):
    files = {f"tests/{name}.cpp": text for name, text in programs.items()}
    lines = (f"add_executable({x} {x}.cpp)\nadd_test({x} {x})\n" for x in programs)
    return files | {"tests/CMakeLists.txt": FIRST["tests/CMakeLists.txt"] + "".join(lines)}


def test_a_range_gives_cases_that_lock_and_grade_and_a_second_try_builds_nothing(home):
    write_history(home / "../spans")
    done = add(home, "start..main")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "3 of 5 commits made a case" in done.stdout
    assert "1 rejected: it changes no code" in done.stdout
    assert "1 rejected: no test fails before the fix and passes after it" in done.stdout
    assert "gives the fix away" not in done.stdout
    cases = {case.fail_to_pass: case for case in home.load().cases.values()}
    assert cases.keys() == {("span",), ("parse",), ("hull",)}
    hull = cases["hull",]
    assert hull.pass_to_pass == ("span", "parse")
    assert hull.sources == ("include/**", "src/**", "CMakeLists.txt")
    assert hull.cmake.options == ("-DSPANS_BUILD_TESTS=ON",)
    assert hull.repository.url == "../spans"
    assert cases["span",].show == ("src/span.cpp",)
    assert (hull.needs, cases["span",].needs) == (("hull",), ())
    assert home.read(hull.prompt).startswith(HISTORY[-1][1] + "\n\n")
    assert home.evallock("lock").returncode == home.evallock("check").returncode == 0
    assert home.evallock("grade", hull.reference.patch).stdout == "PASS\n"

    home.write({"broken/cmake": "#!/bin/sh\nexit 1\n"})
    (home / "broken/cmake").chmod(0o755)
    path = {"PATH": f"{home / 'broken'}:{home.run('printenv', 'PATH').stdout.strip()}"}
    again = home.evallock("add", "../spans", "start..main", env=path)
    assert (again.returncode, again.stdout.count("kept")) == (0, 3)
    assert "1 rejected: no test fails before the fix" in again.stdout


def test_flaky_tests_and_tests_that_fail_with_the_fix_are_left_out_and_named(home):
    toss = "#include <sys/random.h>\nint main() { char c; getrandom(&c, 1, 0); return c & 1; }\n"
    overrun = "int main(int count, char**) { int* cell = new int; cell[count] = 0; delete cell; }\n"
    write(home, more_tests(toss=toss, hopeless="int main() { return 1; }\n", overrun=overrun))
    done = add(home)
    case = home.json("golden/touch.json")
    assert (case["fail_to_pass"], case["pass_to_pass"]) == (["span"], ["parse", "overrun"])
    assert "hopeless: fails with the fix too (assert)" in done.stdout
    assert case["tolerated"] == ["asan: heap-buffer-overflow in main"]
    assert "left out  toss: " in done.stdout


@installed("gtest/gtest.h")
def test_one_single_test_that_fails_under_a_sanitizer_does_not_cost_its_program(home):
    program = (
        '#include <gtest/gtest.h>\n#include "spans/span.hpp"\n'
        "TEST(Span, Huge) { volatile auto n = ~0ul / 4; EXPECT_ANY_THROW(new char[n]); }\n"
        "TEST(Span, Touching) { EXPECT_FALSE(spans::overlap({5, 9}, {0, 5})); }\n"
    )
    start = {"tests/CMakeLists.txt": ("span_test spans)", "span_test spans gtest_main gtest)")}
    write(home, start, TOUCHING | {"tests/span_test.cpp": program})
    done = add(home)
    case = home.json("golden/touch.json")
    assert (case["fail_to_pass"], case["skip"]) == (["span"], ["span::Span.Huge"])
    assert "left out  span::Span.Huge: fails with the fix too" in done.stdout


def test_one_build_file_is_split_between_the_fix_and_the_tests(home):
    hull = dict(HISTORY[-1][2])
    del hull["tests/CMakeLists.txt"]
    lists = FIRST["CMakeLists.txt"].replace("src/parse.c", "src/parse.c src/hull.cpp")
    lists += (
        "add_executable(hull_test tests/hull_test.cpp)\ntarget_link_libraries(hull_test spans)\n"
    )
    write(
        home, fix=hull | {"CMakeLists.txt": f"{lists}add_test(hull hull_test)\n", "NEWS": "Hull.\n"}
    )
    assert add(home).returncode == 0
    reference, tests = (home.read(f"oracles/touch/{name}.diff") for name in ("reference", "tests"))
    assert "+add_library" in reference
    assert "hull_test" not in reference
    assert "+add_test(hull" in tests
    assert "hull.cpp" not in tests
    assert "NEWS" not in reference + tests


def test_a_repository_that_cannot_be_built_gets_the_tools_words_and_writes_nothing(home):
    write(home, {"src/parse.c": ("<stdio.h>", "<no_such.h>")})
    done = add(home)
    assert done.returncode == 70
    assert "no_such.h" in done.stderr
    assert [path.name for path in home.path.iterdir()] == ["evallock.toml"]


def test_a_build_that_downloads_is_told_what_is_missing(home):
    download = (
        "include(FetchContent)\nFetchContent_Declare(extra URL http://127.0.0.1:1/extra.zip)\n"
        "FetchContent_MakeAvailable(extra)\nadd_library(spans "
    )
    write(home, {"CMakeLists.txt": ("add_library(spans ", download)})
    done = add(home)
    assert (done.returncode, "cannot download" in done.stderr) == (70, True), done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["start"], 1, "it changes no code"),
        (["first"], 1, "it is the first commit"),
        (["nothing"], 70, "has no commit `nothing`"),
        (["fix..start"], 70, "Name the older end first"),
        (["fix", "--id", "../up"], 64, "only letters"),
        (["fix", "--id", "taken"], 64, "tasks/taken.md exists already"),
    ],
)
def test_what_makes_no_case_says_why(home, arguments, status, words):
    write(home.write({"tasks/taken.md": "Mine.\n"}))
    done = add(home, *arguments)
    assert (done.returncode, words in done.stdout + done.stderr) == (status, True), done.stderr
    assert home.read("tasks/taken.md") == "Mine.\n"


def test_tests_with_unusual_names_can_be_pointed_out(home):
    def moved(files):
        return {
            path.replace("tests/", "checks/").replace("_test.", "."): x for path, x in files.items()
        }

    base = moved(FIRST)
    base["CMakeLists.txt"] = base["CMakeLists.txt"].replace("(tests)", "(checks)")
    base["checks/CMakeLists.txt"] = base["checks/CMakeLists.txt"].replace("_test.cpp", ".cpp")
    write(home, fix=moved(TOUCHING), base=base)
    assert "--tests" in add(home).stdout
    assert add(home, "fix", "--id", "touch", "--tests", "checks").returncode == 0
    assert home.json("golden/touch.json")["sources"] == ["include/**", "src/**", "CMakeLists.txt"]


def test_the_sources_are_the_librarys_code_and_spare_its_tests():
    paths = ["lib.c", "src/a.c", "src/io/b.c", "src/checks/a.c", "tests/a.c", "examples/a.c"]
    paths += ["third_party/x/x.c", "third_party/x/y.c", "doc/a.md"]
    assert library_globs(paths, Case("a", "b", ()), ["third_party/x/y.c"], ["src/checks"]) == (
        *("*.c", "src/*.c", "src/io/**", "third_party/x/y.c", "CMakeLists.txt"),
    )


@pytest.mark.parametrize(
    ("line", "switched_on"),
    [
        ('option(WITH_TESTS "" OFF)', ["WITH_TESTS"]),
        ('option(${PROJECT_NAME}_BuildTests "" ${IS_TOP})', ["lib_BuildTests"]),
        ("if(LIB_ENABLE_TESTING AND NOT WIN32)\nendif()", ["LIB_ENABLE_TESTING"]),
        ('option(WITH_TESTS "" ON)\nif(WITH_TESTS)\nendif()', []),
        ("own_option(BUILD_TESTING OFF)\nif(BUILD_TESTING)\ninclude(CTest)", ["BUILD_TESTING"]),
        ('option(LIB_CUDA_TEST "" OFF)\noption(NO_TESTS "" OFF)\noption(USE_GTEST "" OFF)', []),
    ],
)
def test_the_switch_for_a_repositorys_tests_is_found(line, switched_on):
    assert switches_in(f"project(lib)\n{line}\n") == dict.fromkeys(switched_on, "ON")


@pytest.mark.parametrize(
    ("line", "switched_off"),
    [
        ('option(LIB_BUILD_DOCS "" ON)', ["LIB_BUILD_DOCS"]),
        ('option(${PROJECT_NAME}_DOC "" ${IS_TOP})', ["lib_DOC"]),
        ('set(BuildDocumentation TRUE CACHE BOOL "")', ["BuildDocumentation"]),
        ('option(LIB_DOCS "" OFF)\noption(WITH_DOC "")\nif(BUILD_DOC)', []),
        ('option(NO_DOCS "" ON)\noption(LIB_DOCK "" ON)\noption(ADHOC_PANDOC "" ON)', []),
    ],
)
def test_documentation_is_switched_off(line, switched_off):
    assert switches_in(f"project(lib)\n{line}\n") == dict.fromkeys(switched_off, "OFF")


def test_a_case_needs_no_tool_for_the_documentation_unless_that_is_asked_for(home):
    needs_a_tool = 'option(WITH_DOCS "" ON)\nif(WITH_DOCS)\nfind_package(NoSuch REQUIRED)\nendif()'
    write(home, {"CMakeLists.txt": ("add_library(spans ", f"{needs_a_tool}\nadd_library(spans ")})
    assert add(home, "fix", "--cmake-option=-DWITH_DOCS=ON").returncode == 70
    assert add(home).returncode == 0


def test_a_password_is_never_written_into_a_case(home):
    done = home.evallock("add", "https://me:secret@127.0.0.1:1/spans.git", "main")
    assert (done.returncode, "secret" in done.stderr) == (64, False)


@pytest.mark.parametrize(
    ("task", "doubt"),
    [
        ("The size of an empty list is off by one", None),
        ("Lists of 8/16/32/64 items crash", None),
        ("Empty lists crash, so add if (count == 0) return 0", "quotes"),
        ("Empty lists crash, and safe_count is the cure", "names `safe_count`"),
        ("Compare the count instead of the pointer", "says how"),
        ("Stop a crash by checking the count first", "says how"),
        ("Fix #12", "too short"),
    ],
)
def test_a_task_that_gives_the_fix_away_is_doubted(task, doubt):
    reference = "+++ b/list.c\n+    if (count == 0) return 0;\n+    int safe_count = count;\n"
    reference += "+    /* Sizes (SIZE8/16/32/64) */\n"
    doubts = list(doubts_about(task, "int size(int count);", reference, ""))
    assert [doubt in text for text in doubts] == ([True] if doubt else [])


def test_a_task_leaves_out_the_trailers_of_a_message():
    message = "Fix it\r\n\r\nIt crashed.\r\n\r\nSigned-off-by: A <a@example.invalid>\r\n"
    assert task_from(message) == "Fix it\n\nIt crashed.\n"
