"""`evallock strengthen` on a repository case, whose oracle is a diff."""

import json

from evallock.strengthen.oracle import open_oracle
from evallock.strengthen.reading.scenarios import TestFile
from tests.repositories import FIRST, RepositoryProject, edit
from tests.support import diff

LOOSE = '"%d..%d", begin, end) == 2;'
TEST = """#include <stdlib.h>

#include "spans/parse.h"

int main(void) {
    int begin, end;
    if (!spans_parse("3..8", &begin, &end)) return EXIT_FAILURE;
    if (end != 8) return EXIT_FAILURE;
    if (spans_parse("9..4", &begin, &end)) {
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
""".replace("\n", "\r\n")
BUILD = "add_executable(order order.c)\ntarget_link_libraries(order spans)\n"
BUILD += "add_test(NAME order COMMAND order)\n"


def requiring(condition):
    return LOOSE, LOOSE.replace(";", f" && {condition};")


def test_a_patch_that_knows_the_input_of_a_c_test_fails_once_the_checks_are_in_the_diff(folder):
    fix = {
        "src/parse.c": requiring("*begin <= *end"),
        "tests/order.c": TEST,
        "tests/CMakeLists.txt": FIRST["tests/CMakeLists.txt"] + BUILD,
    }
    project = RepositoryProject(folder, fix=fix, fail_to_pass=["order"], pass_to_pass=[])
    project.clone.git("diff", "start", "fix", f"--output={project / 'oracles/tests.diff'}", "tests")
    special = edit("src/parse.c", *requiring("*begin != 9"))
    assert project.grade(special).verdict == "PASS"
    done = project.evallock("strengthen", "--accept", "--json", "--max-mutants", "2")
    found = json.loads(done.stdout)
    assert found["written"] == ["oracles/tests.diff"], done.stdout
    assert {check["path"] for check in found["checks"]} == {"tests/order.c"}
    assert found["mutants"]["total"] == 2
    assert project.grade(special).verdict == "UNFIXED"
    assert project.grade(edit("src/parse.c", *requiring("!(*end < *begin)"))).verdict == "PASS"
    added = project.read("oracles/tests.diff").partition("+++ b/tests/order.c\n")[2]
    assert added.count("\r\n") == added.count("\n") - 1 > TEST.count("\n")


def test_an_old_assertion_is_no_start_for_checks_because_a_new_one_stands_before_it(folder):
    head = '#include <assert.h>\n#include "spans/parse.h"\nint main(void) {\n  int a, b;\n'
    old = '  assert(spans_parse("1..2", &a, &b));\n}\n'
    new = '  assert(!spans_parse("9..4", &a, &b));\n'
    project = RepositoryProject(folder, start={"tests/order.c": head + old})
    project.write({"oracles/tests.diff": diff("tests/order.c", head + old, head + new + old)})
    loaded = project.load()
    with open_oracle(loaded, loaded.case("fix")) as oracle:
        found = TestFile("tests/order.c", oracle.tests["tests/order.c"]).scenarios()
        assert [x.values for x in found] == [("9..4",), ("9..4", "1..2")]
        assert [oracle.is_seed(x) for x in found] == [True, False]
