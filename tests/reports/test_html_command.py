"""`evallock report`, short of a browser."""

import shutil

import pytest

from evallock.reports.html.grid import MAX_TEXT_CHARACTERS
from tests.reports.pages import foreign_run
from tests.support import needs


@pytest.fixture
def copied(measured, folder):
    shutil.copytree(measured.path, folder.path, dirs_exist_ok=True)
    return folder


def page_of(folder, *arguments):
    done = folder.evallock("report", *arguments, "-o", "-")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_same_runs_give_the_same_page_with_no_path_of_this_machine(folder):
    foreign_run(folder, "r", dict.fromkeys("abcdef", "10"))
    assert folder.evallock("report", folder / "r").stdout.endswith("Wrote report.html.\n")
    assert folder.read("report.html") == page_of(folder, "r")
    assert str(folder.path) not in folder.read("report.html")


@pytest.mark.parametrize(
    ("names", "status", "message"),
    [
        (["absent"], 64, "no run `absent`"),
        (["empty"], 70, "no graded sample"),
        (["broken"], 70, "0.json"),
        (["other.json"], 70, "other.json"),
        (["other.json", "empty"], 64, "a page to itself"),
    ],
)
def test_bad_input_leaves_the_last_page_alone(folder, names, status, message):
    folder.write({"empty/x": "", "broken/a/0.json": "{", "other.json": "{}", "report.html": "old"})
    done = folder.evallock("report", *names)
    assert done.returncode == status and message in done.stderr
    assert folder.read("report.html") == "old"


def test_a_broken_neighbour_only_drops_out_of_the_trend(folder):
    foreign_run(foreign_run(folder, "runs/now", {"a": "1"}), "runs/then", {"a": "0", "b": "1"})
    page = page_of(folder.write({"runs/broken/a/0.json": "{"}), "now")
    assert "then<small>2 cases" in page and "broken" not in page


@needs("g++")
def test_a_result_outlives_its_runs(copied):
    for run in ("tried-a", "tried-b"):
        shutil.rmtree(copied / "runs" / run)
    page = page_of(copied, "tried")
    assert "is worse than" in page and "tried-a is not beside this result" in page


@needs("g++")
def test_a_huge_or_unprintable_reply_is_cut_and_spelt_out(copied):
    reply = "\x1b[2J\ud800\r\n" + "x" * MAX_TEXT_CHARACTERS
    sample = "runs/base/wrap/1.json"
    page = page_of(copied.write({sample: copied.json(sample) | {"reply": reply}}), "base")
    assert r"\\x1b[2J\\ud800\nxxx" in page and "and 7 more characters" in page


@needs("g++")
def test_the_oracle_s_text_says_when_today_s_tests_disagree(copied):
    copied.write({"oracles/hidden.cpp": "int main() {}\n"})
    assert "differs from the stored one, and gives PASS" in page_of(
        copied, "mixed", "--include-oracle"
    )
    copied.edit("golden/wrap.json", '"wrap"', '"renamed"')
    assert "no longer has this case" in page_of(copied, "mixed", "--include-oracle")
