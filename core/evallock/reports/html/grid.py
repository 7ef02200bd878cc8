"""The grid of cases and repeats."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple
from urllib.parse import quote

from evallock.comparison.flip import CaseRow, tally
from evallock.comparison.statistics import Tally
from evallock.experiments.decisions.paired import Paired
from evallock.reports.html.columns import Cell
from evallock.reports.html.details import Details
from evallock.reports.html.subject import Subject
from evallock.text import first_words, printable


class GridRow(NamedTuple):
    case: str
    # What follows the # in a link to it.
    anchor: str
    # The start of its task, and the position of the whole in `Details`.
    task: str
    whole_task: int
    # For each run: its passes, and its cells with their positions in `Details.samples`.
    sides: list[tuple[Tally, list[tuple[Cell, int]]]]
    tags: list[str]
    # The filters that keep it.
    filters: list[str]
    # Whether the heading's figures include it.
    counts: bool


def grid_rows(subject: Subject, details: Details) -> list[GridRow]:
    """The largest drop first, then the lowest pass rate, and last the cases that do not count."""
    steps = subject.steps or ({"": subject.comparison} if subject.comparison else {})
    rows_of = {name: {row.case: row for row in step.rows} for name, step in steps.items()}
    confirmed = {case for x in steps.values() if isinstance(x, Paired) for case in x.confirmed}
    quoting = {x.case for column in subject.columns for x in column.samples if x.quotation}
    counted, set_aside = subject.cases_counted, subject.set_aside
    ranked = []
    for case in sorted({case for column in subject.columns for case in column.cells}):
        sides = [
            (
                tally(column.scores.get(case, {})),
                [(x, details.add(x, column.task(case))) for x in column.cells.get(case, ())],
            )
            for column in subject.columns
        ]
        counts = case in counted
        rates = [passes.rate for passes, _ in sides if passes.total]
        lacking = len(rates) < len(sides) if subject.ranking else not counts
        compared = {name: rows[case] for name, rows in rows_of.items() if case in rows}
        changes = [row.stratum.difference for row in compared.values() if row.tested]
        change = min(filter(None, changes), default=0)
        kept_by = {
            "worse": change < 0,
            "confirmed": case in confirmed,
            "moved": counts and len(set(rates)) > 1,
            "failing": counts and set(rates) != {1},
            "missing": lacking and case not in set_aside,
            "aside": case in set_aside,
        }
        marks = {
            "confirmed": case in confirmed,
            "quotes a hidden file": case in quoting,
            "missing": kept_by["missing"],
            "set aside": case in set_aside,
        }
        task = next(filter(None, (column.task(case) for column in reversed(subject.columns))), "")
        row = GridRow(
            case=case,
            anchor=f"case={quote(printable(case), safe='')}",
            task=first_words(task),
            whole_task=details.add_task(task),
            sides=sides,
            tags=[*(mark for mark, applies in marks.items() if applies), *_tags(compared)],
            filters=[name for name, applies in kept_by.items() if applies],
            counts=counts,
        )
        rank = (not counts, not change, change, not kept_by["moved"], fmean(rates or [0]), case)
        ranked.append((rank, row))
    return [row for _, row in sorted(ranked)]


def filter_labels(subject: Subject, rows: Sequence[GridRow]) -> dict[str, str]:
    """By the class of the rows that each keeps."""
    kept_by = Counter(name for row in rows for name in row.filters)
    names = {
        "worse": subject.comparison and "Got worse",
        "confirmed": kept_by["confirmed"] and "Confirmed broken",
        "moved": subject.columns[1:] and ("Differ between runs" if subject.ranking else "Moved"),
        "failing": "Do not always pass",
        "missing": kept_by["missing"] and "Missing from a run",
        "aside": kept_by["aside"] and "Set aside",
    }
    counted = sum(row.counts for row in rows)
    rest = f", and {len(rows) - counted} not counted" * (counted < len(rows))
    is_part = subject.cases_planned > sum("aside" not in row.filters for row in rows)
    of_all = f" of {subject.cases_planned}" * is_part
    return {
        "row": f"{'Sampled' if is_part else 'All'} cases ({counted}{of_all}{rest})",
        **{name: f"{label} ({kept_by[name]})" for name, label in names.items() if label},
    }


def _tags(compared: Mapping[str, CaseRow]) -> Iterator[str]:
    for step, row in compared.items():
        if row.kind not in ("stable", "missing"):
            yield f"{step}: {row.kind}" if step else row.kind
    if any(row.flaky for row in compared.values()):
        yield "flaky"
