"""Logs that Inspect and promptfoo really wrote. logs/README.md says how."""

import json
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def logs(folder):
    shutil.copytree(Path(__file__).with_name("logs"), folder.path, dirs_exist_ok=True)
    return folder


def result(folder, *arguments):
    done = folder.evallock(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def tallies(comparison):
    return {row["case"]: (row["a_tally"], row["b_tally"]) for row in comparison["rows"]}


def test_inspect_s_two_formats_compare_and_an_error_counts_neither_way(logs):
    comparison = result(logs, "flip", "old.eval", "new.json")
    assert tallies(comparison) == {
        "wrap": ([3, 3], [1, 3]),
        "CPP/7": ([2, 3], [1, 2]),
        "3": ([0, 3], [0, 3]),
    }
    assert any("new has 1 error" in warning for warning in comparison["warnings"])


def test_inspect_s_cached_tokens_count_as_input(logs):
    [row] = result(logs, "rank", "old.eval")["rows"]
    assert (row["input_tokens"], row["cached_input_tokens"], row["cost"]) == (9000, 8100, None)
    logs.write({"new.json": logs.read("new.json").replace("mockllm/new", "openai/gpt-4o-mini")})
    [row] = result(logs, "rank", "new.json")["rows"]
    assert row["cost"] == pytest.approx(8 * (100 * 0.15 + 900 * 0.075 + 20 * 0.6) / 1e6)


def test_one_of_several_scorers_is_chosen(logs):
    ranking = result(logs, "rank", "two-scorers.eval", "two-scorers.eval#includes")
    assert [row["pass_at"]["1"] for row in ranking["rows"]] == [1, pytest.approx(5 / 9)]
    assert "is read by its score `match`" in ranking["warnings"][0]


def test_a_folder_of_logs_gives_runs_with_short_names(logs):
    for day, old in enumerate(("old.eval", "new.json"), 1):
        name = f"all/2026-01-0{day}T07-45-53-00-00_my_task_{str(day) * 22}{Path(old).suffix}"
        logs.write({name: (logs / old).read_bytes(), "all/logs.json": {}})
    rows = result(logs, "rank", "all")["rows"]
    assert [row["run"] for row in rows] == ["my_task_old_1111", "my_task_new_2222"]
    assert result(logs, "flip", "all")["difference"] < 0


@pytest.mark.parametrize("command", ["flip", "rank"])
@pytest.mark.parametrize(
    ("asked", "differs"),
    [("another problem", True), ([{"id": "x", "role": "user", "content": "3"}], False)],
)
def test_one_id_for_two_problems_gets_a_warning(logs, command, asked, differs):
    log = logs.json("new.json")
    log["samples"] = [x | {"input": asked} if x["id"] == 3 else x for x in log["samples"]]
    warnings = result(logs.write({"new.json": log}), command, "old.eval", "new.json")["warnings"]
    assert any("under the same id in 1 case: 3." in warning for warning in warnings) == differs


def test_promptfoo_s_lines_read_like_its_json(logs):
    results = logs.json("promptfoo_providers.json")["results"]["results"]
    logs.write({"out.jsonl": "".join(f"{json.dumps(line)}\n" for line in results)})
    assert result(logs, "flip", "out.jsonl#old", "promptfoo_providers.json#old")["difference"] == 0


def test_a_log_that_stopped_says_so(logs):
    assert "stopped is unfinished" in result(logs, "rank", "stopped.eval")["warnings"][0]
    assert logs.evallock("flip", "stopped.eval", "stopped.eval", "--gate").returncode == 75


@pytest.mark.parametrize(
    ("value", "rate"),
    [(True, 1), (1.0, 1), ("PASS", 1), ("OVERFIT", 0), ("P", 0), (0.5, 0), ({"fixed": "C"}, 1)],
)
def test_inspect_s_other_values(logs, value, rate):
    log = logs.json("new.json")
    for sample in log["samples"]:
        sample["scores"] = {"match": {"value": value}}
    [row] = result(logs.write({"new.json": log}), "rank", "new.json")["rows"]
    assert row["pass_at"]["1"] == rate


def test_promptfoo_s_providers_are_runs_and_its_repeats_are_one_case(logs):
    comparison = result(logs, "flip", "promptfoo_providers.json")
    assert tallies(comparison) == {"wrap": ([3, 3], [1, 3]), "bug=leak": ([2, 3], [1, 2])}
    [row] = result(logs, "rank", "promptfoo_providers.json#old")["rows"]
    assert (row["input_tokens"], row["cost"]) == (600, pytest.approx(0.012))


def test_promptfoo_s_prompts_are_runs_and_tests_with_one_description_stay_apart(logs):
    comparison = result(logs, "flip", "promptfoo_prompts.json#2", "promptfoo_prompts.json#1")
    assert sorted(row["kind"] for row in comparison["rows"]) == ["fixed", "fixed", "stable"]


def test_a_reply_from_promptfoo_s_cache_is_not_free(logs):
    output = logs.json("promptfoo_providers.json")
    output["results"]["results"][0]["response"]["cached"] = True
    ranking = result(logs.write({"out.json": output}), "rank", "out.json#old")
    assert ranking["rows"][0]["cost"] is None and "--no-cache" in ranking["warnings"][0]


def test_a_log_with_a_bom_and_crlf_reads_the_same(logs):
    logs.write({"saved #1.json": "\ufeff" + logs.read("new.json").replace("\n", "\r\n")})
    assert result(logs, "flip", "new.json", "saved #1.json")["difference"] == 0


@pytest.mark.parametrize(
    ("names", "headline"),
    [
        (["old.eval"], "old passes 55.6%"),
        (["old.eval", "new.json"], "No difference is shown: -28 points"),
        (["promptfoo_providers.json"], "No difference is shown: -42 points"),
    ],
)
def test_a_report_has_a_log_s_results_and_none_of_its_text(logs, names, headline):
    page = logs.evallock("report", *names, "-o", "-").stdout
    assert headline in page and "not right at all" not in page and "provider is down" not in page


@pytest.mark.parametrize(
    ("names", "status", "message"),
    [
        (["old.eval"], 64, "Name a second"),
        (["old.eval", "promptfoo_providers.json"], 64, "FILE#NAME"),
        (["old.eval", "promptfoo_providers.json#third"], 64, "It has 2 runs: old, new"),
        (["old.eval", "new.json#judge"], 64, "It has match"),
        (["old.eval", "cut.eval"], 70, "cannot use cut.eval"),
        (["old.eval", "cut.json"], 70, "cannot use cut.json"),
        (["old.eval", "other.json"], 70, "not an Inspect log"),
        (["old.eval", "marks.json"], 70, "has the value 7"),
    ],
)
def test_bad_input(logs, names, status, message):
    logs.write(
        {
            "cut.eval": (logs / "old.eval").read_bytes()[:4000],
            "cut.json": logs.read("new.json")[:4000],
            "other.json": {"results": []},
            "marks.json": logs.read("new.json").replace('"value": "C"', '"value": 7'),
        }
    )
    done = logs.evallock("flip", *names)
    assert done.returncode == status and message in done.stderr


def test_an_invalidated_sample_counts_neither_way(logs):
    comparison = result(logs, "flip", "old.eval", "invalidated.eval")
    assert tallies(comparison)["wrap"] == ([3, 3], [2, 2])
    assert not any("different inputs" in warning for warning in comparison["warnings"])


def test_a_grader_that_is_down_gives_neither_a_pass_nor_a_failure(logs):
    assert result(logs, "rank", "promptfoo_graders.json")["cases"] == ["fails", "passes"]


def test_answers_from_inspect_s_cache_get_a_warning_and_no_place_for_being_cheap(logs):
    log = json.loads(logs.read("new.json").replace("mockllm/new", "openai/gpt-4o-mini"))
    cached = [sample | {"model_usage": {}, "turn_count": 1} for sample in log["samples"]]
    logs.write({"new.json": log, "again.json": log | {"samples": cached}})
    ranking = result(logs, "rank", "again.json", "new.json")
    assert [row["run"] for row in ranking["rows"]] == ["new", "again"]
    assert "again has 8 samples that used no tokens" in ranking["warnings"][0]


def test_a_log_that_failed_at_its_start_is_left_out_of_a_ranking_and_passes_no_gate(logs):
    log = logs.json("new.json")
    logs.write({"all/a.json": log, "all/b.json": log | {"status": "error", "samples": []}})
    ranking = result(logs, "rank", "all")
    assert [row["run"] for row in ranking["rows"]] == ["a"]
    assert "leaves out b" in ranking["warnings"][0]
    assert "leaves out b" in logs.evallock("report", "--rank", "all", "-o", "-").stdout
    for command in (["flip", "all", "--gate"], ["rank", "all/b.json"], ["report", "all/b.json"]):
        done = logs.evallock(*command)
        assert done.returncode > 1 and "its status as `error`" in done.stderr


def test_a_scorer_is_chosen_for_a_whole_folder(logs):
    logs.write({f"all/{name}.eval": (logs / "two-scorers.eval").read_bytes() for name in "ab"})
    rows = result(logs, "rank", "all#includes")["rows"]
    assert [(x["run"], x["pass_at"]["1"]) for x in rows] == [("a#includes", 1), ("b#includes", 1)]
