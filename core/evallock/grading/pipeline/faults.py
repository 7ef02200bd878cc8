"""Making sure that a failure is the patch's own, and not the machine's or the case's."""

import re
from collections.abc import Mapping

from msgspec import structs

from evallock.cpp.lexer import includes
from evallock.errors import EvallockError, MachineFault
from evallock.grading.building.frameworks import package_with
from evallock.grading.building.plan import Plan, Program
from evallock.grading.pipeline.programs import Trial
from evallock.patches import BadPatch, OutsideSources, apply_reply
from evallock.text import decode, encode
from evallock.verdicts import Outcome

_SMOKE_PATH = "evallock-smoke.cpp"
_SMOKE_TEST = b"#include <new>\n\nint main() {\n    delete new int;\n}\n"
_MISSING_HEADER = re.compile(r"(.+): No such file or directory|'(.+)' file not found")
_ALSO_CAUSED_BY_MACHINES = ("memory", "timeout", "crash", "early-exit", "uninit")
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


def rule_out_faults(trial: Trial, program: Program, outcome: Outcome) -> None:
    """Raises an `EvallockError` if this failure would have happened to any patch."""
    trial.area.machine.require_disk_space()
    execution = trial.executions.get(program)
    if execution is None:
        _require_working_machine(trial, program)
        _require_buildable_case(trial, program, outcome)
    elif "started" not in execution.events or outcome.reason in _ALSO_CAUSED_BY_MACHINES:
        _require_working_machine(trial, program)


def _require_working_machine(trial: Trial, program: Program) -> None:
    """An empty test must pass with the same flags, libraries and limits."""
    area = trial.area
    like = next((unit for unit in program.units if unit.is_test), program.units[0])
    unit = structs.replace(like, path=_SMOKE_PATH, is_archived=False)
    smoke = Program((unit,), program.link_flags, ())

    def attempt() -> Outcome:
        plan = Plan(None, smoke, area.plan.files | {_SMOKE_PATH: _SMOKE_TEST})
        empty = Trial(area.variant({}, plan), trial.profile, [smoke])
        empty.compile()
        return empty.run(smoke)

    key = (
        area.compiler.identity,
        unit.flags,
        smoke.link_flags,
        trial.profile,
        area.bundle.limits,
    )
    outcome = area.machine.once(key, attempt)
    if outcome.status != "pass":
        evidence = f"{outcome.message}\n{outcome.detail[:1500]}".strip()
        remedy = next((text for sign, text in _REMEDIES.items() if re.search(sign, evidence)), "")
        if outcome.reason in ("memory", "timeout"):
            remedy = remedy or "Raise the limit under [limits]."
        raise MachineFault(
            f"even an empty test fails here, so there is no verdict. {remedy}\n{evidence}"
        )


def _require_buildable_case(trial: Trial, program: Program, outcome: Outcome) -> None:
    bundle, plan = trial.area.bundle, trial.area.plan
    if header := _missing_header(trial, outcome):
        package = package_with(header)
        remedy = f"Install it (Debian: {package})." if package else "Install its library."
        raise MachineFault(
            f"case `{bundle.case.id}` includes {header}, which cannot be found. {remedy} "
            "If it is part of the project, add its folder to the case's `include_dirs`."
        )
    if (reference := _reference_changes(trial)) is not None:
        if (failure := _build_failure(trial, program, reference)) is not None:
            raise _broken(trial, "even with its reference patch", failure)
        return
    # With no reference, the task may be to make this very test compile. That is unlikely if the
    # other test compiles as it is, if the error is one of syntax, or if a limit was hit.
    unpatched = _build_failure(trial, program, {})
    if unpatched is None or unpatched.message != outcome.message:
        return
    if unpatched.locations and unpatched.locations[0].path in bundle.case.editable:
        return
    others = [other for other in plan.programs if other != program]
    is_hopeless = re.match(
        r"expected '[;,)}]|stray |missing terminating|the build |#error", outcome.message
    )
    is_test_error = bool(unpatched.locations) and "undefined reference" not in outcome.message
    if is_hopeless or (is_test_error and others and _build_failure(trial, others[0], {}) is None):
        raise _broken(trial, "with or without this patch, and has no reference canary", unpatched)


def _missing_header(trial: Trial, outcome: Outcome) -> str | None:
    """A header that the unpatched case wants too, and that no patch could supply."""
    missing = _MISSING_HEADER.fullmatch(outcome.message)
    if missing is None:
        return None
    name, area = missing[1] or missing[2], trial.area
    if any(
        f"/{path}".endswith(f"/{name.rpartition('../')[2]}") for path in area.bundle.case.editable
    ):
        return None
    originals = area.plan.files
    askers = [outcome.locations[0].path] if outcome.locations else list(originals)
    is_wanted = any(i.name == name for path in askers for i in includes(originals.get(path, b"")))
    return name if is_wanted else None


def _reference_changes(trial: Trial) -> dict[str, bytes | None] | None:
    bundle = trial.area.bundle
    if bundle.case.reference is None:
        return None
    try:
        applied = apply_reply(decode(bundle.files[bundle.case.reference.patch]), bundle.sources)
    except (BadPatch, OutsideSources):
        return None
    return {path: None if text is None else encode(text) for path, text in applied.files.items()}


def _build_failure(
    trial: Trial, program: Program, changes: Mapping[str, bytes | None]
) -> Outcome | None:
    def attempt() -> Outcome | None:
        other = Trial(trial.area.variant(changes), trial.profile, [program])
        other.compile()
        built = other.build(program)
        return built if isinstance(built, Outcome) else None

    area = trial.area
    key = (area.compiler.identity, program, trial.profile, area.plan.files, changes)
    return area.machine.once(key, attempt)


def _broken(trial: Trial, when: str, failure: Outcome) -> EvallockError:
    # This text may reach an editor or a log, so it gives the place and never the oracle's words.
    place = (
        f" at {failure.locations[0].path}:{failure.locations[0].line}" if failure.locations else ""
    )
    secret = trial.area.bundle.secret
    is_safe = failure.locations and not any(
        location.path in secret for location in failure.locations
    )
    return EvallockError(
        f"case `{trial.area.bundle.case.id}` fails to build{place} {when}. "
        "Fix the case, its `libraries` or its flags." + (f"\n{failure.message}" if is_safe else "")
    )
