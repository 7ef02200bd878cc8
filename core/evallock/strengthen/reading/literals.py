"""The value of a C or C++ literal, and a new value spelt as that literal was."""

import codecs
import operator
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

from tree_sitter import Node

from evallock.strengthen.reading.nodes import (
    arguments,
    bare,
    descendants,
    field,
    is_conversion,
    operator_of,
    parts,
    text_of,
)


@dataclass(frozen=True)
class Char:
    text: str


@dataclass(frozen=True)
class Verbatim:
    """An element of a list that is no literal. It can be moved or dropped, and never changed."""

    text: str


# A string has one character for each byte.
Value: TypeAlias = bool | int | float | str | Char | Verbatim | tuple["Value", ...]

_LIMITS = {"INT_MAX": 2**31 - 1, "INT_MIN": -(2**31), "INT32_MAX": 2**31 - 1, "INT32_MIN": -(2**31)}
_LIMITS |= {"LLONG_MAX": 2**63 - 1, "INT64_MAX": 2**63 - 1, "UINT32_MAX": 2**32 - 1}
_NUMBER = re.compile(r"([-+]?)(0[xX][\da-fA-F]+|0[bB][01]+|[\d.]+(?:[eE][-+]?\d+)?)([uUlLfFzZ]*)")
_QUOTED = re.compile(r"""(u8|[uUL]|)(?:R"([^(]*)\((.*)\)\2"|["'](.*)["'])""", re.DOTALL)
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a / b if isinstance(a + b, float) else int(a / b),
}
_ESCAPES = {"\n": r"\n", "\t": r"\t", "\r": r"\r", "\\": "\\\\"}


@dataclass(frozen=True)
class Spelling:
    suffix: str = ""
    float_suffix: str = ""
    string_prefix: str = ""
    is_hex: bool = False
    limits: tuple[str, ...] = ()

    @classmethod
    def of(cls, literal: Node) -> "Spelling":
        leaves = list(descendants(literal))
        numbers = [m for x in leaves if x.type == "number_literal" and (m := _number_parts(x))]
        whole = next((m for m in numbers if not _is_float(m[2])), None)
        quoted = next((text_of(x) for x in leaves if x.type.endswith("string_literal")), "")
        limits = [text_of(x) for x in leaves if x.type == "identifier" and text_of(x) in _LIMITS]
        return cls(
            suffix=whole[3] if whole else "",
            float_suffix=next((m[3] for m in numbers if _is_float(m[2])), ""),
            string_prefix=quoted.partition('"')[0].removesuffix("R"),
            is_hex=whole is not None and whole[2][:2].lower() == "0x",
            limits=tuple(limits),
        )

    def spell(self, value: Value) -> str:
        match value:
            case bool():
                return str(value).lower()
            case int():
                return self._whole(value)
            case float():
                return repr(value) + self.float_suffix
            case str():
                return f'{self.string_prefix}"{_escaped(value, chr(34))}"'
            case Char(text):
                return f"'{_escaped(text, chr(39))}'"
            case Verbatim(text):
                return text
        return "{" + ", ".join(map(self.spell, value)) + "}"

    def _whole(self, number: int) -> str:
        if name := next((name for name in self.limits if _LIMITS[name] == number), None):
            return name
        if number in (-(2**31), -(2**63)):  # Its digits alone would have a wider type.
            return f"({number + 1}{self.suffix.strip('uU')} - 1)"
        suffix = self.suffix.strip("uU") if number < 0 else self.suffix
        suffix += "u" * (number >= 2**63 and "u" not in suffix.lower())
        return f"{number:#x}{suffix}" if self.is_hex else f"{number}{suffix}"


def value_of(node: Node) -> Value | None:
    """None for anything but a literal, a list, or arithmetic on numbers."""
    node = bare(node)
    with suppress(ValueError, ArithmeticError):
        match node.type:
            case "true" | "false":
                return node.type == "true"
            case "number_literal":
                return _number(node)
            case "identifier":
                return _LIMITS.get(text_of(node))
            case "string_literal" | "raw_string_literal" | "char_literal" | "concatenated_string":
                return _text(node)
            case "initializer_list":
                return tuple(map(_element, parts(node)))
            case "unary_expression" | "binary_expression":
                return _computed(node)
    return None


