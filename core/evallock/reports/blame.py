"""A blame, as people read it."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from evallock.comparison.flip import Comparison
from evallock.comparison.words import effect_words, p_words, shift_words
from evallock.experiments.decisions.causes import Cause
from evallock.experiments.results import Blame, Culprit
from evallock.reports.findings import hunk_lines
from evallock.reports.outline import Block, Bullets, DiffBlock, Paragraph, Table, Warnings
from evallock.text import first_words, plural, some_of, split_lines
from evallock.text.hunks import Hunk

_QUOTED_CHARACTERS = 200
STEP_MEANINGS: dict[Cause, str] = {
    "box": "the baseline's replies, graded today",
    "model": "the baseline's prompt, sampled today",
    "prompt": "today's prompt, beside the baseline's",
}


def steps_of(blame: Blame) -> dict[Cause, Comparison | None]:
    return {"box": blame.box, "model": blame.model, "prompt": blame.prompt}


def blame_headline(blame: Blame) -> str:
    if not blame.causes:
        return f"Nothing is shown to have moved the score since {blame.baseline}."
    steps = steps_of(blame)
    causes = [f"the {cause}, {_extent(step)}" for cause in blame.causes if (step := steps[cause])]
    return f"What moved the score since {blame.baseline}: {'; '.join(causes)}."


def blame_answer(blame: Blame) -> str:
    """The sentence that did it, if one was found. It opens the heading."""
    if not (found := blame.culprits or blame.helpful):
        return ""
    first = found[0]
    hunk = words_alone(first)
    new, old = (first_words("".join(lines), _QUOTED_CHARACTERS) for lines in (hunk.new, hunk.old))
    what = f"“{new}”" if new else f"Removing “{old}”" if old else "A change of layout"
    link = "together with" if all(map(first.acts_with, found[1:])) else "as did"
    others = f", {link} {plural(len(found) - 1, 'other edit')}" * (len(found) > 1)
    verb = "hurt" if blame.culprits else "helped"
    whom = plural(len(first.cases), "case") if first.cases else "the score"
    return f"{what} ({first.path}:{first.line}) {verb} {whom}{others}."


def blame_report(blame: Blame) -> Iterator[Block]:
    steps = steps_of(blame)
    yield Table(
        ("step", "what was compared", "effect", "interval", "test", ""),
        [
            (cause, STEP_MEANINGS[cause], *_effect_cells(step), "CAUSE" * (cause in blame.causes))
            for cause, step in steps.items()
        ],
    )
    yield Bullets([*(x for cause in steps for x in _details(blame, cause)), *blame.notes])
    for found, verb in ((blame.culprits, "hurt"), (blame.helpful, "helped")):
        for culprit in found:
            yield Paragraph(_finding(culprit, verb, found), "bold")
            yield DiffBlock(hunk_lines(words_alone(culprit)))
    for reason in blame.inconclusive:
        yield Paragraph(f"The search among the edits is inconclusive. {reason}")
    yield Warnings(blame.warnings)
    headline = f"{blame_answer(blame)} {blame_headline(blame)}".strip()
    yield Paragraph(headline, "red" if blame.causes else "green")


def _extent(step: Comparison) -> str:
    if step.outcome != "inconclusive":
        return f"by {effect_words(step)}"
    return f"in single cases, and over all cases by {effect_words(step)}"


def _effect_cells(step: Comparison | None) -> tuple[str, str, str]:
    if step is None:
        return "not made", "", ""
    return effect_words(step), f"{step.confidence:.1%}", p_words(step.p_value)


def _details(blame: Blame, cause: Cause) -> Iterator[str]:
    step, changes = steps_of(blame)[cause], blame.changes[cause]
    if changes:
        yield f"Changed in the {cause}: {'; '.join(changes)}."
    if step is None or cause not in blame.causes:
        return
    if not changes:
        suspect = "this machine's speed and libraries" if cause == "box" else "the provider"
        yield f"No change of the {cause} is on record. Look at {suspect}."
    for shift in step.shifts:
        yield f"The {cause} moved {shift_words(shift)}: {some_of(shift.cases)}."


def _finding(culprit: Culprit, verb: str, found: Sequence[Culprit]) -> str:
    places = " and ".join(f"{x.path}:{x.line}" for x in found if culprit.acts_with(x))
    together = f", together with {places}," if places else ""
    cases = some_of(culprit.cases) or "the set as a whole, with no case that stands out"
    return f"{culprit.path}:{culprit.line}: this edit{together} {verb} {cases}"


def words_alone(culprit: Culprit) -> Hunk:
    """Without the harmless sentences on the same lines."""
    if culprit.was.split() == culprit.text.split():
        return culprit.hunk
    old, new = (tuple(split_lines(words)) for words in (culprit.was, culprit.text))
    return structs.replace(culprit.hunk, old=old, new=new)
