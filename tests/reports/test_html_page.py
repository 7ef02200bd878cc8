"""The report, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from evallock.verdicts import Verdict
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


BROKEN_NUMBERS = """() => {
    const broken = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        for (const match of walker.currentNode.data.matchAll(/(?<![\\w-])[-+]?\\d[\\d.,/]*%?/g)) {
            const range = new Range();
            range.setStart(walker.currentNode, match.index);
            range.setEnd(walker.currentNode, match.index + match[0].length);
            const lines = new Set([...range.getClientRects()].map((box) => box.top));
            if (lines.size > 1) broken.push(match[0]);
        }
    }
    return broken;
}"""
# Pairs of these elements whose contents come within some pixels of each other.
CROWDED = """(elements, gap) => {
    const boxes = elements.filter((element) => element.checkVisibility()).map((element) => {
        const range = new Range();
        range.selectNodeContents(element);
        return range.getBoundingClientRect();
    });
    const meet = (a, b) => a.left < b.right + gap && b.left < a.right + gap
        && a.top < b.bottom - 1 && b.top < a.bottom - 1;
    return boxes.flatMap((a, i) => boxes.slice(0, i).filter((b) => meet(a, b))).length;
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
    assert page.inner_text("h1").startswith("“You must prefer the standard library.” (harness/")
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
    assert cases(page) == [odd, "same", "fine", "gone"]
    assert "oracle's line" not in page.content()
    assert "not on record" in page.inner_text("#prompt")
    assert "only the verdict" in opened(page, "FAIL")
    page.select_option("#show", "moved")
    assert cases(page) == [odd]
    page.select_option("#show", "failing")
    assert cases(page) == [odd, "same"]


def test_a_series_is_a_trend_in_the_order_given(open_report, folder):
    for name, results in (("z", "1111"), ("m", "1100"), ("a", "1000")):
        foreign_run(folder, name, {"case": results})
    page = open_report(folder, "z", "m", "a")
    assert page.locator(".trend b").all_inner_texts() == ["100.0%", "50.0%", "25.0%"]
    heights = [dot.bounding_box()["y"] for dot in page.locator(".trend circle").all()]
    assert heights[0] < heights[1] < heights[2]
    levels = page.locator(".effects small:has(span)").all_inner_texts()
    assert [text.split()[0] for text in levels] == ["95%", "97.5%", "97.5%"]


def test_one_case_is_found_among_two_thousand(open_report, folder):
    page = open_report(foreign_run(folder, "r", {f"case-{n}": "1" for n in range(2000)}), "r")
    page.fill("#search", "CASE-1999")
    assert (cases(page), page.inner_text("#count")) == (["case-1999"], "1 of 2000 shown")
    page.locator(".row:not([hidden]) button").click()
    assert "case-1999" in page.get_by_role("dialog").inner_text()


def test_the_cards_agree_with_the_heading_when_the_cases_differ(open_report, folder):
    foreign_run(folder, "a", {"x": "1" * 9, "hard": "0"})
    foreign_run(folder, "b", {"x": "0" * 9, "easy": "1", "easier": "1"})
    page = open_report(folder, "a", "b")
    assert "B is worse" in page.inner_text("h1")
    assert page.locator(".score").all_inner_texts() == ["100.0%", "0.0%"]
    assert page.locator(".counts").all_inner_texts() == ["9 PASS", "9 FAIL"]
    assert "Over all its 3, it passes 66.7%" in page.locator(".scope").last.inner_text()


def test_a_filter_counts_what_got_worse_and_survives_back(open_report, folder):
    foreign_run(folder, "a", {"down": "11", "dip": "11", "up": "00", "same": "10", "gone": "1"})
    foreign_run(folder, "b", {"down": "00", "dip": "10", "up": "11", "same": "10"})
    page = open_report(folder, "a", "b")
    page.select_option("#show", label="Got worse (2)")
    assert cases(page) == ["down", "dip"]
    page.fill("#search", "p")
    page.goto("about:blank")
    page.go_back()
    expect(page.locator(".row:not([hidden]) b")).to_have_text(["dip"])


def test_a_blame_sorts_by_what_moved_under_any_cause(open_report, copied):
    blame = copied.json("runs/why.json")
    [row] = blame["prompt"]["rows"]
    steady = row | {"b_tally": [5, 5], "kind": "stable"}
    moves = {"box": {"z-box": [1, 5]}, "model": {"a-noise": [0, 5]}, "prompt": {"y": [3, 5]}}
    names = ["a-noise", "b-steady", "y", "z-box"]
    for step, fallen in moves.items():
        blame[step]["rows"] = [
            (row | {"b_tally": fallen[x]} if x in fallen else steady) | {"case": x} for x in names
        ]
    copied.write({"runs/why.json": blame | {"causes": ["box", "prompt"]}})
    sample = copied.json("runs/base/wrap/1.json")
    copied.write({f"runs/base/{name}/1.json": sample | {"case": name} for name in names})
    page = open_report(copied, "why")
    page.select_option("#show", label="Got worse (2)")
    assert cases(page) == ["z-box", "y"]
    assert page.locator(".tag:visible").all_inner_texts()[-2:] == [
        "box: regressed",
        "prompt: regressed",
    ]


def test_a_case_shows_its_task(open_report, measured):
    page = open_report(measured, "base")
    assert page.inner_text(".row .task") == "Make wrap() go round."
    page.locator("#grid button").first.click()
    page.get_by_role("dialog").get_by_text("Task").click()
    assert "Make wrap() go round." in page.get_by_role("dialog").inner_text()


@pytest.mark.parametrize("reply", ["short", "long\n" * 200], ids=["short", "long"])
def test_keys_scroll_an_open_sample_and_not_the_page(open_report, copied, reply):
    sample = "runs/base/wrap/1.json"
    page = open_report(copied.write({sample: copied.json(sample) | {"reply": reply}}), "base")
    page.set_viewport_size({"width": 900, "height": 600})
    page.locator("#grid button").first.click()
    behind = page.evaluate("scrollY")
    assert behind > 0
    page.focus("#close")
    for key in ("ArrowUp", "PageUp", "Home", "End"):
        page.keyboard.press(key)
    if reply != "short":
        page.locator("#sample-body").evaluate(
            "body => new Promise(done => setInterval(() => body.scrollTop > 1000 && done(), 20))"
        )
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert page.evaluate("scrollY") == behind


@pytest.mark.parametrize("width", [390, 1280])
def test_ten_runs_keep_their_numbers_labels_and_columns_apart(open_report, folder, width):
    names = [f"nightly-2026-03-{day:02}-gpt" for day in range(1, 11)]
    for day, name in enumerate(names):
        foreign_run(folder, name, {"a": "11111", "b": ("1" * day).ljust(5, "0")[:5]})
    page = open_report(folder, *names)
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate(BROKEN_NUMBERS) == []
    assert page.locator(".trend li").evaluate_all(CROWDED, 4) == 0
    assert page.locator("[role=gridcell]").evaluate_all(CROWDED, 12) == 0
    assert page.locator(".row").first.locator(".run:visible").all_inner_texts() == names
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("name", ["tried", "why"])
def test_no_number_breaks_on_a_phone(open_report, measured, name):
    page = open_report(measured, name)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(BROKEN_NUMBERS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def priced_runs(copied, runs):
    """Copies of `base`, each with its passes of five and the dollars that a sample costs."""
    info, sample = copied.json("runs/base/run.json"), copied.json("runs/base/wrap/1.json")
    for name, (passes, cost) in runs.items():
        model = {"provider": "openai", "name": name, "prices": {"input": cost, "output": 0}}
        inputs = info["inputs"] | {"model": model, "model_table": name}
        copied.write({f"runs/{name}/run.json": info | {"inputs": inputs}})
        for k in range(1, 6):
            verdict = {} if k <= passes else {"verdict": "fail", "label": "OVERFIT"}
            own = {"repeat": k, "input_tokens": 1_000_000}
            copied.write({f"runs/{name}/wrap/{k}.json": sample | verdict | own})
    return copied


def test_a_ranking_opens_with_the_best_buy_and_a_run_with_its_cost(open_report, copied):
    runs = {"large": (5, 2), "small": (5, 0.5), "poor": (1, 0.1)}
    page = open_report(priced_runs(copied, runs), "--rank", "large", "small")
    assert page.inner_text("h1").startswith("The best buy is small: 100.0% for $0.50 a sample")
    assert "best buy" not in open_report(copied, "--rank", "large", "poor").inner_text("h1")
    assert open_report(copied, "large").inner_text(".cost") == "Cost $10.00 for 5 samples"


def test_a_ranking_plots_pass_rate_against_cost(open_report, copied):
    runs = {"wasteful": (1, 3), "large": (5, 2), "small": (4, 0.5)}
    page = open_report(priced_runs(copied, runs), "--rank", *runs, "mixed")
    assert page.locator("td[data-name=run]").all_inner_texts() == [
        *("large", "small", "mixed", "wasteful")
    ]
    assert page.locator(".place:visible").all_text_contents() == ["large", "small", "wasteful"]
    large, small, wasteful = (dot.bounding_box() for dot in page.locator(".plot circle").all())
    assert small["x"] < large["x"] < wasteful["x"] and large["y"] < small["y"] < wasteful["y"]
    assert page.locator(".unbeaten").all_text_contents() == ["large", "small"]
    assert "small costs $0.50 a sample where large costs $2.00" in page.inner_text("#notes")


@pytest.mark.parametrize("width", [390, 900, 1280])
def test_a_crowded_ranking_hides_no_label_and_no_column(open_report, copied, width):
    runs = {f"a-model-of-2026-0{n}": (3 + n % 2, 1 + n / 50) for n in range(7)}
    page = open_report(priced_runs(copied, runs | {"free": (0, 0)}), "-k", 2, *runs, "free")
    page.set_viewport_size({"width": width, "height": 800})
    boxes = "all => all.map((element) => element.getBoundingClientRect().toJSON())"
    labels, dots = (page.locator(x).evaluate_all(boxes) for x in (".place:visible", ".plot circle"))
    assert len(labels) == 8
    for n, a in enumerate(labels):
        for b in labels[:n] + dots:
            sides = (("x", "width"), ("y", "height"))
            assert any(a[p] + a[s] <= b[p] + 2 or b[p] + b[s] <= a[p] + 2 for p, s in sides)
    assert page.evaluate(BROKEN_NUMBERS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    if width == 390:
        assert page.locator("#ranking .wide").evaluate("x => x.scrollWidth <= x.clientWidth")


def test_the_trend_leaves_out_the_runs_of_another_model(open_report, copied):
    page = open_report(priced_runs(copied, {"rival": (1, 1)}), "base")
    assert "tried-a" in page.inner_text("#trend") and "rival" not in page.inner_text("#trend")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_verdict_has_a_legible_mark_of_its_own(open_report, folder, scheme):
    for n, verdict in enumerate(Verdict):
        outcome = "pass" if verdict == "PASS" else "fail"
        folder.write({f"r/case/{n}.json": {"verdict": outcome, "label": verdict}})
    page = open_report(folder, "r")
    page.emulate_media(color_scheme=scheme)
    marks = page.locator("#grid button")
    assert len(set(marks.all_text_contents())) == len(Verdict)
    assert min(mark.evaluate(CONTRAST) for mark in marks.all()) >= 4.5
    assert Verdict.BROKE_TESTS.meaning in opened(page, "BROKE_TESTS")


def test_edits_that_were_left_out_are_named(open_report, copied):
    sample = copied.json("runs/base/wrap/1.json")
    sample["grade"]["dropped"] = ["notes.md", HOSTILE]
    page = open_report(copied.write({"runs/base/wrap/1.json": sample}), "base")
    assert f"not among the case's sources: notes.md, {HOSTILE}." in opened(page, "PASS")
    assert "In 1 sample, edits outside the case's sources" in page.inner_text("#notes")
