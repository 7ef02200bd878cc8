"""Telling an edit of a CMake file apart into what it does for the library and for tests."""

import posixpath
import re
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from evallock.text.patterns import lazy_pattern

_TOKEN = lazy_pattern(
    r"""\#?\[(=*)\[.*?\]\1\] | \#[^\n]* | "(?:\\.|[^"\\])*" | (?:\\.|[^\s()\#"\\])+ | [()\n]""",
    re.VERBOSE | re.DOTALL,
)
_FLOW = lazy_pattern(r"(?:end)?(?:if|foreach|while|block)|else|elseif|")
_ABOUT_TESTS = lazy_pattern(
    r"test|^include CTest|\bG?Test::|^find_package (?:GTest|Catch2|doctest)"
)


class Command(NamedTuple):
    """A command with the rest of its lines. A comment or a blank line has no name."""

    text: str
    name: str
    arguments: tuple[str, ...]


class Halves(NamedTuple):
    """The old file with only the one kind of change, and with only the other."""

    library: str
    tests: str


def commands(text: str) -> Iterator[Command]:
    start = depth = 0
    words: list[str] = []
    for token in _TOKEN.finditer(f"{text}\n"):
        depth += (token[0] == "(") - (token[0] == ")")
        if token[0] == "\n" and depth <= 0:
            if piece := text[start : token.end()]:
                name = words[0].lstrip("\ufeff").lower() if words else ""
                yield Command(piece, name, tuple(words[1:]))
            start, depth, words = token.end(), 0, []
        elif token[0] not in "()\n" and not token[0].startswith("#"):
            words.append(token[0].strip('"'))
    if rest := text[start:]:
        yield Command(rest, words[0].lower() if words else "", tuple(words[1:]))


def added_commands(old: str, new: str) -> list[Command]:
    before = {command[1:] for command in commands(old)}
    return [command for command in commands(new) if command.name and command[1:] not in before]


def split_edit(old: str, new: str, test_files: Collection[str]) -> Halves:
    """`test_files` are the tests that come with the edit."""
    before, after = list(commands(old)), list(commands(new))
    names = _names_of_tests(before, after, test_files)

    def is_for_tests(command: Command) -> bool:
        opening = " ".join([command.name, *command.arguments[:1]])
        return (
            "test" in command.name
            or bool(_ABOUT_TESTS.match(opening))
            or not names.isdisjoint(map(posixpath.basename, command.arguments))
        )

    library: list[Command] = []
    tests: list[Command] = []
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        removed, added = before[start:end], after[new_start:new_end]
        kinds = {is_for_tests(c) for c in removed + added if not _FLOW.fullmatch(c.name)}
        if tag == "equal" or len(kinds) < 2:
            library += removed if kinds == {True} else added
            tests += added if kinds == {True} else removed
            continue
        for half, takes_tests in ((library, False), (tests, True)):
            half += [c for c in removed if _is_kept(c, is_for_tests(c) != takes_tests, False)]
            half += [c for c in added if _is_kept(c, is_for_tests(c) == takes_tests, True)]
    return Halves(*("".join(command.text for command in half) for half in (library, tests)))


def _is_kept(command: Command, is_wanted: bool, is_new: bool) -> bool:
    """Both halves take the new `if` and `endif`, which must stay in pairs."""
    return is_new if _FLOW.fullmatch(command.name) else is_wanted


def _names_of_tests(
    before: list[Command], after: list[Command], test_files: Collection[str]
) -> set[str]:
    """The words by which a command may name these files, their folders or their programs."""
    names = {posixpath.basename(path) for path in test_files}
    stems = {name.partition(".")[0] for name in names}
    folders = {folder for path in test_files for folder in path.split("/")[:-1]}
    old_words = {word for command in before for word in command.arguments}
    for command in after:
        first = command.arguments[:1]
        is_program = command.name == "add_executable" and not names.isdisjoint(
            map(posixpath.basename, command.arguments)
        )
        if is_program or (command.name == "add_subdirectory" and folders.intersection(first)):
            names.update(set(first) - old_words)
    # `parser.cpp` may be a test of the library `parser`.
    return names | (stems - old_words)
