"""What every form of reply is read into, and the two ways to refuse one."""

from typing import Literal, NamedTuple

from msgspec import Struct


class RefusedReply(Exception):
    """`line` is the line of the reply, where one is to blame."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class BadPatch(RefusedReply):
    """No edit was found, or it does not fit, or it fits in several places."""


class Ambiguous(BadPatch):
    """An edit fits in several places."""


class OutsideSources(RefusedReply):
    """The reply changes something that a patch may not."""


class Doubt(NamedTuple):
    """Code that a reply may have left out. If the patch then fails, the failure is not its own."""

    message: str
    line: int | None
    # It accounts for a failed build, and not for a failed test.
    is_about_build: bool = False


class Line(NamedTuple):
    """A line of the reply, without its end."""

    number: int
    text: str


class HunkLine(NamedTuple):
    """A line of a hunk: kept (a space), removed (-) or added (+)."""

    mark: str
    text: str
    number: int


class ReplyHunk(Struct):
    line: int
    steps: list[HunkLine]
    # The index in the file where the header says that the hunk starts.
    start: int | None = None
    counts_hold: bool = False
    # Lines that the hunk is said to come after, outermost first.
    headings: tuple[str, ...] = ()
    at_end: bool = False
    # Whether the file ends in a newline afterwards, where the hunk says.
    final_newline: bool | None = None
    # What a search prefers: whole lines in any spacing, its very text, or each place that has it.
    matching: Literal["lines", "text", "all"] = "lines"

    @property
    def old(self) -> list[str]:
        return [step.text for step in self.steps if step.mark != "+"]

    @property
    def changes(self) -> list[HunkLine]:
        return [step for step in self.steps if step.mark != " "]


class FileEdit(Struct):
    """What a reply does to one file. Without a path, it is for the one source that it fits."""

    line: int
    path: str | None
    hunks: list[ReplyHunk] = []
    action: Literal[
        "change", "search", "write", "create", "delete", "rename", "copy", "mode", "link", "binary"
    ] = "change"
    # The name on the old side, where it differs.
    old_path: str | None = None
    # The first line of the block that holds it.
    block: int = 0
    # The start of git's hash of the new file, where the diff gives it.
    new_hash: str = ""


class Block(Struct):
    """The inside of a code fence, or the text between two."""

    lines: list[Line]
    fenced: bool = False
    closed: bool = True
    info: str = ""
    # The last line of text before the fence.
    caption: str = ""
    # The file that a tool call gives it for.
    path: str | None = None

    @property
    def language(self) -> str:
        return self.info.replace(":", " ").partition(" ")[0].lower()


class Unread(NamedTuple):
    """Something that edits a file in a way that is not read. Without a path, it may edit any."""

    line: int
    what: str
    path: str | None = None
    # Its path is surely one that it writes, and not just a word of a command.
    is_sure: bool = False


class ParsedReply(Struct):
    """All that a reply holds. Problems wait here, because reaching outside outranks them."""

    edits: list[FileEdit] = []
    code_blocks: list[Block] = []
    repairs: list[str] = []
    problems: list[BadPatch] = []
    unread: list[Unread] = []
    # The text from which no edit was read. The code blocks are in it.
    remainder: list[Block] = []
    # The number of the reply's last line, if no newline ends it.
    unended_line: int | None = None
    # It is a well-formed git diff, to be applied to the letter.
    is_exact: bool = False


def without_spaces(text: str) -> str:
    return "".join(text.split())
