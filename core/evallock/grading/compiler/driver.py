"""The compiler that a repository's build calls.

The build's own tool decides what to compile and link, and when. Each step is then done outside its
sandbox, in one of its own: with our flags and the witness, through the cache, and on record.
"""

import os
import posixpath
import re
import shlex
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import cast

from msgspec import Struct, structs

from evallock.grading.compiler.checkout import Checkout, CheckoutCompilation, in_folder
from evallock.grading.compiler.command_lines import Argument, CommandLine, read_command_line
from evallock.grading.compiler.linking import link_program, witness
from evallock.grading.compiler.objects import Compiled, Product
from evallock.grading.compiler.units import Unit
from evallock.grading.tools import TRUSTED_SECONDS, side_by_side, unless_starved
from evallock.host.calls import CallAnswer, ProgramCall
from evallock.host.compilers import KNOWN_NAME
from evallock.host.processes import Finished
from evallock.host.sandbox import Access
from evallock.text import encode

# Where build tools try the compiler out. A sanitizer would claim functions that the system lacks.
_TRIAL = re.compile(r"CMakeScratch|CMakeTmp|CompilerId|meson-private|\bconftest|^/dev/null$")
_UNWANTED_IN_A_LINK = re.compile(
    r"-(?:static(?:-.*)?|pie|s|fuse-ld=.*|Wl,(?:--no-undefined|-z,defs|-s|--strip-all|--fatal-w\w+))"
)
_SEARCH_PATHS = {"CPATH": "-I", "C_INCLUDE_PATH": "-isystem", "CPLUS_INCLUDE_PATH": "-isystem"}


class Link(Struct, frozen=True):
    output: str
    # The units that it names itself, and not through a library.
    units: tuple[Unit, ...]
    flags: tuple[str, ...]
    is_program: bool


class FailedStep(Struct, frozen=True):
    # None for a link.
    unit: Unit | None
    link: Link | None
    finished: Finished


