"""Finds tool calls in a reply's text. XML, JSON and Python spellings all become JSON's values."""

import ast
import json
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, NamedTuple

from evallock.patches.edits import BadPatch
from evallock.patches.read import tool_words as words
from evallock.text.patterns import lazy_pattern

_MAX_TRIES = 20_000
_MAX_DEPTH = 8

_TAG = lazy_pattern(
    r"""\s*<(?P<tag>[A-Za-z][\w:.-]*)(?:=["']?(?P<value>[\w.-]+)["']?)?"""
    r"""(?P<attributes>(?:\s+[\w:-]+=(?:"[^"\n]*"|'[^'\n]*'|[\w./-]*\w))*)\s*(?P<empty>/?)>"""
)
_ATTRIBUTE = lazy_pattern(r"""([\w:-]+)=(?:"([^"]*)"|'([^']*)'|(\S+))""")
_OPENER = lazy_pattern(
    r"""(?<![`\w<])(?P<xml><[A-Za-z])
    | (?:^|(?<=[>\]:|]))[ \t]*(?:\w+(?=\{))?(?P<json>[\[{])
    | (?:^|(?<=[>\]]))[ \t]*(?P<python>\[?(?:print\()?[\w.]+\()""",
    re.M | re.X,
)
_STARTS_JSON = lazy_pattern(r"""(?:\[\s*)?\{\s*["'][\w -]+["']\s*:""")
_STARTS_PYTHON = lazy_pattern(r"""\[?(?:print\()?([\w.]+)\(\s*\w+\s*=\s*[rR]?["'\[]""")
_JSON_SIGN = lazy_pattern(
    r"""["'](?:arguments|tool_calls|patch|diff|search|(?:old|new|file)_?\w*|path)["']\s*:""", re.I
)
_NAME_BEFORE_JSON = lazy_pattern(
    r"(?:sep[|\uff5c]>|functions\.|\[TOOL_CALLS\]|<function=|Action: )([\w-]+)[^{}]*$"
)
_CALL_TAGS = ("invoke", "function", "toolcall", "tooluse", "functioncall", "tool", "call")
_READABLE_BODY = lazy_pattern(r"\s*(?:[{\[<]|```|[\w.]+\()")
_KEYED_CALL = lazy_pattern(r"\s*([\w.-]+)\s*(?=<arg_key>)")
_KEYED_VALUE = lazy_pattern(r"\s*<arg_key>(\w+)</arg_key>\s*<arg_value>(.*?)</arg_value>", re.S)
_FENCE = lazy_pattern(r"[ \t>]*(?:```+|~~~+)\s*([\w+-]*)")
_CALL_LANGUAGES = lazy_pattern(r"json.*|xml|html|tool.*|function.*|py.*|text|markdown|md|")
_QUOTED = lazy_pattern(r"[-+](?! <)|\s*(?:/[/*]|\*\s|#\s*include)")
_SEARCH_START, _SEARCH_END = lazy_pattern(r"\s*[<-]{5,9} ?SEARCH"), lazy_pattern(r"\s*[>+]{5,9}")


class Located(str):
    """A value that is written out line by line."""

    numbers: list[int]


class FoundCall(NamedTuple):
    start: int
    end: int
    line: int
    # None where the call is cut off or malformed.
    value: Any


def find_calls(text: str, numbers: list[int]) -> Iterator[FoundCall]:
    """Whatever has the shape of a call, outside code and diffs. It may mean nothing.

    `numbers` are those of the text's lines in the reply.
    """
    parser, quoting, position = _Parser(text, numbers), _Quoting(), 0
    while position < len(text):
        end = text.find("\n", position) + 1 or len(text)
        is_line_start = position == 0 or text[position - 1] == "\n"
        if not (is_line_start and quoting.covers(text[position:end])):
            openers = _OPENER.finditer(text, position, end)
            if found := next(filter(None, map(parser.call_at, openers)), None):
                yield found
                end = found.end
        position = end


