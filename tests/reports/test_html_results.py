"""What the page of a stored result claims, in Chromium."""

import pytest

from evallock.runs.records import WITHHELD
from tests.support import needs

pytestmark = needs("g++")


@pytest.mark.parametrize(
    ("key", "cases", "finding"),
    [
        ("culprits", ["wrap"], "to blame for 1 case"),
        ("culprits", [], "to blame for the set as a whole"),
        ("helpful", ["wrap"], "helped 1 case"),
    ],
)
def test_a_named_sentence_stands_apart_from_its_neighbours(
    open_report, copied, key, cases, finding
):
    blame = copied.json("runs/why.json")
    [named] = blame["culprits"]
    named |= {"was": "", "text": "Be quick.", "cases": cases}
    named["hunk"]["new"] = ["Be kind. Be quick.\n"]
    blame["experiment"]["edits"][named["edit"]]["hunk"] = named["hunk"]
    page = open_report(
        copied.write({"runs/why.json": blame | {"culprits": [], key: [named]}}), "why"
    )
    assert page.locator(".edit:has(.tag) .tag").all_inner_texts() == [finding]
    assert page.locator(".edit:has(.tag) pre").all_inner_texts() == ["Be quick."]
    assert "Be kind. Be quick." in page.locator(".edit:not(:has(.tag))").last.inner_text()


def test_an_edit_that_is_guilty_as_a_whole_is_shown_once(open_report, measured):
    places = open_report(measured, "why").locator(".edit code").all_inner_texts()
    assert places == ["harness/system.txt:3", "harness/system.txt:1"]


def test_a_cleared_prompt_s_interval_is_drawn_beside_the_margin(open_report, copied):
    cleared = {"outcome": "no-worse", "margin": 10, "difference": 0, "interval": [-0.03, 0.04]}
    replay = copied.json("runs/tried.json") | cleared | {"confirmed": [], "suspects": []}
    page = open_report(copied.write({"runs/tried.json": replay}), "tried")
    assert page.locator(".card .eyebrow").all_inner_texts() == [
        "A: the locked prompt",
        "B: the new prompt",
    ]
    interval = page.locator(".effect line")
    assert interval.evaluate("line => getComputedStyle(line).stroke") != "none"
    margin, start, zero = (
        float(page.get_attribute(line, "x1").rstrip("%"))
        for line in (".margin", ".effect line", ".zero")
    )
    assert 0 < margin < start < zero


def test_a_replay_of_two_models_shows_their_decode_parameters(open_report, copied):
    replay, a, b = map(
        copied.json, ("runs/tried.json", *(f"runs/tried-{x}/run.json" for x in "ab"))
    )
    replay["experiment"] |= {"edits": [], "model_b": "next"}
    b["inputs"]["wording"] = a["inputs"]["wording"] | {"decode": {"temperature": 1}}
    page = open_report(
        copied.write({"runs/tried.json": replay, "runs/tried-b/run.json": b}), "tried"
    )
    assert page.locator("ins").all_inner_texts() == ["temperature = 1\n"]
    assert "B: [models.next]" in page.inner_text(".runs")


def test_an_unfinished_run_stands_apart_in_a_trend(open_report, copied):
    joined = open_report(copied, "base").locator(".trend .path").count()
    (copied / "runs/why-a/wrap/5.json").unlink()
    page = open_report(copied, "base")
    assert "why-a" in page.locator(".trend li", has_text="unfinished").inner_text()
    assert page.locator(".trend .path").count() == joined - 1


def test_a_quoting_reply_is_marked_in_the_grid_and_where_it_opens(open_report, copied):
    sample = copied.json("runs/base/wrap/1.json")
    sample["reply"] = "the secret line\n" + sample["reply"]
    sample["quotation"] = {"files": ["oracles/hidden.cpp"], "lines": [1]}
    page = open_report(copied.write({"runs/base/wrap/1.json": sample}), "base")
    assert page.inner_text(".row .tag") == "quotes a hidden file"
    page.locator("#grid button").first.click()
    text = page.get_by_role("dialog").inner_text()
    assert "The reply quotes oracles/hidden.cpp." in text and WITHHELD in text
    assert "the secret line" not in page.content()


def test_a_trend_has_no_other_blames_copy_and_keeps_a_before_b(open_report, copied):
    (copied / "runs/tried.json").unlink()
    early = copied.json("runs/tried-b/run.json") | {"started": "2001"}
    page = open_report(copied.write({"runs/tried-b/run.json": early}), "base")
    runs = [point.split()[1] for point in page.locator(".trend li").all_inner_texts()]
    assert runs == ["mixed", "base", "tried-a", "tried-b", "why-a", "why-b"]
