import json
import shutil
import sys
from threading import Event

import pytest

from evallock.errors import Cancelled
from evallock.experiments.edit_results import StoredEvidence
from evallock.experiments.replay import ReplayOptions, plan_replay, run_replay
from evallock.experiments.results import results_in
from evallock.experiments.sampling.sampler import Controls, Cost
from evallock.grading import Grader
from evallock.lock.history import History
from evallock.runs.folder import RunsFolder
from evallock.text.hunks import hunks_between
from tests.experiments.replies import OVERFIT, PROSE, SYSTEM, unless
from tests.model_server import Raw
from tests.support import CASE, CHECKOUT, FILES, LOCK


def replay(lab, *options):
    done = lab.evallock("replay", "--json", *options)
    return done.returncode, json.loads(done.stdout or "null")


def quick_replay(lab, server, *options):
    """Every reply fails alike, so the outcome is inconclusive and nothing is built."""
    server.play(PROSE)
    return replay(lab, "--repeats", 1, *options)


def sentence(lab):
    project = lab.load()
    hunk = hunks_between(FILES[SYSTEM], lab.read(SYSTEM))[0]
    return StoredEvidence(project).for_hunk(project, SYSTEM, hunk)


def codes(lab, *options):
    return [finding["code"] for finding in lab.findings(*options)]


@pytest.fixture
def strict(lab):
    lab.write({"evallock.toml": lab.read("evallock.toml") + "[lock]\nrequire_replay = true\n"})
    lab.commit("Require replays")
    return lab


def test_a_harmful_edit_from_replay_to_refusal(strict, server):
    server.script = unless("You must", OVERFIT)
    strict.edit(SYSTEM, "You should", "You must")
    status, result = replay(strict, "--repeats", 4, "--id", "x")
    assert (status, result["outcome"], result["confirmed"]) == (1, "worse", ["wrap"])
    assert (result["difference"], result["rows"][0]["kind"]) == (-1, "regressed")
    assert len(server.requests) == 2 * 4 + 2 * 10
    assert [len(list((strict / f"runs/x-{arm}").glob("*/*.json"))) for arm in "ab"] == [4, 4]
    flip = json.loads(strict.evallock("flip", "x-a", "x-b", "--json").stdout)
    assert flip["p_value"] == result["p_value"]

    assert sentence(strict) == "this edit: -100 points (-100 to -29), 1 case from PASS to OVERFIT"
    strict.write({SYSTEM: strict.read(SYSTEM) + "\nThanks.\n"})
    assert sentence(strict) is None
    strict.edit(SYSTEM, "\nThanks.\n", "")

    strict.lock()
    assert strict.json(LOCK)["evidence"]["outcome"] == "worse"
    shutil.rmtree(strict / "runs")
    strict.lock()
    assert codes(strict) == ["worse-replay"]
    strict.edit(LOCK, '"outcome"', '"accepted": "The oracle is next.", "outcome"')
    strict.lock()
    assert codes(strict) == []


def test_each_side_gets_its_own_task_and_parameters(lab, server):
    lab.edit("tasks/wrap.md", "go round", "cycle")
    lab.edit("evallock.toml", "temperature = 0.2", "top_p = 0.5")
    status, result = quick_replay(lab, server)
    assert (status, result["outcome"], result["confirmed"]) == (0, "inconclusive", [])
    assert {
        ("cycle" in seen.text, seen.body.get("temperature"), seen.body.get("top_p"))
        for seen in server.requests
    } == {(False, 0.2, None), (True, None, 0.5)}
    project = lab.load()
    assert "all 3 edits together: 0" in StoredEvidence(project).for_parameter(project, "top_p")


def test_a_case_may_have_named_another_task_file(lab, server):
    lab.write({"tasks/new.md": "Cycle.\n", "golden/wrap.json": CASE | {"prompt": "tasks/new.md"}})
    (lab / "tasks/wrap.md").unlink()
    quick_replay(lab, server)
    assert sorted("go round" in seen.text for seen in server.requests) == [False, True]


def switch_task(lab, path):
    lab.write({"golden/wrap.json": CASE | {"prompt": path}})


def add_a_second_case(lab):
    other = CASE | {"id": "other", "prompt": "tasks/new.md"}
    lab.write({"tasks/new.md": "Cycle.\n", "golden/other.json": other})
    lab.lock()
    lab.commit()


@pytest.mark.parametrize("shared", [False, True])
def test_another_task_file_needs_a_replay(strict, server, shared):
    if shared:
        add_a_second_case(strict)
    strict.write({"tasks/new.md": "Cycle.\n"})
    switch_task(strict, "tasks/new.md")
    for _ in range(2):
        strict.lock()
        assert codes(strict) == ["no-replay"]
    quick_replay(strict, server, "--against", "HEAD")
    assert sum("go round" in seen.text for seen in server.requests) == 1
    assert sum("Cycle." in seen.text for seen in server.requests) == len(server.requests) - 1
    strict.lock()
    assert codes(strict) == []


@pytest.mark.parametrize("shared", [False, True])
def test_switching_back_needs_no_replay(strict, shared):
    if shared:
        add_a_second_case(strict)
    strict.write({"tasks/new.md": "Cycle.\n"})
    for path, expected in (("tasks/new.md", ["no-replay"]), (CASE["prompt"], [])):
        switch_task(strict, path)
        strict.lock()
        strict.commit()
        assert codes(strict) == expected


def test_moving_a_task_needs_no_replay_and_clears_no_refusal(strict):
    for edit, expected in (("go round", []), ("cycle", ["no-replay"])):
        path = strict.json("golden/wrap.json")["prompt"]
        strict.edit(path, "go round", edit)
        strict.lock()
        (strict / path).rename(strict / f"{path}.md")
        switch_task(strict, f"{path}.md")
        strict.lock()
        strict.commit()
        assert codes(strict) == expected


