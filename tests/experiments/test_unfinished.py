"""A run that was cut short, or made from unlocked inputs, says so wherever it is read."""

import json
import shutil
import signal
import subprocess

import pytest

from tests.experiments.replies import GOOD, PROSE, SYSTEM
from tests.support import CASE, wrap_patch


@pytest.fixture
def quick(lab, server):
    """With a finished run, `whole`. Nothing is built."""
    server.play(PROSE)
    lab.evallock("run", "--id", "whole", "--repeats", 2)
    return lab


def said_of(lab, run):
    commands = [("flip", "whole", run), ("report", run, "-o", "-"), ("rank", "whole", run)]
    done = [lab.evallock(*command) for command in [*commands, ("baseline", run)]]
    assert [each.returncode for each in done] == [0] * 4
    return [each.stdout + each.stderr for each in done]


def test_an_unfinished_run_says_so_until_it_is_resumed(quick):
    stopped = quick.evallock("run", "--id", "r", "--repeats", 6, "--max-requests", 2)
    assert "r is unfinished" in stopped.stderr
    assert all("r is unfinished: it lacks 4 samples of wrap" in x for x in said_of(quick, "r"))
    assert "baseline r is unfinished" in quick.evallock("blame", "--dry-run").stderr
    quick.evallock("regrade", "r", "--id", "again")
    assert "again is unfinished" in quick.evallock("flip", "whole", "again").stderr
    shutil.rmtree(quick / "runs/again")  # A report's trend would name it.
    quick.evallock("run", "--id", "r", "--repeats", 6)
    assert not any("unfinished" in text or "had drifted" in text for text in said_of(quick, "r"))


def test_a_run_with_no_record_of_its_plan_is_judged_by_its_gaps(quick):
    quick.write({"golden/twin.json": CASE | {"id": "twin"}})
    quick.evallock("run", "--id", "r", "--repeats", 2, "--max-requests", 3)
    (quick / "runs/r/run.status").unlink()
    assert "it lacks 1 sample of wrap" in quick.evallock("flip", "whole", "r").stderr


@pytest.mark.parametrize(
    ("path", "old", "new", "name"),
    [
        (SYSTEM, "brief", "terse", SYSTEM),
        ("oracles/hidden.cpp", "< 9", "< 8", "oracles/hidden.cpp"),
        ("evallock.toml", "0.2", "0.3", "decode.temperature"),
        ("evallock.toml", '"scripted"', '"other"', "model.name"),
    ],
)
def test_a_drifted_run_says_so_after_the_drift_is_undone(quick, path, old, new, name):
    quick.edit(path, old, new)
    assert f"drifted from the lock: {name}" in quick.evallock("run", "--dry-run").stderr
    quick.evallock("run", "--id", "r", "--repeats", 1)
    quick.edit(path, new, old)
    *readers, baseline = said_of(quick, "r")
    assert all(f"drifted from the lock: {name}" in text for text in readers)
    assert f"not made from the locked {name}" in baseline
    quick.edit(path, old, new)
    quick.lock()
    assert "drifted" not in quick.evallock("baseline", "r").stderr


def test_drift_in_another_case_is_not_this_runs(quick):
    other = CASE | {"id": "other", "prompt": "tasks/new.md"}
    quick.write({"tasks/new.md": "Cycle.\n", "golden/other.json": other})
    assert "drifted" not in quick.evallock("run", "--dry-run", "--case", "wrap").stderr
    assert "golden/other.json" in quick.evallock("run", "--dry-run").stderr


def test_the_sides_of_a_replay_with_a_margin_say_how_they_were_sampled(quick):
    quick.evallock("replay", "--margin", 30, "--id", "x", "--max-requests", 4)
    assert "x-b is unfinished" in quick.evallock("flip", "x-a", "x-b").stderr
    quick.evallock("replay", "--margin", 30, "--id", "x")
    assert "Only that replay's own test" in quick.evallock("flip", "x-a", "x-b").stderr


def test_regraded_replies_are_compared_as_pairs(quick):
    quick.evallock("run", "--id", "fresh", "--repeats", 2)
    for name in ("one", "two"):
        quick.evallock("regrade", "whole", "--id", name)

    def interval(a, b):
        return json.loads(quick.evallock("flip", a, b, "--json").stdout)["interval"]

    assert interval("whole", "one") == interval("one", "two") == [0, 0]
    assert interval("whole", "fresh")[0] < -0.5


def write_samples(project, *replies):
    lines = (json.dumps({"task_id": "wrap", "completion": reply}) for reply in replies)
    project.write({"samples.jsonl": "\n".join(lines)})


def test_an_interrupted_samples_file_resumes(project):
    waits = wrap_patch(
        "[[maybe_unused]] static int once = sleep(3); return index % size;",
        before="#include <unistd.h>",
    )
    write_samples(project, PROSE, waits, GOOD)
    command = ["evallock", "grade", "samples.jsonl", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=project.path, **pipes) as first:
        first.stdout.readline()
        first.send_signal(signal.SIGINT)
        assert "samples is unfinished: it lacks 2 samples" in first.stderr.read()
    kept = (project / "runs/samples/wrap/1.json").stat().st_mtime_ns
    done = project.run(*command)
    verdicts = [json.loads(line)["verdict"] for line in done.stdout.splitlines()]
    assert verdicts == ["BAD_PATCH", "PASS", "PASS"]
    assert "Resuming samples, with 1 sample graded" in done.stderr
    assert (project / "runs/samples/wrap/1.json").stat().st_mtime_ns == kept


def test_samples_resume_only_the_same_job(project):
    def grade():
        return project.evallock("grade", "samples.jsonl", "--id", "x").stderr

    write_samples(project, PROSE, PROSE)
    grade()
    assert "is finished" in grade()
    (project / "runs/x/wrap/2.json").unlink()
    project.edit("oracles/hidden.cpp", "< 9", "< 8")
    assert "were not the same" in grade()
    write_samples(project, PROSE, "Nor would I.")
    assert "with other samples" in grade()
