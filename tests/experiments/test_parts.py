"""Replay and blame where the template and the system prompt are values of other files."""

import json

import pytest

from tests.experiments.replies import PROSE, unless
from tests.support import LOCK

YAML = (
    "workers: 4\nbot:\n  retries: 2\n  system: |\n    You write C++.\n    Be brief.\n"
    "    You should prefer the standard library. Say no more.\n"
)
PYTHON = 'import os\n\n\nTEMPLATE = """\\\nFix this.\n{{ task }}\nYou should send a diff.\n"""\n'
PATHS = '[paths]\nsystem = "bot.yaml#bot.system"\ntemplate = "ask.py#TEMPLATE"\n'


@pytest.fixture
def lab(lab, server):
    lab.write({"bot.yaml": YAML, "ask.py": PYTHON})
    lab.write({"evallock.toml": lab.read("evallock.toml") + PATHS}).lock()
    lab.commit("Keep the prompts beside the code")
    server.script = unless("You must")
    return lab


def result(lab, command, *options):
    done = lab.evallock(command, "--json", *options)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("against", [[], ["--against", "HEAD"]])
def test_a_replay_sends_both_values(lab, server, against):
    lab.edit("bot.yaml", "workers: 4", "# Busier.\nworkers: 8")
    lab.edit("bot.yaml", "should", "must")
    server.play(PROSE)
    result(lab, "replay", "--repeats", 1, *against)
    systems = {seen.body["messages"][0]["content"] for seen in server.requests}
    start = "You write C++.\nBe brief.\nYou"
    assert systems == {
        f"{start} {verb} prefer the standard library. Say no more.\n" for verb in ("should", "must")
    }


@pytest.mark.parametrize(("path", "line"), [("bot.yaml", 7), ("ask.py", 7)])
def test_blame_names_the_line_of_the_file(lab, path, line):
    lab.evallock("run", "--id", "base")
    lab.evallock("baseline", "base")
    lab.edit("bot.yaml", "You write", "You mend")
    lab.edit(path, "should", "must")
    [culprit] = result(lab, "blame", "--id", "x")["culprits"]
    assert (culprit["path"], culprit["line"]) == (path, line)
    assert culprit["text"].startswith("You must")
    assert f"{path}:{line}" in lab.evallock("blame", "--id", "x").stdout


def test_a_replay_of_a_value_satisfies_require_replay(lab, server):
    lab.write({"evallock.toml": lab.read("evallock.toml") + "[lock]\nrequire_replay = true\n"})
    lab.edit("bot.yaml", "brief", "terse")
    result(lab, "replay", "--repeats", 2)
    lab.lock()
    assert lab.findings() == []
    assert lab.json(LOCK)["evidence"]["changes"].keys() == {"bot.yaml#bot.system"}


def test_a_report_names_the_line_of_the_file_where_it_knows_it(lab):
    lab.edit("bot.yaml", "brief", "terse")
    result(lab, "replay", "--repeats", 1, "--id", "x")
    assert "bot.yaml:6" in lab.evallock("report", "x", "-o", "-").stdout
    of_runs = lab.evallock("report", "x-a", "x-b", "-o", "-").stdout
    assert "bot.yaml#bot.system, line 2 of the value" in of_runs
