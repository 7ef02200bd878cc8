"""What to compile and link for a case's two test programs."""

import os
import re
from collections.abc import Mapping, Sequence

from msgspec import Struct, structs

from evallock.cpp.lexer import Include, is_header, is_unit, tokens
from evallock.grading.bundle import CaseBundle
from evallock.grading.compiler.units import Unit
from evallock.grading.tests.frameworks import Framework, Use, find_framework
from evallock.project.includes import (
    INCLUDE_FLAGS,
    Reader,
    flag_values,
    include_folders,
    reachable,
    resolve,
)
from evallock.project.paths import folder_of
from evallock.project.snapshot import join
from evallock.text import decode, encode, sha256
from evallock.text.patterns import lazy_pattern

_LINK_ONLY = ("-l", "-L", "-Wl,", "-static", "-rdynamic", "-fuse-ld")
_KNOWN_LIBRARY = lazy_pattern(
    r"(?:-l|/.*/lib)(?:m|rt|dl|z|pthread|atomic|crypto|ssl|g(?:test|mock)(?:_main)?|Catch2(?:Main)?)"
    r"(?:\.(?:a|so[.\d]*))?"
)


class Program(Struct, frozen=True):
    units: tuple[Unit, ...]
    link_flags: tuple[str, ...]
    data: tuple[str, ...]
    framework: Framework | None = None

    @property
    def links_foreign_code(self) -> bool:
        """Whether it links a prebuilt library that may be C++, other than a test framework."""
        libraries = (flag for flag in self.link_flags if flag.startswith("-l") or _is_library(flag))
        return not all(map(_KNOWN_LIBRARY.fullmatch, libraries))


class BuildPlan(Struct, frozen=True):
    visible: Program | None
    hidden: Program
    # The bundle's files, and those that planning made or adapted.
    files: dict[str, bytes]

    @property
    def programs(self) -> list[Program]:
        return [self.hidden] if self.visible is None else [self.visible, self.hidden]

    @property
    def library_folders(self) -> list[str]:
        lists = {program.link_flags for program in self.programs}
        lists |= {unit.flags for program in self.programs for unit in program.units}
        return sorted({folder for flags in lists for folder in outside_folders(flags)})


def outside_folders(flags: Sequence[str]) -> list[str]:
    """Where these flags say that libraries are installed."""
    named = flag_values(flags, ["-L", *INCLUDE_FLAGS])
    named += (os.path.dirname(flag) for flag in flags if _is_library(flag))
    return [folder for folder in named if os.path.isabs(folder)]


def named_by_flags(flags: Sequence[str], folders: Sequence[str], read: Reader) -> list[str]:
    """The project's files that flags force in, or give to an #include as a macro's value."""
    values = (definition.partition("=")[2] for definition in flag_values(flags, ["-D"]))
    names = [value[1:-1] for value in values if value.startswith(('"', "<"))]
    names = [*flag_values(flags, ["-include", "-imacros"]), *filter(_is_code, names)]
    found = (resolve(Include(name, quoted=True), ".", folders, read) for name in names)
    return list(filter(None, found))


def compile_flags(bundle: CaseBundle, *, for_oracle: bool = False) -> tuple[str, ...]:
    return tuple(flag for flag in _case_flags(bundle, for_oracle) if not _is_link_flag(flag))


def link_flags(bundle: CaseBundle, *, for_oracle: bool = False) -> tuple[str, ...]:
    libraries = (
        name if name.startswith(("-", "/")) else f"-l{name}" for name in bundle.case.libraries
    )
    return (*filter(_is_link_flag, _case_flags(bundle, for_oracle)), *libraries)


def plan_from_case(bundle: CaseBundle) -> BuildPlan:
    case, files = bundle.case, dict(bundle.files)

    def program(tests: tuple[str, ...], data: tuple[str, ...], *, for_oracle: bool) -> Program:
        flags = (f"-std={bundle.toolchain.std}", *compile_flags(bundle, for_oracle=for_oracle))
        folders = include_folders(case, for_oracle=for_oracle)
        paths = [path for path in (*tests, *case.support, *case.editable) if is_unit(path)]
        known = {**dict.fromkeys(case.new_sources, b""), **bundle.files}
        # A test may include a source file, which must then not be linked as well.
        included = {p for test in paths for p in reachable([test], folders, known.get) - {test}}
        if any(has_computed_include(known[path]) for path in (*paths, *included) if path in known):
            included.update(named_by_flags(flags, folders, known.get))
        units = tuple(
            Unit(path, flags, tuple(folders), is_test=path not in case.editable)
            for path in dict.fromkeys(paths)
            if path not in included
        )
        libraries = link_flags(bundle, for_oracle=for_oracle)
        return with_framework(Program(units, libraries, data), bundle, files)

    visible = program(case.visible_files, case.data, for_oracle=False) if case.visible else None
    hidden = program(case.hidden_files, case.data + case.hidden_data, for_oracle=True)
    return BuildPlan(visible, hidden, files)


