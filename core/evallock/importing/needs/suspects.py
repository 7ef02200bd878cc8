"""What a fix and its tests both bring in, each with a fix that calls it otherwise."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from posixpath import basename
from typing import Literal, NamedTuple

from evallock.cpp.interface import declared_in
from evallock.cpp.lexer import TOKEN, is_code, is_header, tokens
from evallock.cpp.names import KEYWORDS, words_in
from evallock.grading.applying import Edit
from evallock.project.mentions import has_whole
from evallock.text.hunks import hunks_between

# `new` is the fix's own, and nowhere in the tree. So is `borrowed`, unless it is the system's.
# The tree has the word of a `member` in another place, and a `signature` with other parameters.
SuspectKind = Literal["new", "borrowed", "member", "signature"]
# Which of these words and phrases the unpatched tree has.
Known = Callable[[Collection[str]], Collection[str]]

_PLACEHOLDER = re.compile(r"%[-+#0\d.*]*[hlzjtL]*[a-zA-Z]|\{[^{}]*\}|\\(?:x\w\w|\d{1,3}|.)")
_SHORTEST_TEXT = 3


class PossibleNeed(NamedTuple):
    need: str
    kind: SuspectKind
    renamed: dict[str, str | None]


def suspects_in(fix: Edit, tests: Mapping[str, str], known: Known) -> list[PossibleNeed]:
    """`tests` has the text that the oracle adds to each file."""
    change = _FixText(fix, tests)
    found = [*change.names(known), *change.files(), *change.texts(known)]
    return list({suspect.need: suspect for suspect in reversed(found)}.values())[::-1]


def words_of_tests(tests: Mapping[str, str]) -> set[str]:
    """A test's build file may define a macro with -D."""
    found = (
        words_in(text) if is_code(path) else re.findall(r"(?:-D)?(\w+)", text)
        for path, text in tests.items()
    )
    return set[str]().union(*found)


