import asyncio

import pytest
from pygls.exceptions import JsonRpcException

from tests.model_server import STALL
from tests.server.client import until
from tests.support import needs

pytestmark = needs("g++")

SYSTEM = "harness/system.txt"
REPLAY, BLAME = "Replay to measure this change…", "Blame: find what moved the score…"


async def reworded(start, repo, kind="vscode"):
    ide = await start(repo, kind)
    ide.answer = lambda question: question.actions[0].title
    ide.open(SYSTEM)
    ide.type(SYSTEM, "brief", "clever")
    return ide


async def test_a_replay_leaves_evidence_on_the_line_while_its_text_matches(start, repo, model):
    ide = await reworded(start, repo)
    assert (await ide.act(SYSTEM, REPLAY, 2))["confirmed"] == ["wrap"]
    assert "sends 10 requests to the model, and up to 20 more" in ide.questions[0].message
    assert len(model.requests) == 30
    _, evidence = await ide.sees(SYSTEM, ("drift", 2), ("evidence", 2))
    assert evidence.message.startswith("this edit: -100 points")
    assert "1 case from PASS to OVERFIT" in evidence.message

    ide.type(SYSTEM, "clever", "cleverer")
    await ide.sees(SYSTEM, ("drift", 2))
    ide.type(SYSTEM, "cleverer", "clever")
    await ide.sees(SYSTEM, ("drift", 2), ("evidence", 2))
    await ide.act(SYSTEM, f"Re-lock {SYSTEM}", 2)
    assert repo.json("harness/harness.lock.json")["evidence"]["confirmed"] == ["wrap"]


async def test_evidence_from_the_terminal_shows_on_a_setting(start, repo, model):
    repo.edit("evallock.toml", "0.2", "0.9")
    ide = await start(repo, "minimal")
    await ide.sees("evallock.toml", ("drift", 2))
    assert REPLAY in await ide.actions("evallock.toml", 2)
    await asyncio.to_thread(repo.evallock, "replay", "--repeats", "1")
    await ide.sees("evallock.toml", ("drift", 2), ("evidence", 2))


async def test_blame_names_the_line(start, repo, model):
    assert repo.evallock("run", "--repeats", "5", "--id", "base").returncode == 0
    assert repo.evallock("baseline", "base").returncode == 0
    ide = await reworded(start, repo)
    result = await ide.act(SYSTEM, BLAME, 2)
    assert result["causes"] == ["prompt"]
    assert [(x["path"], x["line"]) for x in result["culprits"]] == [(SYSTEM, 2)]
    await ide.sees(SYSTEM, ("drift", 2), ("evidence", 2))


async def test_nothing_is_sent_without_consent(start, repo, model):
    ide, minimal = await reworded(start, repo), await reworded(start, repo, "minimal")
    ide.answer = lambda question: None
    with pytest.raises(JsonRpcException, match="Cancelled"):
        await ide.act(SYSTEM, REPLAY, 2)
    with pytest.raises(JsonRpcException, match="cannot ask you first"):
        await minimal.act(SYSTEM, REPLAY, 2)
    with pytest.raises(JsonRpcException, match="Raise `max_requests`"):
        await minimal.run("replay", max_requests=9)
    assert model.requests == []


async def test_a_replay_can_be_cancelled_while_the_model_stalls(start, repo, model):
    model.script = lambda seen: STALL
    ide = await reworded(start, repo)
    replaying = asyncio.ensure_future(ide.act(SYSTEM, REPLAY, 2))
    await until(lambda: model.requests)
    await ide.cancel_progress()
    with pytest.raises(JsonRpcException, match="Cancelled"):
        await replaying
    await ide.sees(SYSTEM, ("drift", 2))
    await until(lambda: any("No more requests are sent" in x for x in ide.messages))


async def test_warnings_come_before_the_user_pays_and_with_the_result(start, repo, model):
    ide = await start(repo)
    with pytest.raises(JsonRpcException, match="Cancelled"):
        await ide.run("replay")
    assert "Nothing differs from the locked prompt" in ide.questions[0].message
    assert "--against an earlier commit (on the command line)" in ide.questions[0].message
    assert model.requests == []
    await ide.run("replay", repeats=1, max_requests=99)
    before, after = ide.messages
    assert "Nothing differs" in before
    assert "Nothing differs" in after


async def test_a_replay_takes_the_margin_of_the_settings(start, repo, model):
    repo.write({"evallock.toml": repo.read("evallock.toml") + "[gate]\nmargin = 40\n"})
    ide = await reworded(start, repo)
    ide.type(SYSTEM, "clever", "terse")
    assert (await ide.act(SYSTEM, REPLAY, 2))["outcome"] == "no-worse"
    [reports] = ide.client.progress_reports.values()
    assert any("so far" in (getattr(x, "message", None) or "") for x in reports)
