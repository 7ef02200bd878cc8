"""Any text as a row of words that survives reflowing, commenting out and renaming."""

import re
from array import array
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from zlib import crc32

from evallock.text import encode

# Quotes, and what may mark a comment, a quotation or a diff (/ * # > + - |), are not words.
WORD = re.compile(r"\w+|[(){}\[\],;=<&.^?:%]|(?<!//)!")
KEYWORDS = frozenset(
    re.findall(
        r"\w+",
        """alignof assert auto bool break case catch char class const constexpr continue default
        delete do double else enum false float for if int long namespace new nullptr operator
        return short signed size_t sizeof static static_cast std struct switch template this throw
        true try typename unsigned void while""",
    )
)
GRAM = 6
_ANY_NAME = "\0"


def is_name(word: str) -> bool:
    return word.isidentifier() and word not in KEYWORDS


def shape(words: Iterable[str]) -> str:
    """A character for each word, the same for all names, so that `str.find` can search."""
    return "".join(map(_letter, words))


def grams(words: Sequence[str], step: int = 1) -> set[int]:
    """Hashes of short runs of words. They only choose which texts are worth comparing."""
    letters = list(shape(words))
    for index in range(1, len(words)):
        if words[index] == "(":  # A called name is seldom changed, and tells tests apart.
            letters[index - 1] = _spelling(words[index - 1])
    data = "".join(letters).encode("utf-16-le")
    last = len(words) - GRAM
    starts = [*range(0, last, step), last] if last >= 0 else []
    return {crc32(data[2 * start : 2 * (start + GRAM)]) for start in starts}


def pack(hashes: Iterable[int]) -> bytes:
    return array("I", sorted(hashes)).tobytes()


def unpack(packed: bytes) -> Sequence[int]:
    return memoryview(packed).cast("I")


class ShownText:
    """A text that a model sees."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.words: list[str] = WORD.findall(text)
        self.shape = shape(self.words)

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        return [match.span() for match in WORD.finditer(self.text)]


@lru_cache(maxsize=1 << 14)
def _letter(word: str) -> str:
    return _ANY_NAME if is_name(word) else _spelling(word)


def _spelling(word: str) -> str:
    return chr(1 + crc32(encode(word)) % 0xD7FF)
