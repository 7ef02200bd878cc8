import json
import re
from itertools import combinations, product
from math import prod
from statistics import fmean

import pytest

from evallock.comparison.ranking import pass_at
from evallock.comparison.statistics import Tally
from tests.experiments.replies import GOOD, OVERFIT, PROSE
from tests.model_server import Raw, completion, serving
from tests.reports.pages import foreign_run
from tests.support import needs


def ranked(folder, *arguments):
    done = folder.evallock("rank", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("k", [1, 2, 5])
@pytest.mark.parametrize("passes", range(6))
def test_pass_at_k_is_the_share_of_subsets_with_a_pass(k, passes):
    subsets = combinations([True] * passes + [False] * (5 - passes), k)
    assert pass_at(Tally(passes, 5), k) == pytest.approx(fmean(map(any, subsets)))


def test_pass_at_k_is_unbiased():
    expected = sum(
        prod(0.3 if x else 0.7 for x in draw) * pass_at(Tally(sum(draw), 6), 3)
        for draw in product([0, 1], repeat=6)
    )
    assert expected == pytest.approx(1 - 0.7**3)


def solving(cases, solved, repeats=1):
    return {f"c{n}": ("1" if n in solved else "0") * repeats for n in cases}


def test_a_run_gains_nothing_by_lacking_cases(folder):
    foreign_run(folder, "thorough", solving(range(40), range(2, 32)))
    foreign_run(folder, "picky", solving(range(10), range(10)))
    ranking = ranked(folder, "picky", "thorough")
    thorough, picky = ranking["rows"]
    assert (thorough["run"], thorough["pass_at"], picky["pass_at"]) == (
        *("thorough", {"1": 0.75}, {"1": 0.25}),
    )
    assert thorough["interval"] == ranked(folder, "thorough")["rows"][0]["interval"]
    assert "picky lacks 30 of the 40 cases" in ranking["warnings"][0]
    assert "10 of 40" in folder.evallock("rank", "picky", "thorough").stdout


def test_a_run_is_not_called_worse_for_cases_that_errors_took(folder):
    foreign_run(folder, "whole", solving(range(40), range(40)))
    foreign_run(folder, "unlucky", solving(range(20), range(20)))
    foreign_run(folder, "weak", solving(range(39), range(5)))
    folder.write({f"unlucky/c{n}/1.error": "HTTP 503" for n in range(20, 40)})
    whole, unlucky, _ = ranked(folder, "whole", "unlucky", "weak")["rows"]
    assert whole["better_than"] == ["weak"]
    assert (unlucky["pass_at"]["1"], unlucky["interval"][1], len(unlucky["lacks"])) == (0.5, 1, 20)


def test_a_third_run_s_own_cases_do_not_hide_a_lead(folder):
    foreign_run(folder, "strong", solving(range(12), range(12)))
    foreign_run(folder, "weak", solving(range(12), ()))
    foreign_run(folder, "wide", solving(range(30), ()))
    assert "weak" in ranked(folder, "strong", "weak", "wide")["rows"][0]["better_than"]


@pytest.mark.parametrize(("apart", "repeats", "is_shown"), [(1, 20, 0), (5, 20, 0), (6, 1, 1)])
def test_repeats_do_not_stand_in_for_cases(folder, apart, repeats, is_shown):
    foreign_run(folder, "one", solving(range(20), range(10 + apart), repeats))
    foreign_run(folder, "two", solving(range(20), range(10), repeats))
    [lead] = ranked(folder, "one", "two")["differences"]
    assert (lead["outcome"] == "better", lead["interval"][0] > 0) == (is_shown, is_shown)
    assert lead["p_value"] == pytest.approx(2 / 2**apart, rel=0.03)


def test_it_says_how_many_cases_a_lead_needs_and_what_is_set_aside(folder):
    foreign_run(folder, "one", solving(range(21), range(11)))
    foreign_run(folder, "two", solving(range(21), range(10)))
    said = folder.evallock("rank", "one", "two", "--set-aside", "c20").stdout
    assert re.search(r"about 4\d cases for 20 points, 1\d0 for 10 and 2\d0 for 5,", said)
    assert "1 set aside (c20)" in said


def test_runs_can_be_ranked_over_the_cases_that_they_share(folder):
    foreign_run(folder, "weak", {"a": "1000", "b": "0000", "easy": "1111"})
    foreign_run(folder, "strong", {"a": "1111", "b": "1100"})
    ranking = ranked(folder, "weak", "strong", "-k", "2,5", "--only-shared")
    strong, weak = ranking["rows"]
    assert strong["pass_at"] == {"1": 0.75, "2": pytest.approx(11 / 12), "5": None}
    assert (weak["run"], weak["pass_at"]["1"], weak["pass_at"]["2"]) == ("weak", 0.125, 0.25)
    assert weak["interval"][0] < 0.125 < weak["interval"][1]
    assert [weak[key] for key in ("input_tokens", "cost", "overfit_rate")] == [None] * 3
    warnings = " ".join(ranking["warnings"])
    assert "some run lacks: easy" in warnings and "pass@5 needs 5 samples" in warnings
    assert ranked(folder, "weak", "strong", "--set-aside", "b")["cases"] == ["a", "easy"]


def test_only_a_difference_that_survives_all_the_pairs_is_claimed(folder):
    for name, passes in {"top": 20, "near": 14, "far": 2}.items():
        foreign_run(folder, name, solving(range(20), range(passes)))
    assert ranked(folder, "near", "top")["rows"][0]["better_than"] == ["near"]
    rows = ranked(folder, "far", "near", "top")["rows"]
    assert [row["better_than"] for row in rows] == [["far"], ["far"], []]
    said = folder.evallock("rank", "far", "near", "top")
    assert "is not shown to be better than near" in said.stdout + said.stderr
    assert [line.split()[-2] for line in said.stdout.splitlines()[1:4]] == ["#3", "#3", "none"]


def test_a_folder_of_runs_stands_for_them_all(folder):
    foreign_run(foreign_run(folder, "runs/low", {"a": "0"}), "runs/high", {"a": "1"})
    folder.write({"runs/low/run.json": {"its": "own"}, "runs/tried.json": {"kind": "replay"}})
    assert [row["run"] for row in ranked(folder, "runs")["rows"]] == ["high", "low"]


def test_runs_with_one_name_are_told_apart(folder):
    foreign_run(foreign_run(folder, "may/out", {"a": "1"}), "june/out", {"a": "0"})
    rows = ranked(folder, "may/out", "june/out")["rows"]
    assert [row["run"] for row in rows] == ["may/out", "june/out"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["a", "b"], 70, "Rank runs of the same cases"),
        (["a", "a"], 64, "named twice"),
        (["a", "absent"], 64, "no run `absent`"),
        (["tried"], 64, "such as tried-a"),
        (["a", "runs/tried.json"], 64, "is a replay or a blame"),
        (["a", "-k", "0"], 64, "above zero"),
    ],
)
def test_bad_input(folder, arguments, status, message):
    foreign_run(foreign_run(folder, "a", {"x": "1"}), "b", {"y": "1"})
    foreign_run(folder.write({"runs/tried.json": {"kind": "replay"}}), "runs/tried-a", {"x": "1"})
    done = folder.evallock("rank", *arguments)
    assert done.returncode == status and message in done.stderr


