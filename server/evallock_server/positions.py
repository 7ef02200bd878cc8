"""Between the core's positions (from 1, in code points) and the editor's (from 0, in its units)."""

from lsprotocol import types
from pygls.workspace import PositionCodec

from evallock.project.findings import Span


class Ruler:
    """Measures one text. A place past its end stands for its end."""

    def __init__(self, text: str, codec: PositionCodec) -> None:
        self._lines = text.replace("\r\n", "\n").split("\n")
        self._codec = codec

    def position(self, line: int, column: int | None) -> types.Position:
        """A column of None is the end of the line."""
        if line > len(self._lines):
            line, column = len(self._lines), None
        text = self._lines[max(line - 1, 0)]
        before = text if column is None else text[: column - 1]
        units = len(before) if before.isascii() else self._codec.client_num_units(before)
        return types.Position(line=max(line - 1, 0), character=units)

    def span(self, span: Span) -> types.Range:
        end = self.position(span.end_line, span.end_column)
        return types.Range(start=self.position(span.line, span.column), end=end)

    def line(self, line: int) -> types.Range:
        return types.Range(start=self.position(line, 1), end=self.position(line, None))

    def text_before(self, position: types.Position) -> str:
        lines = self._lines[: position.line + 1]
        if position.line < len(self._lines):
            wanted = types.Position(line=0, character=position.character)
            # The codec steps back from a column past the end, so give it a newline to land on.
            column = self._codec.position_from_client_units([lines[-1] + "\n"], wanted).character
            lines[-1] = lines[-1][:column]
        return "\n".join(lines)
