"""What a provider's faults do to a whole experiment."""

import json
import sys

import pytest

from tests.experiments.replies import GOOD
from tests.model_server import Raw, completion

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
def test_blame_does_not_name_the_model_for_its_providers_fault(lab, server, reason):
    lab.evallock("run", "--id", "base")
    assert lab.evallock("baseline", "base").returncode == 0
    server.play(Raw(200, completion(GOOD[:40], reason)))
    done = lab.evallock("blame", "--retries", 0)
    assert (done.returncode, done.stdout) == (70, "")
    assert reason in done.stderr
