"""A team that has a lock, and a script of its own that reads it."""

import hashlib
import sys

import pytest

from evallock.checks import check_project
from evallock.lock.history import History
from tests.support import FILES, LOCK, needs

# Written from the lock's documented keys, and sharing no code with evallock.
THEIR_SCRIPT = """
import hashlib, json, pathlib, subprocess
lock = json.load(open("harness/harness.lock.json"))
for key, name in (("prompt_template", "prompt.tmpl"), ("system_prompt", "system.txt")):
    assert lock[key + "_sha256"] == hashlib.sha256(open("harness/" + name, "rb").read()).hexdigest()
golden = hashlib.sha256()
for path in sorted(pathlib.Path("golden").glob("*.json")):
    golden.update(str(path).encode() + path.read_bytes())
assert lock["golden_manifest_sha256"] == golden.hexdigest()
banner = subprocess.check_output([lock["toolchain"]["cc"], "--version"], text=True).split("\\n")[0]
assert lock["toolchain"]["cc_banner"] == banner
"""


def write_their_lock(folder, **changes):
    def digest(*parts):
        return hashlib.sha256(b"".join(parts)).hexdigest()

    golden = sorted((folder / "golden").glob("*.json"))
    lock = {
        "prompt_template_sha256": digest((folder / "harness/prompt.tmpl").read_bytes()),
        "system_prompt_sha256": digest((folder / "harness/system.txt").read_bytes()),
        "golden_manifest_sha256": digest(
            *(f"golden/{path.name}".encode() + path.read_bytes() for path in golden)
        ),
        "decode": {"temperature": 0, "seed": None, "extra": {"top_k": None, "stop": ["é"]}},
        "model_id_reported": "model-2026",
        "baseline_run_id": "run-7",
        "toolchain": {"cc": "gcc", "std": "c++17", "sanitizers": ["address"], "libc": "glibc"},
        "owner": {"team": "évaluation"},
    }
    return folder.write({LOCK: lock | changes})


@pytest.fixture
def theirs(folder):
    return write_their_lock(folder.write({k: v for k, v in FILES.items() if k != "evallock.toml"}))


def findings(folder):
    return check_project(folder.load(), History(folder.path))


@needs("gcc")
def test_their_script_accepts_our_lock_and_its_unknown_keys_survive(theirs):
    theirs.write({f"golden/{name}.json": "[]" for name in ("B", "a", "a-b", "a.b", "é", ".dot")})
    before = theirs.json(LOCK)
    assert theirs.evallock("lock").returncode == 0
    assert theirs.run(sys.executable, "-c", THEIR_SCRIPT).stderr == ""
    after = theirs.json(LOCK)
    for key in ("decode", "model_id_reported", "baseline_run_id", "owner"):
        assert after[key] == before[key]
    assert before["toolchain"].items() <= after["toolchain"].items()
    theirs.write({"golden/a.json": "[1]"})
    assert theirs.run(sys.executable, "-c", THEIR_SCRIPT).returncode == 1


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"toolchain": None, "decode": None, "grader_version": None, "baseline_run_id": None},
        {"toolchain": {"cc": None, "cc_banner": None, "std": None, "sanitizers": None}},
        {"toolchain": {"std": 17, "sanitizers": "ASan+UBSan"}, "baseline_run_id": 7},
        {"system_prompt_sha256": None, "grader_version": "grade.sh@3"},
    ],
)
def test_it_holds_before_and_after_init_and_lock(theirs, changes):
    lock = write_their_lock(theirs, **changes).read(LOCK)
    settings = theirs.load().settings
    assert findings(theirs) == []
    assert theirs.evallock("init").returncode == 0
    assert theirs.read(LOCK) == lock and findings(theirs) == []
    assert theirs.load().settings.toolchain == settings.toolchain
    theirs.lock()
    assert findings(theirs) == []


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("address,undefined", ("address", "undefined")),
        (["address, undefined"], ("address", "undefined")),
        ("AddressSanitizer and UndefinedBehaviorSanitizer", ("address", "undefined")),
        (["-fsanitize=address", "-fsanitize=leak"], ("address", "leak")),
        ("-fsanitize=thread -fno-sanitize-recover=all", ("thread",)),
        (True, ("address", "undefined")),
        ("none", ()),
        (False, ()),
    ],
)
def test_spellings_of_sanitizers(theirs, written, meant):
    loaded = write_their_lock(theirs, toolchain={"sanitizers": written}).load()
    assert (loaded.problems, loaded.settings.toolchain.sanitizers) == ([], meant)


