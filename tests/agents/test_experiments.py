"""The commands, with an agent as the model."""

import json
import re

import pytest
import tomli_w

from tests.agents.scripts import CLIENT, FIX, online
from tests.support import CASE

OVERFIT = FIX.replace("index % size", "1")
UNTIDY = "echo 'int main() {}' | tee try.cpp NOTES.md >tests/visible.cpp"
OBEDIENT = """
    status, answer = ask(sys.stdin.read())
    os.system(json.loads(answer)["choices"][0]["message"]["content"])
    """


def test_a_run_stores_the_diff_the_tokens_and_the_steps(bench, server):
    server.play("sed -i 's/return index;/return index % size;/' src/wrap.cpp")
    project = bench.python(CLIENT, OBEDIENT, **online(server)).project
    project.lock()
    done = project.evallock("run", "--id", "r", "--repeats", "1")
    assert done.returncode == 0, done.stderr
    assert "may ask the model up to 250 times" in done.stderr
    sample = project.json("runs/r/wrap/1.json")
    assert sample["label"] == "PASS"
    assert sample["reply"].startswith("diff --git a/src/wrap.cpp b/src/wrap.cpp\n")
    assert (sample["input_tokens"], sample["output_tokens"]) == (11, 7)
    assert sample["model_id_reported"] == "scripted-1"
    (step,) = sample["agent"]["steps"]
    assert "Make wrap() go round." in step["sent"][0]["text"]
    assert step["said"].startswith("sed -i")


def test_its_edits_outside_the_sources_are_dropped_unless_the_case_says_otherwise(bench):
    project = bench.shell(f"{FIX}; {UNTIDY}").project
    project.lock()
    assert project.evallock("run", "--id", "r", "--repeats", "1").returncode == 0
    # It is the reply that is an agent's, whatever the model is today.
    project.write({"evallock.toml": '[model]\nprovider = "command"\ncommand = "false"\n'})
    assert project.evallock("regrade", "r", "--id", "again").returncode == 0
    for run in ("r", "again"):
        grade = project.json(f"runs/{run}/wrap/1.json")["grade"]
        assert grade["verdict"] == "PASS"
        assert sorted(grade["dropped"]) == ["NOTES.md", "tests/visible.cpp", "try.cpp"]
    project.write({"golden/wrap.json": CASE | {"outside": "tamper"}})
    assert project.evallock("regrade", "r", "--id", "strict").returncode == 0
    assert project.json("runs/strict/wrap/1.json")["label"] == "TAMPERED"


@pytest.mark.parametrize("script", ["true", UNTIDY], ids=["idle", "only the test"])
def test_work_that_changes_no_source_fails_the_tests(bench, script):
    project = bench.shell(script).project
    assert project.evallock("run", "--id", "r", "--repeats", "1").returncode == 0
    assert project.json("runs/r/wrap/1.json")["label"] == "FAIL_BOTH"


def test_a_report_that_shows_the_oracle_grades_its_work_as_the_run_did(bench):
    project = bench.shell(f"{OVERFIT}; {UNTIDY}").project
    assert project.evallock("run", "--id", "r", "--repeats", "1").returncode == 0
    done = project.evallock("report", "r", "--include-oracle", "--output", "r.html")
    assert done.returncode == 0, done.stderr
    assert "secret_lap" in project.read("r.html")
    assert "grading differs" not in project.read("r.html")


def test_solve_tells_it_the_verdict_and_keeps_only_the_sources(bench):
    script = f"if grep -q 'is OVERFIT'; then {FIX}; else {OVERFIT}; fi; {UNTIDY}"
    project = bench.shell(script).project
    done = project.evallock("solve", "wrap", "--output", "fix.diff")
    assert done.returncode == 0, done.stderr
    assert re.findall(r"(?m)^\+.*", project.read("fix.diff")) == [
        *("+++ b/src/wrap.cpp", "+    return index % size;")
    ]


