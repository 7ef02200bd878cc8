"""Broken cases and settings are findings with a position."""

import json
from pathlib import Path

import pytest

from evallock.errors import UsageError
from evallock.project import BrokenProject, find_root, open_project
from tests.support import CASE, FILES, LOCK

GOLDEN = "golden/wrap.json"


def only_problem(folder):
    """The one problem, and the line that it points at."""
    [problem] = folder.load().problems
    lines = (folder / problem.path).read_text(errors="replace").split("\n")
    return problem, lines[problem.line - 1]


@pytest.mark.parametrize(
    ("changes", "message", "on_line"),
    [
        ({"sources": "src/wrap.cpp"}, "`sources`: expected `array`", '"sources"'),
        ({"cxxflags": ["-O2", 17]}, "expected `str`", "17"),
        ({"id": ".hidden"}, "not a valid id", '"id"'),
        ({"id": "a/b"}, "not a valid id", '"id"'),
        ({"id": "a\n"}, "not a valid id", '"id"'),
        ({"visible": None, "visable": "tests/visible.cpp"}, "unknown key `visable`", "visable"),
        ({"hidden": None, "hiden": "oracles/hidden.cpp"}, "unknown key `hiden`", "hiden"),
        ({"sources": None, "source": ["src/wrap.cpp"]}, "unknown key `source`", "source"),
        ({"limits": {"second": 1}}, "unknown key `second`", "second"),
        ({"prompt": None}, "`prompt` is missing", "{"),
        ({"prompt": "tasks/none.md"}, "does not exist", "none.md"),
        ({"prompt": "tasks\\wrap.md"}, "does not exist", "wrap.md"),
        ({"prompt": "../wrap.md"}, "leaves the project", "wrap.md"),
        ({"prompt": "/wrap.md"}, "leaves the project", "wrap.md"),
        ({"sources": []}, "could change no file", "sources"),
        ({"sources": ["src/wrap.cpp", "tests/visible.cpp"]}, "part of a test", "sources"),
        ({"canaries": [{"patch": "tasks/wrap.md", "expect": "OK"}]}, "invalid value", '"OK"'),
    ],
)
def test_a_broken_case(project, changes, message, on_line):
    project.write({GOLDEN: {k: v for k, v in (CASE | changes).items() if v is not None}})
    problem, line = only_problem(project)
    assert (problem.code, problem.severity, problem.path) == ("bad-case", "error", GOLDEN)
    assert message in problem.message
    assert on_line in line
    with pytest.raises(BrokenProject):
        project.load().case("wrap")


@pytest.mark.parametrize(
    ("content", "message", "line"),
    [
        ('{\n"id": "a",\n}', "invalid JSON", 3),
        ("", "invalid JSON", 1),
        ("[" * 100_000, "nested too deeply", 1),
        (b'{\n"id": "caf\xe9"}', "not UTF-8", 2),
        (json.dumps(CASE).encode("utf-16"), "not UTF-8", 1),
        (json.dumps(CASE)[:-1] + ',\n"hidden": "oracles/hidden.cpp"}', "given twice", 2),
    ],
    ids=["comma", "empty", "deep", "latin-1", "utf-16", "repeated-key"],
)
def test_a_case_that_is_not_plain_json(project, content, message, line):
    problem, _ = only_problem(project.write({GOLDEN: content}))
    assert message in problem.message
    assert (problem.severity, problem.line) == ("error", line)


@pytest.mark.parametrize("key", ["description", "date", "source", "uid", "tags", "prompts"])
def test_a_team_s_own_key_does_not_stop_grading(project, key):
    problem, _ = only_problem(project.write({GOLDEN: CASE | {key: "x", "x-ours": 1}}))
    assert problem.severity == "warning"
    assert project.load().case("wrap").id == "wrap"


def test_ids_must_differ_in_more_than_letter_case(project):
    problem, line = only_problem(project.write({"golden/zz.json": CASE | {"id": "WRAP"}}))
    assert "duplicate id" in problem.message and "WRAP" in line
    with pytest.raises(BrokenProject):
        project.load().case("wrap")


def test_other_json_is_only_locked(project):
    project.write({"golden/notes.json": '{"a": NaN, "a": 2}', "manifest.json": '{"name": "app"}'})
    loaded = project.load()
    assert (loaded.problems, list(loaded.cases)) == ([], ["wrap"])
    assert "golden/notes.json" in loaded.inputs and "manifest.json" not in loaded.inputs


def test_an_unknown_case_suggests_the_nearest(project):
    with pytest.raises(UsageError, match="Did you mean `wrap`"):
        project.load().case("warp")


