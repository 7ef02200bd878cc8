"""What a tool call does to files. One that may edit in a way that is not known here is refused."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from evallock.patches.edits import Block, FileEdit, HunkLine, Line, ReplyHunk, Unread
from evallock.patches.read import tool_words as words
from evallock.patches.read.messages import message_text
from evallock.patches.read.tool_syntax import Located

_MAX_DEPTH = 12
_EDIT_MARKS = ("\n@@", "SEARCH\n", "```", "*** Begin Patch")
_EDITOR_COMMANDS = ("view", "create", "strreplace", "insert", "undoedit")


class Quoted(NamedTuple):
    """Text in a call, to be read as a reply is."""

    lines: list[Line]
    path: str | None = None
    # It is given as a diff, so there must be an edit in it.
    is_patch: bool = False


Effect = FileEdit | Block | Quoted | Unread


def effects_of(value: Any, line: int) -> list[Effect]:
    if value is None:
        return [Unread(line, "a tool call that is malformed or cut off")]
    return list(_effects(value, _Call(line)))


def is_harmless(value: Any) -> bool:
    """Whether it calls a tool that only reads or takes notes, whatever code it is given."""
    name = value.get("name") if isinstance(value, dict) else None
    if not isinstance(name, str) or value.keys().isdisjoint(words.ARGUMENTS):
        return False
    return bool(words.NOTES.search(words.key(name)) or words.LOOKS.match(words.key(name)))


class _Call(NamedTuple):
    """What the values around some arguments have said of them."""

    line: int
    name: str = ""
    path: str | None = None
    depth: int = 0

    def lines(self, text: str) -> list[Line]:
        # JSON can spell half of a surrogate pair, which no file can hold.
        whole = re.sub("[\\ud800-\\udc7f\\udd00-\\udfff]", "?", text.replace("\r\n", "\n"))
        texts = whole.removesuffix("\n").split("\n") if text else []
        numbers = text.numbers if isinstance(text, Located) else [self.line] * len(texts)
        return [Line(*line) for line in zip(numbers, texts, strict=False)]

    def marked(self, mark: str, text: str) -> list[HunkLine]:
        return [HunkLine(mark, text, number) for number, text in self.lines(text)]

    def edit(self, action: Any, *hunks: ReplyHunk) -> FileEdit:
        return FileEdit(self.line, self.path, list(hunks), action, block=self.line)

    def unread(self) -> Unread:
        what = f"this call of {self.name[:60]}" if self.name else "this tool call"
        return Unread(self.line, what, self.path, is_sure=True)


def _effects(value: Any, call: _Call) -> Iterator[Effect]:
    call = call._replace(depth=call.depth + 1)
    if call.depth > _MAX_DEPTH:
        yield call.unread()
    elif isinstance(value, list):
        for each in value:
            yield from _effects(each, call)
    elif isinstance(value, str):
        if any(mark in value for mark in _EDIT_MARKS):
            yield Quoted(call.lines(value), call.path)
    elif isinstance(value, dict) and "role" in value:
        yield Quoted(call.lines(message_text(value)))
    elif isinstance(value, dict):
        fields = {words.key(str(name)): x for name, x in value.items() if x is not None}
        name = _text(fields, words.NAME)
        path = (_text(fields, words.PATH) or "").strip()
        call = call._replace(path=path or call.path)
        if name and (key := next((x for x in words.ARGUMENTS if x in fields), None)):
            yield from _named_call(fields[key], call._replace(name=name))
            return
        verbs = [x for x in map(fields.get, words.NAME) if isinstance(x, str) and _is_verb(x)]
        yield from _arguments(fields, call._replace(name=verbs[0]) if verbs else call)


def _named_call(arguments: Any, call: _Call) -> Iterator[Effect]:
    name = words.key(call.name)
    if words.NOTES.search(name):
        return
    if isinstance(arguments, str):
        arguments = _parsed(arguments)
    if isinstance(arguments, str) and not arguments.lstrip().startswith("{"):
        arguments = {"command" if name in words.SHELLS else "input": arguments}
    effects = list(_effects(arguments, call)) if not isinstance(arguments, str) else []
    fields = arguments if isinstance(arguments, dict) else {}
    is_view = str(fields.get("command")).strip() == "view" or words.LOOKS.match(name)
    may_edit = words.EDITS.search(name) or isinstance(arguments, str)
    yield from effects or ([call.unread()] if may_edit and not is_view else [])


def _arguments(fields: dict[str, Any], call: _Call) -> Iterator[Effect]:
    command = _command(fields)
    if command and words.key(command.strip()) in _EDITOR_COMMANDS:
        call, command = call._replace(name=command.strip()), None
    name = words.key(call.name)
    if words.LOOKS.match(name) and not words.EDITS.search(name):
        return
    if command is None and ("python" in name or "interpreter" in name):
        command = _text(fields, words.CONTENT)
    if command is not None:
        yield Block(call.lines(command), fenced=True, info="sh")
    elif effect := _file_effect(fields, call, name):
        yield effect
    else:
        inner = [x for each in fields.values() for x in _effects(_parsed(each), call)]
        has_text = any(x in fields for x in words.FILE_TEXT)
        is_edit = call.path and (has_text or words.EDITS.search(name))
        yield from inner or ([call.unread()] if is_edit else [])


def _file_effect(fields: dict[str, Any], call: _Call, name: str) -> Effect | None:
    old, new = _text(fields, words.OLD), _text(fields, words.NEW)
    content = _text(fields, (*words.CONTENT, *words.NEW))
    if (patch := _text(fields, words.PATCH)) is not None:
        return Quoted(call.lines(patch), call.path, is_patch=True)
    if old is not None and (new is not None or "replace" in name):
        return _replacement(fields, call, old, new or "")
    source, target = _text(fields, words.MOVED_FROM) or call.path, _text(fields, words.MOVED_TO)
    if source and target and content is None:
        return FileEdit(call.line, target.strip(), action="rename", old_path=source.strip())
    if not call.path or old is not None:
        return None
    if ("delete" in name or "remove" in name) and not content and not _is_modified(fields):
        return call.edit("delete") if "file" in name or name == "delete" else None
    if content is None:
        return None
    if any(mark in f"\n{content}" for mark in _EDIT_MARKS[:2]) and not words.WRITES.search(name):
        return Quoted(call.lines(content), call.path, is_patch=True)
    return _new_text(fields, call, name, content)


def _replacement(fields: dict[str, Any], call: _Call, old: str, new: str) -> Effect:
    if _is_modified(fields, but=("startline", "endline", "line")):
        return call.unread()
    hunk = ReplyHunk(call.line, call.marked("-", old) + call.marked("+", new), matching="text")
    # Roo Code's search_and_replace changes every place, unless it is given a range of lines.
    is_global = words.key(call.name) == "searchandreplace" and not _is_modified(fields)
    is_several = (_number(fields.get("expectedreplacements")) or 1) > 1
    if is_global or is_several or any(_is_set(fields.get(x)) for x in words.EVERY_PLACE):
        hunk.matching = "all"
    return call.edit("search", hunk)


def _new_text(fields: dict[str, Any], call: _Call, name: str, content: str) -> Effect:
    added = call.marked("+", content)
    if len(added) > 1 and added[0].text.startswith("```") and added[-1].text.strip() == "```":
        added = added[1:-1]
    hunk = ReplyHunk(call.line, added, counts_hold=True)
    after, before = _number(fields.get("insertline")), _number(fields.get("line"))
    if name == "insertcontent" and before is not None:
        hunk.start, hunk.at_end = (before - 1, False) if before else (None, True)
    elif after is not None:
        hunk.start = after
    elif _is_modified(fields) or "insert" in name or "prepend" in name:
        return call.unread()
    elif "append" in name or _is_set(fields.get("append")) or fields.get("mode") in ("a", "append"):
        hunk.at_end = True
    elif words.WRITES.search(name):
        return call.edit("write", hunk)
    else:
        # Nothing says that this is all of the file, so it is judged as a named code block is.
        return Block([Line(x.number, x.text) for x in added], fenced=True, path=call.path)
    return call.edit("change", hunk)


def _command(fields: dict[str, Any]) -> str | None:
    """The script, which may come as the words of `bash -lc SCRIPT` or of `apply_patch PATCH`."""
    for value in (fields.get(key) for key in words.COMMAND):
        if isinstance(value, list) and value and all(isinstance(x, str) for x in value):
            is_script = "commands" in fields or any(" " in x or "\n" in x for x in value)
            is_sed = value[0] in ("sed", "perl")
            return ("\n" if is_script and not is_sed else " ").join(value)
    return _text(fields, words.COMMAND)


def _text(fields: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((x for x in map(fields.get, keys) if isinstance(x, str)), None)


def _parsed(value: Any) -> Any:
    """Arguments often come as JSON inside a string."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value, strict=False)
    return value


def _is_verb(name: str) -> bool:
    return "/" not in name and "." not in name and bool(words.EDITS.search(words.key(name)))


def _is_modified(fields: dict[str, Any], but: tuple[str, ...] = ()) -> bool:
    return any(_is_set(fields.get(key)) for key in words.MODIFIERS if key not in but)


def _is_set(value: object) -> bool:
    return str(value).strip().lower() not in ("none", "false", "")


def _number(value: object) -> int | None:
    text = str(value).strip()
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None
