"""A place in one block of a reply, shared by the readers of each form."""

from evallock.patches.edits import BadPatch, Block, FileEdit, Line, ParsedReply, without_spaces


class BlockCursor:
    def __init__(self, block: Block, parsed: ParsedReply, source_lines: frozenset[str]) -> None:
        self.block = block
        self.position = 0
        self._parsed = parsed
        self._source_lines = source_lines

    def __bool__(self) -> bool:
        return self.position < len(self.block.lines)

    @property
    def number(self) -> int:
        return self.block.lines[min(self.position, len(self.block.lines) - 1)].number

    @property
    def lacks_newline(self) -> bool:
        """Whether the line just taken is where the reply stops, with no newline after it."""
        return not self and self.number == self._parsed.unended_line

    def peek(self, ahead: int = 0) -> str:
        index = self.position + ahead
        return self.block.lines[index].text if 0 <= index < len(self.block.lines) else ""

    def take(self) -> Line:
        self.position += 1
        return self.block.lines[self.position - 1]

    def in_sources(self, text: str) -> bool:
        """Whether some source has this line, which tells code from prose and from headers."""
        return without_spaces(text) in self._source_lines

    def add(self, edit: FileEdit) -> None:
        edit.block = self.block.lines[0].number
        self._parsed.edits.append(edit)

    def repair(self, words: str) -> None:
        self._parsed.repairs.append(words)

    def refuse(self, message: str, line: int) -> None:
        self._parsed.problems.append(BadPatch(message, line))
