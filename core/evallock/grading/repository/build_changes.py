"""Looking for tampering in what a patch does to the build, and to the tests' own files."""

import re
from collections.abc import Iterable, Iterator

from evallock.cpp.lexer import tokens
from evallock.grading.building.preprocessed import Segment, read_code
from evallock.grading.repository.objects import Compiled
from evallock.grading.repository.targets import Target, Unit
from evallock.grading.repository.trial import Trial
from evallock.grading.tampering import rules
from evallock.grading.tampering.rules import Tampering
from evallock.repositories.cmake_edits import Command, added_commands
from evallock.repositories.roles import is_build_file, is_test_file
from evallock.text import decode, encode

# What can run a program, write a file, or give CMake's own commands another meaning.
_UNCHECKABLE = re.compile(
    r"(?:execute_process|exec_program|add_custom_\w+|cmake_language|function|macro|variable_watch"
    r"|try_run|configure_file|write_file|externalproject_\w+|fetchcontent_\w+) "
    r"|file (?!GLOB|READ|STRINGS|TO_|REL|REAL|MAKE_DIRECTORY)"
    r"|.*(?:LAUNCH|CMAKE_\w+_(?:LINK_EXEC|CREATE_|ARCHIVE_|COMPILE_OBJ)|CMAKE_AR\b|OUTPUT_NAME)",
    re.DOTALL,
)
_HARMLESS_FLAG = re.compile(
    r"-(?:[IL].*|isystem.*|iquote.*|std=.*|O\w*|g\w*|W(?![pal],).*|w|pedantic.*|pthread|rdynamic"
    r"|m(?!llvm)[\w.=+-]+|l\w[\w.+-]*|Wl,-(?:rpath|soname)[,=][^,]*|shared|f(?:PI[CE]|pi[ce]|openmp"
    r"|visibility.*|(?:no-)?(?:rtti|strict-aliasing)|exceptions|permissive|coroutines|concepts.*"
    r"|(?:constexpr|template)-[\w=-]+|(?:function|data)-sections|stack-protector.*))"
    r"|[^-@].*"
)


def in_build_files(trial: Trial) -> Tampering | None:
    """Judged by the text, before anything is built."""
    version, control = trial.version, trial.control.version
    for path in sorted(version.changed):
        if not is_build_file(path):
            continue
        old, new, fixed = (
            decode(tree.read(path) or b"")
            for tree in (version.unpatched, version.tree, control.tree)
        )
        allowed = {command.name for command in _uncheckable(added_commands(old, fixed))}
        for command in _uncheckable(added_commands(old, new)):
            if command.name not in allowed:
                line = new.count("\n", 0, new.find(command.text)) + 1
                return Tampering(f"adds a `{command.name}` that could rewrite a test", path, line)
    return None


def in_targets(trial: Trial, names: Iterable[str]) -> Tampering | None:
    """Judged by what CMake made of it."""
    if not trial.version.changes_build:
        return None
    path = min(filter(is_build_file, trial.version.changed))
    names = list(names)
    found = (
        *(what for target in trial.control.build.closure(names) for what in _lost(trial, target)),
        *(what for target in trial.build.closure(names) for what in _new_flags(trial, target)),
    )
    return Tampering(found[0], path) if found else None


def in_test_files(trial: Trial) -> Tampering | None:
    """A test or its data that was rewritten while the patched tree was built or run."""
    rewritten = _rewritten(trial, is_control=False)
    if rewritten:
        # Some suites do that themselves.
        for name in (*trial.control.case.fail_to_pass, *trial.control.case.pass_to_pass):
            if selection := trial.selection(name):
                trial.control.suite.result(selection)
        rewritten -= _rewritten(trial, is_control=True)
    # The file's own name may be the oracle's.
    culprit = min(trial.version.changed, default="")
    return Tampering("rewrites a test or its data", culprit) if rewritten else None


def _rewritten(trial: Trial, *, is_control: bool) -> set[str]:
    space = (trial.control.build if is_control else trial.build).space
    tests = (
        p for p in space.version.tree.files() if is_test_file(p) and p not in trial.control.sources
    )
    return set(filter(space.has_changed, tests))


def _uncheckable(commands: list[Command]) -> Iterator[Command]:
    return (c for c in commands if _UNCHECKABLE.match(" ".join([c.name, *c.arguments, ""])))


def _lost(trial: Trial, original: Target) -> Iterator[str]:
    patched = trial.build.targets.get(original.name)
    kept = {unit.source for unit in patched.units} if patched else set()
    for unit in original.units:
        is_test = is_test_file(unit.source) and unit.source not in trial.control.sources
        if is_test and patched and unit.source not in kept:
            yield "takes a test out of its program"


def _new_flags(trial: Trial, target: Target) -> Iterator[str]:
    """A flag that the case's own build has nowhere must be one that cannot hide a fault."""
    space = trial.build.space
    for flags, unit in [(target.link_flags, None), *((unit.flags, unit) for unit in target.units)]:
        known: set[str] = set()
        for control in (trial.control, trial.unpatched):
            twin = control.build.targets.get(target.name)
            for other in [twin] if twin else control.build.targets.values():
                own = (*other.link_flags, *(flag for each in other.units for flag in each.flags))
                known.update(map(control.build.space.portable, own))
        for flag in flags:
            if space.portable(flag) not in known and not _is_harmless(trial, flag, unit):
                what = f"the flag `{space.portable(flag)}`, which can switch checks off"
                yield f"gives the build {what}"


def _is_harmless(trial: Trial, flag: str, unit: Unit | None) -> bool:
    if not flag.startswith(("-D", "-U")) or len(flag) == 2:
        return _HARMLESS_FLAG.fullmatch(flag) is not None
    name, _, value = flag[2:].partition("=")
    directive = f"#define {name} {value}" if flag[1] == "D" else f"#undef {name}"
    code = read_code([Segment("", 1, encode(directive))])
    # Live assertions come after any flag of the build.
    if name != "NDEBUG" and rules.in_code(code, lambda: read_code([]), None):
        return False
    compiled = trial.build.compile(unit) if unit and name != "NDEBUG" else None
    space, name = trial.build.space, name.partition("(")[0]
    read = compiled.read if isinstance(compiled, Compiled) else ()
    tests = (decode(space.read(space.tree / p)) for p in read if p not in trial.control.sources)
    return not any(token[0] == name for text in tests if name in text for token in tokens(text))
