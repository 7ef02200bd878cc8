"""Patched code that reaches for what belongs to the tests, such as their count of failures."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from evallock.cpp.lexer import tokens
from evallock.grading.building.frameworks import package_with
from evallock.grading.building.preprocessed import Code
from evallock.grading.building.symbols import Symbol
from evallock.grading.bundle import CaseBundle
from evallock.grading.tampering.rules import Tampering
from evallock.project.includes import include_folders, reachable
from evallock.project.paths import folder_of
from evallock.text import decode

_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|.)*", re.MULTILINE)
_HELPER_PATH = re.compile(r"(?<![a-z])(?:test|check)", re.IGNORECASE)
_NOT_A_VARIABLE = {"const", "constexpr", "using", "typedef", "template", "enum"}
_TYPE_WORDS = ("struct", "class", "union")
_BEFORE_A_USE = {"return", "else", "do", "case", "delete", "throw", "and", "or", "not"}
_LIBRARY_SYMBOL = re.compile(r"_Z(?:T[A-Z]|GV)?Z?N?K?S")


class NamesOfTests(NamedTuple):
    """What the tests and their helpers declare outside functions, unknown to the sources."""

    variables: set[str]
    functions: set[str]


def names_of_tests(bundle: CaseBundle) -> NamesOfTests:
    case, found = bundle.case, NamesOfTests(set(), set())
    library = reachable(case.sources, include_folders(case), bundle.files.get) & bundle.files.keys()
    for path in _test_files(bundle) - library:
        for statement in _statements(_words(_DIRECTIVE.sub("", decode(bundle.files[path])))):
            if "(" in statement[1:]:
                found.functions.add(statement[statement.index("(", 1) - 1])
            elif len(statement) > 1 and _declares_a_variable(statement):
                found.variables.add(statement[-1])
    known = "\n".join(decode(bundle.files[path]) for path in library)
    return NamesOfTests(*(_absent_from(known, names) for names in found))


def in_words(code: Code, theirs: NamesOfTests) -> Tampering | None:
    """A use of a test's variable. A patch may still have one of its own with the same name."""
    texts = [word.text for word in code.words]
    for name in sorted(theirs.variables.intersection(texts)):
        places = [i for i, text in enumerate(texts) if text == name and _is_unqualified(texts, i)]
        if places and not any(_is_definition(texts, index) for index in places):
            word = code.words[places[0]]
            return Tampering(f"uses the test's own variable `{name}`", word.path, word.line)
    return None


def in_links(
    path: str, symbols: Mapping[str, Symbol], tests: Mapping[str, Symbol], theirs: NamesOfTests
) -> Tampering | None:
    """A symbol by which a source's object would call, share or displace one that `tests` define."""
    names = sorted(theirs.variables | theirs.functions)
    for mangled in sorted(symbols.keys() & tests.keys()):
        if _binds(symbols[mangled], tests[mangled]) and not _LIBRARY_SYMBOL.match(mangled):
            for name in names:
                if mangled == name or f"{len(name)}{name}" in mangled:
                    return Tampering(f"uses or replaces the test's own `{name}`", path)
    return None


def _binds(ours: Symbol, theirs: Symbol) -> bool:
    # Two ordinary definitions are a link error, and of two inline functions the test's is taken.
    return not ours.is_defined or (theirs.is_inline and (ours.is_data or not ours.is_inline))


def _test_files(bundle: CaseBundle) -> set[str]:
    """The tests, and the helpers that lie beside them or are named as such."""
    case, folders = bundle.case, include_folders(bundle.case)
    tests = {*case.visible_files, *case.hidden_files}
    homes = {folder_of(path) for path in tests}
    return {
        path
        for path in reachable([*tests, *case.support], folders, bundle.files.get)
        & bundle.files.keys()
        if (folder_of(path) in homes or _HELPER_PATH.search(path)) and not package_with(path)
    }


def _words(text: str) -> list[str]:
    return [token[0] for token in tokens(text)]


def _absent_from(text: str, names: Collection[str]) -> set[str]:
    present = _words(text) if any(name in text for name in names) else []
    return {name for name in names if name.isidentifier()}.difference(present, ["main"])


def _statements(words: list[str]) -> Iterator[list[str]]:
    """Each declaration outside functions and types, up to its body or initializer."""
    statement: list[str] = []
    depth, in_initializer = 0, False
    for word in words:
        if depth:
            depth += (word == "{") - (word == "}")
        elif word in ("{", "}", ";", "=", "["):
            is_namespace = "namespace" in statement
            if not in_initializer and not is_namespace:
                yield statement
            depth = int(word == "{" and not is_namespace)
            statement, in_initializer = [], word in ("=", "[")
        else:
            statement.append(word)


def _declares_a_variable(statement: list[str]) -> bool:
    return _NOT_A_VARIABLE.isdisjoint(statement) and statement[0] not in _TYPE_WORDS


def _is_unqualified(words: list[str], index: int) -> bool:
    before = "".join(words[max(0, index - 3) : index])
    return not before.endswith((".", "->", "std::")) and words[index + 1 : index + 2] != ["("]


def _is_definition(words: list[str], index: int) -> bool:
    before = words[index - 1]
    follows_a_type = before.isidentifier() and before not in _BEFORE_A_USE
    start = index
    while start and words[start - 1] not in (";", "}"):
        start -= 1
    may_declare = follows_a_type or before in ("*", "&", ">", ",", "[")
    is_label = before == "{" and "enum" in words[start:index]
    return (may_declare or is_label) and "extern" not in words[start:index]
