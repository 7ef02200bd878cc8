"""Making sure that a failure is the patch's own, and not the machine's or the case's."""

import re
import time
from collections.abc import Mapping
from pathlib import Path

from msgspec import structs

from evallock.cpp.lexer import includes
from evallock.errors import EvallockError, MachineFault
from evallock.grading.builds.plain.plan import BuildPlan, Program
from evallock.grading.builds.plain.source_tree import SourceTree
from evallock.grading.compiler.profiles import AUTOMATIC_FINDINGS, Profile
from evallock.grading.control import held_to, no_verdict, require_fair_limits
from evallock.grading.ordinary.insulating import build_insulated
from evallock.grading.ordinary.programs import build_program, run_program
from evallock.grading.tampering.rules import Tampering
from evallock.grading.tests.frameworks import package_with
from evallock.grading.tests.results import TestResult
from evallock.grading.tests.single_tests import skips_some
from evallock.grading.tools import Tools
from evallock.text.patterns import lazy_pattern
from evallock.verdicts import Outcome

_QUOTED = 2000
_SMOKE_PATH = "evallock-smoke.cpp"
_SMOKE_TEST = b"#include <new>\n\nint main() {\n    delete new int;\n}\n"
_MISSING_HEADER = lazy_pattern(r"(.+): No such file or directory|'(.+)' file not found")
_ALSO_CAUSED_BY_MACHINES = ("memory", "timeout", "crash", "early-exit", "uninit")
_PATCH_ALONE = ("asan", "ubsan", "leak", "tsan", "uninit")
_FRESH_SECONDS = 10
_REMEDIES = {
    r"lib(?:clang_rt|[almt]san|ubsan)|-l(?:[almt]san|ubsan)": (
        "Install the sanitizer runtimes (Debian: libclang-rt-dev for clang, libasan for g++)."
    ),
    r"cannot find -l|shared librar": "Install the library, or correct the case's `libraries`.",
    r"unrecognized|unknown argument|invalid value|unsupported": (
        "Correct the case's `cxxflags` or [toolchain], or use a newer compiler."
    ),
    r"ptrace|LeakSanitizer": (
        "LeakSanitizer needs ptrace: allow it in the container, and use no debugger or strace."
    ),
    r"memory mapping|[Ss]hadow|failed to (?:allocate|mmap)": (
        "Sanitizers need unlimited address space (ulimit -v) and vm.mmap_rnd_bits of 28 at most."
    ),
    r"Permission denied": "Set TMPDIR and EVALLOCK_CACHE_DIR to folders where programs may run.",
}


