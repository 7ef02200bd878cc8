"""Tells code that a reply left out from code that it meant to delete.

It goes by what the file no longer defines, and by where the new remarks stand. What that leaves
open is a `Doubt`, which the compiler and the tests settle.
"""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from evallock.cpp.lexer import TOKEN, masked
from evallock.patches.apply.definitions import LostDefinitions
from evallock.patches.edits import without_spaces
from evallock.text.patterns import lazy_pattern

# Inside a function no definition goes missing, so the stock phrases are still worth knowing.
_THE_REST = lazy_pattern(
    r"""^\W*(?:the\ )?(?:rest|remain\w+|other|existing)\b
        (?:\ code|[\w ]{0,40}\ (?:unchanged|the\ same|omitted|as\ before))\W*$|\bfor\ brevity""",
    re.I | re.X,
)
_ONLY_A_SIGN = lazy_pattern(r"^\W*(?:\.\.\.|…|(?:unchanged|omitted|(?:same )?as before)\W*$)", re.I)
_REMOVAL = lazy_pattern(r"remov|delet|dropp|no longer|unused|not needed|moved|renamed", re.I)
_KEEPING = lazy_pattern(r"unchanged|same|keep|leave|stay|remain|omit|\bas (?:i[st]|before)", re.I)
_BARE_REMARK = lazy_pattern(r"\s*(?:(?:[\[(<]|# )? ?(?:\.\.\.|…|[^\0-\x7f])|\[\w+ \w)[^;{}=,]*$")
_OTHER_COMMENT = lazy_pattern(r"\s*(?:#|//|/\*|<!--|\.\.\.|…)")
_NAME = lazy_pattern(r"\w+")


class NewRemark(NamedTuple):
    row: int
    text: str
    # Nothing but braces shares its line.
    is_alone: bool = True


class _Gap(NamedTuple):
    """What changed around a remark, up to the nearest lines that both versions have."""

    old_rows: frozenset[int]
    # Counts of statements.
    removed: int
    added: int


class Rewrite:
    def __init__(self, old: str, new: str, *, is_cpp: bool, is_diff: bool = False) -> None:
        self._old, self._new, self._is_cpp, self._is_diff = old, new, is_cpp, is_diff
        self._gaps: dict[int, _Gap] = {}

    def worded_elision(self) -> NewRemark | None:
        """A remark that stands where code went missing, and says that it stands for it."""
        for remark in self._remarks:
            says_so = _THE_REST.search(remark.text)
            is_sign = not self._is_diff and remark.is_alone and _ONLY_A_SIGN.match(remark.text)
            if (says_so or is_sign) and (gap := self._gap(remark)).removed > gap.added:
                return remark
        return None

    def unworded_elisions(self, lost: LostDefinitions) -> Iterator[tuple[NewRemark, bool]]:
        """Each remark, in any words, that may stand for code, and whether it surely does."""
        for remark in (each for each in self._remarks if each.is_alone):
            gap, heads_code = self._gap(remark), remark.row in self._rows_above_code
            is_sign = _ONLY_A_SIGN.match(remark.text) or _THE_REST.search(remark.text)
            # Above code, it is more likely to be a comment on that code.
            if not gap.removed or (heads_code and not is_sign and (gap.added or gap.removed < 2)):
                continue
            words, names = _NAME.findall(remark.text), lost.at(gap.old_rows)
            if gap.removed <= gap.added and not is_sign and (not names or lost.may_be_renamed):
                continue
            if _REMOVAL.search(" ".join(word for word in words if word not in names)):
                continue
            unexplained = lost.unexplained(
                names, named=() if _KEEPING.search(remark.text) else words
            )
            if not self._is_diff or unexplained or is_sign:
                yield remark, bool(unexplained) and not heads_code and not self._is_diff

    @cached_property
    def _remarks(self) -> list[NewRemark]:
        """Those that the old version lacks."""
        old_lines = set(map(str.strip, self._old.split("\n")))
        fresh = {row: x for row, x in enumerate(self._new_lines) if x.strip() not in old_lines}
        if not self._is_cpp:
            return [NewRemark(row, x[:300]) for row, x in fresh.items() if _OTHER_COMMENT.match(x)]
        if not any("/" in line or _is_bare_remark(line) for line in fresh.values()):
            return []
        code = masked(self._new).split("\n")
        remarks = [NewRemark(row, code[row][:300]) for row in fresh if _is_bare_remark(code[row])]
        row, position = 0, 0
        for token in (x for x in TOKEN.finditer(self._new) if x.lastgroup == "comment"):
            row, position = row + self._new.count("\n", position, token.start()), token.start()
            if row in fresh:
                rest = self._new_code[row]
                is_alone = not rest or rest.rstrip(";").endswith("{}")
                remarks.append(NewRemark(row, token[0][:300], is_alone))
        return sorted(remarks)

    @cached_property
    def _new_lines(self) -> list[str]:
        return self._new.split("\n")

    @cached_property
    def _old_code(self) -> list[str]:
        return self._code_of(self._old)

    @cached_property
    def _new_code(self) -> list[str]:
        return self._code_of(self._new)

    def _code_of(self, text: str) -> list[str]:
        is_remark = _is_bare_remark if self._is_cpp else _OTHER_COMMENT.match
        lines = (masked(text) if self._is_cpp else text).split("\n")
        return ["" if is_remark(line) else without_spaces(line) for line in lines]

    @cached_property
    def _shared(self) -> tuple[list[int], list[int], dict[int, int]]:
        """The lines that each version has just once: old rows, new rows, and new to old."""
        old, new = self._old_code, self._new_code
        counts = Counter(old), Counter(new)
        rows = {key: row for row, key in enumerate(old) if _NAME.search(key)}
        pairs = {
            row: rows[key]
            for row, key in enumerate(new)
            if key in rows and counts[0][key] == counts[1][key] == 1
        }
        pairs = {-1: -1, **pairs, len(new): len(old)}
        return sorted(pairs.values()), list(pairs), pairs

    def _gap(self, remark: NewRemark) -> _Gap:
        old_rows, new_rows, pairs = self._shared
        after = bisect(new_rows, remark.row)
        if after not in self._gaps:
            start, end = new_rows[after - 1], new_rows[after]
            # The two differ where the reply moved code.
            places = {bisect(old_rows, pairs[start]), bisect(old_rows, pairs[end]) - 1}
            rows = frozenset(row for x in places for row in range(old_rows[x - 1] + 1, old_rows[x]))
            old = _statements(self._old_code[row] for row in rows)
            new = _statements(self._new_code[start + 1 : end])
            self._gaps[after] = _Gap(rows, (old - new).total(), (new - old).total())
        return self._gaps[after]

    @cached_property
    def _rows_above_code(self) -> set[int]:
        rows, is_above = set(), False
        for row, code in reversed(list(enumerate(self._new_code))):
            if code or not self._new_lines[row].strip():
                is_above = bool(_NAME.search(code)) and not code.startswith(("}", "#endif"))
            elif is_above:
                rows.add(row)
        return rows


def _statements(lines: Iterable[str]) -> Counter[str]:
    return Counter(filter(_NAME.search, (x for line in lines for x in re.split("[;{}]", line))))


def _is_bare_remark(line: str) -> bool:
    """Words that are not even written as a comment."""
    return bool(_BARE_REMARK.match(line[:300]) or _THE_REST.match(line[:300]))
