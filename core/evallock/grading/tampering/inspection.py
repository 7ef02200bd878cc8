"""Looking for tampering in the units that a patch reaches."""

from collections.abc import Collection, Iterator
from functools import cache, cached_property
from pathlib import Path

from evallock.cpp.names import words_in
from evallock.grading.building.compiling import Compilation
from evallock.grading.building.plan import Program, mentions_main
from evallock.grading.building.preprocessed import Code, Segment, Word, read_code
from evallock.grading.building.symbols import defined_symbols, read_symbols
from evallock.grading.tampering import rules
from evallock.grading.tampering.rules import Tampering
from evallock.host.processes import Finished
from evallock.text import decode


class Inspection:
    """What the unpatched unit does too is allowed. It is built only if that question comes up."""

    def __init__(
        self, compilation: Compilation, object_file: Path, segments: list[Segment]
    ) -> None:
        self._compilation = compilation
        self._tree, self._unit = compilation.tree, compilation.unit
        self._symbols = defined_symbols(read_symbols(object_file.read_bytes()))
        self._segments = segments
        self._code = self._editable_code(segments)

    def tampering(self, program: Program) -> Tampering | None:
        namespace = program.framework.namespace if program.framework else None
        found = rules.in_code(
            self._code, lambda: self._editable_code(self._original_segments()), namespace
        )
        if found is None and self._unit.is_test:
            found = rules.in_macros(self._code, self._case_sources(), cache(self._test_names))
            # A macro that merely shares a name with the test's leaves its code as it was.
            if found and self._test_code(self._segments) == self._original_test_code():
                found = None
        return found or rules.in_symbols(self._blamed(), self._symbols, self._original_symbols)

    def adds_main(self) -> bool:
        """A linker would take this main without a word where the test's comes from a library."""
        if "main" not in self._symbols:
            return False
        original = self._tree.plan.files.get(self._unit.path, b"")
        return not mentions_main(original) and "main" not in self._original_symbols()

    def mentions(self, name: str) -> list[Word]:
        return [word for word in self._code.words if word.text == name]

    def _editable_code(self, segments: list[Segment]) -> Code:
        editable = self._tree.editable
        return read_code(segment for segment in segments if segment.path in editable)

    def _case_sources(self) -> Iterator[str]:
        """The sources as they were, and as the reference leaves them."""
        yield from filter(None, self._tree.bundle.sources.values())
        yield from map(decode, filter(None, self._tree.trusted().changes.values()))

    def _test_names(self) -> tuple[set[str], set[str]]:
        files = self._tree.files
        written = {word for path in self._test_paths for word in words_in(decode(files[path]))}
        return written - self._unit.insulation.renamed, set(self._original_test_code())

    @cached_property
    def _test_paths(self) -> set[str]:
        """A header that only the patch includes is no part of the test."""
        return self._original().tree.inputs_of(self._unit) - self._tree.editable

    def _original_test_code(self) -> list[str]:
        return self._test_code(self._original_segments())

    def _test_code(self, segments: list[Segment]) -> list[str]:
        return [w.text for w in read_code(s for s in segments if s.path in self._test_paths).words]

    def _blamed(self) -> str:
        return min(self._compilation.reached)

    def _original(self) -> Compilation:
        # An empty stand-in for each file that the patch creates lets a test of it preprocess.
        tree = self._tree.with_changes(dict.fromkeys(self._tree.bundle.case.new_sources, b""))
        return self._compilation.of(tree)

    def _original_segments(self) -> list[Segment]:
        segments = self._original().segments()
        return [] if isinstance(segments, Finished) else segments

    def _original_symbols(self) -> Collection[str]:
        object_file = self._original().object_file()
        if isinstance(object_file, Finished):
            return ()
        return defined_symbols(read_symbols(object_file.read_bytes()))
