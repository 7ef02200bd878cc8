"""The text that the compiler gets for a unit that no patch may change.

It goes through a pipe, with the oracle's own headers pasted in. So the oracle is never a file
that a patched header could include, or an assembler could embed.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence

from evallock.cpp.lexer import TOKEN, Include
from evallock.grading.building.plan import mentions_main
from evallock.project.includes import resolve
from evallock.text import decode, line_at, sha256

_REWRITTEN = re.compile(
    r"""
      ^[ \t]*\#[ \t]*include[ \t]*(?P<mark>[<"])(?P<header>[^>"\n]+)[>"]
    | (?P<once> ^[ \t]*\#[ \t]*pragma[ \t]+once\b )
    | (?P<exit> (?<![\w.>:])(?:(?:::)?std::|::)?exit(?=\s*\() )
    | """
    + TOKEN.pattern,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_OWN_EXIT = re.compile(r"\b(?:void|int|bool|auto)\s+exit\s*\(")
_EXIT_DECLARATION = 'extern "C" __attribute__((noreturn)) void evallock_exit(int);\n'


class PipedSource:
    def __init__(
        self, files: Mapping[str, bytes], secret: Collection[str], folders: Sequence[str]
    ) -> None:
        self._files, self._secret, self._folders = files, secret, folders

    def text(self, path: str, *, is_test: bool) -> str:
        text = self._expand(path, (path,), is_test)
        return _EXIT_DECLARATION + text if "evallock_exit" in text else text

    def _expand(self, path: str, open_files: tuple[str, ...], is_test: bool) -> str:
        text = decode(self._files[path])
        # A support file is no test: a patch could call its `exit`.
        may_end = is_test and "exit" in text and not _OWN_EXIT.search(text)
        ends_test = may_end and (path in self._secret or mentions_main(self._files[path]))
        is_included_once = False

        def rewrite(match: re.Match[str]) -> str:
            nonlocal is_included_once
            if match["once"]:
                is_included_once = True
                return ""
            if match["exit"] and ends_test:
                return "evallock_exit"
            if not match["header"]:
                return match[0]
            include = Include(match["header"], match["mark"] == '"')
            target = resolve(include, path, self._folders, self._files.get)
            if target is None or target in open_files:
                return match[0] if target is None else ""
            if target not in self._secret:
                # Piped text has no folder of its own, so spell out the path from the root.
                return f'#include "{target}"'
            pasted = self._expand(target, (*open_files, target), is_test)
            return f"{pasted}\n{_position(line_at(text, match.start()), path)}"

        body = _position(1, path) + _REWRITTEN.sub(rewrite, text) + "\n"
        guard = f"evallock_once_{sha256(self._files[path])[:16]}"
        return f"#ifndef {guard}\n#define {guard}\n{body}#endif\n" if is_included_once else body


def _position(line: int, path: str) -> str:
    return f"#line {line} {json.dumps(path, ensure_ascii=False)}\n"
