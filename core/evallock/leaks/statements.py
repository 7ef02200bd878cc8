"""An oracle as a list of statements. Only a whole statement counts as pasted."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from evallock.cpp import lexer
from evallock.leaks.diffs import read_diff
from evallock.leaks.words import WORD, is_name, shape

_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.M)
_NO_LOGIC = re.compile(r"^[ \t]*#[ \t]*(?:include|pragma)\b.*", re.M)
_CHECK = re.compile(r"(?:[A-Z]+_)?(?i:assert|expect|require|check|verify)\w*")
_BOILERPLATE = re.compile(r"using |typedef |namespace |int main |return \w+$|std : : ios")
_BEFORE_BLOCK = frozenset({")", "]", "else", "do", "try", "const", "mutable", "noexcept"})
_SCOPES = frozenset({"namespace", "struct", "class", "extern"})
_FEWEST_WORDS = 3
# What a diff adds may start anywhere, so it is read as if deep inside a function.
_DEEP_INSIDE = "{" * 32

Tokens = list[re.Match[str]]


class Statement(NamedTuple):
    line: int
    words: tuple[str, ...]
    shape: str
    # For each word, whether a paste could have it under another name.
    renameable: tuple[bool, ...]
    is_check: bool


@lru_cache(maxsize=256)
def code_statements(text: str, *, signatures: bool = True) -> list[Statement]:
    """Without comments, directives, prototypes and the like, which give nothing away."""
    text = _DIRECTIVE.sub(lambda match: "\n" * match[0].count("\n"), text)
    parts = list(_split(list(lexer.tokens(text))))
    own_names = {name for tokens, _ in parts for name in _declared(tokens)}
    statements = []
    line, counted = 1, 0
    for tokens, is_outermost in parts:
        line, counted = line + text.count("\n", counted, tokens[0].start()), tokens[0].start()
        statement = _statement(line, tokens, own_names)
        declares = is_outermost or (not signatures and any(_declared(tokens)))
        is_prototype = declares and "(" in statement.words and "=" not in statement.words
        is_boilerplate = is_prototype or _BOILERPLATE.match(" ".join(statement.words))
        if len(statement.words) >= _FEWEST_WORDS and not is_boilerplate:
            statements.append(statement)
    return statements


@lru_cache(maxsize=16)
def data_statements(text: str) -> list[Statement]:
    """Each line of a data file, to be matched word for word."""
    rows = enumerate((tuple(WORD.findall(line)) for line in text.split("\n")), 1)
    return [
        Statement(line, words, shape(words), (False,) * len(words), False)
        for line, words in rows
        if len(words) > 1
    ]


@lru_cache(maxsize=64)
def diff_statements(text: str, *, is_fix: bool) -> list[Statement]:
    """What a diff adds. A task may well name a function that the fix adds, or share its prose."""
    statements = []
    for added in read_diff(text).additions:
        if added.is_code:
            found = code_statements(f"{_DEEP_INSIDE}\n{added.text}", signatures=not is_fix)
            statements += [each._replace(line=each.line + added.line - 2) for each in found]
        elif not is_fix and not str(added.path).endswith(("CMakeLists.txt", ".cmake")):
            found = data_statements(added.text)
            statements += [each._replace(line=each.line + added.line - 1) for each in found]
    return statements


@lru_cache(maxsize=64)
def added_lines(text: str) -> list[Statement]:
    """Each line of code that a diff adds, macros included, to be matched word for word."""
    lines = []
    for added in (added for added in read_diff(text).additions if added.is_code):
        code = _NO_LOGIC.sub("", lexer.TOKEN.sub(_without_comment, added.text))
        lines += [each._replace(line=each.line + added.line - 1) for each in data_statements(code)]
    return lines


def _without_comment(token: re.Match[str]) -> str:
    return "\n" * token[0].count("\n") if token.lastgroup == "comment" else token[0]


def _split(tokens: Tokens) -> Iterator[tuple[Tokens, bool]]:
    """Each statement, and whether it is a declaration outside every function."""
    brackets: list[str] = []
    current: Tokens = []
    for token in tokens:
        word = token[0]
        innermost = brackets[-1] if brackets else "scope"
        if current and _ends_row(current[-1], token, brackets):
            yield current, False
            current = []
        if word in ("(", "[", "{"):
            brackets.append(_bracket(word, current))
        elif word in (")", "]", "}") and brackets:
            brackets.pop()
        opens_block = word == "{" and brackets[-1] != "{"
        if opens_block or (word in (";", "}") and innermost in ("block", "scope")):
            if current:
                yield current, word == ";" and "block" not in brackets
            current = []
        else:
            current.append(token)
    if current:
        yield current, False


def _bracket(word: str, before: Tokens) -> str:
    if word != "{":
        return word
    if not before or before[-1][0] in _BEFORE_BLOCK:
        return "block"
    return "scope" if before[0][0] in _SCOPES else "{"


def _ends_row(last: re.Match[str], token: re.Match[str], brackets: list[str]) -> bool:
    """A row of a table, or the head of a loop, is a line that can be pasted on its own."""
    if last[0] not in (",", "{", ")") or "\n" not in token.string[last.end() : token.start()]:
        return False
    innermost = brackets[-1] if brackets else "scope"
    if last[0] == ")":
        return innermost == "block" and token.lastgroup == "name"
    return innermost == "{" and "(" not in brackets


def _declared(tokens: Tokens) -> Iterator[str]:
    """Names before a bracket that the oracle itself introduces, as in `Queue queue(8)`."""
    for before, name, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        follows_type = before.lastgroup == "name" and before[0] not in ("return", "else", "new")
        closes_template = before[0] == ">" and before.string[before.start() - 1] not in "- "
        if after[0] == "(" and (follows_type or closes_template):
            yield name[0]


def _statement(line: int, tokens: Tokens, own_names: set[str]) -> Statement:
    words: list[str] = []
    renameable: list[bool] = []
    is_check = False
    for token, following in zip(tokens, [*(t[0] for t in tokens[1:]), ""], strict=True):
        is_call = following == "("
        is_check |= is_call and bool(_CHECK.fullmatch(token[0]))
        is_variable = token.lastgroup == "name" and (not is_call or token[0] in own_names)
        for word in WORD.findall(token[0]):
            words.append(word)
            renameable.append(is_variable and is_name(word))
    if words[-1:] == [","]:
        del words[-1], renameable[-1]
    return Statement(line, tuple(words), shape(words), tuple(renameable), is_check)
