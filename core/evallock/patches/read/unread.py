"""Notices edits in forms that are not read, so that no reply is graded without them."""

import re
import shlex
from collections.abc import Iterator

from evallock.patches.edits import Block, Line, Unread
from evallock.text.patterns import lazy_pattern

_FORMS = {
    "a context diff": r"\*\*\* \d+(?:,\d+)? \*\*\*\*$",
    "a diff without -u": r"\d+(?:,\d+)?[acd]\d+(?:,\d+)?\n[<>] ",
    "conflict markers": r"\s*(?:<{7}|>{7}|(?:&lt;){7})(?: ?[A-Za-z]|$)",
    "a Begin Patch header that is not at the start of its line": r".{1,8}\*\*\* \w+ File:",
    "these tags": r"\s*<(?:old|new)(?:_?(?:str|string|text|code))?>"
    r"|\s*<(?:search|replace|parameter)\b"
    r"|.{0,300}</(?:file_?)?path>\s*<(?:content|file_text)>",
    "an editor's commands": r"end_of_edit$",
    "FIND and REPLACE labels": r"\W{0,6}(?:FIND|SEARCH|REPLACE(?: WITH)?)\W{0,6}\n",
}
_FORM_PATTERNS = {what: lazy_pattern(pattern, re.M) for what, pattern in _FORMS.items()}
_SCRIPT_LANGUAGES = lazy_pattern(
    r"(?:ba|z)?sh|shell.*|console|py.*|perl|powershell|js|javascript|text|"
)
_COMMAND = lazy_pattern(
    r"\s*(?:\$ )?(?:sudo )?(?:sed|perl|awk|echo|printf|cat|rm|mv|cp|cd|git|ed) "
)
_IN_PLACE = lazy_pattern(r"-[a-zA-Z0-9]*i.*|--in-place.*")
_SCRIPT_WRITES = lazy_pattern(
    r"""\bopen\(.{1,200},\s*(?:mode=)?['"](?:[wa]|r\+)|\.write_(?:text|bytes)\(|inplace=True"""
    r"|\bSet-Content\b|\bwriteFile(?:Sync)?\("
)
_FILE_NAME = lazy_pattern(r"""['"]([\w./-]+\.[A-Za-z+]{1,5})['"]""")
_MAX_COMMAND = 4096


def unread_edits(block: Block, lines: list[Line]) -> Iterator[Unread]:
    """`lines` are those of the block that belong to no edit and to no file."""
    is_script = bool(_SCRIPT_LANGUAGES.fullmatch(block.language))
    is_shell = is_script and block.language not in ("", "text")
    for index, (number, text) in enumerate(lines):
        pair = "\n".join(line.text[:400] for line in lines[index : index + 2]) + "\n"
        if what := next((x for x, pattern in _FORM_PATTERNS.items() if pattern.match(pair)), None):
            yield Unread(number, what)
        elif is_script and _SCRIPT_WRITES.search(text[:_MAX_COMMAND]):
            names = _FILE_NAME.findall("\n".join(line.text for line in lines))
            yield from (Unread(number, "a script", name) for name in names or [None])
            return
        elif is_shell or (is_script and _COMMAND.match(text)):
            for path in _written_by(_continued(lines, index)):
                yield Unread(number, "a shell command", path)


def _continued(lines: list[Line], index: int) -> str:
    text = lines[index].text
    for line in lines[index + 1 : index + 30]:
        if not text.endswith("\\"):
            break
        text = f"{text[:-1]} {line.text}"
    return text[:_MAX_COMMAND]


def _written_by(script: str) -> Iterator[str | None]:
    """The files that a line of shell changes. None is one that cannot be told."""
    lexer = shlex.shlex(script, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        # A quoted script runs on to later lines.
        yield from [None] if re.search(r"\b(?:sed|perl) (?:-\w+ )*-\w*i", script) else []
        yield from re.findall(r">\s*([\w./-]+)\s*$", script)
        return
    command: list[str] = []
    for before, word in zip(["", *words], [*words, ";"], strict=True):
        if before in (">", ">>"):
            yield word
        elif word in (";", "&&", "||", "|"):
            yield from _changed_arguments(command)
            command = []
        elif command or word not in ("$", "sudo", "git", "xargs"):
            command.append(word)


def _changed_arguments(command: list[str]) -> list[str | None]:
    name = command[0] if command else ""
    files: list[str | None] = [x for x in command[1:] if re.fullmatch(r"[\w./][\w./ +-]*", x)]
    is_editor = not {"sed", "perl", "awk"}.isdisjoint(command)
    is_scripted_vi = name in ("vi", "vim", "nvim") and "-c" in command
    if (
        name in ("ed", "ex", "sd")
        or is_scripted_vi
        or (is_editor and any(map(_IN_PLACE.fullmatch, command)))
    ):
        # With a variable, a pattern or a pipe for its files, it could change anything.
        return files if command[-1] in files and re.search(r"\w\.\w+$", command[-1]) else [None]
    return {"rm": files, "mv": files, "tee": files, "cp": files[-1:]}.get(name, [])
