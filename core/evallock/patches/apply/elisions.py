"""Finds a remark that stands in for code, such as `// rest unchanged`.

A remark counts only where code went missing. Then either its words say what it is, or, in any
language, what went missing is something that the program still needs.
"""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from evallock.cpp.lexer import TOKEN, masked
from evallock.cpp.syntax import Declaration, declarations
from evallock.patches.edits import without_spaces
from evallock.text import line_at
from evallock.text.patterns import lazy_pattern

# English, then Spanish, Portuguese, French, Italian and German, then other scripts.
_CODE = lazy_pattern(
    r"""\b(?:code|file|class|implementations?|methods?|functions?|members|includes|definitions
        |declarations|body|logic|lines|everything\ else|(?:the\ |^\W*)rest\b(?!\ of)|remainder
        |rest[oe]|c[oó]digo|codice|m[eé]t[oh]+d[oie]\w*|f[ou]n[cçkz]\w+(?<!function)|übrig\w*
        |restlich\w*)\b
    |代码|代碼|函数|函數|方法|其余|其餘|实现|部分|コード|関数|メソッド|残り|以下|코드|함수|나머지
    |код(?:$|\W)|функци|метод|остальн|решта""",
    re.I | re.X,
)
_SAME = lazy_pattern(
    r"""\b(?:unchanged|unmodified|untouched|omitted|elided|snip(?:ped)?|no\ changes?|not\ shown
        |as\ (?:before|above|(?:it\ |they\ )?(?:is|are|was|were))|as-is|(?:the\ |^\W*)same
        |same\ as|go(?:es)?\ here|sin\ cambios|igual|omitid\w+|inalterad\w+|sem\ altera\w+
        |inchang\w+|identique|invariat\w+|unverändert|gleich|wie\ (?:zuvor|bisher|vorher))\b
    |不变|不變|省略|同上|相同|保持原|変更な|変更は?ありま|そのまま|同じ|동일|생략|그대로|변경\ ?없
    |без\ (?:изменени|змін)|не\ (?:меня|изменя)|как\ (?:раньше|было|прежде)|опущен""",
    re.I | re.X,
)
_OTHER_CODE = lazy_pattern(
    r"""^\W*(?:(?:keep|leave|all|the|your|and)\ )*
        (?:(?:rest|remainder)\ of|other|remaining|existing|previous|original)\ (?:\w+\ ){0,2}
        (?:code|file|class|implementation|methods?|functions?|members|includes|definitions|logic)
        (?:\ here|\ follows?)?\W*$
    |\bfor\ brevity""",
    re.I | re.X,
)
_THE_REST = lazy_pattern(r"\b(?:rest[eo]?|other|remain\w+|existing)\b|[^\0-\x7f]", re.I)
_DOTS = lazy_pattern(r"^\W*(?:\.\.\.|…)|(?:\.\.\.|…)\W*$")
_EXPLAINS_REMOVAL = lazy_pattern(r"remov|delet|no longer|instead|unused|need|moved|删除|移除", re.I)
_BARE_REMARK = lazy_pattern(r"\s*(?:[\[(<#]|\.\.\.|…|(?:\w+ ){2}|[^\0-\x7f])[^;{}=]*$")
_OTHER_COMMENT = lazy_pattern(r"\s*(?:#|//|/\*|<!--|\.\.\.|…)")
_NAME = lazy_pattern(r"\w+")
_SHORT = 20
_MOST_WORDS = 14


class _Remark(NamedTuple):
    row: int
    text: str
    # Nothing but braces shares its line.
    is_alone: bool
    # It is not even written as a comment.
    is_bare: bool = False


class _Gap(NamedTuple):
    """The rows of code around a remark, up to the nearest lines that both versions have."""

    old: list[int]
    new: list[int]


