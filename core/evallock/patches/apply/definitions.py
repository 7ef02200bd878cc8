"""What a C++ file no longer defines after a patch, and no other source has taken over."""

from collections import Counter
from collections.abc import Callable, Collection
from functools import cached_property

from evallock.cpp.lexer import tokens
from evallock.cpp.names import Names, names_in
from evallock.cpp.syntax import declarations
from evallock.text import line_at


class LostDefinitions:
    def __init__(self, old: str, new: str, others: Callable[[], tuple[str, str]]) -> None:
        """`others` gives the text of the other sources, before the patch and after."""
        self._old, self._new, self._others = old, new, others

    @cached_property
    def names(self) -> set[str]:
        return {name for _, name in self._places}

    @cached_property
    def may_be_renamed(self) -> bool:
        old, new = self._names
        return bool((new.outermost | new.members) - old.defined)

    def at(self, rows: Collection[int]) -> set[str]:
        return {name for row, name in self._places if row in rows}

    def unexplained(self, names: set[str], named: Collection[str] = ()) -> set[str]:
        """A name was meant to go if it is left nowhere, and had uses or is `named` by a remark."""
        return {x for x in names if self._uses[1][x] or (self._uses[0][x] < 2 and x not in named)}

    def is_still_declared(self, name: str) -> bool:
        """Then the file may well build without it, as without an overload or a destructor."""
        return any(name.lstrip("~") == other for _, other in self._declared_now)

    @cached_property
    def _names(self) -> tuple[Names, Names]:
        return names_in([self._old]), names_in([self._new])

    @cached_property
    def _versions(self) -> tuple[list[str], list[str]]:
        before, after = self._others()
        return [self._old, before], [self._new, after]

    @cached_property
    def _declared_now(self) -> Counter[tuple[str, str]]:
        return _declared(*self._versions[1])

    @cached_property
    def _uses(self) -> list[Counter[str]]:
        return [Counter(x[0] for text in texts for x in tokens(text)) for texts in self._versions]

    @cached_property
    def _places(self) -> list[tuple[int, str]]:
        """Rows of the old version. Functions are counted, since overloads share a name."""
        if not self._old:
            return []
        old, before, after = self._old, _declared(self._old), _declared(self._new)
        # A prototype may have become the definition.
        came, gone = {x for kind, x in after - before if kind == "function"}, before - after
        if gone:
            gone &= _declared(*self._versions[0]) - self._declared_now
        lost = (x for x in declarations(old) if gone[x.kind, x.short_name])
        places = [(x.name_start, x.short_name) for x in lost if x.short_name not in came]
        names, names_now = self._names
        if rest := (names.others | names.macros | names.members) - names_now.defined:
            rest -= names_in(self._versions[1]).outermost | {x for _, x in self._declared_now}
            first = {x[0]: x.start() for x in reversed(list(tokens(old))) if x[0] in rest}
            places += [(at, name) for name, at in first.items()]
        return [(line_at(old, at) - 1, name) for at, name in places]


def _declared(*texts: str) -> Counter[tuple[str, str]]:
    found = ((x.kind, x.short_name) for text in texts for x in declarations(text))
    return Counter(each for each in found if each[0] in ("function", "prototype", "type"))
