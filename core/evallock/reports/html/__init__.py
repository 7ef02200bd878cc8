"""One self-contained HTML page for a run, a comparison, a replay or a blame."""

from evallock.reports.html.page import render_page
from evallock.reports.html.subject import Subject, subject_named

__all__ = ["Subject", "render_page", "subject_named"]
