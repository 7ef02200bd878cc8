"""Looking for tampering in the units that a patch reaches."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

from evallock.cpp import tokens
from evallock.grading import tampering
from evallock.grading.compiling import Compilation
from evallock.grading.plan import Program, mentions_main
from evallock.grading.preprocessed import Code, Segment, Word, read_code
from evallock.grading.profiles import Profile
from evallock.grading.symbols import defined_symbols
from evallock.grading.tampering import Tampering
from evallock.processes import Finished
from evallock.text import decode


class Inspection:
    """What the unpatched unit does too is allowed. It is built only if that question comes up."""

    def __init__(
        self, compilation: Compilation, profile: Profile, object_file: Path, segments: list[Segment]
    ) -> None:
        self._compilation, self._profile = compilation, profile
        self._workshop, self._unit = compilation.workshop, compilation.unit
        self._symbols = defined_symbols(object_file.read_bytes())
        self._code = self._editable_code(segments)

    def tampering(self, program: Program) -> Tampering | None:
        namespace = program.framework.namespace if program.framework else None
        found = tampering.in_code(
            self._code, lambda: self._editable_code(self._original_segments()), namespace
        )
        if found is None and self._unit.is_test:
            sources = filter(None, self._workshop.task.sources.values())
            found = tampering.in_macros(self._code, sources, cache(self._test_names))
        blamed = min(self._workshop.changed & self._workshop.inputs_of(self._unit))
        return found or tampering.in_symbols(blamed, self._symbols, self._original_symbols)

    def adds_main(self) -> bool:
        """A linker would take this main without a word where the test's comes from a library."""
        if "main" not in self._symbols:
            return False
        original = self._workshop.plan.files.get(self._unit.path, b"")
        return not mentions_main(original) and "main" not in self._original_symbols()

    def mentions(self, name: str) -> list[Word]:
        return [word for word in self._code.words if word.text == name]

    def _editable_code(self, segments: list[Segment]) -> Code:
        editable = self._workshop.task.case.editable
        return read_code(segment for segment in segments if segment.path in editable)

    def _test_names(self) -> tuple[set[str], set[str]]:
        editable, files = self._workshop.task.case.editable, self._workshop.files
        paths = self._workshop.inputs_of(self._unit).difference(editable)
        written = {token[0] for path in paths for token in tokens(decode(files[path]))}
        code = read_code(s for s in self._original_segments() if s.path not in editable)
        return written, {word.text for word in code.words}

    def _original(self) -> Compilation:
        # An empty stand-in for each file that the patch creates lets a test of it preprocess.
        workshop = self._workshop.variant(dict.fromkeys(self._workshop.task.case.new_sources, b""))
        return Compilation(workshop, self._unit, self._profile)

    def _original_segments(self) -> list[Segment]:
        segments = self._original().segments()
        return [] if isinstance(segments, Finished) else segments

    def _original_symbols(self) -> Collection[str]:
        object_file = self._original().object_file()
        return (
            () if isinstance(object_file, Finished) else defined_symbols(object_file.read_bytes())
        )