class _FixText:
    def __init__(self, fix: Edit, tests: Mapping[str, str]) -> None:
        self._fix, self._tests, self._used = fix, tests, words_of_tests(tests)
        self._code = {path: text for path, text in fix.after.items() if text and is_code(path)}
        self._lines = {
            path: {
                hunk.line + offset
                for hunk in hunks_between(fix.before.get(path) or "", text)
                for offset in range(len(hunk.new))
            }
            for path, text in self._code.items()
        }
        self._added = [token for path in self._code for token in self._added_tokens(path)]

    def names(self, known: Known) -> Iterator[PossibleNeed]:
        old = [x for path in self._code for x in declared_in(self._fix.before.get(path) or "")]
        places, forms = {x.place for x in old}, {(x.place, "".join(x.text.split())) for x in old}
        added = dict.fromkeys(token[0] for token in self._added if token.lastgroup == "name")
        shared = [name for name in added if name in self._used and name not in KEYWORDS]
        pasted = dict(self._pasted([name for name in added if name.isupper()]))
        in_tree = known([*shared, *pasted])
        declared = [(path, x) for path, text in self._code.items() for x in declared_in(text)]
        headers = "\n".join(text for path, text in self._code.items() if is_header(path))
        for name in shared:
            own = [(path, x) for path, x in declared if x.name == name]
            offered = [x for path, x in own if is_header(path) or len(self._fix.before) == 1]
            if name not in in_tree:
                if own or name.isupper() or re.search(rf"\b{re.escape(name)}\s*\(", headers):
                    yield PossibleNeed(name, "new" if own else "borrowed", self._everywhere(name))
            elif any(x.place not in places for x in offered):
                yield PossibleNeed(name, "member", self._where_added(name, "name"))
            elif any((x.place, "".join(x.text.split())) not in forms for x in offered):
                # Only a further overload can be renamed with no harm to the calls that there were.
                had = {form for form in forms if form[0][-1] == name}
                is_added = had <= {(x.place, "".join(x.text.split())) for _, x in own}
                renamed = self._where_added(name, "name") if is_added else {}
                yield PossibleNeed(name, "signature", renamed)
        for whole, part in pasted.items():
            if whole not in in_tree:
                yield PossibleNeed(whole, "borrowed", self._where_added(part, "name"))

    def files(self) -> Iterator[PossibleNeed]:
        said = "\n".join(self._tests.values())
        for path, text in self._code.items():
            steps = path.split("/")
            tails = ("/".join(steps[start:]) for start in range(len(steps)))
            spelt = next((tail for tail in tails if has_whole(said, tail)), None)
            if spelt and self._fix.before.get(path) is None:
                files = self._everywhere(basename(path))
                moved = "/".join([*steps[:-1], _other_name(steps[-1])])
                files[moved] = files.pop(path, text)
                yield PossibleNeed(spelt, "new", files)

    def texts(self, known: Known) -> Iterator[PossibleNeed]:
        said = "\n".join(self._tests.values())
        theirs = {
            piece
            for path, text in self._tests.items()
            for token in (tokens(text) if is_code(path) else ())
            for piece in _pieces(token)
        }
        ours = dict.fromkeys(piece for token in self._added for piece in _pieces(token))
        found = [
            text
            for piece in ours
            for text in ([piece] if has_whole(said, piece) else sorted(theirs))
            if has_whole(piece, text)
        ]
        in_tree = known(found)
        before = "\n".join(filter(None, self._fix.before.values()))
        for text in found:
            if text not in in_tree and not has_whole(before, text):
                yield PossibleNeed(text, "new", self._where_added(text, "string"))

    def _pasted(self, parts: Collection[str]) -> Iterator[tuple[str, str]]:
        """A table of macros makes KIND_NEW out of NEW and `KIND_##name`."""
        prefixes = {x for text in self._code.values() for x in re.findall(r"(\w+_) *##", text)}
        wholes = ((prefix + part, part) for part in parts for prefix in sorted(prefixes))
        return (pair for pair in wholes if pair[0] in self._used)

    def _added_tokens(self, path: str) -> Iterator[re.Match[str]]:
        text, line, counted = self._code[path], 1, 0
        for token in tokens(text):
            line, counted = line + text.count("\n", counted, token.start()), token.start()
            if line in self._lines[path] and not text.endswith("include ", 0, counted):
                yield token

    def _everywhere(self, name: str) -> dict[str, str | None]:
        pattern, other = re.compile(rf"\b{re.escape(name)}\b"), _other_name(name)
        return {x: text and pattern.sub(other, text) for x, text in self._fix.after.items()}

    def _where_added(self, old: str, kind: str) -> dict[str, str | None]:
        starts = {path: {x.start() for x in self._added_tokens(path)} for path in self._code}

        def changed(path: str) -> str:
            def replace(token: re.Match[str]) -> str:
                if token.lastgroup != kind or token.start() not in starts[path]:
                    return token[0]
                if kind == "string":
                    return token[0].replace(old, _other_text(old))
                return _other_name(old) if token[0] == old else token[0]

            return TOKEN.sub(replace, self._code[path])

        return self._fix.after | {path: changed(path) for path in self._code}


def _pieces(token: re.Match[str]) -> Iterator[str]:
    """The stretches of a string that reach a test just as they are written."""
    quoted = re.fullmatch(r'\w*"(.*)"', token[0]) if token.lastgroup == "string" else None
    for piece in _PLACEHOLDER.split(quoted[1]) if quoted else ():
        piece = piece.strip(" '`:,.()[]")
        if len(piece) >= _SHORTEST_TEXT and re.search("[A-Za-z]{2}", piece):
            yield piece


def _other_name(name: str) -> str:
    return f"OTHER_{name}" if name.isupper() else f"other_{name}"


def _other_text(text: str) -> str:
    """As long as it was, since code may count its characters."""
    return re.sub("[A-Za-z]", lambda letter: "z" if letter[0] in "qQ" else "q", text)