def test_paths_are_made_normal(project):
    project.write({GOLDEN: CASE | {"prompt": "./tasks//wrap.md"}})
    assert project.load().case("wrap").prompt == "tasks/wrap.md"


def test_included_headers_are_inputs_and_an_oracle_s_own_are_secret(project):
    project.write({"include/detail.hpp": "", "oracles/table.inc": "", "forced.hpp": ""})
    project.edit("include/wrap.hpp", "#pragma once", '#include "detail.hpp"')
    project.edit("oracles/hidden.cpp", "#include <cassert>", '#include "table.inc"')
    project.write({GOLDEN: CASE | {"cxxflags": ["-include", "forced.hpp"]}})
    loaded = project.load()
    assert {"include/detail.hpp", "oracles/table.inc", "forced.hpp"} <= loaded.inputs
    assert loaded.secrets == {"oracles/hidden.cpp", "oracles/table.inc"}


@pytest.mark.parametrize(
    ("text", "message", "line"),
    [
        ("[decode]\ntemperature = \n", "invalid TOML", 2),
        ('[decode]\nstop = """\n', "invalid TOML", 2),
        ('\n[limits]\nseconds = "ten"\n', "expected `float`", 3),
        ("[limits]\nseconds = 0\n", "limits.seconds", 2),
        ("[limits]\nmemory = 1\n", "unknown key `memory`", 2),
        ("\n[toolchian]\n", "unknown key `toolchian`", 2),
        ('[toolchain]\nsanitizers = ["adress"]\n', "invalid value", 2),
        ('\n[model]\nprovider = "openai"\n', "needs `name`", 2),
        ("[decode]\nseed = 2026-01-01\n", "no JSON form", 2),
        ("[decode]\ntop_p = nan\n", "no JSON form", 2),
        ('[paths]\ngolden = "../golden"\n', "leaves the project", 2),
        ('\nlock.include = ["/x/*"]\n', "leaves the project", 2),
    ],
)
def test_broken_settings(project, text, message, line):
    [finding] = project.write({"evallock.toml": text}).findings()
    assert (finding["code"], finding["line"]) == ("bad-settings", line)
    assert message in finding["message"]


def test_a_golden_folder_outside_the_project_is_not_taken_for_an_empty_one(project):
    (project / "golden").rename(project / "../elsewhere")
    (project / "golden").symlink_to("../elsewhere")
    assert [(found.code, found.path) for found in project.load().problems] == [
        ("bad-file", "golden")
    ]


def test_globs_skip_litter_and_runs(project):
    litter = ["tools/__pycache__/a.pyc", "tools/.a.py.swp", "tools/a.py~", "runs/r/wrap/0.json"]
    project.write(dict.fromkeys([*litter, "tools/a.py", "tools/b.log", ".env.decode"], "{}"))
    include = '["tools", "**/*.json", ".env.decode"]'
    project.write({"evallock.toml": f'[lock]\ninclude = {include}\nexclude = ["**/*.log"]\n'})
    assert project.load().inputs - FILES.keys() == {"tools/a.py", ".env.decode"}


def test_the_root_is_the_nearest_folder_with_settings_or_a_lock(project):
    project.write({f"inner/{LOCK}": "{}"})
    assert find_root(project.below("src/deep").path) == project.path
    assert find_root(project.below("inner/deep").path) == project / "inner"


def test_a_manifest_is_enough_to_grade(folder):
    folder.write({k: v for k, v in FILES.items() if k.endswith(("pp", ".md"))})
    folder.write({"manifest.json": CASE})
    assert open_project(folder / "src").case("wrap").hidden == "oracles/hidden.cpp"


def test_files_of_format_version_1_still_open_and_hold(folder):
    """Never regenerate these files: they stand for what users have committed."""
    frozen = json.loads((Path(__file__).parent / "version_1.json").read_text())
    folder.write({path: "".join(lines) for path, lines in frozen.items()})
    loaded = folder.load()
    assert loaded.lock.lock_version == 1
    assert loaded.settings.limits.seconds == 5
    assert loaded.case("twice").reference.patch == "oracles/reference.diff"
    assert [found for found in folder.findings() if found["severity"] == "error"] == []
    folder.write({"oracles/hidden.cpp": "int main() {}\n"})
    assert folder.evallock("check").returncode == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n", "empty"),
        ('// Mine.\n{"id": "a"}', "comments"),
        ('{"id": "a"} // Mine.', "comments"),
        ('{"sources": ["a",\n]}', "comma"),
        ('{"id": "a",\n}', "comma"),
    ],
)
def test_broken_json_names_its_cause(project, text, cause):
    [problem] = project.write({"golden/wrap.json": text}).load().problems
    assert cause in problem.message
