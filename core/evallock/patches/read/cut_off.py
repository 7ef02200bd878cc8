"""Tells a hunk that stops in the middle from one that is only miscounted."""

import re

from evallock.cpp.lexer import masked
from evallock.patches.edits import ReplyHunk
from evallock.text.patterns import lazy_pattern

CUT_OFF = "The reply stops in the middle of an edit. Was it cut off by a token limit?"

_FINISHED = lazy_pattern(r"""[;{}]$|^#\s*(?:include\s*[<"].*[>"]|endif|else|pragma once)$""")
_MAY_END_A_LINE = lazy_pattern(r"^$|^#|^(?:case .*|\w+):$|(?:,|\belse|\\)$")
_HEAD = lazy_pattern(r"(?:\} *)?(?:else +)?(?:if|for|while|switch|catch|[A-Z][A-Z_\d]+)\b.*\)$")
_OPENERS = ("diff --git ", "--- a/", "+++ b/", "@@ -", "<<<<<<< SEARCH", "*** Update File:", "```")


def stops_in_added_lines(hunk: ReplyHunk, *, is_short: bool, lacks_newline: bool) -> bool:
    """For the last hunk of a block. `is_short` is for fewer new lines than its header counts."""
    if not hunk.steps or hunk.steps[-1].mark != "+" or hunk.final_newline is not None:
        return False
    added, removed, old = (masked(_text(hunk, marks)) for marks in ("+", "-", " -"))
    last = added.rpartition("\n")[2].strip()
    if _FINISHED.search(last):
        return not hunk.counts_hold and _opens_more(added, removed, "{", "}")
    if lacks_newline and (is_short or (removed.strip() and not _text(hunk, "+").strip())):
        return True
    if not re.search(r"(?m);\s*$", f"{old}\n{added}"):
        return False  # It may not be C++.
    if _opens_more(added, removed, "([", ")]"):
        return True
    signs = (lacks_newline, bool(removed), not hunk.counts_hold)
    ends_a_line = _MAY_END_A_LINE.search(last) or (_HEAD.match(last) and not is_short)
    is_doubtful = is_short or sum(signs) > 1
    return is_doubtful and not ends_a_line and old.rstrip().endswith((";", "{", "}"))


def starts_another_edit(last_line: str) -> bool:
    """Whether the line that a reply stops in is the beginning of a header."""
    is_rule_or_fence = last_line in ("---", "```", "***")
    is_start = any(x.startswith(last_line) or last_line.startswith(x) for x in _OPENERS)
    return bool(last_line) and is_start and not is_rule_or_fence


def _text(hunk: ReplyHunk, marks: str) -> str:
    return "\n".join(step.text for step in hunk.steps if step.mark in marks)


def _opens_more(added: str, removed: str, opening: str, closing: str) -> bool:
    new, old = (sum(map(x.count, opening)) - sum(map(x.count, closing)) for x in (added, removed))
    return new > max(old, 0)
