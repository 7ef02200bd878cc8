"""Findings for a terminal, a script, and GitHub's annotations."""

import posixpath
from collections import Counter
from collections.abc import Sequence

from evallock.console.output import Style, say
from evallock.project.findings import Finding
from evallock.text import one_line, plural, printable, split_lines
from evallock.text.hunks import Hunk, around_changes

_SHOWN_LINES = 12
_LONG_LINE = 200
_SHOWN_COLUMNS = 1000
_CONTEXT_COLUMNS = 30
_STYLES: dict[str, Style] = {"error": "red", "warning": "yellow", "hint": "cyan"}


def hunk_lines(hunk: Hunk) -> list[str]:
    """The locked lines after `-`, then the new ones after `+`."""
    shown = []
    old, new = ("".join(lines[:_SHOWN_LINES]) for lines in (hunk.old, hunk.new))
    if any(len(line) > _LONG_LINE for line in split_lines(old) + split_lines(new)):
        old, new = around_changes(old, new, _CONTEXT_COLUMNS)
    for sign, lines, part in (("-", hunk.old, old), ("+", hunk.new, new)):
        for line in split_lines(part):
            text = line.removesuffix("\n")
            if hunk.whitespace_only:
                text = text.replace(" ", "·").replace("\t", "→") + ("" if line == text else "¶")
            shown.append(f"{sign} {text[:_SHOWN_COLUMNS]}{'…' * (len(text) > _SHOWN_COLUMNS)}")
        if len(lines) > _SHOWN_LINES:
            shown.append(f"{sign} … and {len(lines) - _SHOWN_LINES} more")
    return shown


def print_findings(findings: Sequence[Finding], folder: str = ".") -> None:
    """`folder` leads from where the reader stands to the project's root."""
    # A team's own key in every case must not bury the errors under one repeated warning.
    repeats = Counter(finding.message for finding in findings if finding.severity != "error")
    for finding in findings:
        times = 1 if finding.severity == "error" else repeats.pop(finding.message, 0)
        if times:
            _print_finding(finding, folder)
        if times > 1:
            say((f"  The same in {plural(times - 1, 'more place')}.", "dim"))


def _print_finding(finding: Finding, folder: str) -> None:
    path = posixpath.normpath(posixpath.join(folder, finding.path))
    label = finding.code if finding.severity == "error" else f"{finding.severity}: {finding.code}"
    say(
        (f"{one_line(path)}:{finding.line}: ", "bold"),
        (f"{label}: ", _STYLES[finding.severity]),
        one_line(finding.message),
    )
    for line in hunk_lines(finding.hunk) if finding.hunk else ():
        say((f"  {line}", "red" if line.startswith("-") else "green"))
    if finding.advice:
        say(f"  {one_line(finding.advice)}")


def finding_json(finding: Finding) -> dict[str, object]:
    return {
        "code": finding.code,
        "severity": finding.severity,
        "path": finding.path,
        "line": finding.line,
        "column": finding.span.column if finding.span else 1,
        "message": finding.message,
        "advice": finding.advice,
        "locked": "".join(finding.hunk.old) if finding.hunk else None,
        "current": "".join(finding.hunk.new) if finding.hunk else None,
    }


def github_annotation(finding: Finding, folder: str) -> str:
    level = "notice" if finding.severity == "hint" else finding.severity
    properties = {
        "file": posixpath.normpath(posixpath.join(folder, finding.path)),
        "line": str(finding.line),
        "title": f"evallock {finding.code}",
    }
    listed = ",".join(
        f"{name}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    body = [finding.message, *(hunk_lines(finding.hunk) if finding.hunk else ()), finding.advice]
    return f"::{level} {listed}::" + _escaped("\n".join(filter(None, body)))


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")