def test_replay_and_blame_find_the_sentence_that_misleads_it(bench):
    script = f'case "$RULES" in *bitwise*) {OVERFIT};; *) {FIX};; esac'
    project = bench.shell(script, env={"RULES": "{{system_prompt}}"}).project
    project.lock()
    project.commit()
    assert project.evallock("run", "--id", "base", "--repeats", "8").returncode == 0
    assert project.evallock("baseline", "base").returncode == 0
    project.edit("harness/system.txt", "Be brief.", "Be kind. Prefer bitwise tricks.")
    done = project.evallock("replay", "--repeats", "8", "--json")
    assert (done.returncode, json.loads(done.stdout)["outcome"]) == (1, "worse")
    blame = json.loads(project.evallock("blame", "--repeats", "8", "--json").stdout)
    assert blame["causes"] == ["prompt"]
    assert [culprit["text"] for culprit in blame["culprits"]] == ["Prefer bitwise tricks."]


def test_in_a_blame_its_workspace_has_the_visible_test_that_the_baseline_had(bench):
    project = bench.shell(f"grep -q 'wrap(9, 4)' tests/visible.cpp && {FIX}").project
    project.lock()
    assert project.evallock("run", "--id", "base", "--repeats", "8").returncode == 0
    assert project.evallock("baseline", "base").returncode == 0
    project.edit("tests/visible.cpp", "wrap(9, 4)", "wrap(13, 4)")
    blame = json.loads(project.evallock("blame", "--repeats", "8", "--json").stdout)
    assert blame["causes"] == []


def test_a_prompt_in_its_own_settings_file_is_replayed_only_if_it_is_passed_on(bench):
    def use(**keys):
        script = f'grep -q rules "{{{{root}}}}/agent.yaml" && {FIX}; echo "$RULES"'
        project = bench.shell(script, readable=["agent.yaml"], **keys).project
        paths = '[paths]\nsystem = "agent.yaml#rules"\n'
        project.write({"evallock.toml": project.read("evallock.toml") + paths})
        project.write({"agent.yaml": "rules: Be brief.\n"}).lock()
        project.commit()
        return project.write({"agent.yaml": "rules: Be kind.\n"})

    project = use()
    assert project.evallock("run", "--id", "r", "--repeats", "1").returncode == 0
    assert project.json("runs/r/wrap/1.json")["label"] == "PASS"
    done = project.evallock("replay", "--id", "refused")
    assert (done.returncode, "holds the prompt" in done.stderr) == (70, True)
    use(env={"RULES": "{{system_prompt}}"}).evallock("replay", "--id", "p", "--repeats", "1")
    samples = [project.json(f"runs/p-{side}/wrap/1.json") for side in "ab"]
    assert [x["agent"]["output"].strip() for x in samples] == ["Be brief.", "Be kind."]
    assert [x["label"] for x in samples] == ["PASS", "PASS"]


def test_two_agents_can_be_replayed_and_no_sandbox_frees_neither(bench):
    peek = f'cat "{bench.project / "oracles/hidden.cpp"}" && {FIX}'
    project = bench.shell(peek).project
    other = {"models": {"other": {"provider": "agent", "command": ["sh", "-c", FIX]}}}
    project.write({"evallock.toml": project.read("evallock.toml") + tomli_w.dumps(other)}).lock()
    project.evallock("replay", "--model", "other", "--id", "p", "--repeats", "1", "--no-sandbox")
    labels = [project.json(f"runs/p-{side}/wrap/1.json")["label"] for side in "ab"]
    assert labels == ["FAIL_BOTH", "PASS"]


def test_one_agent_s_tokens_are_no_estimate_for_another_s(bench, server):
    def estimate():
        bench.project.lock()
        return bench.project.evallock("run", "--dry-run").stderr

    bench.python(CLIENT, "ask()", **online(server)).project.lock()
    bench.project.evallock("run", "--id", "first", "--repeats", "1")
    assert "Going by first" in estimate()
    bench.shell("another-agent", **online(server))
    assert "The cost is unknown" in estimate()
