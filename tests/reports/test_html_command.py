"""`evallock report`, short of a browser."""

import json
import shutil

import pytest

from evallock.comparison.words import percent
from evallock.reports.html import render_page, subject_named
from evallock.reports.html.details import MAX_TEXT_CHARACTERS
from tests.experiments.replies import GOOD
from tests.reports.pages import foreign_run
from tests.support import LOCK, Folder, needs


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


@needs("g++")
def test_a_broken_or_undated_neighbour_only_drops_out_of_the_trend(copied):
    foreign_run(copied, "runs/undated", {"wrap": "0"})
    page = page_of(copied.write({"runs/tried-a/wrap/1.json": "{"}), "base")
    assert "tried-b" in page and "tried-a" not in page and "undated" not in page


@needs("g++")
def test_a_result_outlives_its_runs(copied):
    for run in ("tried-a", "tried-b"):
        shutil.rmtree(copied / "runs" / run)
    page = page_of(copied, "tried")
    assert "is worse than" in page and "tried-a is not beside this result" in page


@needs("g++")
def test_a_huge_reply_keeps_its_start_and_the_patch_at_its_end(copied):
    reply = "\x1b[2J\ud800\r\n" + "x" * MAX_TEXT_CHARACTERS + GOOD
    sample = "runs/base/wrap/1.json"
    page = page_of(copied.write({sample: copied.json(sample) | {"reply": reply}}), "base")
    assert r"\\x1b[2J\\ud800\nxxx" in page and json.dumps("x" + GOOD)[1:] in page
    assert f"{6 + len(GOOD)} characters are left out" in page


@needs("g++")
@pytest.mark.parametrize("names", [["base"], ["mixed", "base"], ["tried"], ["why"]])
def test_a_model_that_is_not_the_locked_one_is_named_once(copied, names):
    assert "NOT THE LOCKED ONE" not in page_of(copied, *names)
    copied.write({LOCK: copied.json(LOCK) | {"model_id_reported": "scripted-0"}})
    assert page_of(copied, *names).count("NOT THE LOCKED ONE") == 1


@needs("g++")
@pytest.mark.parametrize(("name", "headline"), [("base", "base passes"), ("tried", "is worse")])
def test_a_folder_that_only_shares_the_name_is_skipped(copied, name, headline):
    copied.write({f"{name}/tour.py": "", f"{name}/data/other.json": "{}"})
    assert headline in page_of(copied, name)


def test_a_run_in_the_current_folder_comes_before_an_id(folder):
    foreign_run(foreign_run(folder, "r", {"a": "1"}), "runs/r", {"a": "0"})
    assert "r passes 100.0%" in page_of(folder, "r")


@pytest.mark.parametrize(("passes", "shown"), [(2499, "99.96%"), (1, "0.04%"), (2500, "100.0%")])
def test_nearly_all_is_not_all(passes, shown):
    assert percent(passes / 2500) == shown


def test_the_released_functions_take_the_path_of_the_runs_folder(folder):
    runs = foreign_run(folder, "runs/r", {"a": "1"}) / "runs"
    assert "r passes 100.0%" in render_page(subject_named(["r"], runs, ()), runs)


@needs("g++")
def test_the_oracle_s_text_says_when_today_s_tests_disagree(copied):
    copied.write({"oracles/hidden.cpp": "int main() {}\n"})
    assert "differs from the stored one, and gives PASS" in page_of(
        copied, "mixed", "--include-oracle"
    )
    copied.edit("golden/wrap.json", '"wrap"', '"renamed"')
    assert "no longer has this case" in page_of(copied, "mixed", "--include-oracle")


def test_a_graded_samples_file_shows_the_project_s_tasks(project, tmp_path_factory):
    project.write({"s.jsonl": json.dumps({"task_id": "wrap", "completion": "No."})})
    project.evallock("grade", "s.jsonl")
    assert "Make wrap() go round." in page_of(project, "s")
    assert "s passes 0.0%" in page_of(
        Folder(tmp_path_factory.mktemp("no-project")), project / "runs/s"
    )
