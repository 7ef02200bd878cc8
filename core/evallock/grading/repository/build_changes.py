"""Looking for tampering in what a patch's build files make the compiler and the linker do."""

import posixpath
import re
from collections.abc import Callable, Iterator

from evallock.cpp.names import words_in
from evallock.grading.compiler.preprocessed import CodeSegment, read_code
from evallock.grading.compiler.symbols import file_symbols
from evallock.grading.compiler.units import Unit
from evallock.grading.repository.suite import Suite
from evallock.grading.tampering import rules
from evallock.grading.tampering.rules import Tampering
from evallock.repositories.roles import is_test_file
from evallock.repositories.staging import StagedTree
from evallock.text import decode, encode

_HARMLESS_FLAG = re.compile(
    r"-(?:[IL].*|isystem.*|iquote.*|std=.*|O\w*|g\w*|W(?![pal],).*|w|pedantic.*|pthread|rdynamic"
    r"|m(?!llvm)[\w.=+-]+|l\w[\w.+-]*|shared|pipe"
    r"|Wl,--?(?:rpath(?:-link)?[,=].*|soname.*|(?:no-)?(?:as-needed|whole-archive|undefined)"
    r"|(?:start|end)-group|dependency-file.*|O\d)"
    r"|f(?:PI[CE]|pi[ce]|openmp|sanitize=.*|no-omit-frame-pointer|diagnostics.*"
    r"|visibility.*|(?:no-)?(?:rtti|strict-aliasing)|exceptions|permissive|coroutines|concepts.*"
    r"|(?:constexpr|template)-[\w=-]+|(?:function|data)-sections|stack-protector.*))"
    r"|[^-@].*"
)


def in_build_changes(
    suite: Suite, unpatched: StagedTree, is_test_part: Callable[[str], bool]
) -> Tampering | None:
    edited = suite.space.edited_build_files
    if not edited or not suite.usual.units:
        return None
    # The reference may have taken a flag away.
    old = "\n".join(decode(unpatched.read(path) or b"") for path in edited)
    found = (
        *_lost(suite, is_test_part),
        *_lost_flags(suite),
        *_hidden_from_driver(suite),
        *_new_flags(suite, set(old.split())),
    )
    return Tampering(found[0], edited[0]) if found else None


def _lost(suite: Suite, is_test_part: Callable[[str], bool]) -> Iterator[str]:
    compiled = {unit.path for unit in list(suite.driver.units)}
    for original in suite.usual.links:
        if patched := suite.driver.links.get(original.output):
            lost = {unit.path for unit in original.units} - {unit.path for unit in patched.units}
            if any(
                (is_test_file(x) and not suite.is_source(x))
                or (x not in compiled and is_test_part(x))
                for x in lost
                if x in suite.space.paths
            ):
                yield "takes a test out of its program"


def _hidden_from_driver(suite: Suite) -> Iterator[str]:
    """An object keeps the name of its source, whichever compiler made it."""
    space, driver = suite.space, suite.driver
    compiled = {posixpath.basename(unit.path) for unit in driver.units}
    expected = {*(unit.path for unit, _ in suite.usual.units), *space.version.changed}
    names = set(map(posixpath.basename, expected)) - compiled
    names = {name for name in names if re.search(r"\.(?:c|cc|cpp|cxx)$", name)}
    for output in list(driver.links) if names else ():
        symbols = file_symbols(space.read(space.tree / output) or b"")
        if not names.isdisjoint(map(posixpath.basename, symbols)):
            yield "compiles code with a compiler of its own choice, and so without the checks"


def _new_flags(suite: Suite, written_before: set[str]) -> Iterator[str]:
    """A flag that the case's own build has nowhere must be one that cannot hide a fault."""
    usual, driver = suite.usual, suite.driver
    twins: dict[str, set[str]] = {}
    for twin, _ in usual.units:
        twins.setdefault(twin.path, set()).update(twin.flags)
    known = written_before.union(*twins.values(), *(link.flags for link in usual.links))
    outputs = {link.output for link in usual.links}
    steps: list[tuple[tuple[str, ...], Unit | None]]
    steps = [(link.flags, None) for link in list(driver.links.values()) if link.output in outputs]
    # A patch's own test may be built as it likes.
    steps += [
        (x.flags, x) for x in list(driver.units) if x.path in twins or not is_test_file(x.path)
    ]
    for flags, unit in steps:
        own = twins.get(unit.path, known) if unit else known
        for flag in flags:
            is_known = flag in own or (flag in known and not flag.startswith(("-D", "-U")))
            if not is_known and not _is_harmless(suite, flag, unit):
                yield f"gives the build the flag `{flag}`, which can switch checks off"


def _lost_flags(suite: Suite) -> Iterator[str]:
    for unit in list(suite.driver.units):
        if not (same := [x for x, _ in suite.usual.units if x.path == unit.path]):
            continue
        always = set.intersection(*(set(x.flags) for x in same)).difference(unit.flags)
        for flag in sorted(x for x in always if x.startswith("-D") and x != "-DNDEBUG"):
            is_replaced = any(x.partition("=")[0] == flag.partition("=")[0] for x in unit.flags)
            if not is_replaced and _tests_spell(suite, unit, flag[2:].partition("=")[0]):
                yield f"takes away the flag `{flag}`, on which a test depends"


def _is_harmless(suite: Suite, flag: str, unit: Unit | None) -> bool:
    if not flag.startswith(("-D", "-U")):
        return _HARMLESS_FLAG.fullmatch(flag) is not None
    name, _, value = flag[2:].partition("=")
    directive = f"#define {name} {value}" if flag[1] == "D" else f"#undef {name}"
    code = read_code([CodeSegment("", 1, encode(directive))])
    # Live assertions come after any flag of the build.
    if name == "NDEBUG":
        return True
    if rules.in_code(code, lambda: read_code([]), None):
        return False
    return unit is None or not _tests_spell(suite, unit, name.partition("(")[0])


def _tests_spell(suite: Suite, unit: Unit, name: str) -> bool:
    space, read = suite.space, suite.driver.units[unit].read
    texts = (
        space.text(space.tree / x) for x in read if x in space.paths and not suite.is_source(x)
    )
    return any(name in text and name in words_in(text) for text in texts)
