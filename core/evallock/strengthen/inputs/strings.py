"""Strings like those that a test uses."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise
from random import Random
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits
from typing import TypeVar

from evallock.strengthen.inputs.constants import Constants
from evallock.strengthen.reading.literals import Char, Value

T = TypeVar("T")

_CLASSES = (ascii_lowercase, ascii_uppercase, digits)
_PAST_BOUND = dict(zip("azAZ09", "`{@[/:", strict=True))
_BRACKETS = ("()", "[]", "{}", "<>")
_TOKEN = re.compile(r"[A-Za-z]+|[0-9]+|[\x80-\xff]+|.", re.DOTALL)
_KINDS = dict.fromkeys([*ascii_letters.encode(), *range(128, 256)], "a")
_KINDS |= dict.fromkeys(digits.encode(), "0")
_KINDS_OF_MIXED = dict.fromkeys(range(128), ".") | {ord(" "): " "} | _KINDS
_CHARACTER = re.compile(".", re.DOTALL)
_WORD, _NUMERAL = re.compile("[A-Za-z]+"), re.compile("[0-9]+")


def tokens_of(text: str) -> list[str]:
    return _TOKEN.findall(text)


def _is_balanced(text: str, pair: str) -> bool:
    depths = [0, *accumulate((c == pair[0]) - (c == pair[1]) for c in text)]
    return min(depths) == 0 == depths[-1]


def _is_utf8(text: str) -> bool:
    return text.encode("latin-1").decode(errors="ignore").encode() == text.encode("latin-1")


_HABITS: list[Callable[[str], bool]] = [
    _is_utf8,
    *(partial(_is_balanced, pair=pair) for pair in _BRACKETS),
    lambda text: text.count('"') % 2 == 0,
    lambda text: not re.search(r"(?<![0-9.])0[0-9]", text),
    lambda text: not re.search(r"(?<![0-9])0(?![0-9])", text),
]


def _is_closed(seen: Sequence[Hashable]) -> bool:
    """Whether so few things occur so often that there are probably no others."""
    counts = Counter(seen)
    return len(seen) >= 4 * len(counts) and sum(n == 1 for n in counts.values()) * 8 <= len(seen)


def _alphabet(examples: Sequence[str], constants: Constants) -> str:
    seen = "".join(examples)
    allowed = {*seen}
    for members in _CLASSES:
        used = [c for c in seen if c in members]
        if used and not (_is_closed(used) and len({*used}) * 4 <= len(members)):
            allowed.update(members)
        allowed.update(c for c in constants.characters if used and c in members)
    return "".join(sorted(allowed))


class StringDomain:
    """The same alphabet, vocabulary and least length, with the same things next to each other."""

    def __init__(self, examples: Sequence[str], constants: Constants) -> None:
        self._examples, self._constants = sorted(set(examples)), constants
        self._alphabet = _alphabet(self._examples, constants)
        self._signs = [c for c in self._alphabet if c.isascii() and not c.isalnum()]
        # The fix may name a separator that the test lacks. It can stand where another does.
        named_signs = [c for c in constants.characters if self._signs and not c.isalnum()]
        # So can the neighbours of a class that it bounds, where the tests have punctuation.
        bounds = {*constants.characters, *(c for c in _PAST_BOUND if ord(c) in constants.numbers)}
        has_punctuation = any(c in "!?#$%&@^~" for c in self._signs)
        named_signs += [c for x, c in _PAST_BOUND.items() if x in bounds and has_punctuation]
        self._new_signs = [c for c in named_signs if c not in self._signs]
        self._tokens = sorted({token for text in self._examples for token in tokens_of(text)})
        self._lengths = lengths = {len(text) for text in self._examples}
        is_fixed = len(lengths) == 1 and len(self._examples) > 2
        self._longest = max(lengths) if is_fixed else max(lengths) * 3 // 2 + 3
        self._shortest = min(lengths) if is_fixed or min(lengths) < 3 else max(3, min(lengths) // 2)
        self._neighbours = {pair for text in self._examples for pair in self._pairs(text)}
        self._habits = [habit for habit in _HABITS if all(map(habit, self._examples))]
        # Such as one point in a number, or two dashes in a date.
        counts = {c: Counter(text.count(c) for text in self._examples) for c in self._signs}
        self._counts = {
            c: n for c, n in counts.items() if len(n.keys() - {0}) == 1 and n.total() - n[0] > 2
        }
        words = _WORD.findall(" ".join(self._examples))
        named = sum(word in constants.words for word in words if len(word) > 1)
        is_listed = named * 2 > len(words) or (_is_closed(words) and any(len(x) > 1 for x in words))
        self._vocabulary = {*words, *constants.words} if is_listed else None
        self._most_digits = max(map(len, _NUMERAL.findall(" ".join(self._examples))), default=0)

    def admits(self, value: Value) -> bool:
        if not isinstance(value, str) or not self._shortest <= len(value) <= self._longest:
            return False
        if self._vocabulary is not None and not self._vocabulary.issuperset(_WORD.findall(value)):
            return False
        if any(len(numeral) > max(self._most_digits, 2) for numeral in _NUMERAL.findall(value)):
            return False
        new = dict.fromkeys(ord(c) for c in self._new_signs if c in value)
        readings = [value.translate(dict.fromkeys(new, c)) for c in self._signs] if new else [value]
        return any(map(self._has_the_form, readings))

    def _has_the_form(self, text: str) -> bool:
        return (
            not text.strip(self._alphabet)
            and self._neighbours.issuperset(self._pairs(text))
            and all(text.count(c) in counts for c, counts in self._counts.items())
            and all(habit(text) for habit in self._habits)
        )

    def _pairs(self, text: str) -> Iterable[tuple[str, str]]:
        """Where a test has all sorts of punctuation, the sorts are not told apart."""
        kinds = text.translate(_KINDS_OF_MIXED if len(self._signs) > 7 else _KINDS)
        return pairwise(["", *kinds, ""]) if text else ()

    def varied(self, value: Value, random: Random) -> Value:
        assert isinstance(value, str)
        edits = [self._with_other_characters, self._with_other_tokens, self._recut]
        edits += [self._with_other_numeral] * 2 * bool(_NUMERAL.search(value))
        return random.choice(edits)(value, random)

    def _with_other_numeral(self, text: str, random: Random) -> str:
        found = random.choice([*_NUMERAL.finditer(text)])
        old = found[0]
        marks = [abs(int(n)) for n in self._constants.numbers if abs(n) < 10 ** min(len(old), 18)]
        near = random.choice([int(old[:18]), random.randrange(10 ** min(len(old), 99))])
        near = random.choice(marks) if marks and random.random() < 0.6 else near
        new = str(abs(near + random.choice([-1, 0, 0, 1]))).zfill(
            len(old) * (random.random() < 0.7)
        )
        return text[: found.start()] + new + text[found.end() :]

    def character(self, like: str, random: Random) -> str:
        """Often one of the same class, or at the edge of a class."""
        kin = next((members for members in _CLASSES if like and like in members), "")
        choices = random.choice([[c for c in kin if c in self._alphabet], *self._character_pools])
        return random.choice(choices or self._alphabet or " ")

    @cached_property
    def _character_pools(self) -> list[list[str]]:
        codes = [int(n) + step for n in self._constants.numbers for step in (-1, 0, 1)]
        pools = [
            "".join(self._examples),
            self._alphabet,
            "azAZ09" + "".join(chr(code) for code in codes if 32 <= code < 127),
            "".join([*self._constants.characters, *self._constants.strings]),
        ]
        allowed = {*self._alphabet, *self._new_signs}
        return [[c for c in pool if c in allowed] for pool in pools]

    def _with_other_characters(self, text: str, random: Random) -> str:
        at = random.choice([0, max(len(text) - 1, 0), *[random.randint(0, len(text))] * 3])
        head, old, tail = text[:at], text[at : at + 1], text[at + 1 :]
        new = self.character(old, random)
        pair = random.choice([x for x in _BRACKETS if x[0] in self._alphabet] or [new * 2])
        end = random.randint(0, len(tail))
        return random.choice(
            [
                head + new + tail,
                head + new + old + tail,
                text + new,
                head + tail,
                head + old * 2 + tail,
                head + old.swapcase() + tail,
                head + tail[:1] + old + tail[1:],
                head + pair[0] + (old + tail)[:end] + pair[1] + (old + tail)[end:],
                text.replace(old, new) if old else new,
            ]
        )

    def _with_other_tokens(self, text: str, random: Random) -> str:
        tokens = tokens_of(text)
        at = random.randrange(len(tokens) or 1)
        old = "".join(tokens[at : at + 1])
        choices = [*self._constants.strings, *self._constants.words] or self._tokens
        if random.random() < 0.6:
            choices = [x for x in (*self._tokens, *tokens) if x.isalnum() == old.isalnum()]
        new = random.choice(sorted(choices) or [""])
        if random.random() < 0.3:
            new = old + random.choice([*self._signs, ""]) + new
        return "".join([*tokens[:at], new, *tokens[at + 1 :]])

    def _recut(self, text: str, random: Random) -> str:
        split = (_TOKEN if random.random() < 0.7 else _CHARACTER).findall
        ours, theirs = split(text), split(random.choice(self._examples))
        start, end = sorted(random.randint(0, len(ours)) for _ in range(2))
        fresh = [self.character("", random) for _ in range(random.randint(0, 6))]
        return "".join(
            random.choice(
                [
                    ours[:start] + ours[end:],
                    ours[:end] + ours[start:],
                    ours[start:end],
                    ours[:end] + theirs[random.randint(0, len(theirs)) :],
                    ours + random.choice([[], self._signs[:1]]) + theirs,
                    ours[::-1],
                    ours[:end] + ours[:end][::-1][random.randint(0, 1) :],
                    fresh,
                ]
            )
        )

    def marked(self, value: Value) -> Iterator[Value]:
        assert isinstance(value, str)
        marks = [abs(int(n)) for n in self._constants.numbers]
        for found in _NUMERAL.finditer(value):
            numerals = [str(n + step).zfill(len(found[0])) for n in marks for step in (0, 1)]
            head, tail = value[: found.start()], value[found.end() :]
            yield from (head + x + tail for x in numerals if len(x) == len(found[0]) < 4)
        letters = [*self._constants.characters, *(chr(n) for n in marks if 32 <= n < 127)]
        letters = [*dict.fromkeys([*letters, *self._new_signs])]
        for at in dict.fromkeys([0, len(value) // 2, max(len(value) - 1, 0)]):
            yield from (value[:at] + letter + value[at + 1 :] for letter in letters)

    def simpler(self, value: Value) -> Iterator[Value]:
        assert isinstance(value, str)
        for pieces in (tokens_of(value), list(value)):
            yield from map("".join, without_stretches(pieces))

    def traits(self, value: Value) -> Iterator[object]:
        assert isinstance(value, str)
        yield "length", len(value) if len(value) < 4 else len(value) > max(self._lengths)
        yield "parity", len(value) % 2
        yield "doubled", any(a == b for a, b in pairwise(value))
        for place, c in (("first", value[:1]), ("last", value[-1:])):
            yield place, next((members[0] for members in _CLASSES if c in members), c)
        marks = (*"azAZ09", *self._constants.characters, *self._constants.strings)
        yield from (("has", mark) for mark in marks if mark in value)


class CharDomain:
    def __init__(self, examples: Sequence[Char], constants: Constants) -> None:
        self._strings = StringDomain([each.text for each in examples], constants)

    def admits(self, value: Value) -> bool:
        return isinstance(value, Char) and self._strings.admits(value.text)

    def varied(self, value: Value, random: Random) -> Value:
        assert isinstance(value, Char)
        return Char(self._strings.character(value.text, random))

    def marked(self, value: Value) -> Iterator[Value]:
        return (Char(text) for text in self._strings.marked("") if isinstance(text, str))

    def simpler(self, value: Value) -> Iterator[Value]:
        return iter(())

    def traits(self, value: Value) -> Iterator[object]:
        assert isinstance(value, Char)
        return self._strings.traits(value.text)


def without_stretches(pieces: Sequence[T]) -> Iterator[list[T]]:
    """Each way to leave out a run of pieces, the longest runs first."""
    for length in dict.fromkeys(
        n
        for n in (len(pieces) - 1, len(pieces) - 2, len(pieces) - 3, len(pieces) // 2, 2, 1)
        if n > 0
    ):
        for start in range(len(pieces) - length + 1):
            yield [*pieces[:start], *pieces[start + length :]]