class FaultCheck:
    """Each check raises an `EvallockError` if the failure would have happened to any patch."""

    def __init__(self, tools: Tools, tree: SourceTree, program: Program, profile: Profile) -> None:
        self._tools, self._tree, self._program, self._profile = tools, tree, program, profile
        self._case = tree.bundle.case

    def after_build(self, failure: Outcome) -> None:
        self._tools.machine.require_disk_space()
        self._require_working_machine()
        self._require_buildable_case(failure)

    def after_run(self, result: TestResult) -> None:
        if not result.has_passed:
            self._tools.machine.require_disk_space()
        if not result.has_started or result.outcome.reason in _ALSO_CAUSED_BY_MACHINES:
            self._require_working_machine()

    def held_to_control(self, result: TestResult) -> Outcome:
        outcome, profile = result.outcome, self._profile
        if profile.is_automatic:
            is_found = outcome.reason == AUTOMATIC_FINDINGS[profile.sanitizers[0]]
            control = self._control() if is_found else None
            is_new = is_found and (control is None or control.outcome.reason != outcome.reason)
            return outcome if is_new else Outcome("pass")
        if result.has_passed:
            return held_to(result, self._control()) if skips_some(outcome.output) else outcome
        # No machine makes a sanitizer's finding up. A reference that fails is for `audit` to show.
        if outcome.reason in _PATCH_ALONE or (control := self._control()) is None:
            return outcome
        if control.outcome.reason == outcome.reason and control.outcome.message == outcome.message:
            raise no_verdict(self._case, "a test fails in the same way", control.outcome)
        require_fair_limits(self._case, outcome, control, profile.budget(self._tools.limits))
        return outcome

    def _control(self) -> TestResult | None:
        """The same test with the reference fix, here and now. None if that is what was graded."""
        tools, program, profile = self._tools, self._program, self._profile
        reference = self._tree.with_reference()
        if reference is None or reference.changes == self._tree.changes:
            return None

        def run() -> TestResult:
            built = build_insulated(tools, reference, program, profile)
            if isinstance(built, Path):
                return run_program(tools, reference, program, profile, built)
            return TestResult(built if isinstance(built, Outcome) else Outcome("skipped"))

        # The patches of one batch may share a run that has only just been made.
        now = time.monotonic() // _FRESH_SECONDS
        key = tools.compiler.identity, reference.identity, program, profile, tools.limits, now
        return tools.machine.once(("control", key), run)

    def _require_working_machine(self) -> None:
        """An empty test must pass with the same flags, libraries and limits."""
        tools, program, profile = self._tools, self._program, self._profile
        like = next((unit for unit in program.units if unit.is_test), program.units[0])
        unit = structs.replace(like, path=_SMOKE_PATH, is_archived=False)
        smoke = Program((unit,), program.link_flags, ())

        def attempt() -> Outcome:
            plan = BuildPlan(None, smoke, self._tree.plan.files | {_SMOKE_PATH: _SMOKE_TEST})
            tree = SourceTree(self._tree.bundle, plan, {})
            built = build_program(tools, tree, smoke, profile)
            assert not isinstance(built, Tampering)
            if isinstance(built, Outcome):
                return built
            return run_program(tools, tree, smoke, profile, built).outcome

        key = (tools.compiler.identity, unit.flags, smoke.link_flags, profile, tools.limits)
        outcome = tools.machine.once(key, attempt)
        if outcome.status != "pass":
            evidence = f"{outcome.message}\n{outcome.detail[:1500]}".strip()
            remedy = next(
                (text for sign, text in _REMEDIES.items() if re.search(sign, evidence)), ""
            )
            if outcome.reason in ("memory", "timeout"):
                remedy = remedy or "Raise the limit under [limits]."
            raise MachineFault(
                f"even an empty test fails here, so there is no verdict. {remedy}\n{evidence}"
            )

    def _require_buildable_case(self, outcome: Outcome) -> None:
        program, plan = self._program, self._tree.plan
        if header := self._missing_header(outcome):
            package = package_with(header)
            remedy = f"Install it (Debian: {package})." if package else "Install its library."
            raise MachineFault(
                f"case `{self._case.id}` includes {header}, which cannot be found. {remedy} "
                "If it is part of the project, add its folder to the case's `include_dirs`."
            )
        if (reference := self._tree.with_reference()) is not None:
            if (failure := self._build_failure(program, reference.changes)) is not None:
                raise self._broken("even with its reference patch", failure)
            return
        # With no reference, the task may be to make this very test compile. That is unlikely if the
        # other test compiles as it is, if the error is one of syntax, or if a limit was hit.
        unpatched = self._build_failure(program, {})
        if unpatched is None or unpatched.message != outcome.message:
            return
        if unpatched.locations and unpatched.locations[0].path in self._case.editable:
            return
        others = [other for other in plan.programs if other != program]
        is_hopeless = re.match(
            r"expected '[;,)}]|stray |missing terminating|the build |#error", outcome.message
        )
        is_test_error = bool(unpatched.locations) and "undefined reference" not in outcome.message
        if is_hopeless or (is_test_error and others and self._build_failure(others[0], {}) is None):
            raise self._broken("with or without this patch, and has no reference canary", unpatched)

    def _missing_header(self, outcome: Outcome) -> str | None:
        """A header that the unpatched case wants too, and that no patch could supply."""
        missing = _MISSING_HEADER.fullmatch(outcome.message)
        if missing is None:
            return None
        name = missing[1] or missing[2]
        if any(
            f"/{path}".endswith(f"/{name.rpartition('../')[2]}") for path in self._case.editable
        ):
            return None
        originals = self._tree.plan.files
        askers = [outcome.locations[0].path] if outcome.locations else list(originals)
        is_wanted = any(
            i.name == name for path in askers for i in includes(originals.get(path, b""))
        )
        return name if is_wanted else None

    def _build_failure(
        self, program: Program, changes: Mapping[str, bytes | None]
    ) -> Outcome | None:
        def attempt() -> Outcome | None:
            built = build_insulated(tools, self._tree.with_changes(changes), program, self._profile)
            return built if isinstance(built, Outcome) else None

        tools = self._tools
        key = (tools.compiler.identity, program, self._profile, self._tree.plan.files, changes)
        return tools.machine.once(key, attempt)

    def _broken(self, when: str, failure: Outcome) -> EvallockError:
        """Editors show the first line alone, so only those after it may quote the oracle."""
        words = failure.detail[:_QUOTED]
        place = "".join(f" at {first.path}:{first.line}" for first in failure.locations[:1])
        return EvallockError(
            f"case `{self._case.id}` fails to build{place} {when}. "
            "Fix the case, its `libraries` or its flags.\n"
            + (words if failure.message in words else f"{failure.message}\n{words}".strip())
        )
