"""Running versions of a case's code against probes and new checks, all through the grader."""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import CancelledError, Future
from functools import cached_property
from posixpath import basename
from typing import TypeVar

from msgspec import structs

from evallock.audit.mutants import Mutant
from evallock.audit.mutation import Fate, try_mutants
from evallock.errors import Cancelled, EvallockError, MachineFault
from evallock.grading import CaseBundle, Grader
from evallock.grading.applying import Edit
from evallock.strengthen.inputs.variants import Variant
from evallock.strengthen.oracle import OracleTests
from evallock.strengthen.probing.readings import Reading, readings_in
from evallock.strengthen.probing.source import WITH_OTHERS, WITH_REFERENCE, probe_sources
from evallock.strengthen.proposals import NewCheck
from evallock.text import decode, encode
from evallock.verdicts import Grade, Verdict

T = TypeVar("T")
Readings = dict[Variant, Reading]
_MOST_BUILDS = 5
_PROBE_SECONDS, _QUICK_SECONDS = 120.0, 0.1


class Trials:
    def __init__(self, grader: Grader, oracle: OracleTests, reference: str) -> None:
        self._grader, self._oracle, self.reference = grader, oracle, reference

    def grades(self, patches: Iterable[str], checks: Sequence[NewCheck] = ()) -> list[Grade]:
        """Under today's oracle, with these checks added."""
        return self._all(self._with(checks), patches)

    def hidden_grades(self, patches: Sequence[str], checks: Sequence[NewCheck] = ()) -> list[Grade]:
        """Likewise with no visible test, and with little time for a patch that never ends."""
        return self._all(self._hidden(checks), patches) if patches else []

    def fates(self, fix: Edit, mutants: Sequence[Mutant]) -> list[Fate]:
        """Under today's oracle."""
        if not mutants:
            return []
        return try_mutants(self._grader, self._hidden(()), fix, mutants, wait=_result).fates

    def _hidden(self, checks: Sequence[NewCheck]) -> CaseBundle:
        bundle = _without_visible(self._with(checks))
        if bundle.tree is None and self._is_quick:
            bundle = _with_seconds(bundle, min(bundle.limits.seconds, 10 * _QUICK_SECONDS))
        return bundle

    @cached_property
    def _is_quick(self) -> bool:
        bundle = _with_seconds(_without_visible(self._oracle.bundle), _QUICK_SECONDS)
        return _has_passed(self._grader.submit(bundle, self.reference))

    def _with(self, checks: Sequence[NewCheck]) -> CaseBundle:
        oracle = self._oracle
        return oracle.bundle_with(oracle.with_checks(checks)) if checks else oracle.bundle

    def _all(self, bundle: CaseBundle, patches: Iterable[str]) -> list[Grade]:
        return [_result(x) for x in [self._grader.submit(bundle, patch) for patch in patches]]

    def passed_by(self, patch: str, checks: Sequence[NewCheck]) -> list[NewCheck]:
        """Those that a patch which passes today passes too, all in one test."""

        def sift(kept: list[NewCheck], doubtful: Sequence[NewCheck]) -> list[NewCheck]:
            if not doubtful or self.passes(patch, [*kept, *doubtful]):
                return [*kept, *doubtful]
            half = len(doubtful) // 2
            return sift(sift(kept, doubtful[:half]), doubtful[half:]) if half else kept

        return sift([], checks)

    def passes(
        self, patch: str, checks: Sequence[NewCheck], bundle: CaseBundle | None = None
    ) -> bool:
        """`bundle` is that of another ordinary case with the same test files."""
        ours = self._oracle.bundle_with(tests := self._oracle.with_checks(checks))
        if bundle is not None:
            ours = structs.replace(bundle, files=bundle.files | {x: ours.files[x] for x in tests})
        return _has_passed(self._grader.submit(_without_visible(ours), patch))

    def of_reference(self, variants: Sequence[Variant], copy: str | None = None) -> Readings:
        """Variants that do not compile are left out. `copy` is a patch that does the same."""
        for _ in range(_MOST_BUILDS):
            if not variants:
                break
            sources = probe_sources(variants, WITH_REFERENCE)
            result = _unless_broken(
                self._submit(self._for_probing(sources), copy or self.reference)
            )
            if isinstance(result, Grade) and result.hidden.reason != "build":
                return _readings(variants, result)
            words = result if isinstance(result, str) else result.hidden.detail
            if not (blamed := [variants[n] for n in _blamed(sources, words)]):
                break
            variants = [x for x in variants if not any(_is_akin(x, other) for other in blamed)]
        return {}

    def of_patches(self, variants: Sequence[Variant], patches: Sequence[str]) -> list[Readings]:
        if not variants or not patches:
            return [{} for _ in patches]
        bundle = self._for_probing(probe_sources(variants, WITH_OTHERS))
        started = [self._submit(bundle, patch) for patch in patches]
        return [_readings(variants, _unless_broken(future)) for future in started]

    def of_unpatched(self, variants: Sequence[Variant]) -> Readings:
        """Grading stops at a test that fails, so each of a repository's has a job of its own."""
        bundle = self._for_probing(probe_sources(variants, WITH_OTHERS, early=True))
        cases = [structs.replace(bundle.case, fail_to_pass=(x,)) for x in bundle.case.fail_to_pass]
        bundles = [structs.replace(bundle, case=case) for case in cases[:_MOST_BUILDS]] or [bundle]
        readings: Readings = {}
        for future in [self._submit(each, None) for each in bundles]:
            readings |= _readings(variants, _unless_broken(future))
        return readings

    def _for_probing(self, sources: dict[str, bytes]) -> CaseBundle:
        bundle = _without_visible(self._oracle.bundle_with(sources))
        bundle = structs.replace(bundle, case=structs.replace(bundle.case, pass_to_pass=()))
        return _with_seconds(bundle, bundle.limits.seconds + _PROBE_SECONDS)

    def _submit(self, bundle: CaseBundle, patch: str | None) -> Future[Grade]:
        return self._grader.submit(bundle, patch, keep_output=True)