class Driver:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout, self._tools = checkout, checkout.tools
        self.units: dict[Unit, Compiled] = {}
        # By their outputs, from the top of the tree.
        self.links: dict[str, Link] = {}
        self.failures: dict[str, FailedStep] = {}
        self.is_configuring = False
        self.before_compiling: Callable[[], None] = lambda: None
        self.on_compiled: Callable[[], None] = lambda: None
        # If this is a dict, it gets each link's product.
        self.kept_products: dict[str, Path] | None = None
        # Another build, whose products are handed out in place of any work.
        self.stand_in: Driver | None = None
        self._objects: dict[str, Unit] = {}

    def answer(self, call: ProgramCall) -> CallAnswer:
        checkout, compiler = self._checkout, self._tools.compiler
        is_cxx = "++" in posixpath.basename(call.words[0])
        real = compiler.path if is_cxx else compiler.c_path
        line = read_command_line(list(self._expanded(call)), is_cxx=is_cxx)
        folder = checkout.path_in_tree(f"{call.folder}/_")
        is_trial = any(map(_TRIAL.search, [folder or "", line.output or ""]))
        if self.is_configuring or is_trial or line.kind == "query":
            return CallAnswer(command=[real, *call.words[1:]])
        # No other sandbox can see what lies in this one's /tmp.
        inputs = (posixpath.join(call.folder, x.words[0]) for x in line.sources)
        is_seen = all(checkout.path_in_tree(x) or not x.startswith("/tmp/") for x in inputs)
        if line.kind == "other" or folder is None or not is_seen:
            language = "c++" if is_cxx else "c"
            flags = checkout.profile.over_build_flags(compiler, (), checkout.cxxflags, language)
            return CallAnswer(command=[real, *call.words[1:], *flags])
        return self._compile(call, line) if line.kind == "compile" else self._link(call, line, real)

    def _expanded(self, call: ProgramCall) -> Iterator[str]:
        for word in call.words[1:]:
            listed = self._checkout.text(Path(call.folder, word[1:])) if word[:1] == "@" else ""
            with suppress(ValueError):
                yield from shlex.split(listed) if listed else [word]

    def _compile(self, call: ProgramCall, line: CommandLine) -> CallAnswer:
        files = {}
        for source in line.sources:
            output = line.output or f"{Path(source.words[0]).stem}.o"
            if line.rule_file is not None:
                # Each build starts clean, so it has no use for more than the rule's head.
                target = line.rule_target or output.replace(" ", "\\ ")
                files[line.rule_file or str(Path(output).with_suffix(".d"))] = encode(
                    f"{target}:\n"
                )
            if source.language == "header":
                continue  # The compiler would not say which files a precompiled one holds.
            if self.stand_in:
                files[output] = b""
                continue
            unit, name = self._unit(call, line, source), self._name(call, output)
            content = self._object(unit, name)
            if isinstance(content, Finished):
                return CallAnswer(1, content.stderr)
            files[output], self._objects[name] = content, unit
        return CallAnswer(files=files)

    def _link(self, call: ProgramCall, line: CommandLine, real: str) -> CallAnswer:
        checkout, tools, output = self._checkout, self._tools, line.output or "a.out"
        name, folder = self._name(call, output), tools.new_folder("link")
        if self.stand_in:
            return self._hand_out(self.stand_in, name, output)
        units = {source: self._unit(call, line, source) for source in line.sources}
        contents = side_by_side(partial(self._object, unit, name) for unit in units.values())
        if failure := next((x for x in contents if isinstance(x, Finished)), None):
            return CallAnswer(1, failure.stderr)
        objects = {source: folder / f"{number}.o" for number, source in enumerate(units)}
        for file, content in zip(objects.values(), cast(list[bytes], contents), strict=True):
            file.write_bytes(content)
        words = [str(w) for x in line.arguments for w in ([objects[x]] if x.language else x.words)]
        words = [word for word in words if not _UNWANTED_IN_A_LINK.fullmatch(word)]
        named = filter(None, (self._objects.get(self._name(call, word)) for word in words))
        flags = (checkout.portable(w) for x in line.arguments if not x.language for w in x.words)
        link = Link(name, (*units.values(), *named), tuple(flags), "-shared" not in words)
        has_cxx = any(unit.language == "c++" for unit in list(self.units))
        done = self._run_linker(call, link, tools.compiler.path if has_cxx else real, words, folder)
        if not done.ok:
            self.failures[name] = FailedStep(None, link, checkout.plain(done))
            return CallAnswer(1, done.stderr)
        self.links[name] = link
        self.failures.pop(name, None)
        if self.kept_products is not None:
            self.kept_products[name] = folder / "product"
            self.kept_products[name].write_bytes(checkout.read(checkout.tree / name) or b"")
        return CallAnswer(files={line.rule_file: b""} if line.rule_file else {})

    def _run_linker(
        self, call: ProgramCall, link: Link, real: str, words: list[str], folder: Path
    ) -> Finished:
        checkout, tools = self._checkout, self._tools
        flags = checkout.profile.over_build_flags(tools.compiler, words, checkout.cxxflags, "")
        flags += [f"-Wl,-rpath,{path}" for path in tools.compiler.runtime_folders]
        ours = [witness(tools, words, wraps_exit=True)] * link.is_program
        output = posixpath.normpath(checkout.tree / link.output)
        if link.is_program:
            flags += ["-Wl,--wrap=exit", f"-Wl,--defsym=evallock_program={program_id(link.output)}"]
        access = Access(checkout.writable, checkout.writable, [folder, *ours], is_script=True)
        names = ("LIBRARY_PATH", "LD_LIBRARY_PATH")
        variables = {name: call.environment[name] for name in names if name in call.environment}

        def run(command: list[str]) -> Finished:
            budget = tools.tool_budget(TRUSTED_SECONDS)
            return unless_starved(
                tools.run(in_folder(call.folder, command), access, budget, variables)
            )

        command = [real, *map(str, ours), *flags, "-o", output]
        # g++'s UBSan library is so large that loading it and searching it for leaks is a third
        # of a short test's time. A shared library of the build would bring it back.
        is_alone = link.is_program and not tools.compiler.is_clang
        is_alone &= all(other.is_program for other in list(self.links.values()))
        shortcuts = ["-static-libubsan"] * is_alone
        return link_program(
            tools.compiler, command, run, has_witness=link.is_program, shortcuts=shortcuts
        )

    def _hand_out(self, other: "Driver", name: str, output: str) -> CallAnswer:
        if other.kept_products is None or name not in other.kept_products:
            return CallAnswer(files={output: b""})  # Only a test that needs it will fail.
        self.links[name] = other.links[name]
        self.units |= other.units
        content = other.kept_products[name].read_bytes()
        moved = self._checkout.moved(content, str(other._checkout.home))
        return CallAnswer(files={output: moved}, executables=True)

    def _unit(self, call: ProgramCall, line: CommandLine, source: Argument) -> Unit:
        checkout, flags = self._checkout, line.compile_flags
        for name, option in _SEARCH_PATHS.items():
            if (value := call.environment.get(name)) != self._tools.compiler.search_paths.get(name):
                flags += [option + folder for folder in (value or "").split(":") if folder]
        return Unit(
            self._name(call, source.words[0]),
            tuple(map(checkout.portable, flags)),
            language=source.language,
            cwd=checkout.portable(call.folder),
            spelling=checkout.portable(source.words[0]),
        )

    def _object(self, unit: Unit, output: str) -> bytes | Finished:
        self.before_compiling()
        product = CheckoutCompilation(self._checkout, unit).object_file()
        self.on_compiled()
        if not isinstance(product, Product):
            plain = self._checkout.plain(product)
            # The compiler spells paths as the build did, from its own folder.
            words = plain.stderr.replace(f"{unit.spelling}:", f"{unit.path}:")
            self.failures[output] = FailedStep(unit, None, structs.replace(plain, stderr=words))
            return product
        self.units[unit] = product.facts
        content = product.file.read_bytes()
        product.file.unlink()
        if (earlier := self.failures.get(output)) and earlier.unit == unit:
            del self.failures[output]
        return self._checkout.moved(content, product.facts.home)

    def _name(self, call: ProgramCall, path: str) -> str:
        whole = posixpath.normpath(posixpath.join(call.folder, path))
        return self._checkout.path_in_tree(whole) or whole


def program_id(output: str) -> int:
    """The number by which the witness names a program, wherever it is copied to."""
    return zlib.crc32(encode(output)) >> 2 | 1


@cache
def compiler_names() -> frozenset[str]:
    """Whichever of these a build calls, it gets the toolchain's compiler."""
    installed = (name for name in os.listdir("/usr/bin") if KNOWN_NAME.fullmatch(name))
    own = (
        name for name in installed if re.match(rf"{os.uname().machine}-|[^-]+(?:-[\d.]+)?$", name)
    )
    return frozenset(("cc", "c++", "gcc", "g++", "clang", "clang++", *own))
