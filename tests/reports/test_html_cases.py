"""Finding, counting, linking and comparing cases on a page, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.experiments.replies import GOOD, PROSE
from tests.reports.pages import foreign_run
from tests.reports.test_html_page import cases, opened
from tests.support import RIGHT, needs

builds = needs("g++")


def options(page):
    return page.locator("#show option").all_inner_texts()


def test_a_card_s_bar_agrees_with_its_score_when_repeats_are_uneven(open_report, folder):
    page = open_report(foreign_run(folder, "r", {"a": "1" * 9, "b": "0", "c": "0", "d": "0"}), "r")
    assert (page.inner_text(".score"), page.get_attribute(".bar .PASS", "width")) == (
        *("25.0%", "25.00%"),
    )
    assert page.inner_text(".counts") == "25.0% PASS 75.0% FAIL"


@builds
def test_a_replay_that_stopped_early_says_what_it_covers(open_report, copied):
    replay = copied.json("runs/tried.json") | {"margin": 10, "tested_pairs": 4}
    replay["experiment"]["design"]["cases"] += ["b", "c"]
    page = open_report(copied.write({"runs/tried.json": replay}), "tried")
    assert options(page)[0] == "Sampled cases (1 of 3)"
    assert page.locator(".effects small").first.inner_text() == "the first 4 pairs"
    assert "Unless a case is confirmed" in page.inner_text("#notes")


@pytest.mark.parametrize("form", [[], ["--rank"]])
def test_filters_count_neither_missing_nor_set_aside_cases(open_report, folder, form):
    folder.write({"evallock.toml": '[gate.set_aside]\nvague = "It is."\n'})
    foreign_run(folder, "a", {"down": "11", "vague": "11", "gone": "11", "same": "11"})
    foreign_run(folder, "b", {"down": "00", "vague": "00", "same": "11"})
    page = open_report(folder, *form, "a", "b")
    total, *others = options(page)
    assert total == f"All cases ({'3, and 1' if form else '2, and 2'} not counted)"
    assert len(others) >= 4 and all(label.endswith("(1)") for label in others)
    page.select_option("#show", "aside")
    assert cases(page) == ["vague"] and "set aside" in page.inner_text(".row:not([hidden])")
    assert "1 set aside (vague)" in page.inner_text("#notes")


def test_a_ranking_marks_the_differences_that_it_supports(open_report, folder):
    for name, passes in {"top": 20, "near": 19, "far": 2}.items():
        foreign_run(folder, name, {f"c{n}": str(int(n < passes)) for n in range(20)})
    page = open_report(folder, "--rank", "far", "near", "top")
    assert page.locator("#ranking .beats").all_inner_texts() == ["#3", "#3"]


def test_undated_runs_are_drawn_in_the_order_given(open_report, folder):
    foreign_run(foreign_run(folder, "runs/old", {"a": "1" * 9}), "runs/new", {"a": "0" * 9})
    page = open_report(foreign_run(folder, "runs/other", {"a": "1"}), "old", "new")
    assert "B is worse" in page.inner_text("h1")
    assert page.locator(".trend b").all_inner_texts() == ["100.0%", "0.0%"]


@builds
def test_a_trend_never_puts_b_before_a(open_report, measured):
    page = open_report(measured, "why-a", "tried-b")
    assert page.locator(".trend b").all_inner_texts() == ["100.0%", "0.0%"]


@builds
def test_both_sides_replies_stand_side_by_side(open_report, measured):
    page = open_report(measured, "tried")
    page.locator("#grid button.BAD_PATCH").nth(2).click()
    a, b = page.locator(".reply pre").all()
    assert RIGHT in a.inner_text() and b.inner_text() == PROSE
    left, right = a.bounding_box(), b.bounding_box()
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]
    assert page.locator(".head h3").first.inner_text().endswith("PASS, repeat 3")
    page.locator(".head button").first.click()
    assert page.locator(".head h3").first.inner_text().endswith("PASS, repeat 1")
    page.select_option("#beside", label="By itself")
    assert page.locator(".reply pre").all_inner_texts() == [PROSE]


@builds
@pytest.mark.parametrize(
    "edit",
    [
        f"```diff\n{GOOD}```",
        f"<<<<<<< SEARCH\n    return index;\n=======\n    {RIGHT}\n>>>>>>> REPLACE",
    ],
    ids=["diff", "search"],
)
def test_an_edit_is_coloured_and_a_list_is_not(open_report, copied, edit):
    reply, sample = f"- Wrap it.\n=======\n{edit}\n+ Done.", "runs/base/wrap/1.json"
    page = open_report(copied.write({sample: copied.json(sample) | {"reply": reply}}), "base")
    page.locator("#grid button").first.click()
    removed, added = (page.locator(f".reply .{x}").all_inner_texts() for x in ("removed", "added"))
    assert [line.strip("+- \n") for line in (*removed, *added)] == ["return index;", RIGHT]
    assert page.text_content(".reply pre") == reply


def test_a_link_leads_to_its_case_or_sample(open_report, folder):
    odd = "z é&#=%41"
    for run in ("may/out", "june/out"):
        foreign_run(folder, run, {f"c{n}": "00" for n in range(120)} | {odd: "10"})
    page = open_report(folder, "may/out", "june/out")
    row = page.locator(".row", has_text=odd)
    to_case = row.locator("a").evaluate("link => link.href")
    row.locator("button").last.click()
    to_sample = page.locator("#sample-link").evaluate("link => link.href")
    assert page.url == to_sample
    page.goto("about:blank")
    page.goto(to_sample)
    expect(page.locator(".own h3").first).to_have_text("B: out · FAIL, repeat 1")
    assert odd in page.inner_text("#sample-place")
    page.goto("about:blank")
    page.goto(to_case)
    expect(page.locator(".row:target b")).to_have_text(odd)
    expect(row).to_be_in_viewport()


@builds
def test_the_search_reads_the_whole_task(open_report, copied):
    info = copied.json("runs/base/run.json")
    info["inputs"]["wording"]["texts"]["tasks/wrap.md"] += "More. " * 99 + "An odd\ncapacity."
    page = open_report(copied.write({"runs/base/run.json": info}), "base")
    page.fill("#search", "ODD capacity")
    assert (cases(page), page.inner_text(".task mark")) == (["wrap"], "odd capacity")
    page.fill("#search", "even capacity")
    assert cases(page) == []


@builds
def test_a_failed_test_is_named(open_report, copied):
    sample = copied.json("runs/base/wrap/1.json")
    sample["grade"]["hidden"] = {"status": "fail", "reason": "assert", "tests": ["unit::laps"]}
    page = open_report(copied.write({"runs/base/wrap/1.json": sample}), "base")
    assert "unit::laps failed: assert." in opened(page, "PASS")
