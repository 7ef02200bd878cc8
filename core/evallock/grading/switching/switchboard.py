"""The reference's files with every alteration in them, and what such a program reports."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from posixpath import basename

from evallock.cpp.syntax import parse
from evallock.grading.alterations import Alterations, SwitchResults
from evallock.grading.switching.sites import Form, Site, site_for, sites_on
from evallock.text import encode

ENDLESS = "endless0"
MOST_BUILDS = 6
_SWITCH = Path(__file__).parent / "native/switch.h"
# An altered copy gets this line and its number, so that a compiler's error names it.
_FIRST_LINE = 1_000_000
_LINES_EACH = 100
# An alteration that takes this many times the reference's steps, and this many more, never ends.
_STEP_FACTOR, _SPARE_STEPS = 100, 10_000_000
# The system's headers stay in front, where they can be precompiled.
_OPENING = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s*(?:#\s*include\s*<[^\n>]*>[ \t\r]*\n|//[^\n]*\n|/\*.*?\*/))*+",
    re.DOTALL,
)
_PLACE = re.compile(r"([^\s:]+):(\d+)(?::\d+)?: +(fatal error|error|note|required from|in )")
# Before a copy, after it, before the original, and after that.
_SHAPES: dict[Form, tuple[bytes, bytes, bytes, bytes]] = {
    "statement": (b"if (%b) {", b"} else ", b"{", b"}}"),
    "truth": (b"%b ? !!(", b") : ", b"!!(", b"))"),
    "effect": (b"%b ? (void)(", b") : ", b"(void)(", b"))"),
    "value": (b"%b ? (", b") : ", b"(", b"))"),
}


class Switchboard:
    """Alterations are known by their places in the list, and sites by theirs in `sites`."""

    def __init__(self, alterations: Alterations) -> None:
        self._watched = alterations.watched
        self.originals = {path: encode(text) for path, text in alterations.texts.items()}
        roots = {path: parse(content) for path, content in self.originals.items()}
        self._copies: dict[Site, dict[int, bytes]] = {
            site: {}
            for path, lines in alterations.watched.items()
            for site in sites_on(roots[path], path, lines)
        }
        for index, alteration in enumerate(alterations.each):
            if found := site_for(roots[alteration.path], alteration):
                self._copies.setdefault(found[0], {})[index] = found[1]
        self.sites = list(self._copies)

    @property
    def switched(self) -> dict[int, int]:
        """The site of each alteration that has a switch."""
        numbered = enumerate(self.sites)
        return {index: n for n, site in numbered for index in self._copies.get(site, ())}

    def files(self) -> dict[str, bytes]:
        return {path: self._file(path) for path in {site.path for site in self._copies}}

    def give_up_on(self, errors: str) -> bool:
        """Take out what the compiler's errors point at, and say whether there was any."""
        places = [(basename(x), int(y), "error" in z) for x, y, z in _PLACE.findall(errors)]
        blamed = {(x - _FIRST_LINE) // _LINES_EACH for _, x, _ in places} & self.switched.keys()
        for copies in self._copies.values():
            for index in blamed & copies.keys():
                del copies[index]
        near = [(x, line) for x in self._copies for y, line, _ in places if basename(x.path) == y]
        sites = {x for x, line in near if x.first_line <= line <= x.last_line}
        sites = sites or {x for x, line in near if line in x.around}
        for site in () if blamed else sites:
            del self._copies[site]
        return bool(blamed or sites)

    def results(
        self, passes: dict[int, bool], reached: Collection[int], doubtful: Collection[int] = ()
    ) -> SwitchResults:
        """An alteration at a `doubtful` site may have effects that a switch cannot have."""
        unsure = {*doubtful, *(n for n, site in enumerate(self.sites) if site.may_be_constant)}
        sites, lines = self.switched, dict[tuple[str, int], bool]()
        for number, site in enumerate(self.sites):
            if site in self._copies and (number in reached or number not in unsure):
                own = range(site.first_line, site.last_line + 1)
                # One statement that is not reached is enough to mark its line.
                for line in self._watched.get(site.path, frozenset()).intersection(own):
                    is_reached = lines.get((site.path, line), True) and number in reached
                    lines[site.path, line] = is_reached
        return SwitchResults(
            {x: y for x, y in passes.items() if not y or sites[x] not in unsure},
            frozenset(x for x, site in sites.items() if site not in reached and site not in unsure),
            lines,
        )

    def _file(self, path: str) -> bytes:
        content = self.originals[path]
        opening = _OPENING.match(content)
        start = opening.end() if opening else 0
        switch = b"\n#undef EVALLOCK_SITES\n#define EVALLOCK_SITES %d\n" % len(self.sites)
        switch += _SWITCH.read_bytes() + b"#line %d\n" % (content.count(b"\n", 0, start) + 1)
        # At one offset, what ends goes before what starts, and the outer one is outermost.
        insertions = [(start, 0, 0, switch)]
        for number, site in enumerate(self.sites):
            if site.path == path and site in self._copies:
                before, after = self._around(number, site)
                insertions += [
                    (site.start, 2, -site.end, before),
                    (site.end, 1, -site.start, after),
                ]
        pieces, last = [], 0
        for offset, _, _, text in sorted(insertions):
            pieces += [content[last:offset], text]
            last = offset
        return b"".join([*pieces, content[last:]])

    def _around(self, number: int, site: Site) -> tuple[bytes, bytes]:
        reach = b"(void)EVALLOCK_AT(%d)" % number
        if site.form == "marker":
            return reach + b"; ", b""
        opens, closes, before, after = _SHAPES[site.form]
        text = b"{%b; " % reach if site.form == "statement" else b"(%b, " % reach
        for index, copy in self._copies[site].items():
            lines = _FIRST_LINE + index * _LINES_EACH, copy, site.first_line
            text += opens % (b"EVALLOCK_IS(%d)" % (index + 1))
            text += b"\n#line %d\n%b\n#line %d\n" % lines + closes
        return text + before, after


def choice(index: int | None, usual_steps: int = 0) -> str:
    """What a program is told, to switch this alteration on. None is the reference itself."""
    return "0" if index is None else f"{index + 1} {usual_steps * _STEP_FACTOR + _SPARE_STEPS}"


def numbers_of(event: str, events: Iterable[str]) -> set[int]:
    """`event` is `site` or `steps`."""
    return {int(x[1]) for each in events if (x := re.fullmatch(rf"{event}(\d+)", each))}
