"""Finds the file that a code block is said to be."""

import re
from typing import NamedTuple

from evallock.patches.edits import Block
from evallock.text.patterns import lazy_pattern

# Only known suffixes, or `queue.size` would be a file.
_SUFFIX = r"\.(?:[ch](?:pp|xx|\+\+)?|cc|hh|in[lc]?|[it]pp|def|txt|cmake|json|toml|tmpl|md|sh|py)\b"
_PATH = rf"(?:[\w./\\+-]*[\w+-]{_SUFFIX}|(?:include|src|tests?)/[\w/-]*\w|Makefile)"
_SPACED_PATH = rf"[\w./-][\w./\x20-]*{_SUFFIX}"
_ALONE = lazy_pattern(
    rf"""(?://+|/\*+|[\s#>*=<\['-]|\d+[.)]\s)*+
    (?:(?:(?:updated|new|fixed|corrected|modified|full|complete)\ )?
       (?:file(?:\ ?name|path)?|path)\b[\s:=*]*)?
    (?:[`"](?P<spaced>{_SPACED_PATH})[`"]|[`"]?(?P<path>{_PATH}))
    [\s:*`"'>\]/=-]*(?:\([^()]*\)[\s:*]*)?""",
    re.I | re.X,
)
_MENTION = lazy_pattern(rf"`({_SPACED_PATH})`|(?<![\w./\\+-])([\w./-]*\w\.[ch](?:pp|xx|c|h)?)\b")
_DIRECTIVE = lazy_pattern(
    r"\b(?:replace|update|create|change|modify|overwrite|rewrite|add \w+(?: \w+)? to"
    r"|updated|new|fixed|corrected|modified)"
    r"(?: (?:the|your|file|whole|entire|header|(?:contents?|version) of))* [`*]*$",
    re.I,
)
_INSTRUCTION = lazy_pattern(
    r"\b(?:replace|update|create|change|modif|add|new|fixed|corrected)", re.I
)
_NOT_AN_EDIT = lazy_pattern(
    r"\b(?:unchanged|no changes?|for reference|example|optional(?:ly)?|you (?:can|could|may|might)"
    r"|original|before|current)\b(?![./_])",
    re.I,
)
_IN_INFO = lazy_pattern(rf"""(?:^|[\s:=])(?:"({_SPACED_PATH})"|'?({_PATH})'?)(?:\s|$)""")
_MAX_CAPTION = 400


class Caption(NamedTuple):
    path: str | None = None
    # Whether the block is given as that file, and does not just follow a mention of it.
    is_explicit: bool = False
    # Whether the reader is told to put it there.
    is_instruction: bool = False


def path_alone(text: str) -> str | None:
    """The path on a line that holds nothing else but decoration."""
    text = text.strip()
    if len(text) > _MAX_CAPTION:
        return None
    if match := _ALONE.fullmatch(text):
        return match["spaced"] or match["path"]
    bare = text.strip("#*: ")
    return bare if re.fullmatch(rf"[\w.-]+/{_SPACED_PATH}", bare) else None


def is_aside(caption: str) -> bool:
    """Whether a block is shown as old code, an example or an option."""
    return bool(_NOT_AN_EDIT.search(caption[-_MAX_CAPTION:]))


def caption_of(block: Block) -> Caption:
    if block.path:
        return Caption(block.path, is_explicit=True, is_instruction=True)
    caption = block.caption[-_MAX_CAPTION:]
    is_explicit = not is_aside(caption)
    if named := _IN_INFO.search(block.info[:_MAX_CAPTION]):
        return Caption(named[1] or named[2], is_explicit)
    first = block.lines[0].text if block.lines else ""
    if path := path_alone(caption) or path_alone(first):
        return Caption(path, is_explicit, is_instruction=bool(_INSTRUCTION.search(caption)))
    mentions = list(_MENTION.finditer(caption))
    for mention in mentions:
        if _DIRECTIVE.search(caption[: mention.start()]):
            return Caption(mention[1] or mention[2], is_explicit, is_instruction=True)
    return Caption(mentions[0][1] or mentions[0][2]) if len(mentions) == 1 else Caption()
