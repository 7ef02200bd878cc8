"""Splits a chat reply into code fences and the text between them, leaving its reasoning out."""

import re
from collections.abc import Iterator

from evallock.patches.edits import Block, Line
from evallock.text.patterns import lazy_pattern

_TAGS = r"think|thinking|thought|thoughts|reasoning|reflection|scratchpad|analysis|seed:think"
_OPENING_TAG = lazy_pattern(rf"(?:^[ \t]*|(?<=[.!:>] ))[<\[]({_TAGS})[>\]]", re.I | re.M)
_CLOSING_TAG = lazy_pattern(
    rf"^[<\[]/(?:{_TAGS})[>\]]|[<\[]/(?:{_TAGS})[>\]][ \t]*$|<\|channel\|>final<\|message\|>",
    re.I | re.M,
)
_QUOTED_LINE = lazy_pattern(r"[-+]|\s*(?:/[/*]|\*\s)|.*//")
_FENCE = lazy_pattern(r"([ \t>]*)(?:```|~~~)")
_BARE_FENCE = lazy_pattern(r"[ \t>]*(?:```+|~~~+)\s*$")
_FENCE_AFTER_TEXT = lazy_pattern(r"\s*(?:[-*]|\d+[.)]|[A-Za-z][^`]*[:.]) ?(```+\w+)\s*$")
_DIFF_START = lazy_pattern(r"diff -|--- \S|Index: ")
_WRAPPERS = ("", "markdown", "md", "text")
_MAX_NESTING = 3

MAIL_START = lazy_pattern(r"(?:From|commit) [0-9a-f]{40,64}\b")


def without_reasoning(text: str) -> str:
    """The text with its reasoning blanked out, so that every line keeps its number."""
    if MAIL_START.match(text):
        return text
    kept, position = [], 0
    for opening in _OPENING_TAG.finditer(text):
        if opening.start() < position or _is_quoted(text, opening):
            continue
        closing = re.compile(rf"[<\[]/{opening[1]}[>\]]", re.I).search(text, opening.end())
        if not closing and not opening[0].endswith(">"):
            break  # "[Analysis]" is only a heading.
        end = closing.end() if closing else len(text)
        kept += [text[position : opening.start()], "\n" * text.count("\n", opening.start(), end)]
        position = end
    text = "".join(kept) + text[position:]
    # Some chat templates put the opening tag in the prompt.
    ends = [tag.end() for tag in _CLOSING_TAG.finditer(text) if not _is_quoted(text, tag)]
    return "\n" * text.count("\n", 0, ends[-1]) + text[ends[-1] :] if ends else text


def _is_quoted(text: str, tag: re.Match[str]) -> bool:
    before = text[max(0, tag.start() - 500) : tag.start()].rpartition("\n")[2]
    is_context = (before + tag[0]).startswith(" ") and _DIFF_START.match(text)
    return bool(is_context or _QUOTED_LINE.match(before))


def split_blocks(lines: list[Line], depth: int = 0) -> Iterator[Block]:
    position, lines = 0, lines if _is_plain(lines) else _with_last_fences_apart(lines)
    for start, end, info, markup in _fences(lines):
        before = lines[position:start]
        yield Block(before)
        closed = end - start > 1 and lines[end - 1].text.strip(" \t>").startswith(markup)
        inside = _dedent(lines[start + 1 : end - closed], lines[start].text)
        own_text = lines[start].text.partition(markup)[0].strip(" \t>-*")
        caption = own_text or next((x.text for x in reversed(before) if x.text.strip(" \t>")), "")
        block = Block(inside, fenced=True, closed=closed, info=info, caption=caption.strip())
        wraps = block.language in _WRAPPERS and any(x.text.startswith("```") for x in inside)
        if wraps and depth < _MAX_NESTING:
            yield from split_blocks(inside, depth + 1)
        else:
            yield block
        position = end
    yield Block(lines[position:])


def _with_last_fences_apart(lines: list[Line]) -> list[Line]:
    """A fence that closes at the end of a line of code gets a line of its own."""
    parted: list[Line] = []
    is_open, is_closed_later = False, _closed_later(lines)
    for (number, text), is_content in zip(lines, is_closed_later, strict=True):
        code = text.rstrip().removesuffix("```")
        if _FENCE.match(text) or _FENCE_AFTER_TEXT.match(text):
            is_open = not _BARE_FENCE.match(text) or not is_open
        elif is_open and not is_content and code != text.rstrip() and "`" not in code:
            parted.append(Line(number, code))
            text, is_open = "```", False
        parted.append(Line(number, text))
    return parted


def _closed_later(lines: list[Line]) -> list[bool]:
    """For each line, whether the next fence is one that could close a block."""
    answers, answer = [], False
    for _, text in reversed(lines):
        answers.append(answer)
        answer = bool(_BARE_FENCE.match(text)) if _FENCE.match(text) else answer
    return answers[::-1]


def _fences(lines: list[Line]) -> list[tuple[int, int, str, str]]:
    if _is_plain(lines):
        return []
    from markdown_it import MarkdownIt

    # With no rule for lists, HTML or indented code, a fence counts however it is indented.
    parser = MarkdownIt("zero").enable(["fence", "blockquote"]).disable("inline")
    return [
        (token.map[0], token.map[1], token.info.strip(), token.markup)
        for token in parser.parse("".join(f"{text}\n" for text in _as_markdown(lines)))
        if token.type == "fence" and token.map
    ]


def _is_plain(lines: list[Line]) -> bool:
    first = next((line.text for line in lines if line.text), "")
    if MAIL_START.match(first):
        return True
    if _DIFF_START.match(first):
        return not any(line.text.startswith(("```", "~~~")) for line in lines)
    return not any("```" in line.text or "~~~" in line.text for line in lines)


def _as_markdown(lines: list[Line]) -> Iterator[str]:
    """The lines, with fences where their writer meant them."""
    margin, in_diff = "", False
    for _, text in lines:
        if glued := _FENCE_AFTER_TEXT.match(text):
            text = glued[1]
        if fence := _FENCE.match(text):
            if in_diff and fence[1] == margin + " ":
                text = "a context line"
            else:
                margin, in_diff = fence[1], False
        in_diff = in_diff or text.startswith("@@", len(margin))
        yield text.replace("\r", " ")


def _dedent(lines: list[Line], opening: str) -> list[Line]:
    """Drop as much of the fence's own margin as all of its lines share."""
    margin = opening[: len(opening) - len(opening.lstrip(" \t>"))]
    for _, text in lines:
        while text.strip(" \t>") and not text.startswith(margin):
            margin = margin[:-1]
    return [Line(number, text[len(margin) :]) for number, text in lines]
