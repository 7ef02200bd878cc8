"""`check` after each kind of edit, and `lock` after it."""

import json
import os

import pytest

from evallock.checks import check_file, check_project
from evallock.lock.history import History
from evallock.project import Overlay, WorkingTree
from tests.support import CASE, FILES, LOCK

SYSTEM = "harness/system.txt"
MODEL = '[model]\nprovider = "openai"\nname = "small"\n'


def findings(folder):
    return check_project(folder.load(), History(folder.path))


def places(folder):
    return [(found.code, found.path, found.line) for found in findings(folder)]


def assert_lock_accepts(folder):
    folder.lock()
    assert findings(folder) == []


def test_a_reworded_prompt_reads_like_a_compiler_message(repo):
    repo.write({"evallock.toml": MODEL}).lock()
    repo.edit(SYSTEM, "should prefer", "must use")
    done = repo.evallock("check")
    assert done.returncode == 1
    assert done.stdout == (
        "harness/system.txt:3: drift: changed since it was locked\n"
        "  - You should prefer the standard library.\n"
        "  + You must use the standard library.\n"
        "  Run `evallock replay` to measure the change, or `evallock lock` to accept it.\n"
        "Found 1 error.\n"
    )
    assert repo.below("src").evallock("check").stdout.startswith("../harness/system.txt:3")
    assert "changed  harness/system.txt" in repo.evallock("lock").stdout
    assert repo.evallock("check").returncode == 0


@pytest.mark.parametrize("path", sorted(FILES.keys() - {"evallock.toml"}))
def test_every_input_is_covered_down_to_whitespace(repo, path):
    repo.write({path: FILES[path] + "\n"})
    [found] = findings(repo)
    assert (found.path, found.line) == (path, FILES[path].count("\n") + 1)
    assert found.message.startswith("only whitespace")
    assert_lock_accepts(repo)


def test_line_ends_and_a_bom_are_no_drift_but_lock_mentions_them(project):
    before = project.read(LOCK)
    project.write({path: "\ufeff" + text.replace("\n", "\r\n") for path, text in FILES.items()})
    assert findings(project) == []
    note = project.evallock("lock").stdout
    assert "CRLF" in note and SYSTEM in note and "oracles/hidden.cpp" in note
    assert project.read(LOCK) == before


def test_each_hunk_is_a_finding_and_a_deletion_stays_within_the_file(repo):
    repo.write({SYSTEM: "You write C.\nBe brief.\n"})
    assert places(repo) == [("drift", SYSTEM, 1), ("drift", SYSTEM, 2)]
    repo.write({SYSTEM: ""})
    assert places(repo) == [("drift", SYSTEM, 1)]


def test_an_oracle_is_never_quoted(repo):
    repo.edit("oracles/hidden.cpp", "secret_size < 9", "secret_size < 8")
    for form in ([], ["--json"], ["--github"]):
        shown = repo.evallock("check", *form).stdout
        assert "oracles/hidden.cpp" in shown and "secret_size" not in shown


def test_an_added_a_renamed_and_a_removed_golden_file(repo):
    repo.write({"golden/extra.json": "{}"})
    assert places(repo) == [("drift", "golden/extra.json", 1)]
    assert_lock_accepts(repo)
    (repo / "golden/extra.json").rename(repo / "golden/other.json")
    [found] = findings(repo)
    assert "renamed from golden/extra.json" in found.message
    assert_lock_accepts(repo)
    (repo / "golden/other.json").unlink()
    [found] = findings(repo)
    assert found.path == LOCK and "was removed" in found.message
    assert "golden/other.json" in repo.read(LOCK).split("\n")[found.line - 1]
    assert_lock_accepts(repo)


def test_a_broken_case_is_one_finding_and_stops_a_lock(repo):
    before = repo.read(LOCK)
    repo.edit("golden/wrap.json", '"wrap",', '"wrap"')
    assert {(code, path) for code, path, _ in places(repo)} == {
        ("bad-case", "golden/wrap.json"),
        ("drift", "golden/wrap.json"),
    }
    assert repo.evallock("lock").returncode == 1
    assert repo.read(LOCK) == before


