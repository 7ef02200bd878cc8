"""The core's side of editing, with no server."""

import os
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evallock.checks import check_project
from evallock.editing import watching
from evallock.editing.buffers import Buffer
from evallock.editing.checking import Checker
from evallock.editing.completion import suggestions
from evallock.editing.cursor import cursor_after
from evallock.editing.discovery import roots_in
from evallock.editing.live import LiveProject
from evallock.project.json_schema import schema_files
from tests.support import CASE, CHECKOUT, FILES

GOLDEN, SETTINGS = "golden/wrap.json", "evallock.toml"


def test_the_committed_schemas_are_current():
    committed = {path.name: path.read_text() for path in (CHECKOUT / "schemas").iterdir()}
    assert committed == schema_files(), "Run `python -m evallock.project.json_schema schemas`."


@pytest.mark.parametrize(
    ("path", "before", "present", "absent"),
    [
        (GOLDEN, "{\n  ", '"id": ', "expect"),
        (GOLDEN, '{"id": "a", "hi', "hidden", "id"),
        (GOLDEN, '{"sources": ["a", "b"], "canaries": [{"patch": "x"}, {"', "patch", "id"),
        (GOLDEN, '{"canaries": [{"expect": ', '"OVERFIT"', "src/"),
        (GOLDEN, '{"canaries": [{"patch": "', "oracles/", "OVERFIT"),
        (GOLDEN, '{"hint": "a \\" {[", "limits": {"', "seconds", "id"),
        (GOLDEN, '{"sanitizers": ["address", "', "thread", "src/"),
        ("golden/new.json", '{"sources": ["a",\n "src/w', "wrap.cpp", "src/"),
        ("manifest.json", '{"cmake": {"folder": "', "src/", ".git/"),
        (SETTINGS, "", "[model]", "cc = "),
        (SETTINGS, "[decode]\nx = [1,\n2]\n[to", "toolchain", "cc"),
        (SETTINGS, "[toolchain] # [model]\ncc = 'g++'\n", "std = ", "cc = "),
        (SETTINGS, "toolchain.", "cc = ", "[model]"),
        (SETTINGS, '[model]\nprovider = "', "openai", "name"),
        (SETTINGS, "model = { provider = ", '"openai"', "name"),
        (SETTINGS, "[lock]\nrequire_replay = ", "true", "src/"),
        (SETTINGS, "[paths]\nsystem = 'harness/", "system.txt", "src/"),
    ],
)
def test_suggestions(repo, path, before, present, absent):
    texts = [suggestion.text for suggestion in suggestions(repo.load(), path, before)]
    assert any(text.startswith(present) for text in texts)
    assert absent not in [text.removesuffix('": ').rstrip("\"']") for text in texts]


@pytest.mark.parametrize(
    ("path", "typed", "label", "completed"),
    [
        (GOLDEN, '{"pro|', "prompt", '{"prompt": '),
        (GOLDEN, '{"pro|"}', "prompt", '{"prompt": }'),
        (GOLDEN, '{"pro|mt": "a"}', "prompt", '{"prompt": "a"}'),
        (GOLDEN, '{"pro| "id": "a"}', "prompt", '{"prompt":  "id": "a"}'),
        (GOLDEN, "{pro|}", "prompt", '{"prompt": }'),
        (GOLDEN, '{"prompt": "tasks/|', "wrap.md", '{"prompt": "tasks/wrap.md"'),
        (GOLDEN, '{"prompt": "tasks/w|rp.md",', "wrap.md", '{"prompt": "tasks/wrap.md",'),
        (GOLDEN, '{"prompt": "ta|"', "tasks/", '{"prompt": "tasks/"'),
        (GOLDEN, '{"sanitizers": ["th|]', "thread", '{"sanitizers": ["thread"]'),
        (SETTINGS, "[to|", "toolchain", "[toolchain]"),
        (SETTINGS, "[to|]", "toolchain", "[toolchain]"),
        (SETTINGS, "[toolchain]\ns|dt = 1", "std", "[toolchain]\nstd = 1"),
        (SETTINGS, "[model]\nprovider = 'o|", "openai", "[model]\nprovider = 'openai'"),
    ],
)
def test_a_completion_leaves_whole_syntax(project, path, typed, label, completed):
    before, after = typed.split("|")
    [chosen] = [x for x in suggestions(project.load(), path, before, after) if x.label == label]
    kept = before[: len(before) - chosen.replaces]
    assert kept + chosen.text + after[chosen.replaces_after :] == completed


