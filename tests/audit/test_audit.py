import json
import os
from threading import Event, Thread

import pytest

from evallock.audit import AuditOptions, audit_cases
from evallock.audit.mutants import mutants_of
from evallock.audit.novelty import new_statements
from evallock.audit.proofs import repeats_proof
from evallock.errors import Cancelled
from evallock.grading import Grader
from evallock.verdicts import Grade, Verdict
from tests.support import CASE, FILES, MASKED, RIGHT, needs, spinning_below, wrap_patch

CANARIES = [
    {"patch": "oracles/right.diff", "expect": "PASS"},
    {"patch": "oracles/mask.diff", "expect": "OVERFIT"},
]
SOUND = {
    "golden/wrap.json": CASE | {"canaries": CANARIES},
    "oracles/right.diff": wrap_patch(RIGHT),
    "oracles/mask.diff": wrap_patch(MASKED),
}
VISIBLE, ORACLE = "tests/visible.cpp", "oracles/hidden.cpp"


def asserting(*conditions):
    checks = "".join(f"    assert({condition});\n" for condition in conditions)
    return f'#include "wrap.hpp"\n#include <cassert>\n\nint main() {{\n{checks}}}\n'


@pytest.fixture
def project(project):
    return project.write(SOUND)


def audit(folder, *options):
    done = folder.evallock("audit", "--json", "--repeats", "1", *options)
    assert done.stdout, done.stderr
    result = json.loads(done.stdout)
    assert done.returncode == (0 if result["sound"] else 1)
    return result


def failed(folder):
    return {x["check"]: x for x in audit(folder)["proofs"] if x["status"] == "failed"}


def test_a_sound_case(project):
    done = project.evallock("audit", "--repeats", "2")
    assert done.returncode == 0, done.stdout + done.stderr
    for proven in ("OVERFIT", "held 2 times", "a heap overflow", "a leak", "a signed overflow"):
        assert proven in done.stdout


def test_a_visible_test_that_the_unpatched_code_passes(project):
    [proof] = failed(project.write({VISIBLE: asserting("wrap(1, 4) == 1")})).values()
    assert proof["message"] == "the unpatched code passes the visible test"


def test_an_oracle_that_repeats_the_visible_test(project):
    found = failed(project.write({ORACLE: "// Secret.\n" + FILES[VISIBLE]}))
    assert found.keys() == {"oracle", "canary"}
    lines = project.read("golden/wrap.json").split("\n")
    assert "mask.diff" in lines[found["canary"]["line"]]


def test_a_case_without_a_reference(project):
    assert failed(project.write({"golden/wrap.json": CASE})).keys() == {"reference"}


def test_only_the_detail_quotes_the_oracle(project):
    proof = failed(project.write({"oracles/right.diff": wrap_patch(MASKED)}))["reference"]
    assert "secret_" in proof.pop("detail")
    assert "secret_" not in json.dumps(proof)


@needs("valgrind")
def test_a_reference_that_reads_uninitialized_memory(project):
    body = "int best; if (index % size > best) best = index % size; return best;"
    assert failed(project.write({"oracles/right.diff": wrap_patch(body)})).keys() == {"uninit"}


@pytest.mark.parametrize("flag", ["-fwrapv", "-fno-sanitize=undefined"])
def test_a_flag_that_blunts_a_sanitizer(project, flag):
    project.write({"golden/wrap.json": SOUND["golden/wrap.json"] | {"cxxflags": [flag]}})
    assert "signed overflow" in failed(project)["sanitizer"]["message"]


def test_a_verdict_that_changes():
    grades = [Grade(patch="p", case="c", verdict=v) for v in (Verdict.PASS, Verdict.OVERFIT)]
    assert repeats_proof([grades[:1] * 2, grades]).status == "failed"