@pytest.mark.parametrize(
    ("changes", "on_line"),
    [
        ({"toolchain": {"sanitizers": "adress"}}, "adress"),
        ({"decode": {"top_p": float("nan")}}, "top_p"),
        ({"decode": [1]}, "decode"),
        ({"lock_version": 99}, "lock_version"),
    ],
)
def test_a_value_that_cannot_be_used_is_pointed_at(theirs, changes, on_line):
    [found] = findings(write_their_lock(theirs, **changes))
    assert found.code == "bad-lock"
    assert on_line in theirs.read(LOCK).split("\n")[found.line - 1]


def test_init_names_a_value_that_toml_cannot_hold(theirs):
    done = write_their_lock(theirs, decode={"stop": [None]}).evallock("init")
    assert done.returncode == 70 and "holds null" in done.stderr


def test_once_there_are_settings_they_rule(theirs):
    theirs.evallock("init")
    theirs.edit("evallock.toml", "temperature = 0\n", "")
    assert [found.input for found in findings(theirs)] == ["decode.temperature"]


@pytest.mark.parametrize("saved", ["a\r\nb\r\n", "\ufeffa\nb\n", "a\r\nb\n"])
def test_hashes_of_raw_bytes_hold_and_lead_to_the_locked_text(theirs, saved):
    theirs.write({"harness/system.txt": saved, "golden/a.json": "\ufeff[\r\n1\n]"})
    write_their_lock(theirs).git("init")
    theirs.commit()
    assert findings(theirs) == []
    theirs.edit("harness/system.txt", "b", "c")
    [found] = findings(theirs)
    assert (found.line, found.hunk.old) == (2, ("b\n",))


def test_git_tells_which_golden_file_changed(theirs):
    theirs.git("init")
    theirs.commit()
    theirs.edit("golden/wrap.json", '"wrap"', '"warp"')
    assert [(found.path, found.line) for found in findings(theirs)] == [("golden/wrap.json", 2)]
    assert theirs.evallock("lock", "golden/wrap.json").returncode == 64
    assert theirs.evallock("lock", "golden").returncode == 0
    assert findings(theirs) == []


@pytest.mark.parametrize("settings", [{}, {"evallock.toml": 'lock.exclude = ["golden/draft*"]'}])
def test_without_git_a_changed_golden_set_shows_on_the_lock(theirs, settings):
    theirs.write(settings | {"golden/draft.json": "{}"})
    write_their_lock(theirs, decode=None, toolchain=None).edit("golden/wrap.json", '"wrap"', '"w"')
    [found] = findings(theirs)
    assert (found.code, found.path, found.line) == ("drift", LOCK, 4)


def test_a_deleted_prompt_shows_on_its_hash(theirs):
    (theirs / "harness/system.txt").unlink()
    assert [(found.path, found.line) for found in findings(theirs)] == [(LOCK, 3)]


def test_a_repeated_key_is_a_warning_that_lock_mends(theirs):
    theirs.edit(LOCK, '"owner"', '"baseline_run_id": "run-8", "owner"')
    assert [found.severity for found in findings(theirs)] == ["warning"]
    theirs.lock()
    assert (findings(theirs), theirs.json(LOCK)["baseline_run_id"]) == ([], "run-8")


def test_a_lock_that_lists_paths_outside_the_project_reads_none_of_them(repo):
    repo.write({"../outside": "x"})
    lock = repo.json(LOCK)
    lock["files"] |= {"../outside": "0", "a\0b": "0", "/a": "0"}
    assert ["was removed" in found.message for found in findings(repo.write({LOCK: lock}))] == [
        True
    ] * 3
