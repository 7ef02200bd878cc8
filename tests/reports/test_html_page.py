"""The report, in Chromium."""

import re

import pytest

from tests.reports.pages import HOSTILE, foreign_run
from tests.support import MASKED, needs

pytestmark = needs("g++")

CONTRAST = """element => {
    const luminance = (colour) => {
        const [r, g, b] = colour.match(/[\\d.]+/g).map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    let behind = element;
    const isClear = (box) => getComputedStyle(box).backgroundColor.startsWith("rgba");
    while (isClear(behind)) behind = behind.parentElement;
    const ratio = luminance(getComputedStyle(element).color)
        / luminance(getComputedStyle(behind).backgroundColor);
    return Math.max(ratio, 1 / ratio);
}"""


def opened(page, mark):
    page.locator(f"#grid button.{mark}").first.click()
    text = page.get_by_role("dialog").inner_text()
    page.keyboard.press("Escape")
    return text


def cases(page):
    return page.locator(".row:not([hidden]) b").all_text_contents()


def test_a_run_opens_each_reply_and_failure(open_report, measured):
    page = open_report(measured, "mixed")
    assert page.inner_text("h1") == "mixed passes 33.3% (1 case, 3 samples)."
    assert sorted(page.locator("#grid button").all_text_contents()) == sorted("✓OB?")
    overfit = opened(page, "OVERFIT")
    assert MASKED in overfit and "Failed: assert, at oracles/hidden.cpp:7" in overfit
    assert "HTTP 400" in opened(page, "ERROR")
    assert "1 error" in page.inner_text(".warnings")


def test_a_model_s_text_stays_text(open_report, measured):
    page = open_report(measured, "mixed")
    assert HOSTILE in opened(page, "BAD_PATCH")
    assert page.locator("img").count() == 0


def test_the_oracle_is_quoted_only_on_request(open_report, measured):
    assert "secret_size" not in open_report(measured, "mixed").content()
    page = open_report(measured, "mixed", "--include-oracle")
    assert "secret_size" in opened(page, "OVERFIT")
    assert "quotes the hidden oracle" in page.inner_text(".warnings")


@pytest.mark.parametrize("names", [["tried"], ["runs/tried.json"], ["base", "runs/tried-b"]])
def test_a_replay_or_comparison_shows_its_effect_and_the_prompt_s_diff(
    open_report, measured, names
):
    page = open_report(measured, *names)
    assert re.search("is worse than .*: -100 points", page.inner_text("h1"))
    assert page.locator("del mark").all_inner_texts() == ["write", "should"]
    assert page.locator("ins mark").all_inner_texts() == ["<b>mend</b>", "must"]
    dot, zero = (page.locator(name).first.bounding_box() for name in (".effect circle", ".zero"))
    assert dot["x"] < zero["x"]
    assert page.locator(".row i").all_text_contents() == ["5/5", "0/5"]


def test_a_blame_names_the_cause_and_the_edit(open_report, measured):
    page = open_report(measured, "why")
    assert "since base: the prompt, by -100 points" in page.inner_text("h1")
    steps = page.locator(".effect").evaluate_all("steps => steps.map(step => step.classList[1])")
    assert steps[:3] == ["inconclusive", "inconclusive", "worse"]
    assert page.locator(".culprit code").all_inner_texts() == ["harness/system.txt:3"]
    runs = [point.split()[1] for point in page.locator(".trend li").all_inner_texts()]
    assert runs == ["mixed", "base", "tried-a", "tried-b", "why-regraded", "why-a", "why-b"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_legible_in_either_scheme_and_fits_a_phone(open_report, measured, scheme):
    page = open_report(measured, "mixed", "tried-b")
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 360, "height": 700})
    for element in page.locator("h1, .quiet, .tag, mark, pre, .warnings, #grid button").all():
        assert element.evaluate(CONTRAST) >= 4.5, element.evaluate("e => e.outerHTML")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (int(red) < 128) == (scheme == "dark")


def test_the_keyboard_reaches_every_sample(open_report, folder):
    page = open_report(foreign_run(folder, "r", {"a": "00", "b": "10"}), "r")
    page.focus("#show")
    for key in ("Tab", "ArrowDown", "End", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text(".top div").split() == ["b", "·", "r", "FAIL,", "repeat", "1"]
    for key in ("ArrowLeft", "ArrowLeft", "Escape"):
        page.keyboard.press(key)
    page.wait_for_selector(".row:first-child button:last-child:focus")
    assert page.locator("#grid [tabindex='0']").count() == 1


def test_foreign_runs_with_odd_names_and_other_keys(open_report, folder):
    odd = "<i>x&\"é' {{ 1 }}"
    foreign_run(folder, "a", {odd: "11", "gone": "1", "same": "10", "fine": "1"})
    foreign_run(folder, "b", {odd: "00", "same": "01", "fine": "1"})
    folder.write({"b/same/0.json": {"verdict": "fail", "stderr": "an oracle's line"}})
    page = open_report(folder.write({"b/same/2.error": "not JSON"}), "a", "b")
    assert cases(page) == [odd, "gone", "same", "fine"]
    assert "oracle's line" not in page.content()
    assert "not on record" in page.inner_text("#prompt")
    assert "only the verdict" in opened(page, "FAIL")
    page.select_option("#show", "moved")
    assert cases(page) == [odd, "gone"]
    page.select_option("#show", "failing")
    assert cases(page) == [odd, "gone", "same"]


def test_a_series_is_a_trend_in_the_order_given(open_report, folder):
    for name, results in (("z", "1111"), ("m", "1100"), ("a", "1000")):
        foreign_run(folder, name, {"case": results})
    page = open_report(folder, "z", "m", "a")
    assert page.locator(".trend b").all_inner_texts() == ["100.0%", "50.0%", "25.0%"]
    heights = [dot.bounding_box()["y"] for dot in page.locator(".trend circle").all()]
    assert heights[0] < heights[1] < heights[2]
    assert page.locator(".effect").count() == 3


def test_one_case_is_found_among_two_thousand(open_report, folder):
    page = open_report(foreign_run(folder, "r", {f"case-{n}": "1" for n in range(2000)}), "r")
    page.fill("#search", "CASE-1999")
    assert (cases(page), page.inner_text("#count")) == (["case-1999"], "1 of 2000 shown")
    page.locator(".row:not([hidden]) button").click()
    assert "case-1999" in page.get_by_role("dialog").inner_text()
