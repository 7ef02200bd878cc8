"""Looking for tampering in what a patched repository's build did."""

import re
from collections.abc import Iterator
from functools import cached_property, partial

from evallock.grading.builds.workspace import Version
from evallock.grading.compiler.checkout import CheckoutCompilation
from evallock.grading.compiler.objects import Compiled
from evallock.grading.compiler.units import Unit
from evallock.grading.repository.build_changes import in_build_changes
from evallock.grading.repository.control import Control
from evallock.grading.repository.suite import Suite
from evallock.grading.repository.test_parts import is_test_part
from evallock.grading.tampering.inspection import Inspection
from evallock.grading.tampering.rules import Tampering
from evallock.grading.tests.frameworks import framework_among
from evallock.grading.tools import side_by_side
from evallock.host.processes import Finished
from evallock.text import decode

# A change with none of these means the same in every unit, so one unit stands for all.
_MAY_DIFFER_BY_UNIT = re.compile(
    rb"#(?!\s*include\s*<)|%:|\?\?|\\\s*$|_Pragma|__\w|\[\[|\basm\b|\bnamespace\b|/\*|\*/"
)
# A comment that surely is one, and ends with its line.
_REMARK = re.compile(rb"""^([^"'/]*)(?://[^\\?*]*|/\*[^*\\?]*\*/\s*)$""")


class Inspector:
    def __init__(self, control: Control, suite: Suite) -> None:
        self._control, self._suite = control, suite
        self._changed = suite.space.version.changed
        self._done: set[Unit] = set()
        self._covered: set[str] = set()

    def in_build(self) -> Tampering | None:
        """In all that has been compiled and linked since the last look."""
        suite, steps = self._suite, []
        units = {x: y for x, y in suite.driver.units.copy().items() if x not in self._done}
        self._done.update(units)
        for unit in sorted(units, key=lambda unit: units[unit].seconds):
            if changed := self._changed.intersection(units[unit].read):
                is_new = not changed <= self._covered or self._may_differ
                self._covered |= changed
                steps.append(partial(self._in_unit, unit, units[unit], is_new))
        found = next(filter(None, side_by_side(steps)), None)
        is_part = partial(is_test_part, self._control)
        return found or in_build_changes(suite, self._control.unpatched.tree, is_part)

    def in_files(self) -> Tampering | None:
        """A test, its data or the patch's own code that was written to since the checkout."""
        suite = self._suite
        # The file's own name may be the oracle's.
        if rewritten := suite.rewritten() - suite.usual.rewritten - self._changed:
            return Tampering("rewrites a test or its data", min(self._changed or rewritten))
        return None

    @cached_property
    def _may_differ(self) -> bool:
        old, new = self._control.unpatched.tree, self._suite.space.version.tree
        for path in self._changed:
            before, after = ((tree.read(path) or b"").splitlines() for tree in (old, new))
            if any(map(may_differ_by_unit, set(before) ^ set(after))):
                return True
            if _directives(before) != _directives(after):
                return True
        return False

    def _in_unit(self, unit: Unit, facts: Compiled, reads_code: bool) -> Tampering | None:
        control, suite = self._control, self._suite
        versions = control.unpatched, control.version
        originals = [partial(self._original, version, unit, facts) for version in versions]
        patched = CheckoutCompilation(suite.space, unit)
        inspection = Inspection(patched, originals, self._changed, suite.is_source)
        blamed = min(self._changed.intersection(facts.read))

        def own_texts() -> Iterator[str]:
            yield from (decode(x.tree.read(y) or b"") for y in self._changed for x in versions)
            others = (x for x in facts.read if x not in self._changed and suite.is_source(x))
            yield from (suite.space.text(suite.space.tree / path) for path in others)

        if reads_code:
            framework = framework_among((*facts.read, *facts.system_files))
            found = inspection.in_code(facts, framework.namespace if framework else None, own_texts)
            if isinstance(found, Finished):
                return Tampering("cannot be preprocessed for inspection", blamed)
            if found:
                return found
        created = [x for x in self._changed if all(x not in y.tree.entries for y in versions)]
        read = {*facts.read, *facts.system_files}
        return inspection.in_symbols(facts, blamed) or inspection.shadowing(read, created)

    def _original(
        self, version: Version, unit: Unit, facts: Compiled
    ) -> CheckoutCompilation | None:
        """The unit in one of the case's own versions, which is built only if it must be."""
        control, once = self._control, self._control.tools.once
        if unit.path in self._changed and unit.path not in version.tree.entries:
            return None

        def configured() -> Suite:
            suite = control.open(version)
            suite.configure()
            return suite

        name = version.tree.identity, control.profile
        suite = once(("configured", name), configured)
        space, tracked = suite.space, self._suite.space.paths
        is_ready = (space.home / space.local(unit.cwd)).is_dir()
        if not is_ready or any(x not in tracked and not space.facts(x) for x in facts.read):
            once(("built", name), partial(suite.make, None))
        return CheckoutCompilation(space, unit)


def may_differ_by_unit(line: bytes) -> bool:
    return _MAY_DIFFER_BY_UNIT.search(_REMARK.sub(rb"\1", line)) is not None


def _directives(lines: list[bytes]) -> list[bytes]:
    return [line for line in lines if re.match(rb"\s*#(?!\s*include\s*<)", line)]
