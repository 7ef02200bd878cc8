"""Which names belong to a test, as opposed to the code that it tests."""

import re
from collections.abc import Collection, Iterable
from itertools import pairwise

from msgspec import Struct

from evallock.cpp.lexer import tokens
from evallock.cpp.names import KEYWORDS, Names, macros_in, names_in, words_in
from evallock.grading.builds.plain.plan import Program
from evallock.grading.builds.plain.source_tree import SourceTree
from evallock.grading.tools import Tools
from evallock.host.build_cache import cache_key
from evallock.project.paths import folder_of
from evallock.text import decode
from evallock.text.patterns import lazy_pattern
from evallock.verdicts import GRADER_VERSION

_HELPER = lazy_pattern(r"(?<![a-z])(?:test|check|mock|fake)", re.IGNORECASE)
_FRAMEWORK = lazy_pattern(r"(?:^|/)(?:gtest|gmock|google(?:test|mock)|catch2?|doctest)(?![a-z])")
_INCLUDE = lazy_pattern(r"^[ \t]*#[ \t]*include\b.*", re.MULTILINE)
_CONDITION = lazy_pattern(r"^[ \t]*#[ \t]*(?:el)?if\w*\b(.*)", re.MULTILINE)
# The language, its library or a framework gives these a meaning, whoever defines them.
_SPOKEN_FOR = lazy_pattern(
    r"main|std|testing|Catch|doctest|NDEBUG|_[A-Z_]\w*|(?:GTEST|GMOCK|CATCH|DOCTEST)_\w+"
)


class OwnNames(Struct, frozen=True):
    # The tests and their helpers.
    files: frozenset[str]
    # All that those files declare, and the part of it that no other code is meant to use.
    declared: Names
    private: frozenset[str]
    # Functions that may stand in for the C library's, as a test's own `rand` would.
    stand_ins: frozenset[str]
    # Every word of those files.
    words: frozenset[str]
    # Where the sources define one of these as a macro, the test is meant to see it.
    public_macros: frozenset[str]


def own_names(tools: Tools, tree: SourceTree, program: Program) -> OwnNames:
    """They are the same for every patch, and cost more to work out than to look up."""
    original = tree.with_changes({})
    key = cache_key("names", GRADER_VERSION, original.files, tree.bundle.case, tree.secret, program)
    with tools.cache.building(key):
        if (names := tools.cache.remembered(key, OwnNames)) is None:
            names = _work_out(original, tree.with_reference(), program)
            tools.cache.remember(key, names)
        return names


def _work_out(original: SourceTree, reference: SourceTree | None, program: Program) -> OwnNames:
    versions = [original] if reference is None else [original, reference]
    files = _test_files(versions, program)
    texts = [decode(original.files[path]) for path in sorted(files)]
    declared, words = names_in(texts), set[str]().union(*map(words_in, texts))
    tests = [unit for unit in program.units if unit.path in files]
    included = names_in(_texts(original, original.inputs_of_all(tests) - files))
    # An overload of a function that the test includes, or a setting for a header, is shared.
    shared = declared.functions & (included.functions | included.promised)
    shared |= (declared.scopes & included.scopes) | (declared.macros & included.macros)
    shared |= declared.members & included.members
    for version in versions:
        library = _texts(version, version.inputs_of_all(program.units) - files)
        shared |= _left_to_the_test(library, declared.outermost)
    private = {name for name in declared.outermost - shared if not _SPOKEN_FOR.fullmatch(name)}

    public = included.macros | included.functions | included.promised | KEYWORDS
    if reference is None:
        # Nothing else tells whether the task is to define a macro that the test looks for.
        wanted = {word for text in texts for x in _CONDITION.findall(text) for word in words_in(x)}
    else:
        wanted = set[str]().union(*map(macros_in, _texts(reference, reference.changes)))
    return OwnNames(
        files=frozenset(files),
        declared=declared,
        private=frozenset(private - KEYWORDS),
        stand_ins=frozenset(_stand_ins(declared.functions & private, texts)),
        words=frozenset(words),
        public_macros=frozenset(public | (wanted - declared.defined)),
    )


def _test_files(versions: list[SourceTree], program: Program) -> set[str]:
    """The tests, and whatever else only they use, if it is secret or kept with them."""
    original = versions[0]
    case = original.bundle.case
    tests = {*case.visible_files, *case.hidden_files}
    homes = set(map(folder_of, tests)).difference(map(folder_of, case.editable))
    library = {path for version in versions for path in version.reached_by_sources(program)}
    used = original.inputs_of_all(program.units)
    helpers = {
        path
        for path in used - library
        if path in original.secret or folder_of(path) in homes or _HELPER.search(path)
    }
    return (used & tests) | {path for path in helpers if not _FRAMEWORK.search(path)}


def _left_to_the_test(library: list[str], names: set[str]) -> set[str]:
    """Those that the library uses and does not define, such as a callback."""
    mentioning = [text for text in library if not names.isdisjoint(words_in(text))]
    theirs = names_in(mentioning)
    used = {word for text in mentioning for word in _unqualified_words(text)}
    return names & ((used - theirs.defined) | (theirs.promised - theirs.outermost))


def _unqualified_words(text: str) -> set[str]:
    found = tokens(";" + _INCLUDE.sub("", text))
    return {
        token[0]
        for before, token in pairwise(found)
        if not before.string.endswith((".", "->", "::"), 0, before.end())
    }


def _stand_ins(functions: Collection[str], texts: list[str]) -> set[str]:
    exported = {
        name
        for name in functions
        if not any(re.search(rf"\bstatic\b[^;{{}}]*\b{name}\s*\(", text) for text in texts)
    }
    if not exported:
        return set()
    import ctypes

    libc = ctypes.CDLL(None)
    return {name for name in exported if hasattr(libc, name)}


def _texts(tree: SourceTree, paths: Iterable[str]) -> list[str]:
    """A vendored framework is left out: it is large, and keeps to its own namespace."""
    kept = (p for p in sorted(paths) if p in tree.editable or not _FRAMEWORK.search(p))
    return [decode(tree.files[path]) for path in kept if path in tree.files]