def _without_visible(bundle: CaseBundle) -> CaseBundle:
    cmake = bundle.case.cmake and structs.replace(bundle.case.cmake, visible=None)
    return structs.replace(bundle, case=structs.replace(bundle.case, visible=None, cmake=cmake))


def _with_seconds(bundle: CaseBundle, seconds: float) -> CaseBundle:
    return structs.replace(bundle, limits=structs.replace(bundle.limits, seconds=seconds))


def _has_passed(future: Future[Grade]) -> bool:
    grade = _unless_broken(future)
    return isinstance(grade, Grade) and grade.verdict is Verdict.PASS


def _result(future: Future[T]) -> T:
    try:
        return future.result()
    except CancelledError as error:
        raise Cancelled("strengthening was cancelled") from error


def _unless_broken(future: Future[Grade]) -> Grade | str:
    """The grader calls a case broken if its reference fails, and here the test is our own."""
    try:
        return _result(future)
    except (Cancelled, MachineFault):
        raise
    except EvallockError as error:
        return str(error)


def _readings(variants: Sequence[Variant], grade: Grade | str) -> Readings:
    found = readings_in(grade.hidden.output) if isinstance(grade, Grade) else {}
    return {variants[number]: x for number, x in found.items() if number < len(variants)}


def _blamed(sources: dict[str, bytes], words: str) -> set[int]:
    """The candidates on the lines that a compiler names."""
    blamed = set()
    for path, content in sources.items():
        lines = decode(content).split("\n")
        for line in re.findall(rf"{re.escape(basename(path))}:(\d+)", words):
            above = encode("\n".join(lines[: int(line)]))
            last = above.rpartition(b"\nif (evallock_begin(")[2]
            if last != above and b"evallock_end(0); }\n" not in last:
                blamed.add(int(last.partition(b")")[0]))
    return blamed


def _is_akin(variant: Variant, blamed: Variant) -> bool:
    """Only the first errors are reported. Others that change the same inputs would follow."""

    def changed(each: Variant) -> set[str]:
        pairs = zip(each.scenario.inputs, each.values, strict=True)
        return {old.role for old, new in pairs if old.value != new}

    def grown(each: Variant) -> set[str]:
        pairs = zip(each.scenario.inputs, each.values, strict=True)
        lists = [(x.role, x.value, new) for x, new in pairs if isinstance(new, tuple)]
        return {role for role, old, new in lists if isinstance(old, tuple) and len(new) > len(old)}

    if grown(blamed):  # The braces may be those of a struct.
        return not grown(blamed).isdisjoint(grown(variant))
    return changed(blamed) <= changed(variant) if changed(blamed) else variant == blamed
