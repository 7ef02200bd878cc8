"""Looking for tampering in the code that a patch to a repository changes."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable
from functools import cache, cached_property, partial

from evallock.cpp.lexer import tokens
from evallock.grading.building.dependencies import read_dependencies
from evallock.grading.building.frameworks import find_framework
from evallock.grading.building.preprocessed import Code, Segment, project_segments, read_code
from evallock.grading.building.tools import TRUSTED_SECONDS
from evallock.grading.repository.build import Build
from evallock.grading.repository.control import Control
from evallock.grading.repository.objects import Compiled
from evallock.grading.repository.targets import Unit
from evallock.grading.repository.trial import Trial
from evallock.grading.tampering import rules
from evallock.grading.tampering.rules import Tampering
from evallock.host.machine import Memo
from evallock.project.includes import INCLUDE_FLAGS, flag_values
from evallock.text import decode

# A change with none of these means the same in every unit, so one unit stands for all.
_MAY_DIFFER_BY_UNIT = re.compile(
    rb"#(?!\s*include\s*<)|%:|\?\?|\\\s*$|_Pragma|__\w|\[\[|\basm\b|\bnamespace\b|/\*|\*/"
)
_LARGEST_PREPROCESSED = 256 << 20


class Preprocessed:
    def __init__(self, build: Build, unit: Unit) -> None:
        space = build.space
        product = space.tools.new_folder("preprocessed") / "unit.i"
        is_clang = space.tools.compiler.is_clang
        mode = ["-E", "-dD", *([] if is_clang else ["-ftrack-macro-expansion=0"])]
        done = build.objects.invoke(unit, mode, product, TRUSTED_SECONDS / 10)
        self.is_whole = done.ok and product.stat().st_size <= _LARGEST_PREPROCESSED
        self._space, self._product = space, product
        spelt = read_dependencies(product) if self.is_whole else ()
        self._paths = {x: space.path_in_tree(posixpath.join(unit.folder, x)) for x in spelt}
        self.read = set(filter(None, self._paths.values()))

    def code(self, paths: Collection[str]) -> Code:
        return read_code(self.segments(paths))

    def segments(self, paths: Collection[str]) -> list[Segment]:
        if self.read.isdisjoint(paths):
            return []
        text, names = decode(self._product.read_bytes()), set(map(posixpath.basename, paths))
        for spelt, path in self._paths.items():
            # Any other route to a file of this name counts as that file, so rule out the known.
            is_known = not spelt.startswith(("/proc/", "/dev/"))
            if path not in paths and is_known and posixpath.basename(spelt) in names:
                text = text.replace(f'"{spelt}"', '"<another>"')
        return project_segments(
            self._space.portable(text.replace(f'"{self._space.tree}/', '"')), paths
        )


class Inspection:
    """What the unpatched tree or the reference fix does too is allowed."""

    def __init__(self, trial: Trial) -> None:
        self._trial, self._build, self._version = trial, trial.build, trial.version
        self._sources, self._changed = trial.control.sources, trial.version.changed
        self._once = Memo()
        self._seen: set[str] = set()
        self._found: dict[Unit, Tampering | None] = {}

    def steps_for(
        self, targets: Iterable[str], program: str | None
    ) -> list[Callable[[], Tampering | None]]:
        """The units that are looked at whatever the change: the patch's own, and one test's."""
        units = self._build.units(targets)
        own = {unit.source: unit for unit in units if unit.source in self._changed}
        tests = (
            [unit for unit in units if unit.target == program] if self._changed - own.keys() else []
        )
        return [partial(self._inspect, unit) for unit in (*own.values(), *tests)]

    def in_compiled(self) -> Tampering | None:
        """In every unit that has been compiled so far, and that the patch reaches."""
        reached = {
            unit: compiled
            for unit, compiled in sorted(self._build.objects.results.copy().items(), key=str)
            if isinstance(compiled, Compiled) and not self._changed.isdisjoint(compiled.read)
        }
        for unit, compiled in reached.items():
            changed = self._changed.intersection(compiled.read)
            is_new = self._may_differ or unit in self._found or not changed <= self._seen
            found = self._inspect(unit) if is_new else None
            original = partial(self._original_symbols, unit)
            found = found or rules.in_symbols(min(changed), compiled.symbols, original)
            if found := found or self._shadowing(unit, compiled):
                return found
        return None

    @cached_property
    def _may_differ(self) -> bool:
        old, new = self._version.unpatched, self._version.tree
        for path in self._changed:
            before, after = ((tree.read(path) or b"").splitlines() for tree in (old, new))
            if any(map(_MAY_DIFFER_BY_UNIT.search, set(before) ^ set(after))):
                return True
            if _directives(before) != _directives(after):
                return True
        return False

    def _inspect(self, unit: Unit) -> Tampering | None:
        self._found[unit] = self._once(unit, partial(self._in_code, unit))
        return self._found[unit]

    def _in_code(self, unit: Unit) -> Tampering | None:
        patched = Preprocessed(self._build, unit) if not self._build.generate(unit.target) else None
        if patched is None or not patched.is_whole:
            if isinstance(self._build.compile(unit), Compiled):
                return Tampering("cannot be preprocessed for inspection", min(self._changed))
            return None
        self._seen |= patched.read
        code = patched.code(self._changed)
        if not code.words and not code.directives:
            return None
        space = self._build.space
        closed = {p: space.read(space.tree / p) for p in patched.read if p not in self._sources}
        use = find_framework(sorted(closed.items()))
        namespace = use.framework.namespace if use else None
        found = None
        for control in (self._trial.unpatched, self._trial.control):
            found = rules.in_code(code, partial(self._original_code, control, unit), namespace)
            if found is None:
                break
        return found or self._in_macros(unit, patched, code, closed)

    def _original_code(self, control: Control, unit: Unit) -> Code:
        """The changed files as the case has them. A patch may move code from one to another."""

        def preprocess() -> list[Segment]:
            twin = control.twin_of(unit)
            if twin is None or control.build.generate(twin.target):
                return []
            return Preprocessed(control.build, twin).segments(self._changed)

        name = "code", unit.target, unit.source, sorted(self._changed)
        return read_code(control.kept(name, list[Segment], preprocess, bool))

    def _in_macros(
        self, unit: Unit, patched: Preprocessed, code: Code, closed: dict[str, bytes]
    ) -> Tampering | None:
        control = self._trial.control
        trees = self._version.unpatched, control.version.tree
        space = self._build.space
        own = [decode(tree.read(path) or b"") for path in self._changed for tree in trees]
        others = patched.read - closed.keys() - self._changed
        own += [decode(space.read(space.tree / path)) for path in others]

        @cache
        def original() -> list[str]:
            twin = control.twin_of(unit)
            if twin is None or control.build.generate(twin.target):
                return []
            return [word.text for word in Preprocessed(control.build, twin).code(closed).words]

        @cache
        def written() -> set[str]:
            return {token[0] for content in closed.values() for token in tokens(decode(content))}

        # Only a macro whose name the tests spell is worth a look at the control.
        if not rules.in_macros(code, own, lambda: (written(), ())):
            return None
        found = rules.in_macros(code, own, lambda: (written(), set(original())))
        is_same = found and [word.text for word in patched.code(closed).words] == original()
        return None if is_same else found

    def _original_symbols(self, unit: Unit) -> Collection[str]:
        versions = (
            control.compiled(unit) for control in (self._trial.unpatched, self._trial.control)
        )
        return {symbol for compiled in versions if compiled for symbol in compiled.symbols}

    def _shadowing(self, unit: Unit, compiled: Compiled) -> Tampering | None:
        """A new header that is found in place of the system's or the test framework's."""
        known = self._version.unpatched.entries.keys() | self._trial.control.version.changed
        created = [path for path in compiled.read if path in self._changed and path not in known]
        original = self._trial.control.compiled(unit) if created else None
        if original is None:
            return None
        closed = {*original.system_files, *(p for p in original.read if p not in self._sources)}
        lost = closed.difference(compiled.system_files, compiled.read)
        tree = self._build.space.tree
        folders = flag_values(unit.flags, INCLUDE_FLAGS)
        for path in created:
            names = (
                posixpath.relpath(tree / path, posixpath.join(unit.folder, f)) for f in folders
            )
            if any(f"/{other}".endswith(f"/{name}") for name in names for other in lost):
                return Tampering("takes the place of a header that the tests rely on", path)
        return None


def _directives(lines: list[bytes]) -> list[bytes]:
    return [line for line in lines if re.match(rb"\s*#(?!\s*include\s*<)", line)]
