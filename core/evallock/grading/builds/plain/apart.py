"""Compiling a header of plain functions apart from the test that includes it.

An imported problem is such a header. Its tests can then be compiled once for all patches, against
the functions' declarations, and each patch once for both tests. That is done only where the test
must mean the same either way, so any patch that is at all unusual is compiled with the test.
"""

from functools import lru_cache
from typing import NamedTuple

from msgspec import structs

from evallock.cpp.lexer import Include, is_header, masked, tokens
from evallock.cpp.names import words_in
from evallock.cpp.syntax import declarations
from evallock.grading.builds.plain.plan import Program
from evallock.grading.builds.plain.source_tree import SourceTree
from evallock.project.includes import resolve
from evallock.text import decode, encode
from evallock.text.patterns import lazy_pattern

_DECLARED = ".declared.h"
_FIRST_INCLUDE = lazy_pattern(r'\s*#[ \t]*include[ \t]*(?P<name>"+)')
_OPENER = lazy_pattern(r"#include<[\w./+]+>|#pragmaonce|usingnamespacestd;")
# With these, a caller needs the function's body.
_NOT_PLAIN = frozenset(("inline", "static", "constexpr", "consteval", "auto", "template"))


class _Outline(NamedTuple):
    """A header that has system includes, `using namespace std`, functions and nothing else."""

    openers: frozenset[str]
    # Each function's name, and its tokens up to its body.
    heads: tuple[tuple[str, tuple[str, ...]], ...]
    without_bodies: str


def compiled_apart(tree: SourceTree, program: Program) -> tuple[SourceTree, Program] | None:
    """The same program with the patched header as a unit of its own, where that is safe."""
    if len(tree.changes) != 1 or not is_header(header := min(tree.changes)):
        return None
    readers = [unit for unit in program.units if header in tree.may_be_read_by([unit])]
    reference = tree.with_reference()
    if len(readers) != 1 or not readers[0].is_test or reference is None:
        return None
    [test] = readers
    own = structs.replace(test, path=header, is_test=False)
    if any(version.inputs_of(own) != {header} for version in (tree, reference)):
        return None
    declared = _declarations(decode(reference.files[header]), decode(tree.files[header]))
    if declared is None:
        return None

    # The header must come first, or the test could have defined something that it depends on.
    text = decode(tree.files[test.path])
    if not (first := _FIRST_INCLUDE.match(masked(text))):
        return None
    start, end = first.start("name") + 1, first.end("name") - 1
    if resolve(Include(text[start:end], True), test.path, test.folders, tree.files.get) != header:
        return None
    files = tree.plan.files | {
        test.path: encode(text[:end] + _DECLARED + text[end:]),
        header + _DECLARED: encode(declared),
    }
    split = structs.replace(program, units=(own, *program.units))
    plan = structs.replace(tree.plan, visible=None, hidden=split, files=files)
    apart = SourceTree(tree.bundle, plan, tree.changes)
    return None if header in apart.inputs_of(test) else (apart, split)


def _declarations(reference: str, patched: str) -> str | None:
    """The reference's, if the patch has them all, and adds only includes and unrelated helpers."""
    wanted, found = _outline(reference), _outline(patched)
    if wanted is None or found is None or not wanted.openers <= found.openers:
        return None
    if not wanted.heads or any(_NOT_PLAIN.intersection(head) for _, head in wanted.heads):
        return None
    taken = words_in(wanted.without_bodies)
    related = sorted((name, head) for name, head in found.heads if name in taken)
    return wanted.without_bodies if related == sorted(wanted.heads) else None


@lru_cache(maxsize=64)
def _outline(text: str) -> _Outline | None:
    code = masked(text)
    heads, rest, kept, position = [], [], [], 0
    for each in declarations(text):
        whole = code[each.start : each.end]
        is_plain = (each.kind, each.scope) == ("function", "file") and each.name.isidentifier()
        if not is_plain or "#" in whole or "_Pragma" in whole or "{" not in whole:
            return None
        head = text[each.start : each.start + whole.index("{")]
        heads.append((each.name, tuple(token[0] for token in tokens(head))))
        rest.append(code[position : each.start])
        kept += [text[position : each.start], head, ";"]
        position = each.end
    outside = "".join("".join([*rest, code[position:]]).split())
    if _OPENER.sub("", outside).strip(";"):
        return None
    openers = frozenset(_OPENER.findall(outside))
    return _Outline(openers, tuple(heads), "".join([*kept, text[position:]]))