class Rewrite:
    def __init__(self, old: str, new: str, *, is_cpp: bool = True) -> None:
        self._old, self._new, self._is_cpp = old, new, is_cpp
        self._gaps: dict[int, _Gap] = {}

    def worded_elision(self, *, is_diff: bool = False) -> int | None:
        """The line of a remark whose words say that it stands for code.

        A diff removes each line on purpose, so there the words must leave no doubt.
        """
        for remark in self._remarks:
            is_worded = _says_elision(remark, is_diff)
            if is_worded and (remark.is_bare or self._lost_code(self._gap(remark))):
                return remark.row + 1
        return None

    def silent_elision(self, other_sources: Callable[[], list[str]]) -> int | None:
        """The line of a remark, in any words, where something is missing that is still needed."""
        needed: dict[int, str] | None = None
        for remark in self._remarks if self._is_cpp else ():
            if not remark.is_alone or _EXPLAINS_REMOVAL.search(remark.text):
                continue
            gap = self._gap(remark)
            if len(gap.old) <= len(gap.new) or self._heads_code(remark):
                continue
            needed = self._still_needed(other_sources()) if needed is None else needed
            names = {needed[row] for row in gap.old if row in needed}
            is_explained = not names.isdisjoint(_NAME.findall(remark.text))
            if (names and not is_explained) or self._lost_its_result(remark, gap):
                return remark.row + 1
        return None

    @cached_property
    def _remarks(self) -> list[_Remark]:
        """Those that the old version lacks."""
        lines, old_lines = self._new.split("\n"), set(map(str.strip, self._old.split("\n")))
        fresh = {row: line for row, line in enumerate(lines) if line.strip() not in old_lines}
        if not self._is_cpp:
            return [_Remark(*x, True) for x in fresh.items() if _OTHER_COMMENT.match(x[1])]
        if not any("/" in line or _BARE_REMARK.match(line) for line in fresh.values()):
            return []
        return sorted(self._cpp_remarks(fresh))

    def _cpp_remarks(self, fresh: dict[int, str]) -> Iterator[_Remark]:
        row, position = 0, 0
        for token in (x for x in TOKEN.finditer(self._new) if x.lastgroup == "comment"):
            row, position = row + self._new.count("\n", position, token.start()), token.start()
            if row in fresh:
                code = without_spaces(self._new_code[row])
                is_alone = not code or code.rstrip(";").endswith("{}")
                yield _Remark(row, token[0][:300].strip("/* \t\r\n"), is_alone)
        for row in fresh:
            line = self._new_code[row].strip()[:300]
            if _BARE_REMARK.match(line) and not re.match(r"#[a-z]|\[\[", line):
                is_prose = not re.search(r"\w[(<:]|[,*&+]", line) and bool(_NAME.search(line))
                yield _Remark(row, line, True, is_bare=is_prose and len(line.split()) > 2)

    @cached_property
    def _old_code(self) -> list[str]:
        return self._code_of(self._old)

    @cached_property
    def _new_code(self) -> list[str]:
        return self._code_of(self._new)

    def _code_of(self, text: str) -> list[str]:
        if self._is_cpp:
            return masked(text).split("\n")
        return ["" if _OTHER_COMMENT.match(line) else line for line in text.split("\n")]

    @cached_property
    def _shared(self) -> tuple[list[int], list[int], dict[int, int]]:
        """The lines that each version has just once: old rows, new rows, and new to old."""
        old, new = ([without_spaces(x) for x in code] for code in (self._old_code, self._new_code))
        counts = Counter(old), Counter(new)
        rows = {key: row for row, key in enumerate(old) if _NAME.search(key)}
        pairs = {
            row: rows[key]
            for row, key in enumerate(new)
            if key in rows and counts[0][key] == counts[1][key] == 1
        }
        pairs = {-1: -1, **pairs, len(new): len(old)}
        return sorted(pairs.values()), list(pairs), pairs

    def _gap(self, remark: _Remark) -> _Gap:
        old_rows, new_rows, pairs = self._shared
        after = bisect(new_rows, remark.row)
        if after not in self._gaps:
            start, end = new_rows[after - 1], new_rows[after]
            # The two differ where the reply moved code.
            places = {bisect(old_rows, pairs[start]), bisect(old_rows, pairs[end]) - 1}
            old = [row for x in sorted(places) for row in range(old_rows[x - 1] + 1, old_rows[x])]
            new = [row for row in range(start + 1, end) if self._is_new_code(row)]
            self._gaps[after] = _Gap([row for row in old if self._old_code[row].strip()], new)
        return self._gaps[after]

    def _is_new_code(self, row: int) -> bool:
        return bool(self._new_code[row].strip(" \t\r.…"))

    def _lost_code(self, gap: _Gap) -> bool:
        names = {name for row in gap.new for name in _NAME.findall(self._new_code[row])}
        lines = filter(None, (_NAME.findall(self._old_code[row]) for row in gap.old))
        return len(gap.old) > len(gap.new) or any(map(names.isdisjoint, lines))

    def _heads_code(self, remark: _Remark) -> bool:
        """Whether it is written right above new code, as a comment on that code would be."""
        below = remark.row + 1
        is_new = below in self._gap(remark).new and not self._new_code[remark.row].strip()
        return is_new and bool(_NAME.search(self._new_code[below]))

    def _still_needed(self, others: list[str]) -> dict[int, str]:
        """The names whose definitions are gone, but not their uses, by row of the old version."""
        texts = [self._new, *others]
        present = {(x.kind, _short_name(x)) for text in texts for x in declarations(text)}
        declared = {name for _, name in present}
        used = set(re.findall(r"(?<![\w.>:])\w+", "\n".join(map(masked, texts))))
        needed = {}
        for each in declarations(self._old):
            name, owner = _short_name(each), each.name.rpartition("::")[0].partition("<")[0]
            if each.kind == "function" and ("function", name) not in present:
                is_declared_unseen = bool(owner) and ("type", owner) not in present
                is_needed = ("prototype", name) in present or is_declared_unseen
            else:
                is_needed = False
            if is_needed or (name in used and name not in declared):
                needed[line_at(self._old, each.name_start) - 1] = name
        return needed

    def _lost_its_result(self, remark: _Remark, gap: _Gap) -> bool:
        """Whether it is the last thing in a function that used to end by returning a value."""
        if not any(re.match(r"\s*return\b *[^\s;]", self._old_code[row]) for row in gap.old):
            return False
        for each in declarations(self._new):
            first, last = (line_at(self._new, x) - 1 for x in (each.start, each.end))
            if each.kind == "function" and first <= remark.row <= last:
                is_last = not any(map(self._is_new_code, range(remark.row + 1, last)))
                code = masked(self._new[each.start : each.end])
                statements = re.split(r"[;{}]", code)
                ends_well = len(statements) < 3 or re.search(
                    r"\b(?:return|throw|abort|exit|unreachable)\b|^\s*$", statements[-3]
                )
                is_void = re.search(r"\bvoid\b", code.partition("(")[0])
                return is_last and not ends_well and not is_void
        return False


def _says_elision(remark: _Remark, is_diff: bool) -> bool:
    text = remark.text
    if _OTHER_CODE.search(text):
        return True
    names_code, says_same, has_dots = (bool(x.search(text)) for x in (_CODE, _SAME, _DOTS))
    # A longer remark has something else to say.
    if names_code + says_same + has_dots > 1 and len(text.split()) <= _MOST_WORDS:
        return not is_diff or (says_same and (has_dots or bool(_THE_REST.search(text))))
    is_only_a_sign = len(_NAME.findall(_SAME.sub("", text))) <= 1 and len(text) <= _SHORT
    starts_with_dots = bool(re.match(r"[(\[<#! -]*(?:\.{3,6}(?!\.)|…)", text))
    return remark.is_alone and not is_diff and ((says_same and is_only_a_sign) or starts_with_dots)


def _short_name(declaration: Declaration) -> str:
    return declaration.name.rpartition("::")[2]
