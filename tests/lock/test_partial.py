"""Naming inputs, and writing the lock from two places at once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from evallock.checks import check_file, check_project
from evallock.errors import UsageError
from evallock.lock.history import History
from evallock.lock.writing import relock, update_lock
from evallock.project import WorkingTree
from tests.support import CASE, LOCK

SYSTEM, TEMPLATE = "harness/system.txt", "harness/prompt.tmpl"


def drifted(folder):
    return {found.input for found in check_project(folder.load(), History(folder.path))}


def add_case(folder, name):
    case = CASE | {"id": name, "prompt": f"tasks/{name}.md", "hidden": f"oracles/{name}.cpp"}
    files = {case["prompt"]: f"Do {name}.\n", case["hidden"]: f"int main() {{ }} // {name}\n"}
    return folder.write(files | {f"golden/{name}.json": case})


@pytest.mark.parametrize(
    ("word", "start", "accepted"),
    [
        (SYSTEM, ".", {SYSTEM}),
        (f"./{SYSTEM}", ".", {SYSTEM}),
        ("system.txt", "harness", {SYSTEM}),
        ("../harness/", "tasks", {SYSTEM, TEMPLATE}),
        ("decode", "tasks", {"decode.temperature"}),
        ("decode.temperature", ".", {"decode.temperature"}),
        ("src/wrap.cpp", ".", set()),
        (".", ".", {SYSTEM, TEMPLATE, "decode.temperature"}),
    ],
)
def test_what_a_word_names(project, word, start, accepted):
    project.write({SYSTEM: "a", TEMPLATE: "b", "evallock.toml": "[decode]\ntemperature = 1\n"})
    before = drifted(project)
    relock(WorkingTree(project.path), [word], start=project / start)
    assert before - drifted(project) == accepted


@pytest.mark.parametrize("word", ["harness/sys", "decode.temp", "README.md", "../elsewhere"])
def test_a_word_that_names_nothing_writes_nothing(project, word):
    project.write({SYSTEM: "a", "evallock.toml": "[decode]\ntemperature = 1\n"})
    before = project.read(LOCK)
    with pytest.raises(UsageError, match="is no input"):
        relock(WorkingTree(project.path), [SYSTEM, word])
    assert project.read(LOCK) == before


def test_a_new_case_is_one_finding_and_is_accepted_with_its_files(project):
    add_case(add_case(project, "one"), "two").write({"src/wrap.cpp": "// Edited.\n"})
    loaded, history = project.load(), History(project.path)
    found = check_project(loaded, history)
    assert [x.path for x in found] == ["golden/one.json", "golden/two.json", "src/wrap.cpp"]
    assert "2 files: oracles/one.cpp, tasks/one.md" in found[0].message
    assert check_file(loaded, "golden/one.json", history) == found[:1]
    assert check_file(loaded, "tasks/one.md", history) == []
    relocked = relock(WorkingTree(project.path), [found[0].input])
    assert len(relocked.files) == 3
    assert drifted(project) == {"golden/two.json", "src/wrap.cpp"}


def test_partial_locks_at_once_are_all_kept(project):
    names = [f"golden/c{number}.json" for number in range(6)]
    for number in range(6):
        add_case(project, f"c{number}")
    # Each has read the lock already, as an open editor has.
    snapshots = [project.load().snapshot for _ in names]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda snapshot, name: relock(snapshot, [name]), snapshots, names))
    assert drifted(project) == set()


def test_setting_a_key_keeps_what_was_locked_meanwhile(project):
    loaded = project.load()
    project.write({SYSTEM: "New.\n"}).lock()
    update_lock(loaded, baseline_run_id="first")
    assert (drifted(project), project.json(LOCK)["baseline_run_id"]) == (set(), "first")


def test_locking_needs_no_cache_folder(project, monkeypatch):
    monkeypatch.setenv("EVALLOCK_CACHE_DIR", str(project / SYSTEM))
    assert project.write({SYSTEM: "New.\n"}).lock().written


def test_a_newline_in_a_name_starts_no_line(project):
    project.write({"evallock.toml": '[lock]\ninclude = ["notes"]\n'}).lock()
    name = "notes/a\n::error::forged"
    output = project.write({name: "x\r\n"}).evallock("check").stdout
    output += project.evallock("check", "--github").stdout + project.evallock("lock").stdout
    (project / name).unlink()
    output += project.evallock("check").stdout
    assert output.count("forged") == 5
    assert "\n::error::forged" not in output
