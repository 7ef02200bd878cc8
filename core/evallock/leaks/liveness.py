"""Parts a test into what it runs and what it only shows. Where that is unclear, it runs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from evallock.cpp import lexer
from evallock.cpp.conditions import Macros, Range, switched_off
from evallock.cpp.syntax import declarations

# The head of a block that never runs: behind a false condition, or a test that GoogleTest skips.
_SKIPPED = re.compile(
    r"\b(?:if\s*(?:constexpr\s*)?\(\s*(?:false|0)\s*|TEST\w*\s*\([\s\w,]*\bDISABLED_[\s\w,]*)"
    r"\)\s*(?=\{)"
)
_NAME = re.compile(r"\w+")
# A framework's macro such as TEST, or what the runtime or a framework calls by name.
_CALLED_FROM_OUTSIDE = re.compile(r"main|[^a-z]+|__\w+|PrintTo|LLVMFuzzer\w+")


class Parts(NamedTuple):
    """Two copies of the text, each with the other's part blanked, so that positions hold."""

    run: str
    shown: str


@lru_cache(maxsize=256)
def split_source(text: str, macros: Macros | None) -> Parts:
    """For code that anything may call."""
    return _split(text, _never_compiled(text, macros))


@lru_cache(maxsize=256)
def split_test(text: str, other_files: tuple[str, ...], macros: Macros | None) -> Parts:
    """`other_files` are the rest of the same program, which may call this file's functions."""
    idle = _never_compiled(text, macros)
    idle += _skipped_blocks(_split(text, idle).run)
    idle += _uncalled_functions(_split(text, idle).run, other_files)
    return _split(text, idle)


def _never_compiled(text: str, macros: Macros | None) -> list[Range]:
    idle = list(switched_off(text, macros))
    tokens = lexer.TOKEN.finditer(_split(text, idle).run)
    return idle + [token.span() for token in tokens if token.lastgroup == "comment"]


def _skipped_blocks(code: str) -> Iterator[Range]:
    for head in _SKIPPED.finditer(code):
        depth = 0
        for token in lexer.TOKEN.finditer(code, head.end()):
            depth += (token[0] == "{") - (token[0] == "}")
            if not depth:
                yield head.start(), token.end()
                break


def _uncalled_functions(code: str, other_files: tuple[str, ...]) -> list[Range]:
    """Also those that are called only by such functions."""
    if len(re.findall(r"\)[\s\w:<>&*-]*\{", code)) <= len(re.findall(r"\bmain\s*\(", code)):
        return []  # Most tests are one `main`, and need no parsing.
    idle: defaultdict[str, list[Range]] = defaultdict(list)
    for each in declarations(code):
        is_free = each.kind in ("function", "prototype") and each.scope != "type"
        if is_free and each.name.isidentifier() and not _CALLED_FROM_OUTSIDE.fullmatch(each.name):
            idle[each.name].append((each.start, each.end))
    running = [_split(code, [span for spans in idle.values() for span in spans]).run, *other_files]
    while idle and running:
        for name in idle.keys() & _NAME.findall(running.pop()):
            running += (code[start:end] for start, end in idle.pop(name))
    return [span for spans in idle.values() for span in spans]


def _split(text: str, idle: list[Range]) -> Parts:
    run, shown, position = [], [], 0
    for start, end in [*sorted(idle), (len(text), len(text))]:
        start, end = max(start, position), max(end, position)
        run += [text[position:start], _blank(text[start:end])]
        shown += [_blank(text[position:start]), text[start:end]]
        position = end
    return Parts("".join(run), "".join(shown))


def _blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))