@needs("g++")
def test_our_own_runs_have_overfit_rates_tokens_and_a_cost_at_today_s_prices(project):
    usage = {"prompt_tokens": 1000, "completion_tokens": 50}
    usage["prompt_tokens_details"] = {"cached_tokens": 800}
    with serving() as server:
        model = f'[model]\nprovider = "openai"\nname = "scripted"\nbase_url = "{server.url}"\n'
        project.write({"evallock.toml": model + project.read("evallock.toml")}).lock()
        replies = (GOOD, GOOD, OVERFIT, PROSE)
        server.play(*(Raw(200, completion(text) | {"usage": usage}) for text in replies))
        project.evallock("run", "--id", "r", "--repeats", 4)
    ranking = ranked(project, "r")
    [row] = ranking["rows"]
    assert (row["pass_at"], row["overfit_rate"], row["cost"]) == ({"1": 0.5}, 0.25, None)
    assert (row["input_tokens"], row["output_tokens"]) == (4000, 200)
    assert "Set prices" in ranking["warnings"][-1]

    prices = "prices = { input = 10, cached_input = 1, output = 100 }\n"
    project.edit("evallock.toml", "[model]\n", f"[model]\n{prices}")
    assert ranked(project, "r")["rows"][0]["cost"] == pytest.approx(4 * (2000 + 800 + 5000) / 1e6)


def test_a_command_that_was_tried_again_is_not_compared_in_silence(repo):
    script = "if [ -e failed ]; then echo No idea; else touch failed; exit 1; fi"
    repo.write(
        {"evallock.toml": f'[model]\nprovider = "command"\ncommand = ["sh", "-c", "{script}"]'}
    )
    repo.lock()
    for name in ("first", "second"):
        repo.evallock("run", "--id", name, "--repeats", 1)
    for command in ("rank", "flip"):
        done = repo.evallock(command, "first", "second")
        said = done.stdout + done.stderr
        assert "The command of first failed and was tried again in 1 of 1 sample" in said
        assert "The command of second" not in said
