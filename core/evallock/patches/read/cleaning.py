"""Undoes what copying does to code. A reply is cleaned only if it is refused as it stands."""

import html
import re
from collections.abc import Callable, Iterator
from itertools import combinations, pairwise

from msgspec import structs

from evallock.patches.edits import Block, FileEdit, Line, ParsedReply, ReplyHunk
from evallock.text.patterns import lazy_pattern

Cleaner = Callable[[list[str]], list[str]]

_GUTTER = lazy_pattern(
    r"\s*(?:\[ *|L|[Ll]ine |[\w/.-]{1,200}\.\w{1,3}:)?(\d{1,6})"
    r"(?:\s*[|│] ?|→|[:\]] ?|[.)-] |\t|(?P<bare> )|$)"
)
_ENTITY = lazy_pattern(r"&(?:lt|gt|amp|quot|apos|nbsp|#\d{1,6}|#x[\da-fA-F]{1,5});")
_ODD_INDENT = lazy_pattern("^[ \t\xa0\u200b]+")


def cleaned_versions(parsed: ParsedReply) -> Iterator[ParsedReply]:
    """With the fewest cleanings first."""
    useful = [words for words in _CLEANERS if _cleaned(parsed, _CLEANERS[words]) != parsed]
    for count in range(len(useful)):
        for chosen in combinations(useful, count + 1):
            version = parsed
            for words in chosen:
                version = _cleaned(version, _CLEANERS[words])
            yield structs.replace(version, repairs=[*parsed.repairs, *chosen])


def has_gutter(lines: list[str]) -> bool:
    return _without_gutter(lines) != lines


def _without_gutter(lines: list[str]) -> list[str]:
    gutters = [_GUTTER.match(line) for line in lines if line.strip()]
    found = [gutter for gutter in gutters if gutter]
    is_ascending = all(int(a[1]) < int(b[1]) for a, b in pairwise(found))
    if len(found) < len(gutters) or not is_ascending or (len(found) == 1 and found[0]["bare"]):
        return lines
    return [_GUTTER.sub("", line, count=1) for line in lines]


def _unescaped(lines: list[str]) -> list[str]:
    """Where a `<` or an `&` is not escaped, the entities beside it are meant."""
    if any(re.search("[<&]", _ENTITY.sub("", line)) for line in lines):
        return lines
    return [_ENTITY.sub(_character, line) for line in lines]


def _character(entity: re.Match[str]) -> str:
    character = html.unescape(entity[0]).replace("\xa0", " ")
    return character if character.isprintable() else entity[0]


def _with_plain_indents(lines: list[str]) -> list[str]:
    plain = str.maketrans("\xa0", " ", "\u200b")
    return [_ODD_INDENT.sub(lambda indent: indent[0].translate(plain), line) for line in lines]


_CLEANERS: dict[str, Cleaner] = {
    "removed line numbers from the code": _without_gutter,
    "turned HTML entities back into characters": _unescaped,
    "turned no-break spaces in indents into spaces": _with_plain_indents,
}


def _cleaned(parsed: ParsedReply, clean: Cleaner) -> ParsedReply:
    edits = [_cleaned_edit(edit, clean) for edit in parsed.edits]
    blocks = [_cleaned_block(block, clean) for block in parsed.code_blocks]
    return structs.replace(parsed, edits=edits, code_blocks=blocks)


def _cleaned_edit(edit: FileEdit, clean: Cleaner) -> FileEdit:
    return structs.replace(edit, hunks=[_cleaned_hunk(hunk, clean) for hunk in edit.hunks])


def _cleaned_hunk(hunk: ReplyHunk, clean: Cleaner) -> ReplyHunk:
    """Each mark's lines by themselves, since a model may number only those that it adds."""
    texts = {x: iter(clean([step.text for step in hunk.steps if step.mark == x])) for x in " +-"}
    return structs.replace(hunk, steps=[x._replace(text=next(texts[x.mark])) for x in hunk.steps])


def _cleaned_block(block: Block, clean: Cleaner) -> Block:
    texts = clean([line.text for line in block.lines])
    lines = [Line(line.number, text) for line, text in zip(block.lines, texts, strict=True)]
    return structs.replace(block, lines=lines)
