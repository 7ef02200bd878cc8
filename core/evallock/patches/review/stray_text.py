"""Refuses a C++ file in which the reply left text that cannot be code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evallock.cpp.lexer import masked
from evallock.patches.apply.drafts import FileDraft
from evallock.patches.edits import BadPatch
from evallock.patches.read.end_markers import END_TOKEN
from evallock.text.patterns import lazy_pattern

_ENTITY = lazy_pattern(r"&(lt|gt|amp|quot|apos|nbsp|#\d+|#x[\da-fA-F]+);")
_NUMBER = r"^\s*(?:\d+(?:\s*[|:│→]|[.)-]?\s(?![<>=!]))|\[ *\d+\]\s+\w|Line \d+:)"
_PROSE = lazy_pattern(r"^(?:[\w']+,? ){3}[^;{}=<]*\w[.!]\s*$|[。\uff0c\uff1a]")
# Spaces, quotes, dashes, arrows, mathematical signs, and the punctuation of East Asian scripts.
_TYPOGRAPHIC = (
    "\xa0\xd7\u2000-\u200b\u2010-\u2025\u2190-\u22ff\u3000-\u3011\uff01-\uff0f\uff1a-\uff1f"
)
_STATEMENT_ENDS = (";", "{", "}", "")
_DIRECTIVES = "include|import|define|undef|if|el|endif|pragma|error|warning|line|embed|ident"


class _Kind(NamedTuple):
    what: str
    pattern: re.Pattern[str]
    # How the code before it must end, where that matters. The start of the file is "".
    after: tuple[str, ...] | None = None


_ANYWHERE = (
    _Kind("an end-of-text token", END_TOKEN),
    _Kind("a closing tag", lazy_pattern(r"</[A-Za-z][\w-]*>")),
    _Kind("an HTML entity", _ENTITY),
    _Kind("a tag or a note", lazy_pattern(r";\s*(?:<[A-Za-z|-]|\*\*\s*$|\[/?[A-Z_ ]{3,}\]\s*$)")),
    _Kind("an escape", lazy_pattern(r"\\(?:[nt\"_*<>#&\[\]]|u00[0-7])")),
    _Kind("a typographic character", lazy_pattern(f"[{_TYPOGRAPHIC}]")),
    _Kind("an end mark", lazy_pattern(r"^(?:EOF|\[/?[A-Za-z_ ]{3,}\])\s*$"), (";", "}")),
    _Kind("a line number", lazy_pattern(rf"{_NUMBER}|^\s*\d+$"), (";", "}", ")")),
    _Kind("a line number", lazy_pattern(_NUMBER + r"(?:\s*#|[^}]*[;{]\s*$)"), ("{", "")),
)
# In a diff, a mark says of each line that it is code. Elsewhere, that was only our reading.
_IN_UNMARKED_CODE = (
    _Kind("Markdown", lazy_pattern(rf"`|^\s*#+ (?! *(?:{_DIRECTIVES}|\d|$))")),
    _Kind("YAML", lazy_pattern(r"^\s*\w+: [|>][-+]?\s*$")),
    _Kind("a conflict marker", lazy_pattern(r"^\s*(?:<{7}|={7}|>{7} ?[A-Za-z]*\s*$)")),
    _Kind("a diff's mark", lazy_pattern(r"^(?:@@|[-+](?:\s.*[;{}]\s*$|#))"), _STATEMENT_ENDS),
    _Kind("an ellipsis", lazy_pattern(r"^\s*(?:\.\.\.|…)\s*$"), _STATEMENT_ENDS),
    _Kind("an ellipsis", lazy_pattern(r"\{ ?(?:\.\.\.|…) ?\}")),
    _Kind("prose", _PROSE, _STATEMENT_ENDS),
)


def check_for_stray_text(path: str, old: str, draft: FileDraft, *, is_diff: bool) -> None:
    kinds = _ANYWHERE if is_diff else (*_ANYWHERE, *_IN_UNMARKED_CODE)
    old_lines = set(old.split("\n"))
    suspects = {
        row
        for row, (text, origin) in enumerate(draft.rows)
        if origin and text not in old_lines and _may_be_stray(text, kinds)
    }
    if not suspects:
        return
    code = masked(draft.text)
    # `p = &amp;` takes the address of a variable, if there is one of that name.
    names = set(re.findall(r"\w+", _ENTITY.sub("", code)))
    for row, line, before in _compiled_lines(code):
        for kind in kinds if row in suspects else ():
            found = kind.pattern.finditer(line)
            is_found = any(kind.pattern is not _ENTITY or x[1] not in names for x in found)
            if is_found and (kind.after is None or before in kind.after):
                text, origin = draft.rows[row]
                message = f"The reply puts {kind.what} into the code of {path}."
                raise BadPatch(f"{message}\n  {text.strip()[:200]}", origin)


def _may_be_stray(text: str, kinds: tuple[_Kind, ...]) -> bool:
    """A first look, so that most files need not be lexed."""
    return any(kind.pattern.search(each) for each in {text, masked(text)} for kind in kinds)


def _compiled_lines(code: str) -> Iterator[tuple[int, str, str]]:
    """Each row outside macros and `#if 0`, with the last character of the code before it."""
    before, skipped, is_continued = "", 0, False
    for row, line in enumerate(code.split("\n")):
        words = line.strip()
        directive = "".join(words.split()) if words.startswith("#") else ""
        if skipped or directive == "#if0":
            skipped += directive.startswith("#if") - directive.startswith("#endif")
        elif not is_continued and not directive.startswith(("#error", "#warning", "#pragma")):
            yield row, line, before
            before = before if directive else words[-1:] or before
        is_continued = words.endswith("\\")
