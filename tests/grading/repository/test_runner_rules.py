"""A test means what its own runner takes it to mean, down to its single tests."""

import pytest

from tests.support import installed, needs
from tests.tiny_library import CMAKE, FILES, HARMFUL, MENDED, RIGHT, TinyLibrary, program, source

ODD_TESTS = r"""
add_test(NAME streams COMMAND sh -c "echo a; echo b >&2; printf c")
set_tests_properties(streams PROPERTIES PASS_REGULAR_EXPRESSION "^a\nb\nc\n$")
add_test(NAME variable COMMAND sh -c "test $MODE = first")
set_tests_properties(variable PROPERTIES
  ENVIRONMENT MODE=first ENVIRONMENT_MODIFICATION "MODE=string_append:x;MODE=reset:")
add_executable(price_test tests/price_test.c)
target_compile_definitions(price_test PRIVATE "PRICE=\"5$\"")
add_test(NAME price COMMAND price_test)
add_test(NAME open COMMAND mkdir room)
add_test(NAME close COMMAND rmdir room)
set_tests_properties(open PROPERTIES FIXTURES_SETUP ROOM)
set_tests_properties(mid twice PROPERTIES FIXTURES_REQUIRED ROOM)
set_tests_properties(close PROPERTIES FIXTURES_CLEANUP ROOM)
"""
LOOPBACK = """\
#include <netdb.h>
int main(void) {
    struct addrinfo wanted = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, *at;
    int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    if (getaddrinfo("localhost", "0", &wanted, &at)) return 1;
    if (bind(server, at->ai_addr, at->ai_addrlen) || listen(server, 1)) return 2;
    getsockname(server, at->ai_addr, &at->ai_addrlen);
    int status = connect(client, at->ai_addr, at->ai_addrlen);
    freeaddrinfo(at);
    return status;
}
"""
SWITCH = "int is_on(void) { return 1; }"
COMPILE = ["for x in mid twice; do cc -Isrc src/calc.c tests/${x}_test.c -o $x || exit; done"]


def test_add_keeps_every_test_that_ctest_passes(folder):
    price = {"tests/price_test.c": "int main(void) { return sizeof PRICE != 3; }\n"}
    library = TinyLibrary(folder, price | {"CMakeLists.txt": CMAKE + ODD_TESTS})
    kept = {"twice", "streams", "variable", "price", "open", "close"}
    assert set(library.added()["pass_to_pass"]) == kept


def test_each_of_the_tests_that_share_a_name_counts(folder):
    files = {"CMakeLists.txt": CMAKE + "add_subdirectory(tests/a)\nadd_subdirectory(tests/b)\n"}
    for name, value in (("a", 1), ("b", 2)):
        files[f"tests/{name}/main.c"] = program(f"return twice({value}) != {2 * value};")
        files[f"tests/{name}/CMakeLists.txt"] = (
            f"add_executable({name} main.c)\ntarget_link_libraries({name} calc)\n"
            f"add_test(NAME smoke COMMAND {name})\n"
        )
    library = TinyLibrary(folder, files).with_case(pass_to_pass=["smoke"])
    verdicts = [
        library.verdict(source(twice=f"return 2 * value + (value == {broken});"))
        for broken in (1, 2, 3)
    ]
    assert verdicts == ["BROKE_TESTS", "BROKE_TESTS", "PASS"]


@needs("bwrap")
def test_a_test_can_serve_itself_on_localhost(folder, monkeypatch):
    monkeypatch.setenv("EVALLOCK_SANDBOX", "bubblewrap")
    library = TinyLibrary(folder, {"tests/twice_test.c": LOOPBACK})
    library.with_case(build_commands=COMPILE, test_commands={"mid": "./mid", "twice": "./twice"})
    assert library.verdict(RIGHT) == "PASS"


@pytest.mark.parametrize(
    ("passed", "skipped"),
    [
        ("ok 1 - halves", "ok 1 - halves # SKIP"),
        ("mid_test.c:3:halves:PASS", "mid_test.c:3:halves:IGNORE"),
        ("PASS: halves", "SKIP: halves"),
    ],
)
def test_a_single_test_that_skips_itself_has_not_passed(folder, passed, skipped):
    body = f'if (!is_on()) return !puts("{skipped}");\n'
    body += f'return mid(10, 20) != 15 || !puts("{passed}");'
    hidden = {"tests/mid_test.c": program(body, "#include <stdio.h>\nint is_on(void);")}
    files = {"src/on.h": SWITCH + "\n", "src/calc.c": FILES["src/calc.c"] + '#include "on.h"\n'}
    fix = {"src/calc.c": files["src/calc.c"].replace("low + high / 2", MENDED)}
    library = TinyLibrary(folder, files, hidden, fix)
    library.with_case(build_commands=COMPILE, test_commands={"mid": "./mid", "twice": "./twice"})
    grade = library.grade(fix | library.edited("src/on.h", "1", "0"))
    assert (grade.verdict, grade.hidden.tests) == ("UNFIXED", ("mid::halves",))


def test_a_part_of_a_command_can_be_listed_while_another_always_fails(folder):
    script = 'for x in mid twice gone; do ./$x && echo "PASS: $x" || echo "FAIL: $x"; done; exit 1'
    library = TinyLibrary(folder, {})
    case = library.added("--build-command", COMPILE[0], "--test-command", f"all={script}")
    assert (case["fail_to_pass"], case["pass_to_pass"]) == (["all::mid"], ["all::twice"])
    assert [library.verdict(x) for x in (RIGHT, HARMFUL)] == ["PASS", "BROKE_TESTS"]


@installed("gtest/gtest.h")
def test_names_that_hold_addresses_and_a_google_test_that_skips_itself(folder):
    test = """\
#include <gtest/gtest.h>
extern "C" int twice(int);
struct Row { const char* name; int value; };
struct Twice : testing::TestWithParam<Row> {};
TEST_P(Twice, Doubles) {
    if (twice(0)) GTEST_SKIP();
    EXPECT_EQ(twice(GetParam().value), 2 * GetParam().value);
}
INSTANTIATE_TEST_SUITE_P(Rows, Twice, testing::Values(Row{"one", 1}, Row{"two", 2}));
"""
    lines = """enable_language(CXX)
        include(GoogleTest)
        add_executable(rows tests/rows.cpp)
        target_link_libraries(rows calc gtest_main gtest)
        gtest_discover_tests(rows)\n"""
    files = {"CMakeLists.txt": CMAKE.replace("mid twice", "mid") + lines, "tests/rows.cpp": test}
    library = TinyLibrary(folder, files)
    assert library.added()["pass_to_pass"]
    assert library.verdict(RIGHT) == "PASS"
    for body in ("return 1;", "return 2 * value + (value == 2);"):
        assert library.verdict(source(twice=body)) == "BROKE_TESTS"
