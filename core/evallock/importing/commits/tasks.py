"""Drafting a task from a commit's message, which was written by someone who knew the fix."""

import re
from collections.abc import Iterator

from evallock.cpp.lexer import tokens

_TRAILER = re.compile(
    r"(?im)^(?:[\w-]+-by|change-id|reviewed-on|git-svn-id|cc|link|differential revision):.*\n?"
    r"|^\(cherry picked from .*\n?"
)
_MEANS = re.compile(
    r"(?i)\b(?:instead of|rather than|in place of|replac\w+ .{1,60}? with"
    r"|by (?:\w+ly )?(?!str|noth|someth|anyth|everyth)\w{2,}ing)\b"
)
_FEWEST_WORDS = 4
_QUOTED_TOKENS = 5


def task_from(message: str) -> str:
    return _TRAILER.sub("", message.replace("\r\n", "\n")).strip() + "\n"


def doubts_about(task: str, old_code: str, reference: str, tests: str) -> Iterator[str]:
    """`old_code` is the text of the files that the diff `reference` changes."""
    added = [line[1:].strip() for line in reference.split("\n") if re.match(r"\+(?!\+\+ )", line)]
    said = _words(task)
    old_words = _words(f"{old_code}\n{tests}")
    new_names = {word for line in added for word in _words(line).split()} - {*old_words.split()}
    quoted = (line for line in added if _is_quoted(_words(line), said, old_words))
    named = (word for word in said.split() if word in new_names and _looks_like_code(word))
    if line := next(quoted, None):
        yield f"the task gives the fix away: it quotes `{line}`"
    elif name := next(named, None):
        yield f"the task may give the fix away: it names `{name}`, which only the fix has"
    elif means := _MEANS.search(task):
        yield f'the task may give the fix away: "{means[0]}" suggests that it says how'
    if len(re.findall(r"[^\W\d]{2,}", task)) < _FEWEST_WORDS:
        yield "the task is too short to say what is wrong"


def _words(text: str) -> str:
    """An apostrophe in prose must not open a character literal."""
    return " ".join(token[0] for token in tokens(re.sub(r"['\"`]|//|/\*", " ", text)))


def _is_quoted(line: str, said: str, old: str) -> bool:
    """Whether the task has a new expression of the line that is too long to be chance."""
    words = line.removesuffix(";").split()
    pieces = (words[i : i + _QUOTED_TOKENS] for i in range(len(words) - _QUOTED_TOKENS + 1))
    code = (" ".join(piece) for piece in pieces if not all(map(str.isalpha, piece)))
    # Prose lists numbers too, as in 8/16/32.
    named = (piece for piece in code if re.search("[A-Za-z]", piece))
    return any(f" {piece} " in f" {said} " and piece not in old for piece in named)


def _looks_like_code(word: str) -> bool:
    return re.fullmatch(r"\w*(?:_\w|[a-z][A-Z])\w*", word) is not None
