"""What a build asks of a compiler, read from its command line."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

_TAKES_A_VALUE = frozenset(
    re.findall(
        r"\S+",
        """-o -x -I -D -U -L -l -B -T -u -z -e -MF -MT -MQ -include -imacros -isystem -iquote
        -idirafter -isysroot -iprefix -iwithprefix -include-pch -Xlinker -Xclang -Xassembler
        -Xpreprocessor -target -arch -mllvm --param --sysroot -aux-info""",
    )
)
_JOINABLE = re.compile(r"(-[oxIDULl]|-M[FTQ])(.*)", re.DOTALL)
_LANGUAGES = {
    ".c": "c",
    **dict.fromkeys((".cc", ".cpp", ".cxx", ".c++", ".C", ".CPP", ".cp"), "c++"),
    **dict.fromkeys((".h", ".hh", ".hpp", ".hxx", ".H"), "header"),
}
_FOR_THE_LINKER = ("-l", "-L", "-Wl,", "-Xlinker", "-shared", "-rdynamic", "-static", "-fuse-ld")
_NOT_A_BUILD = re.compile(r"-(?:E|S|MM?|r|fsyntax-only|###|nostdlib|nostartfiles|)")
_DEPENDENCY_SWITCH = re.compile(r"-M(?:M?D|P)|-Wp,-MM?D,(.*)")


class Argument(NamedTuple):
    """An option with its value, or an input. Only what is compiled has a language."""

    words: tuple[str, ...]
    language: str = ""


class CommandLine(NamedTuple):
    kind: Literal["compile", "link", "query", "other"]
    # All but the output, and what asks for a list of dependencies.
    arguments: list[Argument]
    output: str | None
    # Where the build expects that list, and the name of its target.
    rule_file: str | None
    rule_target: str | None

    @property
    def sources(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.language]

    @property
    def compile_flags(self) -> list[str]:
        """Without clang's precompiled header, whose text serves as well."""
        options = (x.words for x in self.arguments if x.words[0].startswith("-"))
        kept = (x for x in options if not x[0].startswith(_FOR_THE_LINKER))
        flags = "\0".join(word for option in kept for word in option)
        flags = re.sub(r"(?:-Xclang\0)?-include-pch\0(?:-Xclang\0)?[^\0]*", "", flags)
        return list(filter(None, flags.split("\0")))


def read_command_line(words: Sequence[str], *, is_cxx: bool) -> CommandLine:
    arguments: list[Argument] = []
    values: dict[str, str] = {}
    for name, *rest in _options(words):
        if name in ("-o", "-x", "-MF", "-MT", "-MQ", "-c"):
            values[name.replace("Q", "T")] = "".join(rest)
        elif switch := _DEPENDENCY_SWITCH.fullmatch(name):
            values |= {"-MD": ""} | ({"-MF": switch[1]} if switch[1] else {})
        elif name.startswith("-"):
            is_joined = _JOINABLE.fullmatch(name)
            arguments.append(Argument((name + "".join(rest),) if is_joined else (name, *rest)))
        else:
            arguments.append(Argument((name,), _language(name, values.get("-x"), is_cxx)))
    inputs = [x for x in arguments if not x.words[0].startswith("-")]
    kind: Literal["compile", "link", "query", "other"] = "compile" if "-c" in values else "link"
    # A link may name nothing but libraries.
    if not inputs and (kind == "compile" or "-o" not in values or "-x" in values):
        kind = "query"
    elif any(_NOT_A_BUILD.fullmatch(x.words[0]) for x in arguments):
        kind = "other"
    elif inputs and all(x.language == "header" for x in inputs):
        kind = "compile"
    elif kind == "compile" and not all(x.language for x in inputs):
        kind = "other"
    if kind == "link":  # A Makefile's `$^` may bring headers, which add nothing to a program.
        arguments = [x for x in arguments if x.language != "header"]
    rule_file = values.get("-MF", "") if "-MD" in values else None
    return CommandLine(kind, arguments, values.get("-o"), rule_file, values.get("-MT"))


def _options(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    rest = iter(words)
    for word in rest:
        if word in _TAKES_A_VALUE:
            yield word, next(rest, "")
        elif joined := _JOINABLE.fullmatch(word):
            yield joined.groups()
        else:
            yield (word,)


def _language(path: str, named: str | None, is_cxx: bool) -> str:
    if named and named != "none":
        return "header" if named.endswith("-header") else named * (named in ("c", "c++"))
    language = _LANGUAGES.get(posixpath.splitext(path)[1], "")
    return "c++" if language == "c" and is_cxx else language
