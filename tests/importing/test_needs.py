"""What `add` and `audit` find that only a fix and its hidden tests know."""

import subprocess
import sys

import pytest

from demo.spans import FIRST
from evallock.checks.tasks import check_tasks
from evallock.editing.task_fixes import task_fixes
from evallock.grading import Grader, bundle_for
from evallock.grading.applying import Edit
from evallock.importing.needs.proving import find_needs
from evallock.importing.needs.suspects import suspects_in
from evallock.lock.history import History
from tests.importing.test_add import add, home, write  # noqa: F401
from tests.repositories import RepositoryProject
from tests.support import CASE, RIGHT, diff, wrap_patch

HEADER, SOURCE, TEST = "include/spans/parse.h", "src/parse.c", "tests/parse_test.cpp"
FIX = {
    HEADER: FIRST[HEADER]
    + '#define SPANS_SPARE 7\n#ifdef __cplusplus\nextern "C"\n#endif\n'
    + "const char* spans_why(const char* text);\n",
    SOURCE: FIRST[SOURCE]
    + "\nstatic int private_is_blank(const char* text) { return !text[0]; }\n"
    + "const char* spans_why(const char* text) {\n"
    + '    return private_is_blank(text) ? "nothing to read" : "some other fault";\n}\n',
    TEST: '#include <assert.h>\n#include <string.h>\n#include "spans/parse.h"\nint main(void) {\n'
    + '    assert(!strcmp(spans_why(""), "nothing to read") && "some other fault");\n}\n',
}
WRITER = """\
import sys
asked = sys.stdin.read()
assert "strcmp" not in asked
again = "Write it again" in asked
print("Nobody can tell why a text was refused." if again else "Call private_is_blank on the text.")
"""


def test_add_proves_each_need_and_gives_it_in_a_task_that_a_model_words(home):  # noqa: F811
    write(home, fix=FIX)
    table = f'[models.writer]\nprovider = "command"\ncommand = ["{sys.executable}", "writer.py"]\n'
    home.write({"evallock.toml": table, "writer.py": WRITER})
    assert add(home, "fix", "--model", "nobody").returncode == 64
    done = add(home, "fix", "--id", "why", "--model", "writer")
    assert done.returncode == 0, done.stdout + done.stderr
    case, task = home.load().case("why"), home.read("tasks/why.md")
    assert (case.needs, case.raw_task) == (("spans_why", "nothing to read"), None)
    assert task.startswith("Nobody can tell why a text was refused.\n\n"), done.stdout
    assert "const char* spans_why(const char* text);" in task and "`nothing to read`" in task
    assert "private_is_blank" not in task and "SPANS_SPARE" not in task

    assert add(home, "fix", "--id", "why", "--force").returncode == 0
    home.write({"evallock.toml": ""}).lock()
    assert [x["code"] for x in home.findings()] == ["raw-task"]
    assert home.evallock("audit", "why", "--accept-task").returncode == 0
    home.lock()
    assert home.findings() == []


def test_a_result_that_a_function_did_not_have_is_a_need(folder):
    old = "inline void add(int* sum) { ++*sum; }\n"
    new = "inline bool add(int* sum) { return ++*sum; }\n"
    oracle = (
        '#include "add.h"\nint main() {\n  int n = 0;\n  bool ok = add(&n);\n  return !ok;\n}\n'
    )
    case = {"id": "add", "prompt": "task.md", "sources": ["add.h"], "hidden": "oracles/hidden.cpp"}
    case["canaries"] = [{"patch": "oracles/fix.diff", "expect": "PASS"}]
    files = {"evallock.toml": "", "task.md": "Say more.\n", "add.h": old, "golden/add.json": case}
    files |= {"oracles/hidden.cpp": oracle, "oracles/fix.diff": diff("add.h", old, new)}
    project = folder.write(files).load()
    with Grader() as grader:
        assert find_needs(grader, bundle_for(project, project.case("add"))).needs == ("add",)


def test_a_further_overload_is_proved_by_renaming_and_a_changed_function_is_not():
    def renamed(new):
        fix = Edit({"a.h": "int f(int);\n"}, {"a.h": new})
        (suspect,) = suspects_in(fix, {"test.cpp": "f(1, 2);"}, lambda words: words)
        return suspect.renamed

    assert renamed("int f(int);\nint f(int, int);\n") == {
        "a.h": "int f(int);\nint other_f(int, int);\n"
    }
    assert renamed("int f(int, int);\n") == {}


