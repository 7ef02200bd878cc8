"""What C or C++ text offers its callers: each declaration, without a body.

This goes by tokens, since a library's headers are full of macros that mislead a parser.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from evallock.cpp.lexer import TOKEN, tokens

_Tokens = Sequence[re.Match[str]]
DeclaredKind = Literal["function", "type", "value", "macro"]

_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)
_DEFINE = re.compile(r"\s*#\s*define\s+(\w+)(\([^)]*\))?(.*)", re.DOTALL)
# One such as BEGIN_NAMESPACE, which is no part of what follows. API(int) before a name is.
_LONE_MACRO = re.compile(
    r"(?:[A-Z][A-Z\d_]*_[A-Z\d_]+(?:\([^;{}\n]*\))?[ \t]*\n\s*+(?!\w+\s*\())+"
    r"|[A-Z_]*NAMESPACE[A-Z_]*(?:\([^;{}\n]*\))?[ \t]*\n"
)
_LITERAL = re.compile(r"""[-~(\s]*(?:\d[\w.']*(?:\s*<<\s*\d+)?|true|false|"[^"]*"|'.+')[)\s]*""")
_TYPES = frozenset({"class", "struct", "union", "enum"})
_ACCESS = frozenset({"public", "private", "protected"})
_STATEMENTS = frozenset({"return", "else", "if", "for", "while", "switch", "do", "case", "throw"})
_NO_NAMES = frozenset({"decltype", "alignas", "noexcept", "explicit", "requires", "static_assert"})
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_OMITTED = "/* ... */"


class Owner(NamedTuple):
    """A namespace or a type, as it opens and closes."""

    name: str
    head: str
    tail: str

    @property
    def is_macro(self) -> bool:
        return not self.tail.startswith("}")


class Declared(NamedTuple):
    name: str
    kind: DeclaredKind
    # Empty for a type with members, which is the last of its own `owners`.
    text: str
    owners: tuple[Owner, ...]
    is_public: bool = True

    @property
    def place(self) -> tuple[str, ...]:
        return (*(owner.name for owner in self.owners), self.name)


def declared_in(text: str) -> list[Declared]:
    """It makes the best of an excerpt."""
    text = TOKEN.sub(lambda x: " " if x.lastgroup == "comment" else x[0], text.replace("\r", ""))
    defines = filter(None, map(_DEFINE.match, _DIRECTIVE.findall(text)))
    code = list(tokens(_DIRECTIVE.sub("", text)))
    return [*map(_macro, defines), *_members(code, (), is_public=True)]


def as_code(declared: Iterable[Declared], depth: int = 0) -> str:
    """Each inside its namespaces and types."""
    groups: dict[Owner | str, list[Declared]] = {}
    for each in declared:
        groups.setdefault(each.owners[depth] if each.owners[depth:] else each.text, []).append(each)
    lines = []
    for key, members in groups.items():
        if isinstance(key, str):
            lines += [key] * bool(key)
            continue
        inner = as_code(members, depth + 1).split("\n")
        access = ["public:"] * bool(re.search(r"(?<!enum )\bclass\b[^<>]*(?::.*)?$", key.head))
        body = [*access, *(f"  {line}" for line in inner)] if any(inner) else [f"  {_OMITTED}"]
        lines += [key.head + " {" * (not key.is_macro), *body, key.tail]
    return "\n".join(lines)


def _macro(define: re.Match[str]) -> Declared:
    name, parameters, value = define[1], define[2] or "", define[3].strip()
    shown = value if not value or (not parameters and _LITERAL.fullmatch(value)) else _OMITTED
    return Declared(name, "macro", f"#define {name}{parameters} {shown}".strip(), ())


def _members(code: _Tokens, owners: tuple[Owner, ...], is_public: bool) -> Iterator[Declared]:
    start = at = 0
    is_open = is_public
    while at < len(code):
        word = code[at][0]
        if at == start and (macro := _LONE_MACRO.match(code[at].string, code[at].start())):
            owners = _after_macros(macro[0], owners)
            start = at = bisect_left(code, macro.end(), at, key=re.Match.start)
            continue
        if word in _ACCESS and _word(code, at + 1) == ":":
            is_open, start, at = is_public and word == "public", at + 2, at + 1
        elif word in ("(", "["):
            at = _closer(code, at)
        elif word in (";", "}"):
            yield from _statement(code[start:at], owners, is_open) if word == ";" else ()
            start = at + 1
        elif word == "{":
            head, end = code[start:at], _closer(code, at)
            outline = [head[index][0] for index in _outermost(head)]
            if _opens_scope(outline):
                stop = end
                while not _TYPES.isdisjoint(outline) and _word(code, stop) not in (";", ""):
                    stop += 1
                yield from _scope(head, code[at + 1 : end], code[end + 1 : stop], owners, is_open)
                start, end = stop + 1, stop
            elif _opens_body(outline):
                yield from _statement(head, owners, is_open)
                start = end + 1
            at = end
        at += 1


def _after_macros(macros: str, owners: tuple[Owner, ...]) -> tuple[Owner, ...]:
    """A pair such as LIB_BEGIN_NAMESPACE and LIB_END_NAMESPACE stands for a namespace."""
    for head in map(str.strip, macros.splitlines()):
        if "NAMESPACE" in head and "BEGIN" in head:
            owners = (*owners, Owner("", head, head.replace("BEGIN", "END")))
        elif "NAMESPACE" in head and "END" in head and owners and owners[-1].is_macro:
            owners = owners[:-1]
    return owners


def _opens_scope(outline: list[str]) -> bool:
    if "namespace" in outline or (outline[:1] == ["extern"] and len(outline) == 2):
        return True
    # As in `struct alignas(8) Pool`, where the brackets are no function's.
    words = re.sub(r"\b(class|struct|union)(?: \w+ \()+(?= \w)", r"\1", " ".join(outline)).split()
    return not _TYPES.isdisjoint(words) and "(" not in words and "=" not in words


def _opens_body(outline: list[str]) -> bool:
    """Other braces hold a first value: a variable's, or a member's after a constructor's colon."""
    if "(" not in outline or ("=" in outline and "operator" not in outline):
        return False
    has_colon = ":" in "".join(outline[outline.index("(") :]).replace("::", "")
    return not has_colon or outline[-1] in ("(", "{", ".")


def _scope(
    head: _Tokens, body: _Tokens, after: _Tokens, owners: tuple[Owner, ...], is_public: bool
) -> Iterator[Declared]:
    outer = [head[index] for index in _outermost(head)]
    words = [token[0] for token in outer]
    if "namespace" in words:
        owner = Owner(words[-1], _spelt(head), "}")
        is_named = words[-1] != "namespace"
        yield from _members(body, (*owners, owner), is_public and is_named)
        return
    if _TYPES.isdisjoint(words):
        yield from _members(body, owners, is_public)
        return
    own = outer[: words.index(":")] if ":" in words else outer
    named = [x[0] for x in own if x.lastgroup == "name" and x[0] != "final"][-1:]
    names = [x for x in named if x not in _TYPES] + [x[0] for x in after if x.lastgroup == "name"]
    tail = f"}} {_spelt(after)};" if after else "};"
    owners = (*owners, Owner(next(iter(names), ""), _spelt(head), tail))
    yield from (Declared(name, "type", "", owners, is_public) for name in names)
    if "enum" in words:
        commas = [-1, *(x for x in _outermost(body, "([{") if body[x][0] == ","), len(body)]
        for item in filter(None, (body[x + 1 : y] for x, y in pairwise(commas))):
            text = _spelt(item) if _LITERAL.fullmatch(_spelt(item[2:])) else item[0][0]
            yield Declared(item[0][0], "value", f"{text},", owners, is_public)
    else:
        closed = list(tokens("private:")) * ("class" in words)
        yield from _members([*closed, *body], owners, is_public)


def _statement(code: _Tokens, owners: tuple[Owner, ...], is_public: bool) -> Iterator[Declared]:
    outer = list(_outermost(code))
    words = [code[index][0] for index in outer]
    if not words or words[0] in _STATEMENTS or words[:2] == ["using", "namespace"]:
        return
    end = next((x for x in outer if code[x][0] in ("=", "{")), len(code))
    calls = [x for x in outer if 0 < x < end and code[x][0] == "(" and _is_name(code[x - 1])]
    # A macro such as API(int) may come before the name, and one such as NONNULL(1) after it.
    calls.sort(key=lambda x: code[x - 1][0].isupper())
    if calls and _word(code, calls[0] + 1) != "*":
        name, close = code[calls[0] - 1][0], _closer(code, calls[0])
        if calls[0] > 1 or (owners and owners[-1].name == name):
            colons = (x for x in outer if x > close and _is_lone_colon(code, x))
            braces = (x for x in outer if x > close and code[x][0] == "{")
            text = _spelt(code[: min([*colons, *braces], default=len(code))])
            yield Declared(name, "function", f"{text};", owners, is_public)
        return
    value = _spelt(code[end + 1 :])
    is_plain = words[0] == "using" or not value or _LITERAL.fullmatch(value)
    text = f"{_spelt(code if is_plain else code[:end])};"
    kind: DeclaredKind = "type" if words[0] in ("using", "typedef") else "value"
    pointer = re.search(r"\(\s*\w*\s*\*\s*(\w+)\s*\)\s*\(", _spelt(code[:end]))
    ends = (x for x in outer if 0 < x < end and _ends_declarator(code, x + 1))
    for name in [pointer[1]] if pointer else [code[x][0] for x in ends if _is_name(code[x])]:
        yield Declared(name, kind, text, owners, is_public)


def _ends_declarator(code: _Tokens, at: int) -> bool:
    return _word(code, at) in ("", "=", "{", "[", ",") or _is_lone_colon(code, at)


def _is_lone_colon(code: _Tokens, at: int) -> bool:
    return _word(code, at) == ":" and ":" not in (_word(code, at - 1), _word(code, at + 1))


def _is_name(token: re.Match[str]) -> bool:
    return token.lastgroup == "name" and token[0] not in _NO_NAMES and token[0][:2] != "__"


def _outermost(code: _Tokens, brackets: str = "([{<") -> Iterator[int]:
    """The index of each token that is in no brackets. An opening one stands for its pair."""
    at = 0
    while at < len(code):
        yield at
        if code[at][0] in brackets and "operator" not in (_word(code, at - 1), _word(code, at - 2)):
            at = _closer(code, at)
        at += 1


def _closer(code: _Tokens, start: int) -> int:
    opener, depth, at = code[start][0], 0, start
    while at < len(code):
        word = code[at][0]
        if opener == "<" and word == "(":
            at = _closer(code, at)
        depth += (word == opener) - (word == _CLOSERS[opener])
        if depth == 0:
            return at
        at += 1
    return len(code)


def _word(code: _Tokens, at: int) -> str:
    return code[at][0] if 0 <= at < len(code) else ""


def _spelt(code: _Tokens) -> str:
    text = code[0].string[code[0].start() : code[-1].end()] if code else ""
    return re.sub(r"\s*\n\s*", " ", re.sub(r"(?<=\()\s*\n\s*", "", text))