def with_framework(program: Program, bundle: CaseBundle, files: dict[str, bytes]) -> Program:
    """Link the framework that the tests include. Adds to `files` what that takes."""
    tests = [unit for unit in program.units if unit.is_test]
    if not tests:
        return program
    reached = reachable([unit.path for unit in tests], tests[0].folders, files.get)
    use = find_framework(
        (path, files[path]) for path in sorted(reached - set(bundle.case.editable))
    )
    if use is None:
        return program
    program = structs.replace(program, framework=use.framework)
    if use.framework.main_macro:
        return _with_implementation_apart(program, tests, use, bundle, files)
    if bundle.case.cmake or _is_vendored(use, tests[0], files):
        return program
    libraries = (f"-l{name}" for name in use.framework.libraries)
    return structs.replace(program, link_flags=(*libraries, *program.link_flags))


def has_computed_include(content: bytes) -> bool:
    return re.search(rb"(?m)^[ \t]*#[ \t]*include[ \t]+\w", content) is not None


def mentions_main(content: bytes) -> bool:
    return b"main" in content and any(token[0] == "main" for token in tokens(decode(content)))


def _with_implementation_apart(
    program: Program, tests: list[Unit], use: Use, bundle: CaseBundle, files: dict[str, bytes]
) -> Program:
    """Move a header-only framework to a unit of its own, which no patch can make stale."""
    macro = use.framework.main_macro or ""
    texts = {unit.path: decode(bundle.files.get(unit.path, b"")) for unit in tests}
    asks_for_main = re.compile(rf"^[ \t]*#[ \t]*define[ \t]+{macro}\b", re.MULTILINE)
    is_asked = any(map(asks_for_main.search, texts.values()))
    has_own_main = any(mentions_main(encode(text)) for text in texts.values())
    if not is_asked and (
        has_own_main or bundle.case.cmake or any(macro in f for f in tests[0].flags)
    ):
        return program
    files |= {path: encode(asks_for_main.sub("//", text)) for path, text in texts.items()}
    name = use.include.name
    lines = [
        *_configuration(texts, macro),
        f"#define {macro}",
        f'#include "{name}"' if use.include.quoted else f"#include <{name}>",
        "int main(int, char**);",
    ]
    content = encode("\n".join(lines) + "\n")
    # Unless the project has its own copy, nothing here is particular to the case, so all share it.
    is_vendored = _is_vendored(use, tests[0], files)
    path = join(
        folder_of(use.includer) if is_vendored else "", f"evallock-{sha256(content)[:8]}.cpp"
    )
    files[path] = content
    unit = Unit(
        path, tests[0].flags, tests[0].folders if is_vendored else (), is_instrumented=False
    )
    return structs.replace(program, units=(*program.units, unit))


def _is_vendored(use: Use, test: Unit, files: Mapping[str, bytes]) -> bool:
    return resolve(use.include, use.includer, test.folders, files.get) is not None


def _configuration(texts: Mapping[str, str], macro: str) -> list[str]:
    family = macro.partition("_CONFIG_")[0]
    setting = re.compile(rf"^#[ \t]*define[ \t]+(?!{macro}\b){family}_CONFIG_.*", re.MULTILINE)
    return sorted({line for text in texts.values() for line in setting.findall(text)})


def _case_flags(bundle: CaseBundle, for_oracle: bool) -> tuple[str, ...]:
    return bundle.case.cxxflags + (bundle.case.hidden_cxxflags if for_oracle else ())


def _is_code(path: str) -> bool:
    return is_header(path) or is_unit(path)


def _is_link_flag(flag: str) -> bool:
    return flag.startswith(_LINK_ONLY) or _is_library(flag)


def _is_library(flag: str) -> bool:
    return re.fullmatch(r"/.*\.(?:a|o|so[.\d]*)", flag) is not None