class _Quoting:
    """Follows the lines, to tell which are the text of a file and so hold no call."""

    def __init__(self) -> None:
        self._in_fence = self._in_hunk = self._in_search = False
        self._is_code: bool | None = False

    def covers(self, line: str) -> bool:
        if fence := _FENCE.match(line):
            self._in_fence = not self._in_fence or bool(fence[1])
            is_code = not _CALL_LANGUAGES.fullmatch(fence[1].lower())
            self._is_code = self._in_fence and (is_code if fence[1] else None)
            if self._in_fence:
                return True
        elif self._is_code is None and line.strip():
            self._is_code = not _OPENER.match(line.lstrip())
        self._in_hunk = line.startswith("@@") or (self._in_hunk and line[0] in " +-\\")
        if self._in_search or _SEARCH_START.match(line):
            self._in_search = not _SEARCH_END.match(line)
        return bool(self._is_code or self._in_hunk or self._in_search or _QUOTED.match(line))


class _Parser:
    def __init__(self, text: str, numbers: list[int]) -> None:
        self._text, self._numbers = text, numbers
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._never_closed: set[str] = set()
        self._tries = 0

    def call_at(self, opener: re.Match[str]) -> FoundCall | None:
        kind = opener.lastgroup or ""
        read = {"xml": self._xml, "json": self._json, "python": self._python}[kind]
        start = opener.start(kind)
        if (result := read(start)) is None:
            return None
        return FoundCall(start, result[1], self._line(start), result[0])

    def _line(self, offset: int) -> int:
        return self._numbers[bisect_right(self._line_starts, offset) - 1]

    def _count_a_try(self) -> None:
        self._tries += 1
        if self._tries > _MAX_TRIES:
            raise BadPatch(f"The reply has more than {_MAX_TRIES:,} tags and JSON values.")

    def _json(self, start: int) -> tuple[Any, int] | None:
        if not _STARTS_JSON.match(self._text, start):
            return None
        self._count_a_try()
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(self._text, start)
        except (ValueError, RecursionError) as error:
            end = max(start + 1, getattr(error, "pos", 0))
            return (None, end) if _JSON_SIGN.search(self._text, start, end + 200) else None
        name = _NAME_BEFORE_JSON.search(self._text, max(0, start - 120), start)
        return ({"name": name[1], "arguments": value} if name else value), end

    def _python(self, start: int) -> tuple[Any, int] | None:
        opening = _STARTS_PYTHON.match(self._text, start)
        if not opening or not words.EDITS.search(words.key(opening[1])):
            return None
        for closing in re.compile(r"\)\]?(?=[ \t]*(?:\n|<|\Z))").finditer(self._text, start):
            self._count_a_try()
            try:
                return _python_calls(self._text[start : closing.end()]), closing.end()
            except SyntaxError:
                if closing.end() - start > 1 << 16:
                    break
            except (ValueError, TypeError, RecursionError, MemoryError):
                break
        return None, opening.end()

    def _xml(self, start: int) -> tuple[Any, int] | None:
        if not (tag := _TAG.match(self._text, start)):
            return None
        name, attributes = words.key(tag["tag"].rpartition(":")[2]), _attributes(tag)
        is_call_tag = name in _CALL_TAGS
        called = (tag["value"] or attributes.pop("name", "")) if is_call_tag else ""
        if name == "file" and "name" in attributes:
            attributes["path"] = attributes.pop("name")
        if keyed := is_call_tag and _KEYED_CALL.match(self._text, tag.end()):
            return self._keyed_call(keyed)
        has_path = not attributes.keys().isdisjoint((*words.PATH, *words.MOVED_FROM))
        first = _TAG.match(self._text, tag.end())
        is_readable = _READABLE_BODY.match(self._text, tag.end())
        if not (first or called or has_path or name in words.SHELLS):
            return (None, tag.end()) if name == "toolcall" and not is_readable else None
        if (closing := self._closing(tag, len(self._text))) is None:
            is_cut = called or has_path or (first and words.key(first["tag"]) in words.PATH)
            return (None, len(self._text)) if is_cut else None
        arguments = self._children(tag.end(), closing[0], 0)
        if arguments is None:
            if not (has_path or name in words.SHELLS):
                is_broken = _names_a_file(first) if first else called and not is_readable
                return (None, closing[1]) if is_broken else None
            key = "command" if name in words.SHELLS else "body"
            arguments = {key: self._value(tag.end(), closing[0])}
        if is_call_tag and not called and not arguments.keys().isdisjoint(words.ARGUMENTS):
            return arguments, closing[1]
        if not (called or has_path or words.describes_a_call(name, arguments)):
            return None
        called = called or attributes.pop("action", "") or name
        return {"name": called, "arguments": attributes | arguments}, closing[1]

    def _keyed_call(self, name: re.Match[str]) -> tuple[Any, int]:
        arguments, end = {}, name.end()
        while pair := _KEYED_VALUE.match(self._text, end):
            arguments[pair[1]], end = self._value(*pair.span(2)), pair.end()
        is_closed = self._text[end : end + 100].lstrip().startswith("</")
        return ({"name": name[1], "arguments": arguments} if is_closed else None), end

    def _closing(self, tag: re.Match[str], limit: int) -> tuple[int, int] | None:
        """Where the element's inside ends, and where it does. Nothing in it need be escaped."""
        if tag["empty"]:
            return tag.end(), tag.end()
        closer = f"</{tag['tag']}>"
        if closer in self._never_closed:
            return None
        self._count_a_try()
        if (at := self._text.find(closer, tag.end(), limit)) >= 0:
            return at, at + len(closer)
        if limit == len(self._text):
            self._never_closed.add(closer)
        return None

    def _children(self, start: int, end: int, depth: int) -> dict[str, Any] | None:
        """None unless the text is elements and nothing else. Several of one name make a list."""
        children: dict[str, list[Any]] = {}
        while tag := _TAG.match(self._text, start, end):
            if (closing := self._closing(tag, end)) is None:
                return None
            name, attributes = words.key(tag["tag"].rpartition(":")[2]), _attributes(tag)
            if name in ("parameter", "param", "arg", "argument"):
                name, attributes = words.key(tag["value"] or attributes.get("name", "")), {}
            is_flat = name in words.FILE_TEXT or depth == _MAX_DEPTH
            inner = None if is_flat else self._children(tag.end(), closing[0], depth + 1)
            value = inner or self._value(tag.end(), closing[0])
            if not attributes.keys().isdisjoint(words.PATH):
                value = attributes | (inner or {"body": value})
            children.setdefault(name, []).append(value)
            start = closing[1]
        if self._text[start:end].strip():
            return None
        return {name: each[0] if len(each) == 1 else each for name, each in children.items()}

    def _value(self, start: int, end: int) -> Located:
        text = self._text[start:end]
        if text.lstrip().startswith("<![CDATA[") and text.rstrip().endswith("]]>"):
            start, end = start + text.index("<![CDATA[") + 9, start + text.rindex("]]>")
            text = self._text[start:end]
        if text.startswith("\n"):
            # The tags are on lines of their own.
            inside, _, last = text[1:].rpartition("\n")
            start, text = start + 1, text[1:] if last.strip() else inside
        value = Located(text)
        row = bisect_right(self._line_starts, start) - 1
        value.numbers = self._numbers[row : row + text.count("\n") + 1]
        return value


def _attributes(tag: re.Match[str]) -> dict[str, Any]:
    found = _ATTRIBUTE.findall(tag["attributes"])
    return {words.key(name): "".join(spellings) for name, *spellings in found}


def _names_a_file(tag: re.Match[str]) -> bool:
    return words.key(tag["tag"]) in (*words.PATH, "parameter") and tag["tag"] != "file"


def _python_calls(source: str) -> list[dict[str, Any]]:
    """The source is parsed, never run."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(source, mode="eval")
    return [
        {
            "name": ast.unparse(node.func),
            "arguments": {x.arg or "": ast.literal_eval(x.value) for x in node.keywords},
        }
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and node.keywords
    ]
