"""Takes end-of-text tokens and wrapping tags off the lines that they are stuck to."""

import re
from collections.abc import Iterator

from evallock.cpp.lexer import masked
from evallock.patches.edits import Line
from evallock.text.patterns import lazy_pattern

_SPECIAL = r"<[|\uff5c][\w▁ -]{1,40}[|\uff5c]>"
_SPECIAL += r"|<(?:end_of_turn|start_of_turn|eos|EOT|file_sep|seed:eos)>"
END_TOKEN = lazy_pattern(rf"{_SPECIAL}|(?:(?<=[;}}])|^)</s>", re.M)
_LAST_TOKEN = lazy_pattern(rf"(?:{_SPECIAL}|</s>|\[(?:EOS|/INST|end of text)\])\Z")
_WRAPPER = r"patch|diff|code|pre|answer|final_answer|solution|fix|output|response|result|cpp"
_OPENING = lazy_pattern(rf"(?:<(?:{_WRAPPER}|s)(?: [^<>]{{0,80}})?>)+", re.I)
_OPENING_ALONE = lazy_pattern(r"<([\w-]+)>\s*$")
_CLOSING = lazy_pattern(r"</([\w-]+)>\s*$")


def without_last_tokens(text: str) -> str:
    end = len(text.rstrip())
    while token := _LAST_TOKEN.search(text, max(0, end - 50), end):
        text = text[: token.start()]
        end = len(text.rstrip())
    return text


def before_end_token(completion: str) -> str:
    """For code that a model continued, which it is done with at its first such token."""
    completion = without_last_tokens(completion)
    tokens = END_TOKEN.finditer(masked(completion))
    end = next((x.start() for x in tokens if completion.find(";", 0, x.start()) >= 0), None)
    return completion[:end]


def with_markers_apart(lines: list[Line], source_lines: frozenset[str]) -> Iterator[Line]:
    """What follows a token, or is beside a tag, gets a line of its own with the same number."""
    tokens_are_data = any(map(END_TOKEN.search, source_lines))
    opened: set[str] = set()
    for number, text in lines:
        if "<" not in text:
            yield Line(number, text)
            continue
        for piece in [text] if tokens_are_data else _split_at_tokens(text):
            yield from (Line(number, each) for each in _split_at_tags(piece, opened))


def _split_at_tokens(text: str) -> list[str]:
    if not END_TOKEN.search(text):
        return [text]
    pieces, position = [], 0
    for token in END_TOKEN.finditer(masked(text)):
        if not (text.endswith("`", 0, token.start()) and text.startswith("`", token.end())):
            pieces.append(text[position : token.start()])
            position = token.end()
    return [piece for piece in (*pieces, text[position:]) if piece] or [""]


def _split_at_tags(text: str, opened: set[str]) -> list[str]:
    before: list[str] = []
    after: list[str] = []
    if opening := _OPENING.match(text) or _OPENING_ALONE.match(text):
        opened.update(re.findall(r"<([\w-]+)", opening[0]))
        before, text = [opening[0]], text[opening.end() :]
    while (closing := _CLOSING.search(text, max(0, len(text) - 80))) and closing[1] in opened:
        rest = text[: closing.start()]
        if not (_OPENING.match(f"<{closing[1]}>") or rest.endswith((";", "}", "```", "REPLACE"))):
            break
        opened.remove(closing[1])
        after, text = [closing[0], *after], rest
    return [*before, *filter(None, [text]), *after] or [""]
