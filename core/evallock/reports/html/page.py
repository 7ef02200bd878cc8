"""Filling the page's template. Its policy lets in one style, one script and no request."""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from evallock.comparison.words import dollars, effect_words, p_words, percent, points
from evallock.reports.html.cards import card_of
from evallock.reports.html.charts import EffectAxis, rate_height, segments, trend
from evallock.reports.html.columns import MARKS
from evallock.reports.html.cost_plot import cost_plot
from evallock.reports.html.details import Details, OracleTexts
from evallock.reports.html.edits import other_edits, shown_edits, shown_findings
from evallock.reports.html.grid import filter_labels, grid_rows
from evallock.reports.html.subject import Subject
from evallock.reports.html.terminal_codes import without_colours
from evallock.reports.outline import Block, Bullets, DiffBlock, Paragraph, Table, Warnings
from evallock.reports.ranking import BEATS, ranking_table
from evallock.runs.folder import RunsFolder
from evallock.text import plural, printable, some_of

_ASSETS = Path(__file__).with_name("assets")


def render_page(subject: Subject, runs_folder: Path, oracle: OracleTexts | None = None) -> str:
    details = Details(oracle or {})
    rows = grid_rows(subject, details)
    style, script = (_ASSETS.joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    edits = subject.edits or ()
    others = other_edits(edits, [*subject.culprits, *subject.helpful])
    used = {cell.mark for row in rows for _, cells in row.sides for cell, _ in cells}
    ids = [column.run.id for column in subject.columns]
    return (
        _environment()
        .get_template("page.html")
        .render(
            subject=subject,
            quotes_oracle=oracle is not None,
            warnings=[x for b in subject.blocks if isinstance(b, Warnings) for x in b.items],
            notes=_notes(subject),
            axis=EffectAxis.holding([*subject.effects, *subject.case_effects], subject.margin),
            findings=shown_findings(edits, subject.culprits, subject.helpful),
            edits=shown_edits(others, subject.places),
            edit_count=len(others),
            trend=trend(subject, RunsFolder(runs_folder)),
            plot=subject.ranking and cost_plot(subject.ranking),
            rows=rows,
            filters=filter_labels(subject, rows),
            # What names each run in a link. Runs from two folders may share an id.
            link_names=[x if ids.count(x) == 1 else str(n) for n, x in enumerate(ids, 1)],
            cards=[] if subject.ranking else [card_of(x, subject) for x in subject.columns],
            beats=BEATS,
            marks={name: mark for name, mark in MARKS.items() if name in used},
            details=details.as_json(),
            style=Markup(style),
            script=Markup(script),
            policy=_policy(style, script),
        )
    )


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(without_colours(value)) if type(value) is str else value,
    )
    words = (dollars, effect_words, p_words, percent, plural, points, some_of)
    helpers = (*words, ranking_table, rate_height, segments)
    environment.filters.update({helper.__name__: helper for helper in helpers})
    environment.tests["bullets"] = lambda block: isinstance(block, Bullets)
    environment.tests["table"] = lambda block: isinstance(block, Table)
    return environment


def _notes(subject: Subject) -> Sequence[Block]:
    """What the terminal shows, less what has a place of its own on the page."""

    def is_note(block: Block) -> bool:
        match block:
            case Warnings() | DiffBlock():
                return False
            case Paragraph(text):
                return text != subject.conclusion
            case Table(_, rows):
                return bool(rows) and subject.kind != "blame"
            case Bullets(items):
                return bool(items)

    return list(filter(is_note, subject.blocks))


def _policy(style: str, script: str) -> str:
    style_hash, script_hash = (
        b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (style, script)
    )
    return (
        f"default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; "
        "base-uri 'none'; form-action 'none'"
    )
