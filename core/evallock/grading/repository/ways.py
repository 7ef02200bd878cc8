"""The ways to lay a patch under the hidden tests, likeliest first.

A patch may add tests, helpers and folders. Nothing here knows which of them its fix needs, so each
way is tried until one builds. All are safe, since a pass must do all that the control did.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from evallock.cpp.lexer import is_unit
from evallock.grading.repository.versions import Changes
from evallock.repositories.build_edits import edits_between, with_edits
from evallock.repositories.roles import is_build_file, is_code, is_test_file
from evallock.repositories.staging import StagedTree
from evallock.text import decode, encode

_MOST_EDITS_TRIED = 6


class Way(NamedTuple):
    changes: Changes
    # Whether both sides' edits to one line of a build file are joined word by word.
    joins_words: bool = False
    # Whether the patch's edits to build files are left out.
    has_own_build: bool = False


def ways_for(public: StagedTree, inside: Changes, outside: Changes) -> Iterator[Way]:
    """`outside` has the patch's new files and build files that the case's sources do not cover."""
    named = _named(inside, {x: y for x, y in outside.items() if x not in public.entries})
    whole = {**outside, **inside}
    # An own test that a build file names is emptied, so it neither breaks nor joins the others.
    emptied = {x: b"" for x in outside if is_unit(x) and is_test_file(x)}
    likeliest = {**named, **{x: b"" for x in emptied if x in named}, **inside}
    yield Way(likeliest)
    for changes in (likeliest, whole | emptied, whole):
        yield from (Way(changes), Way(changes, joins_words=True))
    for changes in (likeliest, whole):
        yield without_build_edits(changes)
    # Its own test may have the name of a hidden one, while its fix needs another line.
    for path, new in inside.items():
        if is_build_file(path) and new and (old := decode(public.read(path) or b"")):
            edits = edits_between(old, decode(new), in_lines=False)
            for left_out in edits if 1 < len(edits) <= _MOST_EDITS_TRIED else ():
                kept = with_edits(old, [edit for edit in edits if edit != left_out])
                yield Way(whole | {path: encode(kept)})


def without_build_edits(changes: Changes) -> Way:
    return Way({x: y for x, y in changes.items() if not is_build_file(x)}, has_own_build=True)


def _named(inside: Changes, new: Changes) -> Changes:
    """The new files whose names the patch's other files spell."""
    texts, found = [decode(text or b"") for text in inside.values()], dict[str, bytes | None]()
    for text in texts:
        for path in new.keys() - found.keys():
            name = posixpath.basename(path)
            stem = posixpath.splitext(name)[0]
            spelt = re.escape(name) + (rf"|{re.escape(stem)}\.l?o" if is_code(path) else "")
            if stem in text and not is_build_file(path) and re.search(rf"\b(?:{spelt})\b", text):
                found[path] = new[path]
                texts.append(decode(new[path] or b""))
    return found
