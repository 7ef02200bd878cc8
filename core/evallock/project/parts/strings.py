"""Where a file spells each piece of a string.

Parsers give only the place of the whole string. Quotes, escapes, indentation and folding change
what lies between its words, and leave the words alone, so those are matched up.
"""

import re
from bisect import bisect_right
from functools import lru_cache

from evallock.text.hunks import changes_between

_WORD = re.compile(r"\\.|\w+|\S")


def lines_before(value: str, spelling: str, offset: int) -> int:
    """How many lines of the spelling come before the one with this offset of the value."""
    pairs = _same_words(value, spelling)
    following = bisect_right(pairs, (offset, len(spelling)))
    latest = spelling.count("\n", 0, pairs[following][1] if pairs[following:] else None)
    if following:
        in_value, in_spelling = pairs[following - 1]
        return min(
            spelling.count("\n", 0, in_spelling) + value.count("\n", in_value, offset), latest
        )
    return max(latest - value.count("\n", offset, pairs[0][0] if pairs else None), 0)


@lru_cache(maxsize=16)
def _same_words(value: str, spelling: str) -> list[tuple[int, int]]:
    """The offsets, in both texts, of each word that they share."""
    ours, theirs = list(_WORD.finditer(value)), list(_WORD.finditer(spelling))
    changes = changes_between([word[0] for word in ours], [word[0] for word in theirs])
    pairs, i, j = [], 0, 0
    for start, end, _, their_end in [*changes, (len(ours), 0, 0, 0)]:
        pairs += [(ours[i + k].start(), theirs[j + k].start()) for k in range(start - i)]
        i, j = end, their_end
    return pairs
