"""A comparison of two runs, as people read it."""

from collections import Counter
from collections.abc import Collection, Iterator
from statistics import fmean

from evallock.comparison.flip import CaseRow, Comparison, Kind
from evallock.comparison.statistics import Direction, Tally
from evallock.comparison.words import effect_words, p_words, percent, shift_words
from evallock.console.output import Style
from evallock.experiments.decisions.paired import Paired
from evallock.experiments.decisions.sequential import tested_cases
from evallock.experiments.results import Replay
from evallock.reports.outline import Block, Bullets, Paragraph, Table, Warnings
from evallock.text import plural, some_of

_MOST_ROWS = 60
_STYLES: dict[Direction, Style] = {
    "worse": "red",
    "better": "green",
    "no-worse": "green",
    "inconclusive": "bold",
}
_NEXT_STEPS: dict[Kind, str] = {
    "regressed": "always passed under A. Noise does this too: act on what a replay confirms.",
    "unstable": "moved, and fails at times on both sides. More repeats would tell.",
    "fixed": "always passed under B. Read a reply before you count on it.",
    "missing": "on one side only. Run it on the other.",
}
_FLAKY_STEP = "passed and failed under A. Tighten the task, and until then use [gate.set_aside]."


def piped_row(row: CaseRow) -> str:
    a, b = ("n/a" if rate is None else f"{rate:.2f}" for rate in (row.a, row.b))
    return f"{row.kind:9} {row.case:44} A={a} B={b}"


def comparison_headline(comparison: Comparison) -> str:
    effect = f"{effect_words(comparison)}, {p_words(comparison.p_value)}"
    if comparison.outcome == "inconclusive":
        return f"No difference is shown: {effect}."
    return f"B is {comparison.outcome} than A: {effect}."


def replay_headline(replay: Replay) -> str:
    effect = f"{effect_words(replay)}, {p_words(replay.p_value)}"
    confirmed = f"{plural(len(replay.confirmed), 'case')} ({some_of(replay.confirmed)})"
    if replay.same_prompt and not replay.margin:
        if replay.confirmed or replay.outcome != "inconclusive":
            where = f", and {confirmed} moved again" if replay.confirmed else ""
            return f"Order or time matters, so state may leak between requests: {effect}{where}."
        return f"The same prompt in two orders shows only noise: {effect}."
    against, model = replay.experiment.against, replay.experiment.model_b
    subject = "The new prompt" if model is None else f"[models.{model}]"
    subject = "The prompt" if replay.same_prompt else subject
    if replay.outcome == "no-worse":
        margin = f"{replay.margin:g} points or more"
        return f"{subject} is no worse than {against} by {margin}: {effect_words(replay)}."
    if replay.outcome == "inconclusive" and replay.margin:
        return (
            f"Inconclusive: the requests ran out before {subject[0].lower()}{subject[1:]} was "
            f"cleared or found worse than {against}: {effect_words(replay)}."
        )
    if replay.outcome == "inconclusive" and not replay.confirmed:
        return f"No difference from {against} is shown: {effect}."
    if not replay.confirmed or (replay.outcome == "worse" and replay.interval[1] <= 0):
        broke = f" It broke {confirmed}." if replay.confirmed else ""
        return f"{subject} is {replay.outcome} than {against}: {effect}.{broke}"
    return f"{subject} broke {confirmed}. Over all cases: {effect}."


def flips_table(comparison: Comparison) -> Iterator[Block]:
    """The cases that moved, largest drop first."""
    confirmed = comparison.confirmed if isinstance(comparison, Paired) else ()
    moved = [row for row in comparison.rows if row.kind != "stable"]
    moved.sort(key=lambda row: 2 if row.kind == "missing" else row.stratum.difference)
    cells = [
        (row.kind, row.case, _count(row.a_tally), _count(row.b_tally), _marks(row, confirmed))
        for row in moved[:_MOST_ROWS]
    ]
    yield Table(("kind", "case", "A", "B", ""), cells)
    if len(moved) > _MOST_ROWS:
        yield Paragraph(f"{len(moved) - _MOST_ROWS} more cases moved. --json lists them all.")


def comparison_summary(comparison: Comparison) -> Iterator[Block]:
    yield Bullets(list(_next_steps(comparison)))
    yield Bullets(list(_facts(comparison)))
    yield Warnings(comparison.warnings)
    yield Paragraph(comparison_headline(comparison), _STYLES[comparison.outcome])


