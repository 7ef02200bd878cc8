"""Test data is bytes: it is hashed and staged as it is stored."""

import hashlib

import pytest

import evallock
from tests.support import CASE, FILES, LOCK, RIGHT, wrap_patch

DATA, HIDDEN = "tests/values.txt", "oracles/values.txt"
WINDOWS = b"\xef\xbb\xbf1\r\n2\r\n"


@pytest.fixture
def project(project):
    case = CASE | {"data": [DATA], "hidden_data": [HIDDEN]}
    project.write({"golden/wrap.json": case, DATA: WINDOWS, HIDDEN: WINDOWS}).lock()
    return project


def drifted(folder, *options):
    return [found["path"] for found in folder.findings(*options) if found["code"] == "drift"]


def as_the_first_release_locked_it(folder):
    lock = folder.json(LOCK)
    del lock["byte_exact"]
    lock["files"] |= dict.fromkeys([DATA, HIDDEN], hashlib.sha256(b"1\n2\n").hexdigest())
    folder.write({LOCK: lock})


def test_both_tests_read_the_stored_bytes(project):
    def reading(path):
        size = f'std::filesystem::file_size("{path}")'
        return f"#include <filesystem>\nint main() {{ return {size} != {len(WINDOWS)}; }}\n"

    project.write({"tests/visible.cpp": reading(DATA), "oracles/hidden.cpp": reading(HIDDEN)})
    assert evallock.grade(wrap_patch(RIGHT), project=project.path).verdict == "PASS"


@pytest.mark.parametrize("path", [DATA, HIDDEN])
@pytest.mark.parametrize("content", [b"1\n2\n", b"1\r\n2\r\n", b"\xef\xbb\xbf1\n2\n"])
def test_line_ends_and_a_bom_are_drift(repo, path, content):
    assert repo.json(LOCK)["files"][path] == hashlib.sha256(WINDOWS).hexdigest()
    [found] = repo.write({path: content}).findings()
    assert (found["path"], found["code"]) == (path, "drift")
    assert "line ends or BOM" in found["message"]
    repo.evallock("lock", path)
    assert drifted(repo) == []
    assert drifted(repo.write({path: WINDOWS})) == [path]


def test_the_line_ends_of_other_files_stay_free(project):
    assert drifted(project.write({"tasks/wrap.md": FILES["tasks/wrap.md"][:-1] + "\r\n"})) == []


def test_an_older_lock_holds_for_each_file_until_that_is_locked_again(project):
    as_the_first_release_locked_it(project)
    assert drifted(project) == []
    project.write({"harness/system.txt": "New.\n"}).evallock("lock", "harness/system.txt")
    assert drifted(project) == []
    project.evallock("lock", DATA)
    assert drifted(project) == []
    assert drifted(project.write(dict.fromkeys([DATA, HIDDEN], b"1\n2\n"))) == [DATA]
    project.lock()
    assert drifted(project.write(dict.fromkeys([DATA, HIDDEN], WINDOWS))) == [HIDDEN, DATA]


@pytest.mark.parametrize(
    ("autocrlf", "attributes", "converts"),
    [
        ("false", "", False),
        ("true", "", True),
        ("input", "", True),
        ("false", "* text=auto\n", True),
        ("false", "*.txt eol=crlf\n", True),
        ("true", "values.txt -text\n", False),
    ],
)
def test_a_git_that_converts_line_ends_is_named(project, autocrlf, attributes, converts):
    project.write({".gitattributes": attributes}).git("init")
    project.git("config", "core.autocrlf", autocrlf)
    assert (".gitattributes" in project.evallock("lock").stdout) is converts
    project.git("add", "-A")
    staged = project.evallock("check", "--staged")
    assert (staged.returncode, "--renormalize" in staged.stdout) == (converts, converts)
    project.write({".gitattributes": "values.txt -text\n"}).git("add", "--renormalize", ".")
    assert drifted(project, "--staged") == []