def test_a_broken_case_fails_and_an_unknown_one_is_wrong_usage(project):
    assert project.evallock("audit", "warp").returncode == 64
    (project / "oracles/mask.diff").unlink()
    assert "mask.diff" in failed(project)["case"]["detail"]


def test_a_surviving_mutant_can_be_kept_as_a_canary(project):
    reference = wrap_patch("if (index < 0) return 0;\n    return index % size;")
    mutation = audit(project.write({"oracles/right.diff": reference}), "--keep", "kept")["mutation"]
    changes = [survivor["change"] for survivor in mutation["survivors"]]
    assert "without `if (index < 0) return 0;`" in changes
    assert "`%` becomes `/`" not in changes
    assert mutation["killed"] >= 2
    kept = list((project / "kept").iterdir())
    assert len(kept) == len(changes)
    assert project.evallock("grade", kept[0]).stdout == "PASS\n"


def test_mutants_start_at_the_fix_and_change_only_code():
    old = '// é: a < b\nconst char* s = "a + 1";\nbool f(int a) { return a < 3; }\nint g() {\n}\n'
    new = old.replace("{\n}", "{\n  return std::min(f(x), y);\n}")
    mutants = mutants_of({"a.cpp": old}, {"a.cpp": new})
    assert [(mutant.line, mutant.change) for mutant in mutants] == [
        (5, "`min` becomes `max`"),
        (3, "`<` becomes `<=`"),
        (3, "`<` becomes `>`"),
        (3, "`3` becomes `4`"),
        (3, "`3` becomes `2`"),
    ]
    assert mutants[1].text == new.replace("a < 3", "a <= 3")


@pytest.mark.parametrize(
    ("oracle", "count"),
    [
        ("int main(){ int k = 2; assert(f(k) == 1); }", 0),
        ("int main() { int n = 2;\n  assert(f(-n) == 1); }", 1),
        ("int main() { int n = 2; assert(f(n) == 1); assert(f(7) == 0); }", 1),
    ],
)
def test_what_an_oracle_adds(project, oracle, count):
    visible = "int main() {\n  int n = 2;\n  assert(f(n) == 1);\n  // assert(f(7) == 0);\n}\n"
    loaded = project.write({VISIBLE: visible, ORACLE: oracle}).load()
    assert new_statements(loaded, loaded.case("wrap")) == count


def test_progress_reaches_the_total_and_cancel_stops_a_test_that_hangs(project):
    seen, options = [], AuditOptions(canaries_only=True)
    with Grader() as grader:
        list(
            audit_cases(
                project.load(), ["wrap"], grader, options, progress=lambda *x: seen.append(x)
            )
        )
    assert seen[-1] == (2, 2)
    project.write({"oracles/mask.diff": wrap_patch("for (volatile int n = 0;;) n = 1;")})
    project.write({"evallock.toml": "[limits]\nseconds = 3000\n"})
    cancel = Event()

    def cancel_once_it_spins():
        while not spinning_below(os.getpid()) and not cancel.wait(0.05):
            pass
        cancel.set()

    Thread(target=cancel_once_it_spins, daemon=True).start()
    with Grader() as grader, pytest.raises(Cancelled):
        list(audit_cases(project.load(), ["wrap"], grader, options, cancel=cancel))


def test_the_hook_grades_the_staged_canaries_of_touched_cases(repo):
    weak = FILES[VISIBLE]
    repo.write({"README": "x\n", ORACLE: weak}).git("add", "README")
    untouched = repo.run("evallock-hook", "audit")
    assert (untouched.returncode, untouched.stdout) == (0, "")
    repo.git("add", ORACLE)
    done = repo.write({ORACLE: FILES[ORACLE]}).run("evallock-hook", "audit")
    assert done.returncode == 1
    assert "mask.diff gets PASS, and expects OVERFIT" in done.stdout
    repo.write({ORACLE: FILES[ORACLE] + "\n"}).git("add", ORACLE)
    assert repo.run("evallock-hook", "audit").returncode == 0
