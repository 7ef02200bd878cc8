"""Reads the file headers of git diffs and `diff -u`, and of the Begin Patch envelope."""

import codecs
import re

from evallock.patches.edits import FileEdit
from evallock.patches.read.cursor import BlockCursor
from evallock.patches.read.cut_off import CUT_OFF
from evallock.patches.read.hunk_reader import at_file_header, read_hunks
from evallock.text import decode, encode
from evallock.text.patterns import lazy_pattern

_QUOTED = r'"(?:[^"\\]|\\[0-3][0-7]{2}|\\[abtnvfr"\\])*"'
_GIT_NAMES = (
    lazy_pattern(rf"({_QUOTED}) ({_QUOTED}|.+)|(.+?) ({_QUOTED})"),
    lazy_pattern(r"(a/.+?) (b/.+)|(\S+) (\S+)"),
)
_GIT_FIELD = lazy_pattern(
    r"(index|(?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)"
    r"|(?:dis)?similarity index|Binary files|GIT binary) (.*)"
)
_SPECIAL_MODE = lazy_pattern(r"\b1[26]0000$")
_NOTE = lazy_pattern(r" \d{4}-\d\d-\d\d| \([\w ]+\)$")
_EPOCH = lazy_pattern(r"\t(?:1970-01-01|1969-12-31) \d\d:\d\d:00(?:\.0+)? ")
_BINARY = lazy_pattern(r"Binary files (.+?) and (.+) differ$")
_ENVELOPE = lazy_pattern(r"\*\*\* (Update|Add|Delete) File: *(.+)")
_MAX_HEADER = 4096


def read_diff(cursor: BlockCursor) -> bool:
    """Read one file's part of a diff, if one starts here."""
    line, text = cursor.number, cursor.peek()[:_MAX_HEADER]
    if binary := _BINARY.match(text):
        cursor.take()
        edit = _edit_between(line, _name(binary[1]), _name(binary[2]))
        edit.action = "binary"
    elif text.startswith("diff --git "):
        edit = read_git_header(cursor)
    elif at_file_header(cursor):
        edit = _edit_between(line, *_read_names(cursor))
    else:
        return False
    if edit.action != "binary":
        edit.hunks = read_hunks(cursor)
    if edit.action == "change" and not edit.hunks and not cursor:
        cursor.refuse(CUT_OFF, cursor.number)
        return True  # Half of a path is no file outside the sources.
    cursor.add(edit)
    return True


def read_envelope(cursor: BlockCursor) -> bool:
    """Read one file's part of a Begin Patch envelope, if one starts here."""
    if not (header := _ENVELOPE.match(cursor.peek())):
        return False
    cursor.repair("read a Begin Patch envelope")
    edit = FileEdit(cursor.take().number, header[2].strip(" `*"))
    if header[1] != "Update":
        edit.action = "create" if header[1] == "Add" else "delete"
    if cursor.peek().startswith("*** Move to:"):
        target = cursor.take().text.partition(":")[2].strip()
        edit.action, edit.old_path, edit.path = "rename", edit.path, target
    if at_file_header(cursor):
        _read_names(cursor)
    edit.hunks = read_hunks(cursor, numbered=False)
    if not cursor and not (cursor.block.fenced and cursor.block.closed):
        cursor.refuse(CUT_OFF, cursor.number)
        if not edit.hunks:
            return True
    cursor.add(edit)
    return True


def read_git_header(cursor: BlockCursor) -> FileEdit:
    line, text = cursor.take()
    old, new = _git_names(text[:_MAX_HEADER].removeprefix("diff --git ").strip())
    fields = {}
    while field := _GIT_FIELD.match(cursor.peek()):
        fields[field[1]] = field[2].strip()
        cursor.take()
    edit = _edit_between(line, *(_read_names(cursor) if at_file_header(cursor) else (old, new)))
    if edit.path == new and old[1:] == new[1:] and old[1:2] == "/" and old != new:
        edit.path = new[2:]  # A prefix that is not b/, on a file that has no old side.
    if "new file mode" in fields:
        edit.action = "create"
    elif "deleted file mode" in fields:
        edit.action = "delete"
    elif "new mode" in fields:
        edit.action = "mode"
    for action in ("rename", "copy"):
        if f"{action} from" in fields and f"{action} to" in fields:
            old, new = _unquote(fields[f"{action} from"]), _unquote(fields[f"{action} to"])
            edit = FileEdit(line, new, action=action, old_path=old)
    if any(_SPECIAL_MODE.search(value) for value in fields.values()):
        edit.action = "link"
    elif fields.keys() & {"Binary files", "GIT binary"} and edit.action != "delete":
        edit.action = "binary"
    edit.new_hash = fields.get("index", "").partition("..")[2].partition(" ")[0]
    return edit


def _git_names(text: str) -> tuple[str, str]:
    old, new = text[: len(text) // 2], text[len(text) // 2 + 1 :]
    if old[2:] != new[2:] or text.startswith('"'):
        names = _GIT_NAMES[0].fullmatch(text) or _GIT_NAMES[1].fullmatch(text)
        old, new = filter(None, names.groups()) if names else (text, text)
    return _unquote(old), _unquote(new)


def _read_names(cursor: BlockCursor) -> tuple[str | None, str | None]:
    names = [
        _name(cursor.take().text[4:]) for mark in ("--- ", "+++ ") if cursor.peek().startswith(mark)
    ]
    if len(names) == 1:
        cursor.repair(f"line {cursor.number - 1}: read a file header that has only one name")
    return names[0], names[-1]


def _name(text: str) -> str | None:
    """A header's path, or None for no file, which `diff -N` marks with the start of Unix time."""
    name, tab, _ = text.lstrip().partition("\t")
    name = _unquote((name if tab else _NOTE.split(name.strip(), maxsplit=1)[0]).strip())
    return None if name.endswith("dev/null") or _EPOCH.search(text) else name


def _unquote(name: str) -> str:
    if not re.fullmatch(_QUOTED, name):
        return name.strip("`")
    return decode(codecs.decode(encode(name[1:-1]), "unicode_escape").encode("latin-1"))


def _edit_between(line: int, old: str | None, new: str | None) -> FileEdit:
    if old is None:
        return FileEdit(line, new and new.removeprefix("b/"), action="create")
    if new is None:
        return FileEdit(line, old.removeprefix("a/"), action="delete")
    if old[:2] + new[:2] in ("a/b/", "b/a/", "i/w/", "c/w/", "c/i/"):
        old, new = old[2:], new[2:]
    return FileEdit(line, new, old_path=None if old == new else old)