@pytest.mark.parametrize(
    ("settings", "name", "line"),
    [
        ("[decode]\ntemperature = 0.3\n", "decode.temperature", 2),
        ("\n[decode]\n", "decode.temperature", 2),
        ("[decode]\ntemperature = 0.2\nseed = 1\n", "decode.seed", 3),
        (FILES["evallock.toml"] + "[limits]\nseconds = 5\n", "limits.seconds", 4),
        (FILES["evallock.toml"] + '[toolchain]\nstd = "c++17"\n', "toolchain.std", 4),
        (FILES["evallock.toml"] + '[toolchain]\ncc = "clang"\n', "toolchain.cc", 4),
        (FILES["evallock.toml"] + "[toolchain]\nsanitizers = []\n", "toolchain.sanitizers", 4),
    ],
)
def test_a_changed_setting(project, settings, name, line):
    [found] = findings(project.write({"evallock.toml": settings}))
    assert (found.path, found.line, found.input) == ("evallock.toml", line, name)
    assert project.evallock("lock", name).returncode == 0
    assert findings(project) == []


def test_the_model_is_locked_and_deleting_the_settings_does_not_unlock_it(project):
    project.write({"evallock.toml": MODEL}).lock()
    project.edit("evallock.toml", "small", "large")
    assert [found.input for found in findings(project)] == ["model.name"]
    (project / "evallock.toml").unlink()
    assert {found.input for found in findings(project)} == {"model.name", "model.provider"}


@pytest.mark.parametrize(
    ("before", "after", "drifts"),
    [("1", "1.0", False), ("1", "true", True), ("{a = [1]}", "{a = [true]}", True)],
)
def test_decode_values_compare_as_a_provider_reads_them(project, before, after, drifts):
    project.write({"evallock.toml": f"decode.x = {before}"}).lock()
    assert bool(findings(project.write({"evallock.toml": f"decode.x = {after}"}))) == drifts


def test_the_same_inputs_give_the_same_bytes(project):
    project.write({"evallock.toml": "[decode]\na = 1\nb = 2\n"}).lock()
    before = project.read(LOCK)
    (project / LOCK).unlink()
    project.write({"evallock.toml": "# New\n[limits]\nseconds = 10\n[decode]\nb = 2\na = 1\n"})
    project.lock()
    assert project.read(LOCK) == before


@pytest.mark.parametrize(
    "settings",
    [
        'lock.exclude = ["harness/system.txt", "golden/draft*"]',
        'lock.include = ["**"]',
        'paths.golden = "."',
        'paths.lock = "golden/lock.json"',
        'paths.template = "missing.tmpl"',
        'paths.system = "harness/prompt.tmpl"',
        'toolchain.cc = "no-such-compiler"',
    ],
)
def test_check_passes_right_after_lock(project, settings):
    assert_lock_accepts(project.write({"evallock.toml": settings, "golden/draft.json": "{}"}))


def test_an_excluded_file_may_change_or_go(project):
    project.write({"evallock.toml": 'lock.exclude = ["golden/d*"]', "golden/draft.json": "{}"})
    project.lock()
    assert findings(project.write({"golden/draft.json": "{"})) == []
    (project / "golden/draft.json").unlink()
    assert findings(project) == []


def test_lock_accepts_only_what_is_named(repo):
    repo.write({SYSTEM: "New.\n", "golden/a.json": "{}", "golden/b.json": "{}"})
    assert repo.below("golden").evallock("lock", "a.json").returncode == 0
    assert [found.path for found in findings(repo)] == ["golden/b.json", SYSTEM]
    repo.evallock("lock", "golden/")
    assert [found.path for found in findings(repo)] == [SYSTEM]
    assert repo.evallock("lock", "harness/sytem.txt").returncode == 64


def test_lock_warns_of_what_no_commit_will_hold(repo):
    repo.write({".gitignore": "oracles/\n", "evallock.toml": 'lock.include = ["tols/*"]'})
    assert "ignores" not in repo.evallock("lock").stdout
    repo.git("rm", "--cached", "oracles/hidden.cpp")
    notes = repo.evallock("lock").stdout
    assert "git ignores oracles/hidden.cpp," in notes
    assert "`tols/*` in `lock.include` matches no file" in notes


