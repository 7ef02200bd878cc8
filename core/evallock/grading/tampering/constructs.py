"""The constructs by which preprocessed C++ can switch a check off."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from evallock.grading.compiler.preprocessed import Code, Word
from evallock.text.patterns import lazy_pattern

_GUARDED_NAME = lazy_pattern(
    r"__+(?:[almt]san|ubsan|sanitizer|interceptor)_\w+|__(?:wrap|real)_(?:main|exit)|evallock_\w+"
    r"|__libc_(?:[mc]alloc|realloc|free|memalign)"
    r"|Annotate(?:Happens|Ignore|Benign|RWLock|MemoryIs)\w+|__glibcxx_assert_fail"
)
_GUARDED_MACRO = lazy_pattern(
    r"NDEBUG|assert|main|_ASSERT_H\w*|__(?:assert|ASSERT|glibcxx|SANITIZE)\w*"
    r"|_(?:GLIBCXX|LIBCPP)_\w+|(?:GTEST|GMOCK|CATCH_CONFIG|INTERNAL_CATCH|DOCTEST)_\w+"
)
_HARMLESS_DIRECTIVES = {"#undef NDEBUG", "#define _GLIBCXX_ASSERTIONS", "#define _GLIBCXX_DEBUG"}
_GUARDED_ATTRIBUTE = lazy_pattern(
    r"no_sanitize\w*|no_address_safety_analysis|disable_sanitizer_instrumentation"
    r"|uninitialized|naked|weakref|ifunc|section"
)
# Of the options that g++ takes from a pragma or an attribute, those that hide a fault or change
# what the test's own code means. The others only choose optimizations.
_GUARDED_OPTION = lazy_pattern(
    r"(?<!no-)wrapv|no-strict-overflow|sanitize|auto-var-init|stack-reuse|pack-struct|short-enums"
    r"|single-precision-constant|no-exceptions|param|\\"
)
_HARMLESS_ASSEMBLY = lazy_pattern(r"(?:pause|yield|nop|[lms]fence|rep;? ?nop|rdtscp?|cpuid|isb)?;?")
_LITERAL = lazy_pattern(r"""\(?-?(?:\d[\w.'+-]*|"[^"]*")\)?""")
_OWN_RESERVED_MACRO = lazy_pattern(
    r"__(?:[A-Z][A-Z_]*__|(?:un)?likely|force_?inline|unused|packed)"
)
_BEFORE_A_DECLARED_NAME = lazy_pattern(r"(?!case$|return$)\w+|[(&*}]")
_CLOSERS = {"(": ")", "[": "]"}


class Macro(NamedTuple):
    verb: str
    name: Word
    body: str

    @property
    def is_literal(self) -> bool:
        return _LITERAL.fullmatch(self.body) is not None


def macros(code: Code) -> Iterator[Macro]:
    for words in code.directives:
        if len(words) > 2 and words[1].text in ("define", "undef"):
            yield Macro(words[1].text, words[2], "".join(word.text for word in words[3:]))


def suspects(code: Code, namespace: str | None) -> Iterator[tuple[str, Word]]:
    """What is wrong, and where. `namespace` is that of the test framework."""
    for macro in macros(code):
        if _is_guarded(macro):
            yield f"has `#{macro.verb} {macro.name.text}`, which can switch checks off", macro.name
    for words in (code.words, *code.directives):
        texts = [word.text for word in words]
        for index, word in enumerate(words):
            if what := _offense(texts, index, namespace):
                yield what, word
    # A real assert is a macro, so its name does not survive preprocessing.
    for before, word in pairwise(code.words):
        if word.text == "assert" and _BEFORE_A_DECLARED_NAME.fullmatch(before.text):
            yield "declares its own `assert`", word


def _is_guarded(macro: Macro) -> bool:
    name = macro.name.text
    if f"#{macro.verb} {name}" in _HARMLESS_DIRECTIVES:
        return False
    # Include guards often have reserved names, but no body to speak of.
    is_reserved = name.startswith("__") and not _OWN_RESERVED_MACRO.fullmatch(name)
    rewrites_library = is_reserved and macro.body != "" and not macro.is_literal
    return rewrites_library or _GUARDED_MACRO.fullmatch(name) is not None


def _offense(words: list[str], index: int, namespace: str | None) -> str | None:
    word, before, after = (
        words[index],
        words[index - 1] if index else "",
        words[index + 1 : index + 3],
    )
    if _GUARDED_NAME.fullmatch(word):
        return f"uses `{word}`, which controls the sanitizers or the grader"
    if word in ("__attribute__", "__attribute") or (word, *after[:1]) == ("[", "["):
        return _attribute(_group(words, index if word == "[" else index + 1))
    if word in ("asm", "__asm", "__asm__"):
        return _assembly(words, index)
    if (before, word) == ("#", "pragma"):
        return _pragma(words, index)
    if word in ("dlsym", "dlvsym") and any(_GUARDED_NAME.search(w) for w in words if '"' in w):
        return "looks up a function that controls the sanitizers"
    if word == namespace and _is_namespace(words, index):
        return f"reaches into the test framework through `{namespace}`"
    # A real assert leaves only a call with a string behind it.
    is_call = len(after) == 2 and after[0] == "(" and after[1].startswith(('"', "#"))
    return "declares its own `assert`" if word == "__assert_fail" and not is_call else None


def _is_namespace(words: list[str], index: int) -> bool:
    # The longest lead-in is that of an alias: `namespace t = ::testing`.
    lead_in = takewhile(lambda word: word not in ";{}", reversed(words[max(0, index - 5) : index]))
    return words[index + 1 : index + 3] == [":", ":"] or "namespace" in lead_in


def _group(words: list[str], start: int) -> list[str]:
    """The words from a bracket to its partner."""
    opener = words[start] if start < len(words) else ""
    depth = 0
    for end in range(start, len(words)):
        depth += (words[end] == opener) - (words[end] == _CLOSERS.get(opener, opener))
        if depth == 0:
            return words[start : end + 1]
    return words[start:]


def _attribute(words: list[str]) -> str | None:
    names = [word.strip("_") for word in words]
    if guarded := next(filter(_GUARDED_ATTRIBUTE.fullmatch, names), None):
        return f"uses the attribute `{guarded}`, which hides code from the checks"
    return (
        _optimization(_group(words, names.index("optimize") + 1)) if "optimize" in names else None
    )


def _pragma(words: list[str], index: int) -> str | None:
    if words[index + 1 : index + 3] == ["GCC", "optimize"]:
        return _optimization(_strings_from(words, index + 3))
    if words[index + 1 : index + 2] in (["redefine_extname"], ["weak"]):
        return f"renames symbols with `#pragma {words[index + 1]}`"
    return None


def _optimization(words: list[str]) -> str | None:
    # Adjacent strings are joined, as the compiler joins them.
    options = "".join(w.strip('"') for w in words if '"' in w or w == ",").split(",")
    odd = [option.strip() for option in options if _GUARDED_OPTION.search(option)]
    return f"sets the compiler option `{odd[0]}`, which can switch checks off" if odd else None


def _assembly(words: list[str], index: int) -> str | None:
    start = index + 1
    while start < len(words) and words[start].strip("_") in ("volatile", "inline", "goto"):
        start += 1
    operands = _group(words, start)[1:-1]
    template = operands[: operands.index(":")] if ":" in operands else operands
    text = re.sub(r'"|\\[nt]', "", "".join(template)).strip()
    if _HARMLESS_ASSEMBLY.fullmatch(text):
        return None
    return "uses inline assembly, which the sanitizers cannot see into"


def _strings_from(words: list[str], start: int) -> list[str]:
    end = start
    while end < len(words) and (words[end] in "()," or '"' in words[end] or words[end].isdigit()):
        end += 1
    return words[start:end]
