"""A file part-way through a patch, which remembers the line of the reply behind each line."""

from collections.abc import Iterable

from msgspec import Struct

from evallock.patches.edits import BadPatch, Hunk, HunkLine
from evallock.patches.placement import Fit, LineIndex, place

_BOM = "\ufeff"

# A line's text, and the line of the reply that wrote it or has it as context.
Row = tuple[str, int | None]


class Draft(Struct, frozen=True):
    rows: tuple[Row, ...] = ()
    final_newline: bool = True

    @classmethod
    def of(cls, text: str) -> "Draft":
        lines = text.removesuffix("\n").split("\n") if text else []
        return cls(tuple((line, None) for line in lines), not text or text.endswith("\n"))

    def saved_like(self, original: str) -> "Draft":
        """With the BOM and the CRLF line ends that `plain` takes off `original`."""
        rows = list(self.rows)
        if _is_crlf(original):
            ended = len(rows) - (not self.final_newline)
            rows[:ended] = [(f"{text}\r", origin) for text, origin in rows[:ended]]
        if rows and original.startswith(_BOM):
            rows[0] = (_BOM + rows[0][0], rows[0][1])
        return Draft(tuple(rows), self.final_newline)

    @property
    def lines(self) -> list[str]:
        return [text for text, _ in self.rows]

    @property
    def text(self) -> str:
        return "\n".join(self.lines) + ("\n" if self.rows and self.final_newline else "")

    @property
    def origins(self) -> dict[int, int]:
        return {line: origin for line, (_, origin) in enumerate(self.rows, 1) if origin}


def plain(text: str) -> str:
    """A file as a reply quotes it. One with mixed line ends keeps them, line by line."""
    return (text.replace("\r\n", "\n") if _is_crlf(text) else text).removeprefix(_BOM)


def _is_crlf(text: str) -> bool:
    return 0 < text.count("\r\n") == text.count("\n")


def patched_exactly(draft: Draft, path: str, hunks: list[Hunk]) -> Draft:
    """The draft with each hunk made at the line that it states, where it must fit to the letter."""
    rows: list[Row] = []
    lines, position, final_newline = draft.lines, 0, draft.final_newline
    for hunk in hunks:
        start, old = hunk.start or 0, hunk.old
        if not position <= start <= len(lines) or lines[start : start + len(old)] != old:
            raise BadPatch(f"The hunk does not fit {path}.", hunk.line)
        rows += draft.rows[position:start]
        rows += [(step.text, step.number) for step in hunk.steps if step.mark != "-"]
        position = start + len(old)
        if hunk.final_newline is not None and position == len(lines):
            final_newline = hunk.final_newline
    return Draft((*rows, *draft.rows[position:]), final_newline)


def patched(draft: Draft, path: str, hunks: list[Hunk]) -> tuple[Draft, list[str]]:
    """The draft with all the hunks made, and the repairs that it took."""
    splice = _Splice(draft, path)
    repairs = []
    final_newline = draft.final_newline
    for hunk, fit in place(hunks, LineIndex(path, draft.lines)):
        splice.make(hunk, fit)
        if hunk.start is not None and max(hunk.start, 0) != fit.start:
            repairs.append(f"line {hunk.line}: moved the hunk to {path}:{fit.start + 1}")
        if not fit.exact:
            repairs.append(f"line {hunk.line}: ignored whitespace to fit the hunk")
        if hunk.final_newline is not None and fit.end == len(draft.rows):
            final_newline = hunk.final_newline
    return Draft(tuple(splice.rows()), final_newline), repairs


def as_whole_lines(draft: Draft, hunk: Hunk) -> Hunk:
    """A SEARCH that is only part of a line, grown to whole lines if it occurs just once."""
    text, wanted = draft.text, "\n".join(hunk.old)
    if not wanted.strip() or text.count(wanted) != 1 or LineIndex("", draft.lines).fits(hunk.old):
        return hunk
    before, _, after = text.partition(wanted)
    head, tail = before.rpartition("\n")[2], after.partition("\n")[0]
    if any(_is_word(edge) for edge in (head[-1:] + wanted[0], wanted[-1] + tail[:1])):
        return hunk
    added = [step for step in hunk.steps if step.mark == "+"] or [HunkLine("+", "", hunk.line)]
    added[0] = added[0]._replace(text=head + added[0].text)
    added[-1] = added[-1]._replace(text=added[-1].text + tail)
    removed = [HunkLine("-", line, hunk.line) for line in (head + wanted + tail).split("\n")]
    return Hunk(hunk.line, removed + added)


def _is_word(pair: str) -> bool:
    return len(pair) == 2 and f"_{pair}".isidentifier()


class _Splice:
    """Hunks made side by side. They may share context, but not a changed line."""

    def __init__(self, draft: Draft, path: str) -> None:
        self._path = path
        self._kept = list(draft.rows)
        self._removed: set[int] = set()
        self._added: dict[int, list[Row]] = {}

    def make(self, hunk: Hunk, fit: Fit) -> None:
        removed: set[int] = set()
        added: dict[int, list[Row]] = {}
        rows, position, last_mark = iter(fit.rows), fit.start, " "
        for mark, text, number in hunk.steps:
            if mark == "+":
                added.setdefault(position, []).append((text, number))
            elif (row := next(rows)) is not None:
                if mark == "-":
                    # Blank lines that the hunk overlooked go with the lines around them.
                    removed.update(range(position if last_mark == "-" else row, row + 1))
                else:
                    self._kept[row] = (self._kept[row][0], number)
                position, last_mark = row + 1, mark
        if removed & self._removed or added.keys() & self._added.keys():
            raise BadPatch(f"Two hunks change the same lines of {self._path}.", hunk.line)
        self._removed |= removed
        self._added |= added

    def rows(self) -> Iterable[Row]:
        for position, row in enumerate(self._kept):
            yield from self._added.get(position, ())
            if position not in self._removed:
                yield row
        yield from self._added.get(len(self._kept), ())