@pytest.mark.parametrize(
    ("path", "before"),
    [
        (GOLDEN, '{"prompt": "../'),
        (GOLDEN, '{"prompt": "/'),
        (GOLDEN, '{"id": "'),
        (GOLDEN, '{"id"'),
        (GOLDEN, "{} "),
        (SETTINGS, "[limits]\n# sec"),
        (SETTINGS, "[decode]\n"),
        ("other.json", '{"'),
    ],
)
def test_where_nothing_is_suggested(project, path, before):
    assert suggestions(project.load(), path, before) == []


@given(st.text("{}[]\"'\\,:=.#\n a"), st.booleans())
def test_the_word_at_the_cursor_is_the_end_of_any_text(text, toml):
    cursor = cursor_after(text, toml=toml)
    assert cursor is None or text.endswith(cursor.typed)


def test_projects_are_found_at_any_depth_but_not_in_the_folders_of_tools(folder):
    folder.write(
        {
            "a/evallock.toml": "",
            "a/b/c/harness/harness.lock.json": "{}",
            "a/fixtures/manifest.json": CASE,
            "single/manifest.json": CASE,
            "web/manifest.json": {"name": "an app"},
            "node_modules/x/evallock.toml": "",
            ".cache/evallock.toml": "",
            "build/CMakeCache.txt": "",
            "build/copy/evallock.toml": "",
        }
    )
    assert roots_in(folder.path) == {folder / "a", folder / "a/b/c", folder / "single"}
    assert roots_in(folder / "a/fixtures") == {folder / "a"}


@pytest.fixture(params=["new files", "old files"])
def any_age(request, monkeypatch):
    """New files are compared by content, and old ones by their stamps."""
    if request.param == "old files":
        monkeypatch.setattr(watching, "_COARSEST_TICK_NS", 0)


def test_only_what_changed_is_read_again(project, any_age):
    other = CASE | {"id": "other", "prompt": "other.md"}
    project.write({"golden/other.json": other, "other.md": "One.", "README": ""})
    live = LiveProject(project.path)
    first = live.load({})
    os.utime(project / "other.md")
    assert live.load({"other.md": Buffer(b"One.", had_file=True)}) is first
    assert live.load({"README": Buffer(b"Typed.", had_file=True)}) is first

    (project / "other.md").unlink()
    before, after = first.project.case_files, live.load({}).project.case_files
    assert after[GOLDEN] is before[GOLDEN]
    assert "other.md does not exist" in after["golden/other.json"].problems[0].message


def test_a_long_lived_checker_agrees_with_a_fresh_check_after_any_edits(repo, any_age):
    random, checker = Random(0), Checker(repo.path)
    texts = FILES | {"golden/twin.json": FILES[GOLDEN], "include/extra.hpp": "int extra;\n"}
    for step in range(150):
        path = random.choice(sorted(texts.keys() - {SETTINGS}))
        move = random.choice(["remove", "restore", "restore", "grow", "link", "lock"])
        if move == "lock" and not repo.load().problems:
            repo.lock()
        elif move != "lock":
            (repo / path).unlink(missing_ok=True)
        if move == "link":
            (repo / path).symlink_to("../../elsewhere")
        elif move in ("restore", "grow"):
            more = '#include "extra.hpp"\n' + " " * step if move == "grow" else ""
            repo.write({path: texts[path] + more})
        live = checker.check_all({}).findings
        assert live == check_project(repo.load(), checker.history), (step, move, path)


def test_drift_is_known_before_the_oracles_are_read(repo):
    repo.edit("harness/system.txt", "Be brief.\n", FILES["oracles/hidden.cpp"])
    checker = Checker(repo.path)
    first = checker.check_all({}, quickly=True)
    assert ({x.code for x in first.findings}, first.is_complete) == ({"drift"}, False)
    checker.read_oracles(first.loaded.project)
    later = checker.check_all({}, quickly=True)
    assert ({x.code for x in later.findings}, later.is_complete) == ({"drift", "oracle-leak"}, True)
