"""Building a program so that nothing in a patch meets a name of its test.

A model cannot see the oracle, so it may well write a `check` of its own. Where it does, the test's
`check` gets another name, and where it defines a macro, the test does not see that. If no name
can meet another, the test is compiled just as it is written.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from msgspec import structs

from evallock.cpp.lexer import includes
from evallock.cpp.names import macros_in, names_in, words_in
from evallock.grading.builds.plain.apart import compiled_apart
from evallock.grading.builds.plain.compiling import PlainCompilation
from evallock.grading.builds.plain.own_names import own_names
from evallock.grading.builds.plain.plan import Program
from evallock.grading.builds.plain.source_tree import SourceTree
from evallock.grading.compiler.profiles import Profile
from evallock.grading.compiler.units import Insulation
from evallock.grading.ordinary.programs import build_program
from evallock.grading.tampering.rules import Tampering
from evallock.grading.tools import Tools
from evallock.host.processes import Finished
from evallock.text import decode
from evallock.text.patterns import lazy_pattern
from evallock.verdicts import Outcome

Built = Path | Outcome | Tampering

_USING = lazy_pattern(r"\busing\s+namespace\b[^;]*")
_GUARD = lazy_pattern(
    r"#[ \t]*(?:ifndef|if[ \t]+![ \t]*defined)[ \t(]*(\w+)[\s)]*#[ \t]*define[ \t]+\1\b"
)
_FIRST_MENTION = lazy_pattern(r"#[ \t]*(define|undef)[ \t]+(\w+)")


def build_insulated(tools: Tools, tree: SourceTree, program: Program, profile: Profile) -> Built:
    if not tree.changes:
        return build_program(tools, tree, program, profile)
    if apart := compiled_apart(tree, program):
        built = _InsulatedBuild(tools, *apart, profile).result()
        # Only the build as the case describes it may fail a patch.
        if not isinstance(built, Outcome):
            return built
    return _InsulatedBuild(tools, tree, program, profile).result()


class _InsulatedBuild:
    def __init__(self, tools: Tools, tree: SourceTree, program: Program, profile: Profile) -> None:
        self._tools, self._tree, self._program, self._profile = tools, tree, program, profile
        self._names = own_names(tools, tree, program)
        self._original = original = tree.with_changes({})
        # The files that the patch changes or brings in, and those of them that the test includes.
        self._new = set(tree.changes) & tree.files.keys()
        self._new |= tree.reached_by_sources(program) - original.reached_by_sources(program)
        tests = [unit for unit in program.units if unit.path in self._names.files]
        self._headers = self._new & tree.may_be_read_by(tests)

    def result(self) -> Built:
        names = self._names
        renamed = self._meeting(
            {word for text in self._texts(self._new) for word in words_in(text)}
        )
        if self._opens_the_library:
            # One of its functions might fit a call better than the test's own, without a word.
            renamed |= (names.declared.functions & names.private) - names.stand_ins
        shielded = self._new_macros & names.words
        built = self._build(renamed, shielded)
        if spelt := self._meeting(self._preprocessed_words(renamed, shielded)) - renamed:
            renamed |= spelt
            built = self._build(renamed, shielded)
        if not isinstance(built, Outcome):
            return built
        safe = self._safe_to_rename(renamed)
        if safe != renamed:
            built = self._build(safe, shielded)
        if not isinstance(built, Outcome):
            return built
        retries = (self._build(*other) for other in self._other_ways(built, safe, shielded))
        return next((each for each in retries if not isinstance(each, Outcome)), built)

    def _other_ways(
        self, failure: Outcome, renamed: set[str], shielded: set[str]
    ) -> Iterator[tuple[set[str], set[str]]]:
        if not self._is_in_sources(failure):
            # A system header may have the name of the test's, or suffer from the patch's macro.
            exposed = self._names.private - self._names.declared.macros - self._names.stand_ins
            more = self._safe_to_rename(exposed | renamed) if self._opens_the_library else set()
            guards = {name for text in self._texts(self._headers) for name in _GUARD.findall(text)}
            widest = renamed | more, shielded | (self._new_macros - guards)
            if widest != (renamed, shielded):
                yield widest
        if shielded:  # The task may be to define one.
            yield renamed, set()

    def _build(self, renamed: Collection[str], shielded: Collection[str]) -> Built:
        program = self._insulated(renamed, shielded)
        return build_program(self._tools, self._tree, program, self._profile)

    def _insulated(self, renamed: Collection[str], shielded: Collection[str]) -> Program:
        if not renamed and not shielded:
            return self._program
        names = self._names
        insulation = Insulation(
            files=names.files,
            renamed=frozenset(renamed),
            shielded=frozenset(shielded).difference(renamed),
            scopes=frozenset(names.declared.scopes),
            members=frozenset(names.declared.members),
        )
        units = tuple(
            structs.replace(unit, insulation=insulation) if unit.path in names.files else unit
            for unit in self._program.units
        )
        return structs.replace(self._program, units=units)

    def _meeting(self, words: set[str]) -> set[str]:
        met = words & self._names.private
        if stand_ins := met & self._names.stand_ins:
            met -= stand_ins - names_in(self._texts(self._new)).outermost
        return met - self._undefined_knowingly

    def _preprocessed_words(self, renamed: set[str], shielded: set[str]) -> set[str]:
        """A macro can paste a name together. The build has done this preprocessing already."""
        words: set[str] = set()
        units = self._insulated(renamed, shielded).units if self._names.private - renamed else ()
        for unit in (unit for unit in units if unit.path in self._tree.files):
            compilation = PlainCompilation(self._tools, self._tree, unit, self._profile)
            if isinstance(compilation.object_file(), Finished) or not compilation.reached:
                continue
            if not isinstance(segments := compilation.segments(self._tree.editable), Finished):
                words.update(*(words_in(decode(s.code)) for s in segments if s.path in self._new))
        return words

    def _safe_to_rename(self, names: Collection[str]) -> set[str]:
        """Those with which the case's own version still builds. An overload may need its name."""
        tools, trusted = self._tools, self._tree.trusted()

        def builds(renamed: set[str]) -> bool:
            program = self._insulated(renamed, ())
            return tools.machine.once(
                ("builds", tools.compiler.identity, trusted.files, program, self._profile),
                lambda: (
                    not isinstance(build_program(tools, trusted, program, self._profile), Outcome)
                ),
            )

        def sift(kept: set[str], doubtful: list[str]) -> set[str]:
            if builds(kept.union(doubtful)):
                return kept.union(doubtful)
            half = len(doubtful) // 2
            return sift(sift(kept, doubtful[:half]), doubtful[half:]) if half else kept

        if not names or builds(set(names)) or not builds(set()):
            return set(names)
        return sift(set(), sorted(names))

    def _is_in_sources(self, failure: Outcome) -> bool:
        error = re.search(
            r"^([^:\n]+):\d+:(?:\d+:)? (?:fatal )?error", failure.detail, re.MULTILINE
        )
        return error is not None and error[1] in self._tree.editable

    @cached_property
    def _opens_the_library(self) -> bool:
        """Whether the test now sees names of the standard library that it did not see before."""

        def openings(tree: SourceTree) -> set[object]:
            files = [tree.files[path] for path in self._headers if path in tree.files]
            return {x for file in files for x in (*includes(file), *_USING.findall(decode(file)))}

        return bool(openings(self._tree) - openings(self._original))

    @cached_property
    def _new_macros(self) -> set[str]:
        defined = set[str]().union(*map(macros_in, self._texts(self._headers)))
        return defined - self._names.public_macros - self._undefined_knowingly

    @cached_property
    def _undefined_knowingly(self) -> set[str]:
        """To undefine a macro of the visible test is no accident. The inspection judges that."""
        verbs: dict[str, str] = {}
        for text in self._texts(self._headers):
            verbs |= {name: verb for verb, name in reversed(_FIRST_MENTION.findall(text))}
        undefined = {name for name, verb in verbs.items() if verb == "undef"}
        visible = self._texts(self._tree.bundle.case.visible_files) if undefined else []
        return {name for text in visible for name in undefined & words_in(text)}

    def _texts(self, paths: Iterable[str]) -> list[str]:
        return [decode(self._tree.files[path]) for path in sorted(paths)]
