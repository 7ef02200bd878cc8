"""Code that disarms assertions or sanitizers.

This reads preprocessed tokens and object symbols. So a comment, a string or a disabled block may
say anything, and no macro or token pasting can hide what is really compiled.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from itertools import pairwise

from msgspec import Struct

from evallock.cpp.lexer import tokens
from evallock.grading.compiler.preprocessed import Code
from evallock.grading.tampering.constructs import Macro, macros, suspects
from evallock.text import line_at
from evallock.text.patterns import lazy_pattern

_GUARDED_SYMBOL = lazy_pattern(
    r"malloc|calloc|realloc|free|aligned_alloc|posix_memalign|memalign|abort|raise|syscall"
    r"|exit|_exit|_Exit|getenv|snprintf|__assert\w*|__cxa_(?:atexit|finalize|throw)"
    r"|__libc_start_main|pthread_create|memcmp|bcmp|strn?cmp|fabs"
    r"|(?P<new>_Z(?:n[wa][mj]|d[la]Pv[mj]?)(?:St11align_val_t|RKSt9nothrow_t)*)"
)
_DEFINITION = lazy_pattern(r"#\s*define\s+([\w$]+)")


class Tampering(Struct, frozen=True):
    what: str
    path: str
    line: int | None = None


def forged_positions(path: str, before: str, after: str) -> Tampering | None:
    """A compiler's own line marker could pass code off as a system header's. #line cannot."""
    added = _line_directives(after)[len(_line_directives(before)) :]
    return Tampering("uses a line marker to disguise its code", path, added[0]) if added else None


def in_code(code: Code, original: Callable[[], Code], namespace: str | None) -> Tampering | None:
    """The first suspect construct beyond those that the unpatched code has too."""
    found = list(suspects(code, namespace))
    allowed = Counter(what for what, _ in suspects(original(), namespace)) if found else Counter()
    for what, word in found:
        allowed[what] -= 1
        if allowed[what] < 0:
            return Tampering(what, word.path, word.line)
    return None


def new_macros(code: Code, own_texts: Callable[[], Iterable[str]]) -> list[Macro]:
    """The last word on each macro that the case's own sources do not define."""
    last = {macro.name.text: macro for macro in macros(code)}
    own = {name for text in own_texts() for name in _DEFINITION.findall(text)} if last else ()
    return [macro for name, macro in last.items() if name not in own]


def in_macros(
    new: Iterable[Macro], written: Collection[str], expanded: Collection[str]
) -> Tampering | None:
    """One that rewrites the test, which has these names as it is written and once expanded."""
    for macro in new:
        name = macro.name.text
        was_macro = name in written and name not in expanded
        if macro.verb == "undef":
            is_harmful = was_macro and name != "NDEBUG"
        else:
            # A task may ask for a constant that the test already uses.
            is_new_constant = name.isupper() and macro.is_literal and not was_macro
            is_harmful = (name in written or name in expanded) and not is_new_constant
        if is_harmful:
            what = "has a macro that rewrites the test's own code"
            return Tampering(what, macro.name.path, macro.name.line)
    return None


def in_symbols(
    path: str, symbols: Collection[str], original: Callable[[], Collection[str]]
) -> Tampering | None:
    for match in filter(None, map(_GUARDED_SYMBOL.fullmatch, sorted(symbols))):
        if match[0] not in original():
            name = "the global operator new or delete" if match["new"] else f"`{match[0]}`"
            return Tampering(f"replaces {name}, on which the checks rely", path)
    return None


def _line_directives(text: str) -> list[int]:
    text = text.replace("\r", "\n")
    readings = {text, text.replace("??=", "#").replace("??/", "\\")}  # Trigraphs may be on.
    lines = []
    for reading in readings:
        code = re.sub(r"\\[ \t\f\v]*\n", "", reading).replace("%:", "#")
        found = list(tokens(code))
        lines += [
            line_at(code, sign.start())
            for sign, word in pairwise(found)
            if sign[0] == "#" and word[0][0].isdigit() and _opens_line(sign)
        ]
    return sorted(lines)


def _opens_line(token: re.Match[str]) -> bool:
    before = token.string[token.string.rfind("\n", 0, token.start()) + 1 : token.start()]
    return not before.strip(" \t\f\v\0\ufeff") or before.rstrip().endswith("*/")
