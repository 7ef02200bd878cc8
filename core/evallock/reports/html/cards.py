"""The card of each run: its score, its verdicts and its cost."""

from collections import Counter
from typing import NamedTuple

from evallock.comparison.words import percent
from evallock.reports.html.columns import ERROR, MARKS, Column
from evallock.reports.html.subject import Subject
from evallock.runs.costs import total
from evallock.runs.usages import usages_by_case


class Card(NamedTuple):
    column: Column
    # How many of its cases the heading is about, and its score over those.
    cases: int
    rate: float
    # By mark. Each case counts equally, as it does in the score.
    shares: dict[str, float]
    # The same in words, with any errors.
    amounts: list[str]
    is_uneven: bool
    # Of all its samples, in US dollars.
    cost: float | None


def card_of(column: Column, subject: Subject) -> Card:
    cases = subject.cases_compared(column)
    weights: dict[str, float] = dict.fromkeys(MARKS, 0.0)
    for case in cases:
        for cell in (cell for cell in column.cells[case] if cell.mark != ERROR):
            weights[cell.mark] += 1 / len(column.scores[case]) / len(cases)
    shares = {mark: round(share, 12) for mark, share in weights.items() if share}
    # Counts of samples would contradict the score where some cases have more than others.
    is_uneven = len({len(column.scores[case]) for case in cases}) > 1
    shown = cases if len(cases) < len(column.scores) else column.cells
    counts = Counter(cell.mark for case in shown for cell in column.cells[case])
    amounts = [
        f"{percent(shares[mark]) if is_uneven and mark in shares else f'{counts[mark]:,}'} {mark}"
        for mark in MARKS
        if counts[mark]
    ]
    usages = usages_by_case(column.run, column.samples, subject.settings)
    is_paid = not (column.info and column.info.regraded_from)
    cost = total(x.cost for some in usages.values() for x in some) if is_paid else None
    return Card(column, len(cases), column.pass_rate_over(cases), shares, amounts, is_uneven, cost)