def replay_summary(replay: Replay) -> Iterator[Block]:
    yield Table(
        ("suspect", *(("A", "B") if replay.margin else ("fresh A", "fresh B")), "test", ""),
        [
            (
                suspect.case,
                _count(suspect.a_tally),
                _count(suspect.b_tally),
                p_words(suspect.p_value),
                "confirmed" if suspect.case in replay.confirmed else "did not hold up",
            )
            for suspect in replay.suspects
        ],
    )
    runs = f"A is the run {replay.experiment.run_a}, and B is {replay.experiment.run_b}."
    yield Bullets(list(_stopping(replay) if replay.margin else _next_steps(replay)))
    yield Bullets([*_facts(replay), runs])
    yield Warnings([*filter(None, [replay.experiment.shortfall]), *replay.warnings])
    yield Paragraph(replay_headline(replay), "red" if replay.alarming else _STYLES[replay.outcome])


def _count(tally: Tally) -> str:
    return f"{tally.passes}/{tally.total}" if tally.total else "n/a"


def _marks(row: CaseRow, confirmed: Collection[str]) -> str:
    marks = {"confirmed": row.case in confirmed, "flaky": row.flaky, "set aside": row.set_aside}
    return ", ".join(mark for mark, applies in marks.items() if applies)


def _next_steps(comparison: Comparison) -> Iterator[str]:
    kinds = Counter(row.kind for row in comparison.rows)
    yield from (
        f"{kinds[kind]} {kind}: {step}" for kind, step in _NEXT_STEPS.items() if kinds[kind]
    )
    if flaky := [row.case for row in comparison.rows if row.flaky and not row.set_aside]:
        yield f"{len(flaky)} flaky ({some_of(flaky)}): {_FLAKY_STEP}"
    if aside := [row.case for row in comparison.rows if row.set_aside]:
        yield f"{len(aside)} set aside ({some_of(aside)}): left out of the test."
    if kinds["stable"]:
        yield f"{kinds['stable']} stable."


def interval_scope(replay: Replay) -> str:
    """What the interval rests on."""
    if not replay.margin:
        return plural(len(replay.tested), "case")
    if replay.tested_pairs is None:
        return "the pairs taken until it had an answer"
    first = "the first " if replay.tested_pairs < _pairs(replay) else ""
    return f"{first}{plural(replay.tested_pairs, 'pair')}"


def _pairs(replay: Replay) -> int:
    return sum(row.a_tally.total for row in replay.tested)


def _stopping(replay: Replay) -> Iterator[str]:
    pairs, cases = plural(_pairs(replay), "pair"), len(tested_cases(replay.experiment.design))
    reach = f", in {len(replay.tested)} of {cases} cases" * (len(replay.tested) < cases)
    rows = "Unless a case is confirmed, its" if replay.confirmed else "A case's"
    yield f"It stopped after {pairs} of samples{reach}. {rows} own row has too few to judge it by."
    looked_again = (replay.tested_pairs or _pairs(replay)) < _pairs(replay)
    if looked_again:
        yield f"The interval rests on {interval_scope(replay)}. The rest went to single cases."
    again = f"repeat the command with --id {replay.experiment.id}"
    if replay.outcome == "worse" and not replay.confirmed and not looked_again:
        blame = "" if replay.experiment.model_b else ", or use `evallock blame`"
        yield f"To look for cases that collapsed, {again} --name-cases{blame}."
    if replay.outcome == "inconclusive" and not replay.experiment.shortfall:
        yield f"To go on, {again} --repeats {2 * replay.experiment.design.repeats}."
    if aside := replay.experiment.design.set_aside:
        yield f"{len(aside)} set aside ({some_of(aside)}): not sampled."


def _facts(comparison: Comparison) -> Iterator[str]:
    tested = comparison.tested
    a, b = fmean(row.a_tally.rate for row in tested), fmean(row.b_tally.rate for row in tested)
    yield (
        f"Over {plural(len(tested), 'case')}, A passes {percent(a)} and B {percent(b)}. "
        f"The interval is at {round(comparison.confidence * 100, 1):g}%. "
        "It is a test of these very cases, and says nothing of other tasks."
    )
    for shift in comparison.shifts:
        yield f"{shift_words(shift)}: {some_of(shift.cases)}."
    if comparison.same_replies:
        yield "Both sides are the same replies, so each is compared with itself."
    elif isinstance(comparison, Paired) and comparison.margin:
        return
    elif comparison.detectable_drop is None:
        yield "This is too little data to be sure of detecting any drop."
    else:
        drop = comparison.detectable_drop * 100
        yield f"This much data detects a drop of {drop:.1f} points four times in five."