def test_the_locked_text_is_found_behind_later_commits(repo):
    for wording in ("Be short.", "Be terse."):
        repo.write({SYSTEM: FILES[SYSTEM].replace("Be brief.", wording)}).commit()
    [found] = findings(repo)
    assert (found.hunk.old, found.hunk.new) == (("Be brief.\n",), ("Be terse.\n",))


def test_an_older_text_is_never_shown_as_the_locked_one(repo):
    repo.write({SYSTEM: "Locked, never committed.\n"}).lock()
    [found] = repo.write({SYSTEM: "Third.\n"}).findings()
    assert found["locked"] is None and "git does not have" in found["message"]
    repo.write({SYSTEM: "Locked, never committed.\n"}).git("add", SYSTEM)
    [found] = repo.write({SYSTEM: "Third.\n"}).findings()
    assert found["locked"] == "Locked, never committed.\n"


def test_the_commit_that_locked_a_text(repo):
    repo.write({SYSTEM: "New.\n"}).lock()
    repo.commit("Reword")
    repo.write({"golden/a.json": "{}"}).lock()
    repo.commit("Add a file")
    commit = History(repo.path).locking_commit(LOCK, repo.json(LOCK)["files"][SYSTEM])
    assert commit.subject == "Reword"


def test_one_buffer_gets_the_findings_of_a_whole_check(repo):
    edit = {"golden/wrap.json": json.dumps(CASE | {"id": "."}, indent=2).encode()}
    edited = repo.load().with_snapshot(Overlay(WorkingTree(repo.path), edit))
    in_buffer = check_file(edited, "golden/wrap.json", History(repo.path))
    assert in_buffer and set(in_buffer) == set(findings(repo.write(edit)))


def test_a_remembered_result_hides_no_edit_of_the_same_size_and_time(project):
    assert project.findings() == project.findings() == []
    status = (project / SYSTEM).stat()
    project.edit(SYSTEM, "brief", "quick")
    os.utime(project / SYSTEM, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert [found["path"] for found in project.findings()] == [SYSTEM]


@pytest.mark.parametrize("path", ["golden/new.json", "src/wrap.hpp"])
def test_a_remembered_result_hides_no_new_file(project, path):
    assert project.findings() == []
    assert [found["path"] for found in project.write({path: "{}"}).findings()] == [path]


def test_a_damaged_or_unusable_cache_changes_nothing(project, tmp_path):
    cache = {"EVALLOCK_CACHE_DIR": str(tmp_path / "cache")}
    first = project.evallock("check", env=cache).stdout
    [memo] = (tmp_path / "cache/checks").iterdir()
    memo.write_bytes(memo.read_bytes()[:50])
    assert project.evallock("check", env=cache).stdout == first
    assert project.evallock("check", env={"EVALLOCK_CACHE_DIR": str(memo)}).stdout == first


def test_github_annotations_are_placed_from_the_top_of_the_repository(folder):
    inner = folder.below("eval, v2").write(FILES)
    inner.lock()
    folder.git("init")
    folder.commit()
    inner.edit(SYSTEM, "Be brief.", "100% brief.")
    [line] = inner.evallock("check", "--github").stdout.splitlines()
    assert line.startswith("::error file=eval%2C v2/harness/system.txt,line=2,")
    assert "%0A+ 100%25 brief." in line


def test_a_warning_in_every_case_is_printed_once(project):
    project.write({f"golden/{n}.json": CASE | {"id": f"c{n}", "owner": "a"} for n in range(3)})
    project.lock()
    done = project.evallock("check")
    assert (done.returncode, done.stdout.count("unknown key")) == (0, 1)
    assert "2 more places" in done.stdout and len(project.findings()) == 3


@pytest.mark.parametrize(
    ("template", "message"), [("\n{{ tsak }}", "unknown variable"), ("\n{% if %}", "Expected")]
)
def test_a_template_is_checked_only_when_evallock_renders_it(project, template, message):
    assert_lock_accepts(project.write({"harness/prompt.tmpl": template}))
    project.write({"evallock.toml": MODEL}).lock()
    [found] = findings(project)
    assert (found.code, found.line) == ("bad-template", 2) and message in found.message
