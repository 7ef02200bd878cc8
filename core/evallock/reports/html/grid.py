"""The grid of cases and repeats."""

from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import NamedTuple

from evallock.comparison.flip import CaseRow, tally
from evallock.comparison.statistics import Tally
from evallock.experiments.decisions.paired import Paired
from evallock.reports.html.columns import Cell
from evallock.reports.html.details import Details, first_words
from evallock.reports.html.subject import Subject


class GridRow(NamedTuple):
    case: str
    # The start of its task.
    task: str
    # For each run: its passes, and its cells with their positions in `Details.samples`.
    sides: list[tuple[Tally, list[tuple[Cell, int]]]]
    tags: list[str]
    # The filters that keep it.
    filters: list[str]


def grid_rows(subject: Subject, details: Details) -> list[GridRow]:
    """The largest drop first, and then the lowest pass rate."""
    steps = subject.steps or ({"": subject.comparison} if subject.comparison else {})
    rows_of = {name: {row.case: row for row in step.rows} for name, step in steps.items()}
    confirmed = {case for x in steps.values() if isinstance(x, Paired) for case in x.confirmed}
    quoting = {x.case for column in subject.columns for x in column.samples if x.quotation}
    ranked = []
    for case in sorted({case for column in subject.columns for case in column.cells}):
        sides = [
            (
                tally(column.scores.get(case, {})),
                [(x, details.add(x, column.task(case))) for x in column.cells.get(case, ())],
            )
            for column in subject.columns
        ]
        rates = [passes.rate if passes.total else None for passes, _ in sides]
        compared = {name: rows[case] for name, rows in rows_of.items() if case in rows}
        changes = [row.stratum.difference for row in compared.values() if row.kind != "missing"]
        change = min(filter(None, changes), default=0)
        kept_by = {"failing": set(rates) != {1}, "moved": len(set(rates)) > 1, "worse": change < 0}
        task = next(filter(None, (column.task(case) for column in reversed(subject.columns))), "")
        marks = {"confirmed": case in confirmed, "quotes a hidden file": case in quoting}
        row = GridRow(
            case=case,
            task=first_words(task),
            sides=sides,
            tags=[*(mark for mark, applies in marks.items() if applies), *_tags(compared)],
            filters=[name for name, applies in kept_by.items() if applies],
        )
        rank = (not change, change, not kept_by["moved"], fmean(x or 0 for x in rates), case)
        ranked.append((rank, row))
    return [row for _, row in sorted(ranked)]


def _tags(compared: Mapping[str, CaseRow]) -> Iterator[str]:
    for step, row in compared.items():
        if row.kind != "stable":
            yield f"{step}: {row.kind}" if step else row.kind
    if any(row.flaky for row in compared.values()):
        yield "flaky"
    if any(row.set_aside for row in compared.values()):
        yield "set aside"
