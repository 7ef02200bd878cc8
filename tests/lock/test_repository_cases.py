"""The lock, drift and leaks on a repository case, none of which needs the repository."""

import os
import shutil

import pytest

from tests.support import FILES, LOCK, diff

OLD_SOURCE = (
    "std::string trim(const std::string& text) {\n"
    '    auto first = text.find_first_not_of(" \\t");\n'
    "    return text.substr(first);\n}\n"
)
FIX = "    if (first == std::string::npos) return std::string();\n"
OLD_TEST = 'TEST(Trim, Plain) {\n    EXPECT_EQ(trim("  left side"), "left side");\n}\n'
NEW_TEST = (
    'TEST(Trim, Blank) {\n    EXPECT_EQ(trim("   \\t  "), "");\n'
    "    EXPECT_EQ(trim(std::string(4097, 32)).size(), 0u);\n}\n"
)
GOLDEN, TASK = "golden/trim.json", "tasks/trim.md"
TESTS, REFERENCE = "oracles/trim/tests.diff", "oracles/trim/reference.diff"
CASE = {
    "id": "trim",
    "prompt": TASK,
    "repository": {"url": "../no-such-library", "commit": "a" * 40},
    "sources": ["src/**"],
    "show": ["src/trim.cpp"],
    "hidden_patch": TESTS,
    "fail_to_pass": ["trim-test"],
    "canaries": [{"patch": REFERENCE, "expect": "PASS"}],
}


@pytest.fixture
def repo(folder):
    fixed = OLD_SOURCE.replace("    return", f"{FIX}    return")
    folder.write({path: text for path, text in FILES.items() if path.startswith(("harn", "eval"))})
    folder.write(
        {
            GOLDEN: CASE,
            TASK: "trim() throws on a blank line.\n",
            TESTS: diff("test/trim-test.cpp", OLD_TEST, OLD_TEST + NEW_TEST),
            REFERENCE: diff("src/trim.cpp", OLD_SOURCE, fixed),
        }
    ).lock()
    folder.git("init")
    folder.commit()
    return folder


def test_the_lock_holds_the_cases_own_files(repo):
    files = {path for path in repo.json(LOCK)["files"] if not path.startswith("harness/")}
    assert (files, repo.findings()) == ({GOLDEN, TASK, TESTS, REFERENCE}, [])


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (GOLDEN, "a" * 40, "b" * 40),
        (GOLDEN, "trim-test", "other-test"),
        (TESTS, "4097", "4098"),
        (REFERENCE, "std::string();", "{};"),
    ],
)
def test_each_input_drifts_and_no_secret_is_quoted(repo, path, old, new):
    repo.edit(path, old, new)
    [found] = repo.findings()
    assert (found["code"], found["path"]) == ("drift", path)
    assert (new in repo.evallock("check").stdout) is (path == GOLDEN)


def test_a_diffs_line_ends_count_unless_all_were_converted(repo):
    plain = repo.read(TESTS)
    assert repo.write({TESTS: plain.replace("\n", "\r\n")}).findings() == []
    assert len(repo.write({TESTS: plain.replace(";\n", ";\r\n")}).findings()) == 1
    repo.lock()
    assert repo.findings() == []
    assert len(repo.write({TESTS: plain}).findings()) == 1


@pytest.mark.parametrize("path", [TASK, "harness/system.txt"])
@pytest.mark.parametrize(
    ("text", "source"),
    [(NEW_TEST, TESTS), (f"Add `{FIX.strip()}`.\n", REFERENCE), (OLD_TEST + OLD_SOURCE, None)],
)
def test_what_the_patches_add_is_secret_and_the_rest_is_not(repo, path, text, source):
    repo.write({path: f"Mend it.\n\n{text}"}).lock()
    leaks = [(found["path"], source in found["message"]) for found in repo.findings()]
    assert leaks == ([(path, True)] if source else [])


def test_a_pasted_diff_is_a_leak_too(repo):
    repo.write({TASK: f"```diff\n{repo.read(REFERENCE)}```\n"}).lock()
    assert [found["code"] for found in repo.findings()] == ["oracle-leak"]


@pytest.mark.parametrize(
    ("added", "is_leak"),
    [
        ('#define TRIM_API __attribute__((visibility("default")))  // For users.\n', True),
        ("int first_column() const { return first_column_; }\n", True),
        ("#include <limits>\n#pragma once\n", False),
        ("    return false;\n", False),
    ],
)
def test_all_of_a_small_fix_is_a_leak_unless_it_says_nothing(repo, added, is_leak):
    repo.write({REFERENCE: diff("src/trim.h", "// Trim.\n", f"// Trim.\n{added}")})
    repo.write({TASK: f"Write this:\n{added}"}).lock()
    assert [(x["code"], x["line"]) for x in repo.findings()] == [("oracle-leak", 2)] * is_leak
    repo.write({TASK: "Add `int first_column() const`, and a macro `TRIM_API`.\n"}).lock()
    assert repo.findings() == []


def test_a_check_neither_clones_nor_fetches(repo, tmp_path):
    log, spy = tmp_path / "log", tmp_path / "bin/git"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho "$@" >> "{log}"\nexec {shutil.which("git")} "$@"\n')
    spy.chmod(0o755)
    env = {"PATH": f"{spy.parent}{os.pathsep}{os.environ['PATH']}"}
    repo.write({"evallock.toml": '[model]\nprovider = "command"\ncommand = "true"\n'}).lock()
    repo.write({TASK: "Reworded.\n"}).git("add", "-A")
    for command in (["evallock", "check"], ["evallock-hook", "check"]):
        assert f"{TASK}:1: drift" in repo.run(*command, env=env).stdout
    assert repo.evallock("lock", env=env).returncode == 0
    words = set(log.read_text().split())
    assert "cat-file" in words
    assert words.isdisjoint({"clone", "fetch", "ls-remote", "init"})
