import json
import shutil

import pytest

from evallock.experiments.edit_results import StoredEvidence
from evallock.text.hunks import hunks_between
from tests.experiments.replies import GOOD, PROSE, SYSTEM, unless
from tests.support import CASE, FILES, LOCK


def blame(lab, *options):
    done = lab.evallock("blame", "--json", *options)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def test_nothing_changed(based, server):
    status, result = blame(based, "--repeats", 2)
    assert (status, result["causes"], result["culprits"], result["prompt"]) == (0, [], [], None)
    assert len(server.requests) == 2


def test_a_model_repointed_under_the_same_name(based, server):
    server.play(PROSE)
    status, result = blame(based, "--id", "x")
    assert (status, result["causes"], result["model"]["difference"]) == (1, ["model"], -1)
    requests = len(server.requests)
    again = based.evallock("blame", "--id", "x")
    assert "since base: the model, by -100 points" in again.stdout
    assert len(server.requests) == requests


def test_a_task_borrowed_from_another_case_is_named_by_its_file(lab, server):
    other = CASE | {"id": "other", "prompt": "tasks/new.md"}
    lab.write({"tasks/new.md": "Cycle.\n", "golden/other.json": other})
    server.script = unless("Cycle.")
    lab.evallock("run", "--id", "base")
    lab.evallock("baseline", "base")
    lab.write({"golden/wrap.json": CASE | {"prompt": "tasks/new.md"}})
    _, result = blame(lab)
    assert result["causes"] == ["prompt"]
    assert [(x["path"], x["cases"]) for x in result["culprits"]] == [("tasks/new.md", ["wrap"])]


def test_a_stricter_oracle_is_the_box_and_not_the_model(based):
    based.edit("oracles/hidden.cpp", "int main() {", "int main() {\n    assert(wrap(-1, 4) == 3);")
    status, result = blame(based, "--repeats", 2)
    assert (status, result["causes"]) == (1, ["box"])
    assert result["changes"]["box"] == ["the tests of wrap"]


def test_the_guilty_hunk_is_found_without_git(based, server):
    shutil.rmtree(based / ".git")
    server.script = unless("You must")
    based.edit(SYSTEM, "You write", "You mend")
    based.edit(SYSTEM, "You should", "You must")
    based.edit("evallock.toml", "0.2", "0.3")
    status, result = blame(based, "--id", "x")
    assert (status, result["causes"]) == (1, ["prompt"])
    assert [(c["path"], c["line"]) for c in result["culprits"]] == [(SYSTEM, 3)]
    assert "+ You must prefer" in based.evallock("blame", "--id", "x", "--markdown").stdout

    project = based.load()
    harmless, guilty = (
        StoredEvidence(project).for_hunk(project, SYSTEM, hunk)
        for hunk in hunks_between(FILES[SYSTEM], based.read(SYSTEM))
    )
    assert harmless.startswith("not blamed; all 3 edits together: -100 points")
    assert guilty.startswith("this edit is to blame for 1 case")


@pytest.mark.parametrize(("between", "line"), [("\n", 4), (" ", 2)])
def test_the_guilty_sentence_is_told_from_its_neighbours(based, server, between, line):
    server.script = unless("Use masks")
    based.edit(SYSTEM, "Be brief.", between.join(["Be terse.", "Be kind.", "Use masks.", "Smile."]))
    [culprit] = blame(based, "--id", "x")[1]["culprits"]
    assert (culprit["line"], culprit["text"], culprit["cases"]) == (line, "Use masks.", ["wrap"])
    assert f"{SYSTEM}:{line}: this edit hurt wrap\n  + Use masks.\n" in (
        based.evallock("blame", "--id", "x").stdout
    )
    project, [hunk] = based.load(), hunks_between(FILES[SYSTEM], based.read(SYSTEM))
    said = StoredEvidence(project).for_hunk(project, SYSTEM, hunk)
    assert said.startswith('"Use masks." is to blame for 1 case; this edit: -100 points')


def test_a_helpful_edit_is_no_culprit(lab, server):
    server.script = unless("Be brief")
    lab.evallock("run", "--id", "base")
    lab.evallock("baseline", "base")
    lab.edit(SYSTEM, "Be brief.", "Take care.")
    _, result = blame(lab, "--id", "x")
    assert (result["culprits"], [x["text"] for x in result["helpful"]]) == ([], ["Take care."])
    assert "this edit helped wrap" in lab.evallock("blame", "--id", "x").stdout


def test_a_decode_parameter_as_the_culprit(based, server):
    server.script = lambda seen: PROSE if seen.body["temperature"] > 1 else GOOD
    based.edit("evallock.toml", "0.2", "1.9")
    [culprit] = blame(based)[1]["culprits"]
    assert based.read(culprit["path"]).split("\n")[culprit["line"] - 1] == "temperature = 1.9"


def test_replies_to_other_sources_blame_nothing(based):
    based.edit("src/wrap.cpp", "return index;", "return size;")
    done = based.evallock("blame")
    assert done.returncode == 70
    assert "sources" in done.stderr


def test_what_is_missing_is_named(lab, server):
    assert "names no baseline" in lab.evallock("blame").stderr
    lab.write({LOCK: lab.json(LOCK) | {"baseline_run_id": "old"}})
    assert "old is not in runs/" in lab.evallock("blame").stderr
    lab.write({"runs/old/wrap/0.json": {"verdict": "pass"}})
    done = lab.evallock("blame")
    assert (done.returncode, server.requests) == (70, [])
    assert "lacks the replies" in done.stderr

    server.play(PROSE)
    lab.edit(SYSTEM, "brief", "terse")
    _, result = blame(lab, "--repeats", 1)
    assert (result["box"], result["model"], result["prompt"]["difference"]) == (None, None, 0)
    assert "lacks the replies" in result["notes"][0]
