"""Replies to a whole tree: real git diffs, new files, dropped edits and sources read on demand."""

import os
import random
import subprocess
from collections.abc import Mapping

import pytest

from evallock.patches import MAX_REPLY_BYTES, BadPatch, OutsideSources, apply_reply, unified_diff
from evallock.text import decode, encode
from tests.support import CASE, FILES, RIGHT

MAIN = '#include "a.h"\nint f() {\n  return 1;\n}\n'
FIXED = MAIN.replace("1", "2")
SOURCES = {"src/a.cpp": MAIN, "src/a.h": "#pragma once\nint f();\n"}
OTHERS = {"tests/a.cpp", "README.md", "util.h"}
FIX = unified_diff(SOURCES, {"src/a.cpp": FIXED})
NAMES = [
    *("src/a.cpp", "src/two words.c", "src/café.h", "src/CMakeLists.txt", "src/x 2024-01-02.md"),
    *("src/a.cpp.orig", "src/deep/a.cpp", "a.cpp", "tests/a.cpp", "notes/plan (old).md"),
]
LINES = [
    *(
        "```",
        "```diff",
        "<think>",
        "</think>",
        "diff --git a/x b/x",
        "-- a/x",
        "++ b/x",
        "@@ -1 +1 @@",
    ),
    *("", "}", "// ...", "<<<<<<< SEARCH", "=======", "caf\udce9", "\x1b[1m+", "a\rb", "\f", "- "),
    *("*** Begin Patch", "<|endoftext|>", "12 | x &lt; y", "<write_to_file>", "\\ No newline"),
]


def in_src(path):
    return path.startswith("src/")


def apply(reply, sources=SOURCES, **options):
    options = {"exists": OTHERS.__contains__, "may_create": in_src, "outside": "drop"} | options
    return apply_reply(reply, sources, raw=True, **options)


def git(folder, *arguments):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return decode(subprocess.check_output(["git", *arguments], cwd=folder, env=environment))


def tree_of(folder, files):
    git(folder, "rm", "-rfq", "--ignore-unmatch", ".")
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(encode(text))
    git(folder, "add", "-A")
    return git(folder, "write-tree").strip()


def random_text(rng, lines):
    ends = rng.choice([["\n"], ["\n"], ["\r\n"], ["\n", "\r\n"]])
    text = rng.choice(["", "", "\ufeff"]) + "".join(line + rng.choice(ends) for line in lines)
    return text + rng.choice(["", "", "end"])


def random_trees(rng):
    before, after = {}, {}
    for path in NAMES:
        lines = [rng.choice([*LINES, f"int v{rng.random()};"]) for _ in range(rng.randrange(30))]
        style = rng.random()
        if rng.random() < 0.8:
            before[path] = random_text(random.Random(style), lines)
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(lines) + 1)
            lines[at : at + rng.randrange(3)] = rng.choices(LINES, k=rng.randrange(3))
        if rng.random() < 0.85:
            style = style if rng.random() < 0.8 else 0
            name = path if rng.random() < 0.8 else f"{path}.moved"
            after[name] = random_text(random.Random(style), lines)
    return before, after | {"src/a.o": "\0\1\2", "run": "\0" * 99}


@pytest.mark.parametrize("seed", range(30))
def test_a_git_diff_of_any_text_gives_the_tree_that_git_has(tmp_path, seed):
    before, after = random_trees(random.Random(seed))
    git(tmp_path, "init", "-q")
    trees = tree_of(tmp_path, before), tree_of(tmp_path, after)
    sources = {path: text for path, text in before.items() if in_src(path)}
    changed = {path for path in before | after if before.get(path) != after.get(path)}
    for options in (["-M90%"], ["--binary", "--no-renames", "-U0"]):
        diff = git(tmp_path, "diff", *options, *trees)
        applied = apply(diff, sources, exists=before.__contains__, shown=[], strict=True)
        assert applied.files == {x: after.get(x) for x in changed - {"src/a.o"} if in_src(x)}
        assert set(applied.dropped) == changed - applied.files.keys()


def test_a_copy_is_made_from_the_file_as_it_was():
    copy = "diff --git a/src/a.cpp b/src/b.cpp\ncopy from src/a.cpp\ncopy to src/b.cpp\n"
    assert apply(FIX + copy).files == {"src/a.cpp": FIXED, "src/b.cpp": MAIN}


def test_a_source_that_is_moved_away_is_deleted():
    applied = apply("diff --git a/src/a.h b/old.h\nrename from src/a.h\nrename to old.h\n")
    assert (applied.files, applied.dropped) == ({"src/a.h": None}, ("old.h",))


def test_a_source_cannot_be_made_from_a_file_that_is_not_one():
    with pytest.raises(BadPatch, match="--no-renames"):
        apply("diff --git a/util.h b/src/u.h\nrename from util.h\nrename to src/u.h\n")


def test_a_trimmed_diff_keeps_its_blank_context():
    sources = {"src/a.cpp": "a\r\nb\n\n\nc\n"}
    diff = unified_diff(sources, {"src/a.cpp": "```\r\nb\n\n\nc\n"})
    assert apply(f"\n{diff.strip()}", sources).files == {"src/a.cpp": "```\r\nb\n\n\nc\n"}


