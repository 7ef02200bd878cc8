"""The lists behind an editor's trees, and what their rows open."""

import asyncio

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.server.client import until
from tests.support import CASE, FILES, LOCK, MASKED, RIGHT, needs, spinning_below, wrap_patch

pytestmark = needs("g++")

VIEWS = {"views": True}


@pytest.fixture
def canaries(repo):
    expected = {"right": "PASS", "masked": "PASS"}
    listed = [{"patch": f"oracles/{name}.diff", "expect": x} for name, x in expected.items()]
    patches = {"oracles/right.diff": wrap_patch(RIGHT), "oracles/masked.diff": wrap_patch(MASKED)}
    return repo.write(patches | {"golden/wrap.json": CASE | {"canaries": listed}})


async def test_cases_are_listed_and_their_canaries_run(start, canaries):
    ide = await start(canaries, options=VIEWS)
    [case] = await ide.run("cases")
    assert (case["id"], case["path"], len(case["canaries"])) == ("wrap", "golden/wrap.json", 2)

    canaries.write({"golden/lost.json": CASE | {"id": "lost", "hidden": "oracles/lost.cpp"}})
    await until(lambda: any("cases" in notice.lists for notice in ide.notices["changed"]))
    ide.client.progress_reports["mine"] = []
    results = await ide.execute(types.Command("", "evallock.test"), token="mine")
    assert [(x["case"], x["patch"], x["status"]) for x in results] == [
        ("lost", "", "errored"),
        ("wrap", "", "passed"),
        ("wrap", "oracles/masked.diff", "failed"),
        ("wrap", "oracles/right.diff", "passed"),
    ]
    streamed = [(x.token, x.result.status) for x in ide.notices["tested"]]
    assert sorted(streamed) == sorted(("mine", result["status"]) for result in results)
    assert "gets OVERFIT (assert), and expects PASS" in results[2]["message"]
    assert "secret_" not in repr(results)
    assert "secret_" in (await ide.act("oracles/masked.diff", "Why it failed"))["text"]

    [one] = await ide.run("test", tests=[{"case": "wrap", "patch": "oracles/right.diff"}])
    assert one["status"] == "passed"
    with pytest.raises(JsonRpcException, match="is no canary"):
        await ide.run("test", tests=[{"case": "wrap", "patch": "oracles/hidden.cpp"}])


async def test_tests_can_be_cancelled(start, canaries):
    endless = wrap_patch("for (volatile int spin = 0;;) spin = index + size;")
    canaries.write({"evallock.toml": "[limits]\nseconds = 3000\n", "oracles/right.diff": endless})
    ide = await start(canaries, options=VIEWS)
    testing = asyncio.ensure_future(ide.execute(types.Command("", "evallock.test"), id_="tests"))
    await until(lambda: spinning_below(ide.process.pid))
    ide.client.cancel_request(types.CancelParams("tests"))
    with pytest.raises(JsonRpcException):
        await testing
    await until(lambda: any("Testing the cases was cancelled" in x for x in ide.messages))


async def test_a_run_is_made_listed_and_opened(start, repo, model):
    model.play(wrap_patch(MASKED), "No idea.", wrap_patch(RIGHT))
    ide = await start(repo, options=VIEWS)
    with pytest.raises(JsonRpcException, match="Cancelled"):
        await ide.run("run")
    assert (model.requests, await ide.run("runs")) == ([], [])
    ide.answer = lambda question: question.actions[-1].title
    id_ = (await ide.run("run"))["id"]
    assert "The run sends 5 requests" in ide.questions[-1].message
    assert f"{id_} passes 60.0%" in ide.notices["show"][-1].page
    await until(lambda: any("runs" in notice.lists for notice in ide.notices["changed"]))

    await ide.run("baseline")
    assert repo.json(LOCK)["baseline_run_id"] == id_
    [entry] = await ide.run("runs")
    assert (entry["summary"], entry["baseline"]) == ("60.0% (1 case, 5 samples)", True)
    assert await ide.run("rates") == {"wrap": {"run": id_, "passed": 3, "total": 5}}

    # A sample stays a diff against the sources that the model saw.
    repo.edit("src/wrap.cpp", "return index;", "return 0;")
    repeats = {x["verdict"]: x["repeat"] for x in await ide.run("samples", id=id_)}
    overfit = {"id": id_, "case": "wrap", "repeat": repeats["OVERFIT"]}
    view = await ide.run("sample", **overfit)
    [change] = view["changes"]
    assert change["before"] == FILES["src/wrap.cpp"]
    assert change["after"] == FILES["src/wrap.cpp"].replace("return index;", MASKED)
    assert "secret_" not in view["text"]
    assert "secret_" in (await ide.run("explainSample", **overfit))["text"]
    no_patch = await ide.run("sample", id=id_, repeat=repeats["BAD_PATCH"])
    assert "no diff to show" in no_patch["text"]
    assert "No idea." in no_patch["text"]


async def test_a_replay_owns_its_runs_and_only_the_new_prompt_gives_a_rate(start, repo, model):
    repo.edit("harness/system.txt", "brief", "clever")
    repo.write({"runs/theirs/wrap/0.json": {"verdict": "pass"}, "runs/bad/wrap/0.json": "{"})
    ide = await start(repo, "neovim")
    replay = (await ide.run("replay", repeats=1, max_requests=99))["experiment"]
    latest, theirs, bad = await ide.run("runs")
    assert [run["id"] for run in latest["runs"]] == [replay["run_a"], replay["run_b"]]
    assert (theirs["id"], bad["alarming"]) == ("theirs", True)
    assert (await ide.run("rates"))["wrap"]["run"] == replay["run_b"]

    ide.answer = lambda question: next(x.title for x in question.actions if "-b: " in x.title)
    await ide.act("evallock.toml", "Open a sample…")
    await until(lambda: len(ide.shown_files()) == 2)
    story, diff = ide.shown_files()
    assert story.read_text().startswith("# OVERFIT on wrap")
    assert f"+    {MASKED}" in diff.read_text()
    with pytest.raises(JsonRpcException, match="only verdicts"):
        await ide.run("sample", id="theirs")
    for command in ("report", "samples", "baseline"):
        with pytest.raises(JsonRpcException, match="is no run"):
            await ide.run(command, id="../golden")


async def test_an_empty_folder_becomes_a_project(start, folder):
    ide = await start(folder)
    assert "oracles/midpoint/overflow.diff" in (await ide.run("init"))["created"]
    assert folder.findings() == []
    assert (await ide.run("init"))["created"] == []
    assert {result["status"] for result in await ide.run("test")} == {"passed"}
