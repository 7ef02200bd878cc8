"""Tells a whole C++ file from an excerpt, by what it defines and by what it says it leaves out."""

import re
from functools import cached_property

from evallock.cpp import lexer
from evallock.cpp.syntax import declarations
from evallock.text import line_at

_PARTS = r"(?:code|file|class|implementation|methods?|functions?|members|includes|definitions)"
_ELISION = re.compile(
    rf"""^\W*(?:\.\.\.|…)
    | \b(?:rest|remainder)\ of\ (?:the\ |your\ )?(?:\w+\ )?{_PARTS}\W*
        (?:$|is|are|remains?|stays?|unchanged|as\ |here|goes|omitted|same)
    | ^\W*(?:the\ )?(?:rest|everything\ else)\ (?:\w+\ ){{0,2}}(?:unchanged|same|omitted|before)
    | ^\W*(?:keep\ |all\ |the\ |your\ )*(?:other|remaining|existing|previous)\ (?:\w+\ )?{_PARTS}\W*
        (?:$|(?:\w+\ ){{0,2}}(?:unchanged|same|here|omitted|before))
    | \bfor\ brevity""",
    re.I | re.X,
)
_MAYBE_ELISION = re.compile(
    r"\b(?:unchanged|omitted|as before|same as|the same|no changes?)\b", re.I
)


class Outline:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def code(self) -> list[str]:
        return [token[0] for token in lexer.tokens(self.text)]

    @cached_property
    def has_directives(self) -> bool:
        return bool(re.search(r"^[ \t]*#[ \t]*(?:include|pragma|ifndef)", self.text, re.M))

    @cached_property
    def code_lines(self) -> set[str]:
        return {"".join(Outline(line).code) for line in self.text.split("\n")} - {""}

    @cached_property
    def declared(self) -> set[str]:
        """Its types, and its functions, each marked as defined or only declared."""
        marks = {"type": "", "function": "{", "prototype": ";"}
        found = (each for each in declarations(self.text) if each.kind in marks)
        return {each.name.rpartition("::")[2] + marks[each.kind] for each in found}

    def fraction_of(self, source: "Outline") -> float:
        """How much of a source this text has its own version of."""
        if source.declared:
            return len(source.declared & self.declared) / len(source.declared)
        names = {token for token in source.code if token.isidentifier()}
        return len(names.intersection(self.code)) / len(names) if names else 0.0

    def quotes(self, source: "Outline") -> bool:
        """A complete version that only drops or moves lines is an edit, and no quote."""
        is_verbatim = " ".join(self.code) in " ".join(source.code)
        return is_verbatim or (
            self.code_lines <= source.code_lines and self.fraction_of(source) < 1
        )

    def elision(self, source: "Outline") -> int | None:
        """The line of a remark such as `// rest unchanged` that stands in for code."""
        found = list(lexer.TOKEN.finditer(self.text))
        lacks_something = self.fraction_of(source) < 1
        for index, token in enumerate(found):
            if token.lastgroup != "comment" or token[0] in source.text:
                continue
            remark = token[0][:300].strip("/* \t\n")
            ends_body = (
                index > 0 and found[index - 1][0] == "{" and _text_at(found, index + 1) == "}"
            )
            is_suspect = lacks_something or ends_body
            if _ELISION.search(remark) or (is_suspect and _MAYBE_ELISION.search(remark)):
                return line_at(self.text, token.start())
        dots = re.search(r"(?m)^[ \t]*(?:\.\.\.|…)[ \t]*$|\{ ?(?:\.\.\.|…) ?\}", self.text)
        return line_at(self.text, dots.start()) if dots and dots[0] not in source.text else None


def _text_at(found: list[re.Match[str]], index: int) -> str:
    return found[index][0] if index < len(found) else ""
