"""Refuses a reply that asks for more than was applied, in a code block that is only a snippet."""

import re
from functools import cached_property

from evallock.cpp.lexer import masked
from evallock.cpp.syntax import declarations
from evallock.patches.apply.outlines import Outline
from evallock.patches.edits import BadPatch, Block, without_spaces
from evallock.patches.read.captions import caption_of, is_aside
from evallock.patches.read.cleaning import has_gutter
from evallock.text.patterns import lazy_pattern

_CPP = ("", "c", "cpp", "c++", "cxx", "cc", "h", "hpp")
_INSTRUCTION = lazy_pattern(
    r"""(?:^[\W\d]*|[.,:;]\ +|\b(?:also|then|and|now|finally|please|to|should|must)\ )
        (?:add|insert|put|replace|change|update|declare|define|include|append|modify|rewrite)\b
    |^\W*(?:with|to|becomes|after)\W*$|添加|替换|改为|修改为|追加""",
    re.I | re.X,
)
_ABOUT_USE = lazy_pattern(r"\b(?:tests?|usage|verify|try|demo|if you|alternative\w*|or)\b", re.I)
_NOT_A_TYPE = ("return", "else", "case", "throw", "new", "delete", "co_return")


def is_cpp(block: Block) -> bool:
    return block.language in _CPP


def is_about_use(caption: str) -> bool:
    return bool(_ABOUT_USE.search(caption[-400:]))


class Leftovers:
    def __init__(self, old: list[str], new: list[str], written: list[str]) -> None:
        """The sources before and after, and the lines of them that the reply gave."""
        self._old, self._new = Outline("\n".join(old)), Outline("\n".join(new))
        self._written = Outline("\n".join(written))

    def check(self, block: Block) -> None:
        if not block.fenced or not is_cpp(block) or is_aside(block.caption):
            return
        lines = [line.text for line in block.lines]
        if has_gutter(lines):
            raise BadPatch("This code block has line numbers in it.", block.lines[0].number)
        snippet = Outline("\n".join(lines))
        if "main{" in snippet.declared or self._is_known(snippet):
            return
        caption = block.caption[-400:]
        is_asked = _INSTRUCTION.search(caption) or caption_of(block).is_instruction
        says_more = not _names(snippet) <= _names(self._written)
        is_edit = (is_asked and says_more) or self._redefines(snippet)
        if (is_edit and not is_about_use(caption)) or self._supplies_a_name(snippet):
            raise BadPatch(
                "This code block looks like a further edit, but does not say exactly where it "
                "goes. The reply must give a diff, a SEARCH/REPLACE block or the whole file.",
                block.lines[0].number,
            )

    def _is_known(self, snippet: Outline) -> bool:
        """Whether the sources hold it, before or after."""
        lines = {line for line in snippet.code_lines if line.strip(".…")}
        lines -= self._old.code_lines | self._new.code_lines
        return all(line.rstrip(";") in self._all_code for line in lines)

    @cached_property
    def _all_code(self) -> str:
        return "".join(self._old.code + self._new.code)

    def _redefines(self, snippet: Outline) -> bool:
        """Whether it is a new version of a function that the edits left as it was."""
        if "..." in masked(snippet.text):
            return False
        old, new = _functions(self._old), _functions(self._new)
        return any(name in old and old[name] == new.get(name) for name in _functions(snippet))

    def _supplies_a_name(self, snippet: Outline) -> bool:
        """Whether it declares something that the edits use, and that nothing else declares."""
        names = {each.short_name for each in declarations(snippet.text)}
        missing = (names & _names(self._written)) - _names(self._old)
        for before, word in zip(self._new.code, self._new.code[1:], strict=False):
            if (before.isidentifier() and before not in _NOT_A_TYPE) or before in (">", "&", "*"):
                missing.discard(word)
        return bool(missing - {x.short_name for x in self._new.declarations})


def _names(outline: Outline) -> set[str]:
    return {token for token in outline.code if token[0].isalnum() or token[0] == "_"}


def _functions(outline: Outline) -> dict[str, list[str]]:
    """The text of each overload, by name."""
    found: dict[str, list[str]] = {}
    for each in outline.declarations:
        if each.kind == "function":
            text = without_spaces(outline.text[each.start : each.end])
            found.setdefault(each.short_name, []).append(text)
    return found
