"""What a provider's faults do to a whole experiment."""

import json
import sys

import pytest

from tests.experiments.replies import GOOD
from tests.model_server import Raw, completion
from tests.support import CASE

TWO_IN_THREE = f"""
import pathlib, sys
calls = pathlib.Path("calls")
calls.write_text(calls.read_text() + "x")
if len(calls.read_text()) % 3:
    sys.exit("out of steps")
print({GOOD!r})
"""


def test_the_summary_counts_the_retries_of_a_command(project):
    command = json.dumps([sys.executable, "model.py"])
    settings = f'[model]\nprovider = "command"\ncommand = {command}\n'
    project.write({"evallock.toml": settings, "model.py": TWO_IN_THREE, "calls": ""})
    done = project.evallock("run", "--repeats", 2, "--concurrency", 1)
    assert "Retries: 4, for 2 of 2 samples" in done.stdout
    done = project.evallock("run", "--repeats", 1, "--retries", 1, "--id", "short")
    assert "out of steps (the last of 2 tries)" in done.stderr


@pytest.mark.parametrize("reason", ["abort", "content_filter"])
def test_blame_does_not_name_the_model_for_its_providers_fault(based, server, reason):
    server.play(Raw(200, completion(GOOD[:40], reason)))
    done = based.evallock("blame", "--retries", 0)
    assert (done.returncode, done.stdout) == (70, "")
    assert reason in done.stderr


def test_a_case_that_is_always_refused_hides_neither_the_others_nor_itself(lab, server):
    odd = CASE | {"id": "odd", "prompt": "odd.md"}
    lab.write({"golden/odd.json": odd, "odd.md": "Kill the child."}).lock()
    lab.evallock("run", "--id", "base", "--repeats", 2)
    lab.evallock("baseline", "base")
    server.script = lambda seen: Raw(403) if "Kill" in seen.text else GOOD
    command = ("run", "--id", "r", "--repeats", 2)
    done = lab.evallock(*command)
    assert (done.returncode, done.stdout) == (70, "")
    for words in ("wrap  2/2", "2 errors in odd", "[gate.set_aside]"):
        assert words in done.stderr
    assert "[gate.set_aside]" in lab.evallock("blame", "--repeats", 2).stderr
    assert (
        "r has 2 errors, and so no sample of odd" in lab.evallock("report", "r", "-o", "-").stdout
    )
    lab.write({"evallock.toml": lab.read("evallock.toml") + '[gate.set_aside]\nodd = "403"\n'})
    assert "r passes 100.0% (1 case" in lab.evallock(*command).stdout
