"""Mutants behind switches get the fates that a grade each would give them."""

import json

from demo.spans import FIRST
from evallock.audit.mutants import fixed_code, mutants_of
from evallock.audit.mutation import diff_of, fate_of, try_mutants
from evallock.audit.stored import stored_mutation
from evallock.grading import Grader, bundle_for
from evallock.grading.applying import edit_of
from tests.repositories import LOOSE, STRICT, TOUCHING, RepositoryProject
from tests.support import CASE, wrap_patch

BODY = """const char* start = "ab";
    int laps[2] = {index / size};
    if (size < 0) return *(start + laps[0]);
    while (index >= size) index -= size;
    return index;"""


def test_one_build_agrees_with_a_grade_for_each(project):
    reference = wrap_patch(BODY)
    case = CASE | {"canaries": [{"patch": "right.diff", "expect": "PASS"}]}
    case |= {"limits": {"seconds": 1}}
    loaded = project.write({"golden/wrap.json": case, "right.diff": reference}).load()
    bundle = bundle_for(loaded, loaded.case("wrap"))
    fix = edit_of(bundle, reference)
    mutants = mutants_of(fix.before, fixed_code(fix))
    with Grader() as grader:
        found = try_mutants(grader, bundle, fix, mutants)
        grades = [grader.submit(bundle, diff_of(fix, mutant)) for mutant in mutants]
        slow = [fate_of(grade.result()) for grade in grades]
    assert [fate.replace("unreached", "survived") for fate in found.fates] == slow
    assert {"killed", "survived", "unreached"} <= {*found.fates}
    assert found.graded == 2  # The size of the array is fixed before the program runs.
    assert [line for (_, line), is_reached in found.reached.items() if not is_reached] == [6]


def test_the_steps_for_a_survivor_work_on_a_mined_case(folder):
    guard = "if (left.begin > 9000)\n        return false;"
    source = FIRST["src/span.cpp"].replace(f"return {LOOSE};", f"{guard}\n    return {STRICT};")
    project = RepositoryProject(folder, fix=TOUCHING | {"src/span.cpp": source})
    done = project.evallock("audit", "--repeats", "1", "--keep", "kept")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "no test reaches src/span.cpp:7" in done.stdout and "not strong" in done.stdout
    loaded = project.load()
    stored = stored_mutation(loaded, loaded.case("fix"))
    shown = project.read("oracles/reference.diff").split("\n")
    assert [shown[x.patch_line - 1] for x in stored.unreached] == ["+        return false;"]
    assert 0 < stored.killed_on_fix < stored.tried_on_fix

    [kept] = [x for x in (project / "kept").iterdir() if "return true;" in x.read_text()]
    canary = {"patch": f"kept/{kept.name}", "expect": "OVERFIT"}
    project.with_keys(canaries=[*project.json("golden/fix.json")["canaries"], canary])
    options = "audit", "--json", "--repeats", "1", "--no-mutants"
    assert not json.loads(project.evallock(*options).stdout)["sound"]
    clone, path = project.clone, next(x for x in TOUCHING if x.startswith("tests/"))
    check = "int main() {\n    if (spans::overlap({9001, 9002}, {0, 1})) return 1;"
    clone.write({path: clone.read(path).replace("int main() {", check)})
    project.write({"oracles/tests.diff": clone.git("diff", "start", "--", "tests")})
    assert json.loads(project.evallock(*options).stdout)["sound"]
    loaded = project.load()
    assert stored_mutation(loaded, loaded.case("fix")) is None
