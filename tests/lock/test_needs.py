"""A task is held to its case's `needs`, with no repository and no build."""

import json

import pytest

from evallock.project import WorkingTree, load_project
from evallock.project.mentions import gives
from evallock.project.needs import lacking_text
from evallock.project.raw_tasks import mark_of, without_mark
from tests.lock.test_repository_cases import CASE, GOLDEN, REFERENCE, TASK, repo  # noqa: F401
from tests.support import diff

OLD_HEADER = (
    "#pragma once\n\n/** Where to trim.\n */\nenum trim_side\n{\n  LEFT,\n  RIGHT,\n  A,\n  B,\n"
    "  C,\n};\n\nstruct trim_options {\n  int side;\n};\n\nAPI int trim(char *text);\n"
)
NEW_HEADER = (
    OLD_HEADER.replace("  C,\n", "  C,\n  TRIM_BOTH = 4,\n").replace(
        "  int side;\n", "  int side;\n  unsigned longest_run = 4096;\n"
    )
    + "#define TRIM_LIMIT 65536\n"
    + "/* Doesn't allocate. */\nAPI size_t trim_into(const char *text,\n    char *out);\n"
    + "inline int trim_width(int columns) { return secret_helper(columns * 31337, 77777); }\n"
    + 'static const char *trim_error = "the text is longer than the limit";\n'
)
NEEDS = ["TRIM_BOTH", "longest_run", "TRIM_LIMIT", "trim_into", "trim_width"]
MESSAGE = "the text is longer than the limit"


def findings(folder):
    return [(x["code"], x["path"]) for x in folder.findings() if x["code"] != "drift"]


def mend(folder):
    project = load_project(WorkingTree(folder.path))
    text = lacking_text(project.snapshot, project.case("trim"))
    folder.write({TASK: folder.read(TASK) + text})
    return text


def test_each_need_that_the_task_lacks_is_an_error_until_it_is_given(repo):  # noqa: F811
    reference = diff("include/trim.h", OLD_HEADER, NEW_HEADER)
    repo.write({GOLDEN: CASE | {"needs": [*NEEDS, MESSAGE]}, REFERENCE: reference})
    assert findings(repo) == [("unfair", TASK)] * 6
    text = mend(repo)
    assert "`include/trim.h` to declare, in the scope around its line 12:" in text
    assert (findings(repo), mend(repo)) == ([], "")
    for line in (
        "TRIM_BOTH = 4,",
        "struct trim_options {\n  unsigned longest_run = 4096;\n};",
        "#define TRIM_LIMIT 65536",
        "API size_t trim_into(const char *text, char *out);",
        "inline int trim_width(int columns);",
        f"- `{MESSAGE}`",
    ):
        assert line in text
    assert "secret_helper" not in text and "trim_error" not in text


@pytest.mark.parametrize(
    "line", ["#define TRIM_LIMIT 65536", "constexpr unsigned long TRIM_LIMIT = 65536;"]
)
def test_a_need_is_no_leak_though_it_is_the_whole_fix(repo, line):  # noqa: F811
    repo.write({REFERENCE: diff("include/trim.h", OLD_HEADER, f"{OLD_HEADER}{line}\n")})
    repo.write({GOLDEN: CASE | {"needs": ["TRIM_LIMIT"]}})
    assert line in mend(repo) and findings(repo) == []


def test_the_body_of_a_need_is_still_a_leak(repo):  # noqa: F811
    repo.write({REFERENCE: diff("include/trim.h", OLD_HEADER, NEW_HEADER)})
    repo.write({GOLDEN: CASE | {"needs": ["trim_width"]}, TASK: NEW_HEADER.split("\n")[-3]})
    assert findings(repo) == [("oracle-leak", TASK)]


@pytest.mark.parametrize(
    ("text", "need", "is_given"),
    [
        ("Add `trim_into()`.", "trim_into", True),
        ("Add trim_into_buffer.", "trim_into", False),
        ("Add Trim_Into.", "trim_into", False),
        ('Say "too\nlong (%d)".', "too long (%d)", True),
        ("Pass --side=left.", "--side", True),
        ("The size of a pool is wrong.", "size", False),
        ("Add size checks to the pool.", "size", False),
        ("fix pool\n\nsize is now right for an empty one(s)", "size", False),
        ("It crashes on an empty list, so `pop` throws `Error`.", "empty", False),
        ("Don't join two paths if it's a root.", "join", False),
        ("The function is slow to join paths.", "join", False),
        ("```cpp\n// Returns the size.\nint count();\n```", "size", False),
        ("Pool sizes are wrong.", "Pool", False),
        ("It crashes if the key is not found.", "not found", False),
        ("Add `size`.", "size", True),
        ("Call pool.size or size().", "size", True),
        ("Pool::size is missing.", "size", True),
        ("```cpp\nint size;\n```", "size", True),
        ("Declare this:\n\n    int size;\n", "size", True),
        ("Give pools a size method.", "size", True),
        ("We want a function called join that glues paths.", "join", True),
        ("Add the methods size, empty and clear to it.", "empty", True),
        ("Implement popcount for 64 bits.", "popcount", True),
        ("It is missing. join should glue two paths.", "join", True),
        ("Keep them in a Pool of buffers.", "Pool", True),
        ("It should know ncr too.", "ncr", True),
        ("It should have strlcpy too.", "strlcpy", True),
        ('Fail with "key not\nfound".', "not found", True),
        ("Fail with the text is longer than the limit.", MESSAGE, True),
    ],
)
def test_a_task_gives_a_need_whole(text, need, is_given):
    assert gives(text, need) == is_given


def test_a_raw_task_is_marked_until_it_is_edited_or_accepted(repo):  # noqa: F811
    task = repo.read(TASK)
    repo.write({GOLDEN: CASE | {"raw_task": mark_of(task)}, TASK: task.replace("\n", "\r\n")})
    assert findings(repo) == [("raw-task", TASK)]
    assert findings(repo.write({TASK: f"{task}It should not.\n"})) == []
    assert findings(repo.write({TASK: task, GOLDEN: without_mark(repo.read(GOLDEN))})) == []
    assert repo.read(GOLDEN) == json.dumps(CASE, indent=2) + "\n"
