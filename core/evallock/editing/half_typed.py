"""A file with locked values does not parse while a line elsewhere in it is half typed.

Its last text that parsed then stands in for it, so that its findings stay as they were.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec import structs

from evallock.editing.buffers import Buffer
from evallock.project import Project
from evallock.project.findings import Finding, Span
from evallock.project.snapshot import Content
from evallock.text import decode, normalize
from evallock.text.hunks import Hunk, hunks_between


class LastGoodTexts:
    def __init__(self) -> None:
        self._good: dict[str, bytes] = {}

    def steadied(self, project: Project, path: str, buffer: Buffer) -> Buffer:
        """A fault that is saved, or that is in a locked value, is never hidden."""
        names = project.parts.get(path)
        if not names or path in project.inputs:
            return buffer
        typed = normalize(buffer.content)
        if _parses(path, typed):
            self._good[path] = typed
        elif buffer.base is not None and _parses(path, buffer.base):
            good = self._good.setdefault(path, buffer.base)
            if not _changes_a_value(path, names, good, typed):
                return buffer._replace(content=good)
        return buffer

    def without_guesses(self, path: str, content: bytes, findings: list[Finding]) -> list[Finding]:
        """A file that parsed a moment ago has a slip, and needs no other parser."""
        if path not in self._good or _parses(path, content):
            return findings
        return [structs.replace(x, advice="") if x.code == "bad-file" else x for x in findings]

    def forget(self, path: str) -> None:
        self._good.pop(path, None)


def moved_to(findings: Iterable[Finding], good: bytes, typed: bytes) -> Iterator[Finding]:
    """The findings of the last good text, at their lines in the typed one."""
    hunks = _hunks(good, typed)
    for found in findings:
        above = (x for x in hunks if x.old_line + len(x.old) <= found.line)
        down = sum(len(hunk.new) - len(hunk.old) for hunk in above)
        span = found.span
        span = span and Span(span.line + down, span.column, span.end_line + down, span.end_column)
        yield structs.replace(found, line=found.line + down, span=span)


@lru_cache(maxsize=16)
def _parses(path: str, content: bytes) -> bool:
    from evallock.project.parts import BadPart, parse

    try:
        parse(path, decode(content))
    except BadPart:
        return False
    return True


@lru_cache(maxsize=4)
def _changes_a_value(path: str, names: tuple[str, ...], good: bytes, typed: bytes) -> bool:
    values = (Content(good).value_if_any(path, name[len(path) + 1 :]) for name in names)
    spans = [value.part.whole_span() for value in values if value and value.part]
    return any(
        span.line < hunk.old_line + len(hunk.old) and hunk.old_line <= span.end_line
        for hunk in _hunks(good, typed)
        for span in spans
    )


@lru_cache(maxsize=4)
def _hunks(good: bytes, typed: bytes) -> list[Hunk]:
    return hunks_between(decode(good), decode(typed))
