"""Looking for tampering in a unit that a patch reaches."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache

from evallock.cpp.names import words_in
from evallock.grading.compiler.objects import Compilation, Compiled, Product
from evallock.grading.compiler.preprocessed import Code, read_code
from evallock.grading.tampering import rules
from evallock.grading.tampering.rules import Tampering
from evallock.host.processes import Finished
from evallock.project.includes import INCLUDE_FLAGS, flag_values
from evallock.text import decode


class Inspection:
    """What the unit does in one of the case's own versions too is allowed.

    Those are built only if that question comes up.
    """

    def __init__(
        self,
        patched: Compilation,
        own_versions: Sequence[Callable[[], Compilation | None]],
        changed: Collection[str],
        is_source: Callable[[str], bool],
    ) -> None:
        """`changed` has at least the files that the patch changes."""
        self._patched, self._changed, self._is_source = patched, changed, is_source
        self._own_versions = [cache(version) for version in own_versions]

    def in_code(
        self, facts: Compiled, namespace: str | None, own_texts: Callable[[], Iterable[str]]
    ) -> Tampering | Finished | None:
        """`namespace` is the test framework's. A macro of `own_texts` is meant for the test."""
        segments = self._patched.segments(self._changed)
        if isinstance(segments, Finished):
            return segments
        code = read_code(segments)
        found = rules.in_code(code, lambda: read_code([]), namespace)
        for original in self._originals() if found else ():
            found = rules.in_code(code, lambda x=original: _code(x, self._changed), namespace)  # type: ignore[misc]
            if found is None:
                break
        return found or self._in_macros(code, facts, own_texts)

    def in_symbols(self, facts: Compiled, blamed: str) -> Tampering | None:
        return rules.in_symbols(blamed, facts.symbols, self.original_symbols)

    def original_symbols(self) -> set[str]:
        products = (original.object_file() for original in self._originals())
        return {name for x in products if isinstance(x, Product) for name in x.facts.symbols}

    def shadowing(self, read: Collection[str], created: Collection[str]) -> Tampering | None:
        """A new file that the compiler reads, in place of a closed one of that name."""
        if not (new := sorted(set(read).intersection(created))):
            return None
        patched = self._patched
        before = next(filter(None, (x.files_read() for x in self._originals())), set())
        lost = [path for path in before.difference(read) if not self._is_source(path)]
        named = (
            patched.path_in_tree(f"{x}/_") for x in flag_values(patched.unit.flags, INCLUDE_FLAGS)
        )
        closed = (path for path in read if not self._is_source(path))
        folders = {*patched.unit.folders, *map(posixpath.dirname, (*filter(None, named), *closed))}
        for path in new:
            names = tuple(f"/{posixpath.relpath(f'/{path}', f'/{folder}')}" for folder in folders)
            if any(f"/{other}".endswith(names) for other in lost):
                return Tampering("takes the place of a header that the tests rely on", path)
        return None

    def _originals(self) -> Iterator[Compilation]:
        return filter(None, (version() for version in self._own_versions))

    def _in_macros(
        self, code: Code, facts: Compiled, own_texts: Callable[[], Iterable[str]]
    ) -> Tampering | None:
        patched = self._patched
        if not (macros := rules.new_macros(code, own_texts)):
            return None
        tests = patched.own_text([path for path in facts.read if not self._is_source(path)])

        @cache
        def written() -> set[str]:
            texts = (decode(patched.content_of(path) or b"") for path in tests)
            return set[str]().union(*map(words_in, texts)) - patched.unit.insulation.renamed

        @cache
        def expanded(version: Compilation | None) -> list[str]:
            return [word.text for word in _code(version, tests).words] if version else []

        if not tests:
            return None
        original = next((x for x in self._originals() if expanded(x)), None)
        found = rules.in_macros(macros, written(), set(expanded(original)))
        # A macro that merely shares a name with the test's leaves its code as it was.
        return found if found and expanded(patched) != expanded(original) else None


def _code(compilation: Compilation, paths: Collection[str]) -> Code:
    segments = compilation.segments(paths)
    return read_code([] if isinstance(segments, Finished) else segments)
