"""Random edits, checked against the real git and diff."""

import os
import random
import re
import subprocess

import pytest

from evallock.patches import BadPatch, OutsideSources, apply_reply, named_paths, unified_diff

PATHS = ["a/x.cpp", "src/two words.cpp", "src/café.hpp", 'q"uote.h']
AWKWARD = ["", "", "}", "  }", "--i;", "-- x", "++ y", "- ", "@@ z", "\\ w", "\f", "```", "// ..."]
SEEDS = range(25)


def random_lines(rng, count):
    return [
        rng.choice(AWKWARD) if rng.random() < 0.6 else f"  int v{rng.randrange(99)};"
        for _ in range(count)
    ]


def as_text(rng, lines):
    return "\n".join(["// top", *lines]) + rng.choice(["\n", "\n", "\n", ";"])


def random_change(rng):
    before, after = {}, {}
    for path in PATHS:
        lines = random_lines(rng, rng.randrange(40))
        before[path] = as_text(rng, lines) if rng.random() < 0.9 else None
        for _ in range(rng.randrange(1, 5)):
            at = rng.randrange(len(lines) + 1)
            lines[at : at + rng.randrange(3)] = random_lines(rng, rng.randrange(3))
        after[path] = as_text(rng, lines) if rng.random() < 0.9 else None
    return before, after


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for path, text in files.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).unlink(missing_ok=True)
        if text is not None:
            (folder / path).write_text(text)


def run(folder, *command, stdin=""):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(
        command, cwd=folder, env=environment, input=stdin.encode(), capture_output=True
    )
    assert not done.stderr.startswith((b"error", b"fatal")), done.stderr
    return done.stdout.decode()


def patched(diff, before, **options):
    return before | apply_reply(diff, before, **options).files


@pytest.mark.parametrize("seed", SEEDS)
def test_git_diffs_apply_as_they_are(tmp_path, seed):
    before, after = random_change(random.Random(seed))
    write(tmp_path, before)
    run(tmp_path, "git", "init", "-q")
    run(tmp_path, "git", "add", ".")
    tree = run(tmp_path, "git", "write-tree").strip()
    write(tmp_path, after)
    run(tmp_path, "git", "add", ".")
    for context in (0, 1, 3):
        diff = run(tmp_path, "git", "diff", "--cached", f"-U{context}", tree)
        assert patched(diff, before, strict=True) == after
    assert patched(f"Here:\n````diff\n{diff}````\n", before) == after
    miscounted = re.sub(r"(?m)^(@@ -[1-9]\d*),\d+ (\+\d+),\d+", r"\1,2 \2,2", diff)
    assert patched(f"````diff\n{miscounted}````\n", before) == after


@pytest.mark.parametrize("seed", SEEDS)
def test_recursive_diffs_apply_as_they_are(tmp_path, seed):
    before, after = random_change(random.Random(seed))
    write(tmp_path / "old", before)
    write(tmp_path / "new", after)
    assert patched(run(tmp_path, "diff", "-ruN", "old", "new"), before, strict=True) == after


@pytest.mark.parametrize("seed", SEEDS)
def test_git_accepts_our_diffs(tmp_path, seed):
    before, after = random_change(random.Random(seed))
    diff = unified_diff(before, after)
    write(tmp_path, before)
    run(tmp_path, "git", "init", "-q")
    run(tmp_path, "git", "apply", "--whitespace=nowarn", stdin=diff)
    on_disk = {x: (tmp_path / x).read_text() if (tmp_path / x).exists() else None for x in PATHS}
    assert on_disk == after == patched(diff, before, strict=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mangled_reply_is_refused_or_traced_to_its_own_lines(seed):
    rng = random.Random(seed)
    before, after = random_change(rng)
    noise = ["```", "```cpp", "<think>", "</think>", "<<<<<<< SEARCH", "=======", "\udce9", "@@"]
    noise += [">>>>>>> REPLACE", "*** Update File: x.cpp", "--- ", "+++ ", "diff --git ", "x.cpp"]
    for _ in range(40):
        lines = unified_diff(before, after).split("\n")[: rng.randrange(1, 60)]
        for _ in range(rng.randrange(4)):
            lines[rng.randrange(len(lines))] = rng.choice(noise)
        reply = "\n".join(lines)
        assert all(named_paths(reply))
        try:
            applied = apply_reply(reply, before)
        except (BadPatch, OutsideSources) as refusal:
            assert refusal.line is None or 1 <= refusal.line <= len(lines)
            continue
        for path, origins in applied.origins.items():
            written = applied.files[path].split("\n")
            assert all(written[at - 1].strip() in lines[by - 1] for at, by in origins.items())
