"""Tells a whole C++ file from an excerpt, by what it defines."""

import re
from functools import cached_property

from evallock.cpp import lexer
from evallock.cpp.syntax import Declaration, declarations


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
    def declarations(self) -> list[Declaration]:
        return declarations(self.text)

    @cached_property
    def declared(self) -> set[str]:
        """Its types, and its functions, each marked as defined or only declared."""
        marks = {"type": "", "function": "{", "prototype": ";"}
        found = (each for each in self.declarations if each.kind in marks)
        return {each.short_name + marks[each.kind] for each in found}

    def fraction_of(self, source: "Outline") -> float:
        """How much of a source this text has its own version of."""
        if source.declared:
            return len(source.declared & self.declared) / len(source.declared)
        names = {token for token in source.code if token.isidentifier()}
        return len(names.intersection(self.code)) / len(names) if names else 0.0

    def quotes(self, source: "Outline") -> bool:
        """A complete version that only drops or moves lines is an edit, and no quote."""
        is_verbatim = " ".join(self.code) in " ".join(source.code)
        is_excerpt = self.code_lines <= source.code_lines and self.fraction_of(source) < 1
        return is_verbatim or is_excerpt