def test_audit_finds_the_needs_of_a_case_that_lists_none(project):
    oracle = project.read("oracles/hidden.cpp").replace("secret_size < 9", "secret_size < kMost")
    case = CASE | {"canaries": [{"patch": "oracles/right.diff", "expect": "PASS"}]}
    reference = wrap_patch(RIGHT, header="constexpr int kMost = 9;\nconstexpr int secret_lap = 1;")
    project.write({"golden/wrap.json": case, "oracles/right.diff": reference})
    options = "audit", "--repeats", "1", "--no-mutants"
    done = project.write({"oracles/hidden.cpp": oracle}).evallock(*options)
    assert done.returncode == 1
    assert "need `kMost`, which the task does not give" in done.stdout
    assert "constexpr int kMost = 9;" in done.stdout
    project.write({"golden/wrap.json": case | {"needs": ["kMost", "secret_lap"]}})
    done = project.write({"tasks/wrap.md": "Add kMost.\n"}).evallock(*options)
    assert done.returncode == 0 and "the tests pass without `secret_lap`" in done.stdout


@pytest.mark.parametrize(
    ("old", "new", "test", "found"),
    [
        ("int len();\nstruct B {\n};", "int len();", "b.len();", ("len", "member")),
        ("int f(int);\n", "int f(int, int);", "f(1);", ("f", "signature")),
        ("#define E(n) E_##n\nenum {\n};", "E(LATE)", "f(E_LATE);", ("E_LATE", "borrowed")),
        ("void f() {\n}", 'say("row %d is too long");', 'has("too long");', ("too long", "new")),
        ("void f() {\n}", "int local_one = 1;", "int local_one;", None),
        ("struct B {\n};", "int fresh;", "// fresh", None),
    ],
)  # fmt: skip
def test_what_is_worth_renaming(old, new, test, found):
    head, _, tail = old.rpartition("\n")
    fix = Edit({"a.h": old}, {"a.h": f"{head}\n{new}\n{tail}"})
    suspects = suspects_in(fix, {"t.cpp": test}, lambda words: {x for x in words if x in old})
    assert [(x.need, x.kind) for x in suspects] == [found] * bool(found)


OLD_POOL = "namespace lib {\nstruct Heap {\n  struct Pool {\n" + "".join(
    f"    int old_{n}();\n" for n in range(9)
)
POOLS = [f"{OLD_POOL}{new}  }};\n}};\n}}\n" for new in ("", "    int size() { return 31337; }\n")]
POOL_TEST = '#include "pool.h"\nint main() { return !lib::Heap::Pool().size(); }\n'


def ordinary_pool(folder, **keys):
    case = {"id": "fix", "prompt": "task.md", "sources": ["pool.h"], "hidden": "oracles/hidden.cpp"}
    case["canaries"] = [{"patch": "oracles/fix.diff", "expect": "PASS"}]
    files = {"evallock.toml": "", "task.md": "Pools cannot tell their size.\n", "pool.h": POOLS[0]}
    files |= {"oracles/hidden.cpp": POOL_TEST, "oracles/fix.diff": diff("pool.h", *POOLS)}
    return folder.write(files | {"golden/fix.json": case | keys})


def test_audit_takes_no_word_of_prose_for_a_name(folder):
    ordinary_pool(folder, visible="visible.cpp").write({"visible.cpp": "int main() {} // size\n"})
    done = folder.evallock("audit", "--repeats", "1", "--no-mutants")
    assert "need `size`, which the task does not give" in done.stdout


@pytest.mark.parametrize("has_repository", [False, True])
def test_the_quick_fix_declares_a_need_where_the_tests_look_for_it(folder, has_repository):
    if has_repository:
        start, fix = ({"include/pool.h": text} for text in POOLS)
        folder = RepositoryProject(folder, start, fix | {"tests/pool.cpp": ""}, needs=["size"])
    else:
        ordinary_pool(folder, needs=["size"])
    project = folder.load()
    (unfair,) = check_tasks(project)
    (fix,) = task_fixes(project, History(folder.path), unfair)
    added = fix.replacements[unfair.path].text
    declared = added.partition("```cpp")[2].partition("```")[0]
    program = POOL_TEST.replace('#include "pool.h"', declared)
    command = ["c++", "-fsyntax-only", "-xc++", "-"]
    subprocess.run(command, input=program, text=True, check=True)
    folder.write({unfair.path: folder.read(unfair.path) + added}).lock()
    assert "31337" not in added and folder.findings() == []
