"""A finding in a `FILE#KEY` value is made as if that were a file, then moved to the real one."""

from msgspec import structs

from evallock.project.findings import Finding, Span
from evallock.project.snapshot import Snapshot
from evallock.text.hunks import Hunk


def placed(snapshot: Snapshot, finding: Finding) -> Finding:
    """Its hunk still counts the lines of the value."""
    part = snapshot.part(finding.path)
    if part is None:
        return finding
    if finding.hunk:
        span = part.span_of_change(finding.hunk)
    elif finding.code == "drift" and not finding.span:
        span = part.whole_span()
    else:
        span = part.span_of(finding.span or Span(finding.line, 1, finding.line, 1))
    message = f"in `{part.key}`: {finding.message}"
    return structs.replace(finding, path=part.path, line=span.line, span=span, message=message)


def place_of(snapshot: Snapshot, name: str, hunk: Hunk) -> tuple[str, int]:
    """The file and the line of a change to an input."""
    part = snapshot.part(name)
    return (part.path, part.span_of_change(hunk).line) if part else (name, hunk.line)
