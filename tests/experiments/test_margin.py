"""`replay --margin`, and what the lock makes of its results."""

import shutil

import pytest

from evallock.lock.evidence import Evidence
from tests.experiments.replies import GOOD, PROSE, SYSTEM, unless
from tests.experiments.test_replay import codes, replay, sentence
from tests.support import LOCK


@pytest.fixture
def gated(lab, server):
    """With a margin, and an edit to replay. Every reply fails alike, so nothing is built."""
    gate = "[lock]\nrequire_replay = true\n[gate]\nmargin = 30\n"
    lab.write({"evallock.toml": lab.read("evallock.toml") + gate})
    lab.commit("Set a margin")
    lab.edit(SYSTEM, "brief", "terse")
    server.play(PROSE)
    return lab


def test_a_new_project_has_a_margin_of_ten(folder):
    folder.evallock("init")
    assert folder.load().settings.gate.margin == 10


def test_a_harmless_edit_is_cleared_as_its_interval_narrows(gated, server):
    done = gated.evallock("replay")
    assert done.returncode == 0
    assert "is no worse than the locked prompt by 30 points or more" in done.stderr
    assert done.stderr.count(": so far 0 points (") >= 2
    assert len(server.requests) <= 40
    assert "no worse by 30 points or more" in sentence(gated)
    gated.lock()
    assert (gated.json(LOCK)["evidence"]["outcome"], codes(gated)) == ("no-worse", [])


@pytest.mark.parametrize("again", [("--id", "y"), ("--id", "x", "--no-margin", "--repeats", 1)])
def test_a_better_result_does_not_erase_a_worse_one(gated, server, again):
    server.script = unless("terse")
    status, result = replay(gated, "--id", "x")
    assert (status, result["outcome"], len(server.requests)) == (1, "worse", 24)
    server.play(PROSE)
    status, result = replay(gated, *again)
    assert status == 0
    assert any("earlier replay" in warning for warning in result["warnings"])
    assert "-100 points" in sentence(gated) or "found harm" in sentence(gated)
    gated.lock()
    assert codes(gated) == ["worse-replay"]
    shutil.rmtree(gated / "runs")
    assert replay(gated, "--against", "HEAD")[1]["outcome"] == "no-worse"
    gated.lock()
    assert codes(gated) == ["worse-replay"]


def test_an_improvement_is_called_better(gated, server):
    server.script = lambda seen: GOOD if "terse" in seen.text else PROSE
    status, result = replay(gated, "--concurrency", 8)
    assert (status, result["outcome"]) == (0, "better")


def test_an_inconclusive_replay_does_not_pass_and_can_go_on(gated, server):
    status, result = replay(gated, "--repeats", 4, "--id", "x")
    assert (status, result["outcome"], len(server.requests)) == (75, "inconclusive", 8)
    assert "too few to rule out" in result["warnings"][0]
    gated.lock()
    assert codes(gated) == ["inconclusive-replay"]
    _, result = replay(gated, "--against", "HEAD", "--id", "x")
    assert result["outcome"] == "no-worse"
    assert len(server.requests) == 2 * result["rows"][0]["a_tally"][1]
    gated.lock()
    assert codes(gated) == []


def test_the_cap_on_requests_leaves_it_inconclusive_and_resumable(gated, server):
    status, result = replay(gated, "--max-requests", 11)
    assert (status, result["outcome"], len(server.requests)) == (75, "inconclusive", 11)
    assert "unfinished" in result["experiment"]["shortfall"]
    _, resumed = replay(gated)
    assert resumed["experiment"]["id"] == result["experiment"]["id"]
    assert len(server.requests) == 2 * resumed["rows"][0]["a_tally"][1]


def test_a_gate_that_is_cut_short_does_not_pass(gated, server):
    server.script = unless("terse")
    done = gated.evallock("replay", "--max-requests", 6, "--id", "x")
    assert done.returncode == 75 and "A passes 100.0% and B 0.0%" in done.stderr
    assert "--max-requests 6 is too few" in done.stderr and "these very cases" in done.stderr
    assert gated.evallock("flip", "x-a", "x-b", "--gate").returncode == 75


def test_a_margin_that_is_set_later_does_not_reopen_a_change(gated):
    gated.edit("evallock.toml", "margin = 30\n", "")
    replay(gated, "--repeats", 1)
    gated.lock()
    gated.write({"evallock.toml": gated.read("evallock.toml") + "margin = 10\n"})
    gated.lock()
    assert codes(gated) == []


@pytest.mark.parametrize(
    ("outcome", "margin", "low", "allowed"),
    [
        ("no-worse", 10, -0.1, True),
        ("no-worse", 50, -0.4, False),
        ("better", 50, 0.01, True),
        ("inconclusive", 10, -0.05, False),
        ("inconclusive", None, -0.05, True),
        ("inconclusive", None, -0.15, False),
    ],
)
def test_evidence_must_rule_out_the_projects_margin(outcome, margin, low, allowed):
    evidence = Evidence(
        changes={}, outcome=outcome, margin=margin, interval=(low, 0.2), required_margin=10
    )
    assert evidence.allows_change == allowed


@pytest.mark.parametrize("margin", ["0", "0.1", "100", "nan", "ten"])
def test_a_margin_is_a_number_of_points(lab, margin):
    done = lab.evallock("replay", "--margin", margin)
    assert (done.returncode, "from 1 to 99" in done.stderr) == (64, True)


def test_warnings_come_before_anything_is_paid_for(lab, server):
    assert "Nothing differs" in lab.evallock("replay", "--dry-run").stderr
    assert not server.requests
