"""Keeping a hidden test's own names from meeting those that a patch brings in.

A model cannot see the oracle, so it may well write a `check` of its own. That could take over the
test's calls, or fail the build. So the test's `check` gets another name.
"""

import re
from collections.abc import Collection

from evallock.cpp.lexer import tokens
from evallock.cpp.names import KEYWORDS, names_in, words_in
from evallock.grading.repository.versions import Changes, Versions
from evallock.repositories.roles import is_code, is_test_file
from evallock.repositories.staging import StagedTree
from evallock.text import decode, encode

_FRAMEWORK = re.compile(
    r"(?:^|/)(?:gtest|gmock|google(?:test|mock)|catch2?|doctest|unity)(?![a-z])"
)
_SPOKEN_FOR = re.compile(r"main|_[A-Z_]\w*")
_SOMEONE_ELSES = re.compile(r"(?:\.|->|\bstd\s*::|#\s*include\s*<[\w/]*)\s*$")


def insulated_tests(versions: Versions, changes: Changes) -> StagedTree:
    """The hidden tree, which is `versions.hidden` itself where no name meets another."""
    hidden = versions.hidden
    patched = {path: decode(new) for path, new in changes.items() if new and is_code(path)}
    known = [*map(hidden.read, patched), *(versions.reference or {}).values()]
    new_words = _words(patched.values()) - _words([decode(text or b"") for text in known])
    # A name that the library or a framework has too is meant to be shared.
    files_with = {
        word: code
        for word, paths in hidden.files_with(new_words - KEYWORDS).items()
        if (code := set(filter(is_code, paths))) and not _SPOKEN_FOR.fullmatch(word)
        if all(_is_own_test(versions, path) for path in code)
    }
    if not files_with:
        return hidden
    theirs = names_in(patched.values())
    renamed: dict[str, set[str]] = {}
    for word in files_with.keys() & (theirs.outermost | theirs.promised):
        own = names_in(decode(hidden.read(path) or b"") for path in files_with[word])
        if word in own.outermost or (word in theirs.macros and word in own.locals):
            for path in files_with[word]:
                renamed.setdefault(path, set()).add(word)
    return hidden.with_files(
        {path: _renamed(hidden.read(path) or b"", words) for path, words in renamed.items()}
    )


def _words(texts: Collection[str]) -> set[str]:
    return {word for text in texts for word in words_in(text)}


def _is_own_test(versions: Versions, path: str) -> bool:
    is_test = is_test_file(path) or path in versions.test_files
    return is_test and path not in versions.sources and not _FRAMEWORK.search(path)


def _renamed(content: bytes, words: set[str]) -> bytes:
    text, pieces, position = decode(content), [], 0
    for token in tokens(text):
        start = token.start()
        if token[0] in words and not _SOMEONE_ELSES.search(text, max(0, start - 80), start):
            pieces += [text[position : token.end()], "_of_the_test"]
            position = token.end()
    return encode("".join([*pieces, text[position:]]))
