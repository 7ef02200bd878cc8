"""What a check reports: where, what, and what to do next."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from evallock.text.hunks import Hunk

Severity = Literal["error", "warning", "hint"]


class Span(Struct, frozen=True):
    """Lines and columns count from 1, in code points. The end column is past the last one."""

    line: int
    column: int
    end_line: int
    end_column: int


class Finding(Struct, frozen=True, kw_only=True):
    code: str
    severity: Severity = "error"
    path: str
    line: int = 1
    message: str
    advice: str = ""
    span: Span | None = None
    hunk: Hunk | None = None
    # What to hand to a re-lock to accept this finding alone: a path, or a setting's name.
    input: str | None = None


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)