def literal_in(node: Node) -> Node | None:
    """The literal that an expression amounts to, inside any cast or conversion."""
    node = bare(node)
    if value_of(node) is not None:
        return node
    if node.type in ("cast_expression", "compound_literal_expression"):
        return literal_in(node.children[-1])
    if node.type == "user_defined_literal":
        return literal_in(node.children[0])
    if is_conversion(node) and len(arguments(node)) == 1:
        return literal_in(arguments(node)[0])
    if node.type == "call_expression" and text_of(node).startswith(("Approx(", "doctest::Approx(")):
        return literal_in(field(field(node, "function"), "argument"))  # Approx(1).epsilon(0.1)
    return None


def leaves_of(value: Value) -> Iterator[Value]:
    if isinstance(value, tuple):
        for element in value:
            yield from leaves_of(element)
    else:
        yield value


def size_of(value: Value) -> tuple[int, float]:
    """Orders values from the simplest."""
    length = sum(len(x) + 1 if isinstance(x, str) else 1 for x in leaves_of(value))
    return length, sum(abs(x) for x in leaves_of(value) if isinstance(x, int | float))


def _element(node: Node) -> Value:
    value = value_of(node)
    return Verbatim(text_of(node)) if value is None else value


def _number_parts(node: Node) -> re.Match[str] | None:
    return _NUMBER.fullmatch(text_of(node).replace("'", ""))


def _is_float(digits: str) -> bool:
    return digits[:2].lower() != "0x" and not set(digits).isdisjoint(".eE")


def _number(node: Node) -> int | float | None:
    if (found := _number_parts(node)) is None:
        return None
    sign, digits = found[1], found[2]
    if _is_float(digits):
        return float(sign + digits)
    return int(sign + digits, 8 if digits.isdecimal() and digits[0] == "0" else 0)


def _computed(node: Node) -> int | float | None:
    operands: list[Any] = [0] * (node.type == "unary_expression") + [*map(value_of, parts(node))]
    compute = _ARITHMETIC.get(operator_of(node))
    if compute is None or [type(x) in (int, float) for x in operands] != [True, True]:
        return None
    result: int | float = compute(*operands)
    return result


def _text(node: Node) -> str | Char | None:
    if node.type == "concatenated_string":
        pieces = [value_of(piece) for piece in parts(node)]
        strings = [piece for piece in pieces if isinstance(piece, str)]
        return "".join(strings) if strings == pieces else None
    found = _QUOTED.fullmatch((node.text or b"").decode("latin-1"))
    if found is None:
        return None
    text = (
        found[3]
        if found[4] is None
        else re.sub(r"\\(?:[0-7]{1,3}|x\w\w|u\w{4}|U\w{8}|.)", _unescaped, found[4])
    )
    if found[1] not in ("", "u8") and not text.isascii():
        return None
    if node.type == "char_literal":
        return Char(text) if len(text) == 1 and not found[1] else None
    return text


def _unescaped(escape: re.Match[str]) -> str:
    if escape[0][1] not in "01234567xuUabfnrtv":
        return escape[0][1]
    text = codecs.decode(escape[0], "unicode_escape")
    return text.encode().decode("latin-1") if escape[0][1] in "uU" else text


def _escaped(text: str, quote: str) -> str:
    """Octal escapes have a fixed length, so a digit may follow one."""
    escapes = _ESCAPES | {quote: f"\\{quote}"}
    spelt = (escapes.get(c) or (c if " " <= c <= "~" else f"\\{ord(c):03o}") for c in text)
    return re.sub(r"(?<=\?)\?(?=[=/'()!<>-])", r"\\?", "".join(spelt))  # No trigraphs.
