"""A file part-way through a patch, which remembers the line of the reply behind each line."""

from dataclasses import dataclass, field
from functools import cached_property

from evallock.patches.apply.line_index import Fit, LineIndex
from evallock.patches.apply.placement import place
from evallock.patches.edits import Ambiguous, BadPatch, HunkLine, ReplyHunk

_BOM = "\ufeff"

# A line's text, and the line of the reply that wrote it or has it as context.
Row = tuple[str, int | None]


@dataclass
class FileDraft:
    rows: list[Row] = field(default_factory=list)
    final_newline: bool = True

    @classmethod
    def of(cls, text: str) -> "FileDraft":
        lines = text.removesuffix("\n").split("\n") if text else []
        return cls([(line, None) for line in lines], not text or text.endswith("\n"))

    def copy(self) -> "FileDraft":
        return FileDraft(list(self.rows), self.final_newline)

    def saved_like(self, original: str) -> "FileDraft":
        """With the BOM and the CRLF line ends that `plain` takes off `original`."""
        rows = list(self.rows)
        if _is_crlf(original):
            ended = len(rows) - (not self.final_newline)
            rows[:ended] = [(f"{text}\r", origin) for text, origin in rows[:ended]]
        if rows and original.startswith(_BOM):
            rows[0] = (_BOM + rows[0][0], rows[0][1])
        return FileDraft(rows, self.final_newline)

    def splice(self, start: int, end: int, rows: list[Row]) -> None:
        self.index.splice(start, end, [text for text, _ in rows])
        self.rows[start:end] = rows

    @cached_property
    def index(self) -> LineIndex:
        return LineIndex(self.lines)

    @property
    def lines(self) -> list[str]:
        return [text for text, _ in self.rows]

    @property
    def text(self) -> str:
        return "\n".join(self.lines) + ("\n" if self.rows and self.final_newline else "")

    @property
    def origins(self) -> dict[int, int]:
        return {line: origin for line, (_, origin) in enumerate(self.rows, 1) if origin}


class PlacedHunks:
    """Hunks that are placed in a draft, but not yet made. They may share context, but no more."""

    def __init__(self, draft: FileDraft | None, *repairs: str) -> None:
        self.repairs = list(repairs)
        self._draft = draft
        self._final_newline: bool | None = None
        self._context: dict[int, int] = {}
        self._removed: set[int] = set()
        self._added: dict[int, list[Row]] = {}

    @classmethod
    def of(cls, draft: FileDraft, path: str, hunks: list[ReplyHunk]) -> "PlacedHunks":
        change = cls(draft)
        for hunk, fit in place(hunks, path, draft.index):
            change._add(hunk, fit, path)
            if hunk.start is not None and max(hunk.start, 0) != fit.start:
                change.repairs.append(f"line {hunk.line}: moved the hunk to {path}:{fit.start + 1}")
            if not fit.exact:
                change.repairs.append(f"line {hunk.line}: ignored whitespace to fit the hunk")
            if hunk.final_newline is not None and fit.end == len(draft.rows):
                change._final_newline = hunk.final_newline
        return change

    def make(self) -> FileDraft | None:
        """Alter the draft itself, so that the cost is the hunks' size and not the file's."""
        if (draft := self._draft) is None:
            return None
        for row, number in self._context.items():
            draft.rows[row] = (draft.rows[row][0], number)
        for row in sorted(self._removed | self._added.keys(), reverse=True):
            draft.splice(row, row + (row in self._removed), self._added.get(row, []))
        if self._final_newline is not None:
            draft.final_newline = self._final_newline
        return draft

    def _add(self, hunk: ReplyHunk, fit: Fit, path: str) -> None:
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
                    self._context[row] = number
                position, last_mark = row + 1, mark
        if removed & self._removed or added.keys() & self._added.keys():
            raise BadPatch(f"Two hunks change the same lines of {path}.", hunk.line)
        self._removed |= removed
        self._added |= added


def plain(text: str) -> str:
    """A file as a reply quotes it. One with mixed line ends keeps them, line by line."""
    return (text.replace("\r\n", "\n") if _is_crlf(text) else text).removeprefix(_BOM)


def _is_crlf(text: str) -> bool:
    return 0 < text.count("\r\n") == text.count("\n")


def patched_exactly(draft: FileDraft, path: str, hunks: list[ReplyHunk]) -> FileDraft:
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
    return FileDraft([*rows, *draft.rows[position:]], final_newline)


def as_whole_lines(draft: FileDraft, path: str, hunk: ReplyHunk) -> ReplyHunk:
    """A search for part of a line, grown to the whole lines that it changes."""
    wanted = "\n".join(hunk.old)
    fits = [] if hunk.matching == "all" or not hunk.old else draft.index.fits(hunk.old, hunk.start)
    if not wanted.strip() or any(fit.exact or hunk.matching == "lines" for fit in fits):
        return hunk
    text = "\n".join(draft.index.lines)
    count = text.count(wanted)
    if count > 1 and hunk.matching != "all" and not fits:
        message = f"The text to replace is in {count} places in {path}. It needs more context."
        raise Ambiguous(message, hunk.line)
    if not count or (count > 1 and hunk.matching != "all"):
        return hunk
    before, after = text.partition(wanted)[0], text.rpartition(wanted)[2]
    head, tail = before.rpartition("\n")[2], after.partition("\n")[0]
    edges = (head[-1:] + wanted[0], wanted[-1] + tail[:1])
    if hunk.matching == "lines" and any(map(_is_word, edges)):
        return hunk
    old = head + text[len(before) : len(text) - len(after)] + tail
    added = [step for step in hunk.steps if step.mark == "+"]
    new = old.replace(wanted, "\n".join(step.text for step in added)).split("\n")
    numbers = [x.number for x in added] if len(added) == len(new) else [hunk.line] * len(new)
    steps = [HunkLine("-", line, hunk.line) for line in old.split("\n")]
    steps += [HunkLine("+", *line) for line in zip(new, numbers, strict=True)]
    return ReplyHunk(hunk.line, steps, start=before.count("\n"))


def _is_word(pair: str) -> bool:
    return len(pair) == 2 and f"_{pair}".isidentifier()
