"""Whether a text gives a name or an exact text, or only happens to use the same words."""

import re
from collections.abc import Iterator

from evallock.text.patterns import lazy_pattern

# Up to three words that English could have. `ncr`, `utf8` and `toLower` are no such words.
_WORD = r"(?=[a-z]*[aeiouy])(?![^aeiouy\W]{4}|[a-z]*[^aeiouy\W]{6})[a-z]+"
_EVERYDAY = lazy_pattern(rf"(?i:{_WORD}(?: {_WORD}){{0,2}})")
_CODE = lazy_pattern(
    r"""(?msx) ^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z) | <(code|pre|tt)>.*?</\2>
    | ^[^\n]*(?:[{}]|\)[ \w]*;)[ \t\r]*$ | ^(?:[ ]{4}|\t)[^\n]*[;,][ \t\r]*$(?<![a-z],)"""
)
_COMMENT = lazy_pattern(r'(?s)("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/')
_QUOTED = lazy_pattern(r"""(`+)[^`]+\1|"[^"]*"|“[^”]*”|(?<!\w)'[^'\n]*'(?!\w)|(\*+)\w+\2""")
_CALLED = r"(?:function|method|member|field|constant|macro|overload|accessor|getter|setter)s?"
_KIND = rf"(?:{_CALLED}|(?:class|struct|type|enum|enumerator|namespace|option|flag|message)s?)"
_LIST = r"(?:\w+(?:\(\))?(?:,|,?\s+and|,?\s+or)\s+)*"
_NAMED_BEFORE = lazy_pattern(rf"(?i)(?:\w\.|::|->|--|#define\s+|\b(?:called|named)\s+{_LIST})\Z")
_NAMED_AFTER = lazy_pattern(rf"\((?!s\))|<\w|::|(?:(?:,|,?\s+and|,?\s+or)\s+\w+)*\s+{_CALLED}\b")
# "Add size to Pool" names it, and "Add size checks" does not.
_ASKED_BEFORE = lazy_pattern(
    rf"(?i)\b(?:add|implement|provide|define|expose|{_KIND}):?\s+{_LIST}\Z"
)
_ASKED_AFTER = lazy_pattern(
    r"\s*(?:[.,:;(]|\Z)|\s+(?:and|to|that|which|so|for|with|is|must|should|returns?)\b"
)
_SENTENCE_START = lazy_pattern(r"(?:\A|[.!?:]\s|\n\s*\n|(?:\A|\n)\s*(?:[-*>]|#+)\s)\s*\Z")
_SUBJECT = lazy_pattern(r"\s+(?:should|must|returns|takes|gives)\b")
_AROUND = 120


def has_whole(text: str, words: str) -> bool:
    """A line may be wrapped inside them."""
    return next(_places(text, words), None) is not None


def gives(text: str, need: str) -> bool:
    """Everyday words, such as `size` or `not found`, must stand as code, a quotation or a name."""
    if not has_whole(text, need):
        return False
    if not _EVERYDAY.fullmatch(need) or not need[1:].islower():
        return True
    code = "\n".join(found[0] for found in _CODE.finditer(text))
    quoted = "\n".join(found[0] for found in _QUOTED.finditer(_CODE.sub(_comments, text)))
    marked = _COMMENT.sub(r"\1", code) + "\n" + quoted
    return has_whole(marked, need) or any(map(_reads_as_a_name, _places(text, need)))


def _comments(code: re.Match[str]) -> str:
    return "\n".join(x[0] for x in _COMMENT.finditer(code[0]) if not x[1])


def _places(text: str, words: str) -> Iterator[re.Match[str]]:
    if words.split()[:1] and words.split()[0] not in text:
        return iter(())
    start, end = (r"\b" * bool(re.match(r"\w", edge)) for edge in (words[:1], words[-1:]))
    return re.finditer(start + r"\s+".join(map(re.escape, words.split())) + end, text)


def _reads_as_a_name(found: re.Match[str]) -> bool:
    text, (start, end) = found.string, found.span()
    before, after = text[max(start - _AROUND, 0) : start], text[end : end + _AROUND]
    if _NAMED_BEFORE.search(before) or _NAMED_AFTER.match(after):
        return True
    if _ASKED_BEFORE.search(before) and _ASKED_AFTER.match(after):
        return True
    # Only a name has a capital inside a sentence, or none at the start of one.
    if found[0].islower():
        return bool(_SUBJECT.match(after) and _SENTENCE_START.search(before))
    return not _SENTENCE_START.search(before)
