import json

import pytest
from markdown_it import MarkdownIt


def write_runs(folder, cases):
    """Each case is `"PPF PFF"`: its samples under A, then B. A dash is a side that lacks it."""
    for case, sides in cases.items():
        for run, samples in zip("ab", sides.split(), strict=True):
            for k, letter in enumerate(samples.strip("-")):
                verdict = "pass" if letter == "P" else "fail"
                folder.write({f"runs/{run}/{case}/{k}.json": {"verdict": verdict}})


def flip(folder, *options):
    return folder.evallock("flip", "runs/a", "runs/b", *options)


def flip_json(folder, *options):
    return json.loads(flip(folder, "--json", *options).stdout)


def test_kinds_of_foreign_runs(folder):
    write_runs(
        folder,
        {
            "gone": "PP -",
            "new": "- PF",
            "same": "PF PPFF",
            "down": "PPPPP PPPFF",
            "up": "FF PP",
            "wobbly": "PPF PFF",
        },
    )
    result = flip_json(folder)
    assert [(r["case"], r["kind"], r["flaky"], r["a"], r["b"]) for r in result["rows"]] == [
        ("down", "regressed", False, 1, 0.6),
        ("gone", "missing", False, 1, None),
        ("new", "missing", False, None, 0.5),
        ("same", "stable", True, 0.5, 0.5),
        ("up", "fixed", False, 0, 1),
        ("wobbly", "unstable", True, 2 / 3, 1 / 3),
    ]
    assert result["difference"] == pytest.approx((-0.4 + 1 - 1 / 3) / 4)
    assert result["outcome"] == "inconclusive"


def test_a_pipe_gets_only_the_rows(folder):
    write_runs(folder, {"queue": "PPPPP PPPFF", "gone": "P -"})
    done = flip(folder)
    assert done.stdout.splitlines() == [
        "missing   gone" + " " * 40 + " A=1.00 B=n/a",
        "regressed queue" + " " * 39 + " A=1.00 B=0.60",
    ]
    assert "No difference is shown" in done.stderr


def test_only_the_test_gates(folder):
    write_runs(folder, {"one": "PPPPP PPPPF", "two": "PPPPP PPPPF"})
    assert flip(folder, "--gate").returncode == 0
    write_runs(folder, {"three": "PPPPP FFFFF"})
    assert flip(folder, "--gate").returncode == 1
    assert flip(folder).returncode == 0
    better = folder.evallock("flip", "b", "a", "--gate", "--json")
    assert (better.returncode, json.loads(better.stdout)["outcome"]) == (0, "better")


def test_a_case_that_is_set_aside_is_listed_and_cannot_gate(folder):
    write_runs(folder, {"sound": "PPPPP PPPPP", "shaky": "PPPPPP FFFFFF"})
    assert flip(folder, "--gate", "--set-aside", "shaky").returncode == 0
    folder.write({"evallock.toml": '[gate.set_aside]\nshaky = "Races with the clock."\n'})
    result = flip_json(folder)
    assert (result["difference"], result["rows"][0]["kind"]) == (0, "regressed")


def test_small_runs_get_warnings(folder):
    write_runs(folder, {f"case-{n}": "PPPPP PPPPP" for n in range(19)} | {"short": "PPPP PPPPP"})
    [warning] = flip_json(folder)["warnings"]
    assert "only 4 repeats" in warning
    [warning] = flip_json(folder, "--set-aside", "short")["warnings"]
    assert "19 cases" in warning


def test_shifts_between_verdicts(folder):
    for k in range(3):
        folder.write({f"runs/a/q/{k}.json": {"verdict": "pass", "label": "PASS"}})
        folder.write({f"runs/b/q/{k}.json": {"verdict": "fail", "label": "OVERFIT"}})
    for case in ("m", "n"):
        folder.write({f"runs/a/{case}/1.json": {"verdict": "fail", "label": "BAD_PATCH"}})
        folder.write({f"runs/b/{case}/1.json": {"verdict": "fail", "label": "FAIL_BOTH"}})
    assert "1 case from PASS to OVERFIT" in flip(folder).stderr
    assert [shift["cases"] for shift in flip_json(folder)["shifts"]] == [["q"], ["m", "n"]]


def test_another_harness_may_store_anything_beside_the_verdict(folder):
    write_runs(folder, {"q": "P F"})
    folder.write(
        {
            "runs/a/q/1.json": b'\xef\xbb\xbf{"verdict": "fail",\r\n"label": [1], "loss": NaN}\r\n',
            "runs/a/q/._1.json": b"\0\5",
            "runs/a/q/2.error": "Rate limit",
            "runs/a/run.json": "[]",
        }
    )
    assert flip_json(folder)["rows"][0]["a"] == 0.5


@pytest.mark.parametrize("content", ["", '{"verdict": "pa', '{"verdict": "error"}', "{}", "[]"])
def test_a_broken_sample_is_named_and_not_scored(folder, content):
    write_runs(folder, {"q": "PP PP"})
    folder.write({"runs/b/q/1.json": content})
    done = flip(folder, "--gate")
    assert (done.returncode, done.stdout) == (70, "")
    assert "runs/b/q/1.json" in done.stderr


def test_a_gate_does_not_pass_on_nothing(folder):
    assert flip(folder, "--gate").returncode == 64
    write_runs(folder, {"one": "P -", "two": "- P"})
    assert flip(folder, "--gate").returncode == 70


def test_case_names_stay_text_in_markdown(folder):
    write_runs(folder, {"<b>a|b*c*[d](e)`f`\x1b": "PPPPP FFFFF"})
    page = MarkdownIt("commonmark").enable("table").render(flip(folder, "--markdown").stdout)
    assert page.startswith("<p><strong>B is worse than A: -100 points")
    assert "<td>&lt;b&gt;a|b*c*[d](e)`f`\\x1b</td>" in page


def test_the_gate_is_undecided_while_errors_hide_a_case(folder):
    write_runs(folder, {"x": "PP PP", "y": "PP -"})
    folder.write({"runs/b/y/1.error": "HTTP 503"})
    assert folder.evallock("flip", "a", "b", "--gate").returncode == 75
    assert folder.evallock("flip", "a", "b", "--gate", "--set-aside", "y").returncode == 0
