"""`[models.NAME]`: locking it, sampling it, and setting it beside `[model]`."""

import json

import pytest

from tests.experiments.replies import GOOD, PROSE, SYSTEM
from tests.model_server import Raw, completion
from tests.support import LOCK


@pytest.fixture
def two(lab, server):
    """`next` never gives a patch. Each model reports its own name."""
    table = (
        f'[models."next-1.5"]\nprovider = "openai"\nname = "next"\nbase_url = "{server.url}"\n'
        "decode = {top_p = 0.5}\nprices = {input = 1, output = 2}\n"
    )
    lab.write({"evallock.toml": lab.read("evallock.toml") + table})
    lab.lock()
    lab.write({LOCK: lab.json(LOCK) | {"model_id_reported": "scripted"}})
    server.script = lambda seen: Raw(
        200, completion(PROSE if seen.body["model"] == "next" else GOOD, model=seen.body["model"])
    )
    return lab


def sent(server):
    return {
        (r.body["model"], r.body.get("temperature"), r.body.get("top_p")) for r in server.requests
    }


def test_a_named_model_is_locked_and_its_prices_are_not(two):
    two.edit("evallock.toml", "input = 1", "input = 3")
    assert two.findings() == []
    two.edit("evallock.toml", "top_p = 0.5", "top_p = 0.6")
    [found] = two.findings()
    assert found["message"].startswith("`models.next-1.5` changed")
    assert "next-1.5" in two.read("evallock.toml").split("\n")[found["line"] - 1]
    assert two.evallock("lock", "models.next-1.5").returncode == 0
    assert two.findings() == []


def test_removing_the_last_named_model_leaves_no_trace_in_the_lock(two):
    two.git("checkout", "evallock.toml")
    assert [found["code"] for found in two.findings()] == ["drift"]
    two.evallock("lock", "models")
    assert set(two.json(LOCK)["settings"]) == {"model", "limits"}


@pytest.mark.parametrize(
    ("table", "line", "words"),
    [
        ('[models.b]\nname = "x"', 1, "`provider` is missing"),
        ('[models.b]\nprovider = "openai"', 1, "needs `name`"),
        ('[models.b]\nprovider = "opnai"', 2, "Choose from openai"),
        ('[models.b]\nprovider = "openai"\nname = "x"\ndecod = {}', 4, "Did you mean `decode`"),
        ('[models.b]\nprovider = "openai"\nname = "x"\ndecode.t = nan', 4, "no JSON form"),
        ('[models.b]\nprovider = "openai"\nname = "x"\nprices = {input = 1}', 4, "`output`"),
        ('[models.gpt-4.1]\nprovider = "openai"\nname = "x"', 1, '[models."gpt-4.1"]'),
        ('[models]\nb = "x"', 2, "expected `object`"),
    ],
)
def test_a_broken_table_is_found_on_its_line(project, table, line, words):
    project.write({"evallock.toml": table + "\n"})
    [problem] = project.load().settings_problems
    assert problem.line == line
    assert words in f"{problem.message} {problem.advice}"


def test_run_samples_the_named_model_with_its_own_parameters(two, server):
    done = two.evallock("run", "--model", "next-1.5", "--repeats", 1, "--id", "x")
    assert (done.returncode, sent(server)) == (0, {("next", None, 0.5)})
    assert "warning" not in done.stderr
    inputs = two.json("runs/x/run.json")["inputs"]
    assert (inputs["model_table"], inputs["model"]["prices"]["output"]) == ("next-1.5", 2)
    assert "cannot resume" in two.evallock("run", "--id", "x").stderr
    two.edit("evallock.toml", "input = 1", "input = 3")
    assert two.evallock("run", "--model", "next-1.5", "--repeats", 2, "--id", "x").returncode == 0
    unknown = two.evallock("run", "--model", "nxt")
    assert (unknown.returncode, "Choose from next-1.5" in unknown.stderr) == (64, True)


def test_a_named_models_run_is_a_baseline_only_once_that_model_is_the_main_one(two):
    two.evallock("run", "--model", "next-1.5", "--repeats", 1, "--id", "x")
    refused = two.evallock("baseline", "x")
    assert (refused.returncode, "`[models.next-1.5]`" in refused.stderr) == (64, True)
    assert two.json(LOCK)["model_id_reported"] == "scripted"
    main = two.load().settings.model.name
    two.edit("evallock.toml", f'name = "{main}"', 'name = "next"')
    two.lock()
    assert two.evallock("baseline", "x").returncode == 0
    assert two.json(LOCK)["model_id_reported"] == "next"


def test_replay_sets_two_models_side_by_side_on_todays_prompt(two, server):
    two.edit(SYSTEM, "brief", "terse")
    done = two.evallock("replay", "--model", "next-1.5", "--json", "--id", "x")
    result = json.loads(done.stdout)
    assert (done.returncode, result["outcome"], result["confirmed"]) == (1, "worse", ["wrap"])
    assert sent(server) == {("scripted", 0.2, None), ("next", None, 0.5)}
    assert all("terse" in seen.text for seen in server.requests)
    assert result["experiment"]["evidence"] is None
    assert "MODEL" not in done.stderr and "Nothing differs" not in done.stderr
    again = two.evallock("replay", "--model", "next-1.5", "--id", "x")
    assert "[models.next-1.5] is worse than [model]" in again.stderr


def test_both_models_share_the_cap_on_requests(two, server):
    assert two.evallock("replay", "--model", "next-1.5", "--max-requests", 7).returncode == 70
    assert len(server.requests) == 7
