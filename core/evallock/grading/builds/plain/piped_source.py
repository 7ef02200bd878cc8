"""The text that the compiler gets for a unit that no patch may change.

It goes through a pipe, with the oracle's own headers pasted in. So the oracle is never a file
that a patched header could include, or an assembler could embed.
"""

import json
import re
from collections.abc import Collection, Mapping

from evallock.cpp.lexer import TOKEN, Include
from evallock.grading.builds.plain.plan import mentions_main, named_by_flags
from evallock.grading.compiler.units import RENAMED, Unit
from evallock.grading.tests.frameworks import package_with
from evallock.project.includes import defined_by, resolve
from evallock.text import decode, line_at, sha256
from evallock.text.patterns import lazy_pattern

_REWRITTEN = lazy_pattern(
    r"""
      ^[ \t]*\#[ \t]*include[ \t]*(?:(?P<mark>[<"])(?P<header>[^>"\n]+)[>"] | (?P<computed>\w.*?$))
    | (?P<once> ^[ \t]*\#[ \t]*pragma[ \t]+once\b )
    | ^[ \t]*\#[ \t]*(?:error|warning|line|pragma|include|define|undef)\b
    | (?P<exit> (?<![\w.>:])(?:(?:::)?std::|::)?exit(?=\s*\() )
    | """
    + TOKEN.pattern,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
# `f() -> Type` is no access to a member.
_ACCESS = lazy_pattern(
    r"(?:(?P<member>(?<!\.)\.|(?<!\) )(?<!const )(?<!-)->)|(?P<scope>\w+|>)?::)"
    r"\s*(?:template\s+|~)?\Z"
)
_OWN_EXIT = lazy_pattern(r"\b(?:void|int|bool|auto)\s+exit\s*\(")
_EXIT_DECLARATION = 'extern "C" __attribute__((noreturn)) void evallock_exit(int);\n'


class PipedSource:
    def __init__(self, files: Mapping[str, bytes], secret: Collection[str], unit: Unit) -> None:
        self._files, self._secret, self._unit = files, secret, unit
        self._insulation = unit.insulation
        macros = sorted(unit.insulation.shielded)
        self._undefine = "".join(f"#undef {name}\n" for name in macros)
        self._save = "".join(f'#pragma push_macro("{name}")\n' for name in macros) + self._undefine
        self._restore = "".join(f'#pragma pop_macro("{name}")\n' for name in macros)

    def text(self) -> str:
        unit = self._unit
        text = self._expand(unit.path, (unit.path,))
        if self._restore:
            # Of two headers in a row, the second may need the macros of the first.
            gap = r"(?P<gap>(?:\s|#line .*|//.*|#[ \t]*include[ \t]*<[\w.]+>)*+)"
            text = re.sub(re.escape(self._restore) + gap + re.escape(self._save), r"\g<gap>", text)
            if named_by_flags(unit.flags, unit.folders, self._files.get):
                # A header that the flags force in has no #include at which its macros could end.
                given = dict(defined_by(unit.flags))
                names = sorted(given.keys() & self._insulation.shielded)
                text = self._undefine + "".join(f"#define {x} {given[x]}\n" for x in names) + text
        return _EXIT_DECLARATION + text if "evallock_exit" in text else text

    def _expand(self, path: str, open_files: tuple[str, ...]) -> str:
        text = decode(self._files[path])
        # A support file is no test: a patch could call its `exit`.
        may_end = self._unit.is_test and "exit" in text and not _OWN_EXIT.search(text)
        ends_test = may_end and (path in self._secret or mentions_main(self._files[path]))
        is_included_once = False
        renamed = self._insulation.renamed if path in self._insulation.files else ()
        code = _without_comments(text) if renamed else ""

        def rewrite(match: re.Match[str]) -> str:
            nonlocal is_included_once
            if match["once"]:
                is_included_once = True
                return ""
            if match["exit"] and ends_test:
                return "evallock_exit"
            if match["header"] or match["computed"]:
                return self._included(match, path, open_files)
            is_renamed = match[0] in renamed and self._is_the_tests(match[0], code, match.start())
            return RENAMED + match[0] if is_renamed else match[0]

        body = _position(1, path) + _REWRITTEN.sub(rewrite, text) + "\n"
        guard = f"evallock_once_{sha256(self._files[path])[:16]}"
        return f"#ifndef {guard}\n#define {guard}\n{body}#endif\n" if is_included_once else body

    def _included(self, match: re.Match[str], path: str, open_files: tuple[str, ...]) -> str:
        directive = match[0]
        position = _position(line_at(match.string, match.start()), path)
        if match["header"]:
            include = Include(match["header"], match["mark"] == '"')
            target = resolve(include, path, self._unit.folders, self._files.get)
            if target is None or target in open_files:
                return directive if target is None else ""
            if target in self._secret or target in self._insulation.files:
                return f"{self._expand(target, (*open_files, target))}\n{position}"
            # Piped text has no folder of its own, so spell out the path from the root.
            directive = f'#include "{target}"'
            if package_with(target):
                return directive
        if not self._restore:
            return directive
        return f"{self._save}{position}{directive}\n{self._restore}{position}"

    def _is_the_tests(self, name: str, code: str, start: int) -> bool:
        """As opposed to `std::count` or `queue.count`, for a test that has a `count`."""
        insulation = self._insulation
        access = _ACCESS.search(code, max(0, start - 80), start)
        if access is None:
            return True
        if access["member"] or access["scope"] == ">":
            return name in insulation.members or name in insulation.scopes
        return access["scope"] is None or access["scope"] in insulation.scopes - {"std"}


def _without_comments(text: str) -> str:
    return TOKEN.sub(lambda token: " " * len(token[0]) if token["comment"] else token[0], text)


def _position(line: int, path: str) -> str:
    return f"#line {line} {json.dumps(path, ensure_ascii=False)}\n"
