"""The case-by-repeat grid, and what opens behind each of its cells."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from evallock.comparison.flip import Comparison, Row, tally
from evallock.comparison.statistics import Tally
from evallock.experiments.decisions.paired import Paired
from evallock.reports.html.columns import Cell, Column
from evallock.runs.records import Fault, Sample
from evallock.text import printable
from evallock.verdicts import Outcome

MAX_TEXT_CHARACTERS = 20_000

# What the hidden test said when a reply was graded again, by case and reply.
OracleTexts = Mapping[tuple[str, str], str]


class GridRow(NamedTuple):
    case: str
    # For each run: its passes, and its cells with their positions in `Details.samples`.
    sides: list[tuple[Tally, list[tuple[Cell, int]]]]
    tags: list[str]
    moved: bool
    failing: bool


class Section(NamedTuple):
    heading: str
    text: str
    is_code: bool = False


class Details:
    """Replies and failures repeat, so each distinct section is stored once."""

    def __init__(self, oracle_texts: OracleTexts) -> None:
        self._oracle_texts = oracle_texts
        self._sections: dict[Section, int] = {}
        self._samples: dict[tuple[int, ...], int] = {}

    def add(self, cell: Cell) -> int:
        sections = (section for section in self._sections_of(cell.record) if section.text)
        key = tuple(self._sections.setdefault(each, len(self._sections)) for each in sections)
        return self._samples.setdefault(key, len(self._samples))

    def as_json(self) -> dict[str, object]:
        sections = [section._replace(text=_shown(section.text)) for section in self._sections]
        return {"sections": sections, "samples": list(self._samples)}

    def _sections_of(self, record: Sample | Fault | None) -> Iterator[Section]:
        if record is None:
            yield Section("Reply", "evallock did not make this run, so only the verdict is shown.")
            return
        if isinstance(record, Fault):
            yield Section(f"Error in {record.stage}", record.message, is_code=True)
            return
        grade = record.grade
        yield Section("Why", grade.message)
        if grade.visible.status != "skipped":
            yield Section("Visible test", _summary(grade.visible))
            yield Section("", failure_text(grade.visible), is_code=True)
        if grade.hidden.status != "skipped":
            yield Section("Hidden oracle", _summary(grade.hidden))
            yield Section("", self._oracle_texts.get((record.case, record.reply), ""), is_code=True)
        yield Section("Repairs", "; ".join(grade.repairs))
        heading = "Reply, cut off by the token limit" if record.truncated else "Reply"
        yield Section(heading, record.reply or "(empty)", is_code=True)


def failure_text(outcome: Outcome) -> str:
    headline = "" if outcome.message in outcome.detail else outcome.message
    return "\n".join(filter(None, [*outcome.tests, headline, outcome.detail]))


def grid_rows(
    columns: Sequence[Column], comparison: Comparison | None, details: Details
) -> list[GridRow]:
    """The largest drop first, and then the lowest pass rate."""
    compared = {row.case: row for row in comparison.rows} if comparison else {}
    confirmed = comparison.confirmed if isinstance(comparison, Paired) else ()
    ranked = []
    for case in sorted({case for column in columns for case in column.cells}):
        sides = [
            (
                tally(column.scores.get(case, {})),
                [(cell, details.add(cell)) for cell in column.cells.get(case, ())],
            )
            for column in columns
        ]
        rates = [passes.rate if passes.total else None for passes, _ in sides]
        row = compared.get(case)
        moved = len(set(rates)) > 1
        change = row.stratum.difference if row and row.kind != "missing" else 0
        rank = (not moved, change, fmean(rate or 0 for rate in rates), case)
        tags = ["confirmed"] * (case in confirmed) + _tags(row)
        ranked.append((rank, GridRow(case, sides, tags, moved, set(rates) != {1})))
    return [row for _, row in sorted(ranked)]


def _tags(row: Row | None) -> list[str]:
    if row is None:
        return []
    tags = {row.kind: row.kind != "stable", "flaky": row.flaky, "set aside": row.set_aside}
    return [tag for tag, applies in tags.items() if applies]


def _summary(outcome: Outcome) -> str:
    if outcome.status == "pass":
        return "Passed."
    places = ", ".join(f"{place.path}:{place.line}" for place in outcome.locations[:3])
    return f"Failed: {outcome.reason}{f', at {places}' if places else ''}."


def _shown(text: str) -> str:
    rest = len(text) - MAX_TEXT_CHARACTERS
    cut = f"\n… and {rest:,} more characters, which are in the run." if rest > 0 else ""
    return printable(text[:MAX_TEXT_CHARACTERS].replace("\r\n", "\n")) + cut
