"""Drift in golden JSONL, and in long lines."""

import json
import random

import pytest

from evallock.reports.findings import hunk_lines
from evallock.text.hunks import Hunk, apply_hunks, by_row, hunks_between
from tests.support import LOCK

ROWS = "golden/cases.jsonl"


def rows(count):
    return [json.dumps({"id": n, "text": f"Say {n}. " * 12}) + "\n" for n in range(count)]


@pytest.mark.parametrize("count", [30, 20_000])
def test_each_changed_row_is_a_finding(repo, count):
    lines = rows(count)
    repo.write({ROWS: "".join(lines)}).lock()
    repo.commit()
    lines[-2:] = [line.replace("Say", "Sing", 1) for line in lines[-2:]]
    lines[10:11] = ['{"id": "new"}\n', lines[10].replace("Say", "Hum")]
    del lines[3]
    found = repo.write({ROWS: "".join(lines)}).findings()
    assert [(x["line"], x["message"].partition(" since")[0]) for x in found] == [
        (4, "row 4 was removed"),
        (10, "row 10 was added"),
        (11, "row 11 changed"),
        (count - 1, f"row {count - 1} changed"),
        (count, f"row {count} changed"),
    ]
    assert found[-1]["current"] == lines[-1]


def test_a_rewrite_of_every_row_is_counted_not_listed(repo):
    repo.write({ROWS: "".join(rows(6000))}).lock()
    repo.commit()
    repo.edit(ROWS, "Say", "Sing")
    *listed, rest = repo.findings()
    assert (len(listed), rest["line"]) == (1000, 1001)
    assert "5000 more places" in rest["message"]


def test_rows_that_an_older_lock_lacks_are_drift(project):
    lock = project.json(LOCK)
    del lock["byte_exact"]
    [found] = project.write({LOCK: lock, ROWS: "{}\n"}).findings()
    assert (found["code"], found["path"]) == ("drift", ROWS)
    assert [change.path for change in project.lock().files] == [ROWS]
    found = project.write({ROWS: "[]\n", "golden/more.jsonl": "{}\n"}).findings()
    assert [x["path"] for x in found] == [ROWS, "golden/more.jsonl"]


@pytest.mark.parametrize("seed", range(12))
def test_hunks_of_long_texts_and_their_rows_make_the_new_text(seed):
    rng = random.Random(seed)
    kinds = rng.choice([3, 500, 10**9])
    old = [f"{rng.randrange(kinds)}, x\n" for _ in range(1500)]
    new = list(old)
    for _ in range(rng.randrange(1, 60)):
        at, source = rng.randrange(len(new)), rng.randrange(len(old))
        moved = old[source : source + rng.randrange(4)]
        new[at : at + rng.randrange(4)] = [row.replace("x", rng.choice("xy")) for row in moved]
    hunks = hunks_between("".join(old), "".join(new))
    for pieces in (hunks, [row for hunk in hunks for row in by_row(hunk)]):
        assert apply_hunks("".join(old), pieces) == "".join(new)
        assert all(tuple(new[x.line - 1 :][: len(x.new)]) == x.new for x in pieces)


@pytest.mark.parametrize("filler", ["Keep the interface as it is. ", "保持接口不变。", "x"])
def test_a_long_line_shows_each_part_that_changed(filler):
    def line(first, second):
        return f"{filler * 90} {first} {filler * 300} {second} {filler * 90}\n"

    old, new = hunk_lines(Hunk(1, 1, (line("may", "rarely"),), (line("must", "never"),)))
    assert " may " in old and " rarely " in old and " must " in new and " never " in new
    assert len(old) < 300