NOT_FITTING = unified_diff({"tests/a.cpp": "x\n"}, {"tests/a.cpp": "y\n"})
OUTSIDE = {
    "tests/a.cpp": NOT_FITTING,
    "notes.md": unified_diff({}, {"notes.md": f"```diff\n{FIX.replace('2;', '3;')}```\n"}),
    "src/a.h": "diff --git a/src/a.h b/src/a.h\nold mode 100644\nnew mode 100755\n",
    "big.log": unified_diff({}, {"big.log": "a long line of a build log\n" * 60_000}),
    "src/.git/config": unified_diff({}, {"src/.git/config": "x\n"}),
    "../src/b.h": unified_diff({}, {"../src/b.h": "x\n"}),
}


@pytest.mark.parametrize("path", OUTSIDE)
def test_edits_outside_are_dropped_and_listed(path):
    applied = apply(OUTSIDE[path] + FIX)
    assert (applied.files, applied.dropped) == ({"src/a.cpp": FIXED}, (path,))
    applied = apply(OUTSIDE[path])
    assert (applied.files, applied.dropped) == ({}, (path,))


def test_edits_outside_are_dropped_from_a_reply_that_needs_repair():
    for reply in (
        OUTSIDE["notes.md"] + NOT_FITTING + FIX.replace("@@ -1,", "@@ -9,"),
        f"```diff\n{FIX}{NOT_FITTING}```\n",
        f"```diff\n{FIX}```\nUpdate tests/a.cpp:\n```cpp\nf();\n```\n",
    ):
        applied = apply(reply)
        assert (applied.files, applied.dropped[-1]) == ({"src/a.cpp": FIXED}, "tests/a.cpp")
        with pytest.raises(OutsideSources):
            apply(reply, outside="tamper")


def test_an_empty_reply_changes_nothing_but_prose_is_refused():
    assert apply(" \n").files == {}
    with pytest.raises(BadPatch, match="no edit"):
        apply("I could not do it.")


@pytest.mark.parametrize(
    "reply",
    [
        unified_diff({}, {"src/util.h": "int x;\n"}),
        unified_diff({}, {"src/util.h": "int x;\n"}).replace(" a/", " i/").replace(" b/", " w/"),
        "Create src/util.h:\n```cpp\nint x;\n```\n",
        "src/util.h\n<<<<<<< SEARCH\n=======\nint x;\n>>>>>>> REPLACE\n",
        "*** Begin Patch\n*** Add File: src/util.h\n+int x;\n*** End Patch\n",
    ],
)
def test_a_file_may_be_created_where_the_case_allows(reply):
    assert apply(reply).files == {"src/util.h": "int x;\n"}
    with pytest.raises(OutsideSources):
        apply(reply, may_create=None, outside="tamper")


@pytest.mark.parametrize("path", ["src/a.h/b.h", "src/deep"])
def test_a_new_file_needs_room(path):
    with pytest.raises(BadPatch, match="in the way"):
        apply(unified_diff({}, {path: "x\n"}), SOURCES | {"src/deep/c.h": ""})


@pytest.mark.parametrize(
    "reply",
    [
        FIX,
        f"```cpp\n{FIXED}```\n",
        "<<<<<<< SEARCH\nreturn 1\n=======\nreturn 2\n>>>>>>> REPLACE\n",
    ],
)
def test_a_file_keeps_its_bom_and_line_ends(reply):
    def saved(text):
        return {"src/a.cpp": "\ufeff" + text.replace("\n", "\r\n")}

    assert apply(reply, saved(MAIN)).files == saved(FIXED)


class LargeTree(Mapping):
    def __init__(self):
        self.read = set()

    def __getitem__(self, path):
        self.read.add(path)
        return MAIN

    def __iter__(self):
        return (f"src/f{number}.cpp" for number in range(len(self)))

    def __len__(self):
        return 50_000


@pytest.mark.parametrize(
    ("reply", "path"),
    [
        (FIX.replace("a.cpp", "f7.cpp"), "src/f7.cpp"),
        (f"```diff\n{FIX.replace('src/a.cpp', 'f7.cpp')}```\n", "src/f7.cpp"),
        (f"src/f7.cpp\n```cpp\n{FIXED}```\n", "src/f7.cpp"),
        (f"```cpp\n{FIXED}```\n", "src/f1.cpp"),
        ("@@\n-  return 1;\n+  return 2;\n", "src/f1.cpp"),
    ],
)
def test_only_the_sources_that_are_shown_or_named_are_read(reply, path):
    tree = LargeTree()
    assert apply(reply, tree, shown=["src/f1.cpp"]).files == {path: FIXED}
    assert tree.read <= {path, "src/f1.cpp"}


def test_dropped_files_count_towards_no_limit_even_on_standard_input(case):
    case.write({"manifest.json": CASE | {"outside": "drop"}})
    log = unified_diff({}, {"build.log": "A long line of a log.\n" * 60_000})
    assert len(log) > MAX_REPLY_BYTES
    source = FILES["src/wrap.cpp"]
    fix = {"src/wrap.cpp": source.replace("return index;", RIGHT)}
    done = case.evallock("grade", "-", stdin=log + unified_diff({"src/wrap.cpp": source}, fix))
    assert done.stdout == "PASS\n", done.stderr