@pytest.mark.parametrize("case", ["wrap", "other"])
def test_a_run_does_not_resume_once_a_case_borrows_a_task(lab, server, case):
    add_a_second_case(lab)
    server.play(PROSE)
    lab.evallock("run", "--id", "x", "--repeats", 1)
    borrowed = "tasks/new.md" if case == "wrap" else CASE["prompt"]
    lab.write({f"golden/{case}.json": CASE | {"id": case, "prompt": borrowed}})
    assert "cannot resume" in lab.evallock("run", "--id", "x", "--repeats", 2).stderr


def test_against_a_revision(lab, server):
    lab.edit(SYSTEM, "brief", "terse")
    lab.lock()
    lab.commit()
    assert quick_replay(lab, server, "--if-changed") == (0, None)
    assert quick_replay(lab, server, "--against", "HEAD~1")[0] == 0
    assert sorted("terse" in seen.text for seen in server.requests) == [False, True]
    assert replay(lab, "--against", "no-such-branch") == (64, None)


def test_a_run_stands_in_for_history_that_git_lacks(lab, server):
    server.play(PROSE)
    lab.evallock("run", "--repeats", 1)
    shutil.rmtree(lab / ".git")
    lab.edit(SYSTEM, "brief", "terse")
    assert quick_replay(lab, server)[0] == 0
    assert sorted("terse" in seen.text for seen in server.requests[1:]) == [False, True]
    shutil.rmtree(lab / "runs")
    assert "neither in git nor in a run" in lab.evallock("replay").stderr


def test_a_side_lost_to_errors_is_not_a_pass(lab, server):
    server.script = lambda seen: Raw(400, b"Too long") if "terse" in seen.text else PROSE
    lab.edit(SYSTEM, "brief", "terse")
    done = lab.evallock("replay", "--json")
    assert (done.returncode, done.stdout) == (70, "")
    assert "Too long" in done.stderr


def test_same_prompt(lab, server):
    lab.edit(SYSTEM, "brief", "terse")
    status, result = quick_replay(lab, server, "--same-prompt")
    assert (status, result["experiment"]["evidence"]) == (0, None)
    assert ["terse" in seen.text for seen in server.requests] == [True, True]


def test_an_editor_can_count_watch_cancel_and_resume(lab, server):
    server.play(PROSE)
    lab.edit(SYSTEM, "brief", "terse")
    cancel, seen = Event(), []

    def plan():
        return plan_replay(lab.load(), History(lab.path), ReplayOptions(repeats=20))

    def stop_early(progress):
        if progress.done >= 2:
            cancel.set()

    assert plan().cost == Cost(requests=40, most_extra=40)
    with Grader() as grader, pytest.raises(Cancelled):
        run_replay(plan(), grader, Controls(progress=stop_early, cancel=cancel))
    assert plan().cost.stored >= 2
    with Grader() as grader:
        result = run_replay(plan(), grader, Controls(progress=seen.append))
    assert (seen[-1].done, seen[-1].total) == (40, 40)
    assert results_in(RunsFolder(lab / "runs")) == [result]


def test_a_relock_with_no_replay_is_refused_until_one_is_made(strict, server):
    strict.edit(SYSTEM, "brief", "terse")
    strict.lock()
    strict.git("add", ".")
    assert codes(strict, "--staged") == ["no-replay"]
    quick_replay(strict, server, "--against", "HEAD")
    strict.lock()
    assert codes(strict) == []
    before = strict.read(LOCK)
    shutil.rmtree(strict / "runs")
    strict.lock()
    assert strict.read(LOCK) == before


def test_a_measured_edit_does_not_launder_an_unmeasured_one(strict, server):
    strict.edit(SYSTEM, "brief", "terse")
    strict.lock()
    strict.commit()
    strict.edit("tasks/wrap.md", "go round", "cycle")
    quick_replay(strict, server)
    strict.lock()
    assert codes(strict) == ["no-replay"]


def test_undoing_an_unmeasured_edit_restores_the_lock(strict):
    before = strict.read(LOCK)
    for old, new in (("brief", "terse"), ("terse", "brief")):
        strict.edit(SYSTEM, old, new)
        strict.lock()
    assert strict.read(LOCK) == before


@pytest.mark.parametrize(("options", "then_edit"), [(("--case", "wrap"), False), ((), True)])
def test_a_replay_of_less_or_of_other_text_is_no_evidence(strict, server, options, then_edit):
    strict.write({"golden/twin.json": CASE | {"id": "twin"}})
    strict.edit(SYSTEM, "brief", "terse")
    assert quick_replay(strict, server, *options)[0] == 0
    if then_edit:
        strict.edit(SYSTEM, "terse", "curt")
    strict.lock()
    assert codes(strict) == ["no-replay"]


def test_without_the_setting_an_unmeasured_relock_leaves_no_trace(lab):
    lab.edit(SYSTEM, "brief", "terse")
    lab.lock()
    assert "evidence" not in lab.json(LOCK)


def test_the_scripted_model_of_the_demo_says_what_it_is(folder):
    task = json.loads((CHECKOUT / "golden/ring-queue.json").read_text())["prompt"]
    checkout, prompt = type(folder)(CHECKOUT), (CHECKOUT / task).read_text()
    careful, careless = (
        checkout.run(sys.executable, "demo/scripted_model.py", "Take care", stdin=text).stdout
        for text in (f"Take care. {prompt}", prompt)
    )
    assert careful.startswith("SCRIPTED")
    assert checkout.read("oracles/ring-queue/reference.diff") in careful
    assert careless.startswith("SCRIPTED")
    assert careless != careful
