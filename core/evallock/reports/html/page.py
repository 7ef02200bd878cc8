"""Filling the page's template. Its policy lets in one style, one script and no request."""

import hashlib
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from evallock.comparison.words import dollars, effect_words, p_words, percent, points
from evallock.reports.html.charts import EffectAxis, rate_height, segments, trend
from evallock.reports.html.columns import MARKS
from evallock.reports.html.cost_plot import cost_plot
from evallock.reports.html.details import Details, OracleTexts
from evallock.reports.html.edits import other_edits, shown_edits, shown_findings
from evallock.reports.html.grid import grid_rows
from evallock.reports.html.subject import Subject
from evallock.reports.outline import Block, Bullets, DiffBlock, Paragraph, Table, Warnings
from evallock.reports.ranking import ranking_table
from evallock.runs.folder import RunsFolder
from evallock.text import plural, printable

_ASSETS = Path(__file__).with_name("assets")


def render_page(subject: Subject, runs_folder: Path, oracle: OracleTexts | None = None) -> str:
    details = Details(oracle or {})
    rows = grid_rows(subject, details)
    style, script = (_ASSETS.joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    edits = subject.edits or ()
    others = other_edits(edits, [*subject.culprits, *subject.helpful])
    used = {mark for column in subject.columns for mark in column.counts}
    return (
        _environment()
        .get_template("page.html")
        .render(
            subject=subject,
            quotes_oracle=oracle is not None,
            warnings=[x for b in subject.blocks if isinstance(b, Warnings) for x in b.items],
            notes=_notes(subject),
            axis=EffectAxis.holding(subject.effects, subject.margin),
            findings=shown_findings(edits, subject.culprits, subject.helpful),
            edits=shown_edits(others, subject.places),
            edit_count=len(others),
            trend=trend(subject, RunsFolder(runs_folder)),
            plot=subject.ranking and cost_plot(subject.ranking),
            rows=rows,
            kept_by=Counter(name for row in rows for name in row.filters),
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
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    words = (dollars, effect_words, p_words, percent, plural, points)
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
                return text != subject.headline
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
