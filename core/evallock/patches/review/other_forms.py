"""Notices an edit whose form is not known at all, by what it says: new code, and a place for it."""

import html
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from evallock.patches.edits import BadPatch, Block, without_spaces
from evallock.patches.read.captions import is_aside
from evallock.patches.review.leftovers import is_about_use, is_cpp
from evallock.text.patterns import lazy_pattern

_FILE = lazy_pattern(r"(?<![\w./+-])[\w./+-]*\w\.(?:[ch](?:pp|xx)?|cc|hh|inl|[it]pp)\b(?!:\d+:)")
# Whatever the form, code is in lines, in strings or between tags.
_EDGE = lazy_pattern(r"""\\+[nrt"']|["']|</[\w-]+>|^\s*<[\w-]+>""")
_STATEMENT = lazy_pattern(r"\s*+(?:[-+>|]\s++|[\w ]{1,20}:\s++){0,3}+(\S.*[\w)\]+-];)\s*(?://.*)?$")
_PROSE = lazy_pattern(r"(?:\b(?!(?:const|unsigned|static|return|else) )[^\W\d_]+ ){2}[^\W\d_]|`")
_REQUEST = lazy_pattern(
    r"""(?:^[\W\d]*|[.,:;]\ +|\b(?:also|then|and|now|finally|please|must)\ |`\ )
        (?:(?:change|replace)\ (?:`(?P<old>[^`]+)`|(?:the\ )?lines?\ \d[\d-]*)[^`.]{0,60}
           \b(?:to|with|by)\ |(?:add|insert)\ (?=`(?:\#include[^`]+|[^`]+;)`))
        `(?P<new>[^`]+)`""",
    re.I | re.X,
)
_LINE_NUMBER = lazy_pattern(r"\blines? \d", re.I)
_LONGEST = 400
_FEW_WORDS = 6
# Each costs a search of the sources.
_MOST_REQUESTS = 200
# How near and how alike two statements are, when one is the new version of the other.
_NEAR, _ALIKE = 8, 0.75


class _Statement(NamedTuple):
    line: int
    code: str


class _Code:
    def __init__(self, texts: list[str]) -> None:
        self._text = without_spaces("".join(texts))
        self._backwards = sorted(self._text[::-1].split(";"))

    def count(self, code: str) -> int:
        """Statements are looked up by how they end, so the sources' size does not matter."""
        if not code.endswith(";"):
            return self._text.count(code)
        return min(
            bisect_left(self._backwards, f"{part}\U0010ffff") - bisect_left(self._backwards, part)
            for part in code[-2::-1].split(";")
        )


class OtherForms:
    def __init__(
        self, sources: Callable[[], tuple[list[str], list[str]]], is_source: Callable[[str], bool]
    ) -> None:
        """`sources` gives the texts before and after the edits that were read."""
        self._sources, self._is_source = sources, is_source
        self._requests = 0

    def check(self, block: Block) -> None:
        """`block` is text of the reply from which no edit was read."""
        if is_aside(block.caption) or is_about_use(block.caption):
            return
        statements = list(_statements(block))
        line = self._placed(block, statements) or self._rewritten(statements)
        if line := line or self._requested(block):
            raise BadPatch(
                "This looks like a further edit, in a form that evallock does not read. The reply "
                "must give a diff, a SEARCH/REPLACE block or the whole file.",
                line,
            )

    @cached_property
    def _code(self) -> tuple[_Code, _Code]:
        old, new = map(_Code, self._sources())
        return old, new

    def _is_new(self, code: str) -> bool:
        return not any(version.count(code) for version in self._code)

    def _is_untouched(self, code: str) -> bool:
        old, new = self._code
        return 0 < old.count(code) <= new.count(code)

    def _placed(self, block: Block, statements: list[_Statement]) -> int | None:
        """New code after the name of a source, where that name is a field and not in a sentence."""
        if not statements:
            return None
        if block.fenced and is_cpp(block):
            names_a_line = _LINE_NUMBER.search(block.caption) and self._names(block.caption)
            start = 0 if names_a_line else None
        elif block.fenced and self._is_label(block.caption):
            start = 0
        else:
            start = next((x.number for x in block.lines if self._is_label(x.text)), None)
        later = (x for x in statements if start is not None and x.line >= start)
        return next((x.line for x in later if self._is_new(x.code)), None)

    def _names(self, text: str) -> bool:
        return any(map(self._is_source, _FILE.findall(text[:_LONGEST])))

    def _is_label(self, text: str) -> bool:
        pieces = (x for x in _EDGE.split(text) if "." in x and not x.lstrip().startswith("#inc"))
        return any(len(x.split()) <= _FEW_WORDS and self._names(x) for x in pieces)

    def _rewritten(self, statements: list[_Statement]) -> int | None:
        """A statement that is still in the sources, and then a new version of it."""
        for index, (line, code) in enumerate(statements):
            earlier = {x.code for x in statements[max(0, index - _NEAR) : index]} - {code}
            if earlier and self._is_new(code):
                kept = filter(self._is_untouched, earlier)
                if any(_are_alike(each, code) for each in kept):
                    return line
        return None

    def _requested(self, block: Block) -> int | None:
        """A sentence that tells the reader to make a change, which the edits have not made."""
        for number, text in () if block.fenced else block.lines:
            if "`" not in text or is_aside(text) or is_about_use(text):
                continue
            for request in _REQUEST.finditer(text[:_LONGEST]):
                self._requests += 1
                if self._requests > _MOST_REQUESTS:
                    return number
                old, new = (without_spaces(request[side] or "") for side in ("old", "new"))
                if self._is_new(new) and (not old or self._is_untouched(old)):
                    return number
        return None


def _are_alike(one: str, other: str) -> bool:
    matcher = SequenceMatcher(None, one, other)
    return matcher.quick_ratio() >= _ALIKE and matcher.ratio() >= _ALIKE


def files_named_in(blocks: list[Block]) -> set[str]:
    texts = (text for x in blocks for text in (x.caption, *(line.text for line in x.lines)))
    return {name for text in texts for name in _FILE.findall(text[:_LONGEST])}


def _statements(block: Block) -> Iterator[_Statement]:
    for number, text in block.lines:
        for piece in _EDGE.split(html.unescape(text)) if ";" in text else ():
            if len(piece) > _LONGEST or not (found := _STATEMENT.match(piece)):
                continue
            if not _PROSE.search(piece[: found.end(1)]) and "..." not in piece:
                yield _Statement(number, without_spaces(found[1]))
