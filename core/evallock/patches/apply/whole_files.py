"""Picks out the code blocks that are new versions of whole files, from quotes and examples."""

from collections.abc import Callable, Iterator
from functools import cache

from msgspec import Struct

from evallock.cpp.lexer import is_code, is_header, is_unit
from evallock.patches.apply.drafts import FileDraft, plain
from evallock.patches.apply.elisions import Rewrite
from evallock.patches.apply.outlines import Outline
from evallock.patches.edits import BadPatch, Block, Line
from evallock.patches.paths import EditableFiles
from evallock.patches.read.captions import Caption, caption_of, path_alone
from evallock.patches.read.cut_off import CUT_OFF

# A rewrite may drop a helper or two, and still be the whole file.
_MOST = 0.6


class SourceBlock(Struct):
    """A code block that shows some or all of a source."""

    path: str
    block: Block
    lines: list[Line]
    outline: Outline
    is_explicit: bool
    # It shows old code, and changes none.
    is_quote: bool
    # Why it cannot stand as the whole file.
    flaw: BadPatch | None

    @property
    def draft(self) -> FileDraft:
        return FileDraft([(text, number) for number, text in self.lines])


def find_source_blocks(
    blocks: list[Block], scope: EditableFiles, on_outside: Callable[[str, int], None]
) -> Iterator[SourceBlock]:
    """`on_outside` is told the path and the line of each block that is some other file."""
    outline_of = cache(lambda path: Outline(plain(scope.text(path) or "")))
    for block in blocks:
        lines = _code_lines(block)
        if not lines:
            continue
        outline = Outline("".join(f"{line.text}\n" for line in lines))
        caption = caption_of(block)
        named = scope.meanings(caption.path) if caption.path else []
        if caption.path and caption.is_explicit and scope.paths.keys().isdisjoint(named):
            # A program under a name of the model's own is an example of use.
            if "main{" in outline.declared and not scope.is_other_file(caption.path):
                named = []
            elif not named:
                if not _is_excerpt(caption, outline):
                    on_outside(caption.path, lines[0].number)
                continue
        named = [path for path in named if caption.is_explicit or path in scope.paths]
        is_explicit = caption.is_explicit and bool(named)
        outlines = {path: outline_of(path) for path in (*scope.shown, *named)}
        if path := _shown_source(outline, caption, named, outlines):
            source = outlines[path]
            is_quote = outline.quotes(source) and (block.closed or outline.code == source.code)
            flaw = _flaw(path, lines[0].number, outline, source, is_explicit, block.closed)
            yield SourceBlock(path, block, lines, outline, is_explicit, is_quote, flaw)


def choose_version(source_blocks: list[SourceBlock]) -> SourceBlock | None:
    """The new version of one source, if the blocks that show it give one."""
    new = [block for block in source_blocks if not block.is_quote] or source_blocks
    whole = [block for block in new if block.flaw is None]
    whole = [block for block in whole if block.is_explicit] or whole
    for other in whole[1:]:
        if other.outline.code != whole[0].outline.code:
            message = f"The reply gives two versions of {other.path}. It must give one."
            raise BadPatch(message, other.lines[0].number)
    for block in new:
        if block.flaw and block.is_explicit and not block.is_quote and not whole:
            raise block.flaw
    return whole[-1] if whole else None


def _is_excerpt(caption: Caption, outline: Outline) -> bool:
    """A few lines under another file's name quote a test or show a use."""
    path = caption.path or ""
    is_cpp = is_unit(path) or is_header(path)
    return is_cpp and not (
        caption.is_instruction or outline.has_directives or "main{" in outline.declared
    )


def _code_lines(block: Block) -> list[Line]:
    filled = [index for index, line in enumerate(block.lines) if line.text.strip()]
    lines = block.lines[filled[0] : filled[-1] + 1]
    first, last = lines[0].text.strip(), lines[-1].text.strip()
    if path_alone(first) and not first.startswith(("//", "/*")):
        lines = lines[1:]
    elif not block.fenced and not first.startswith(("#include", "#pragma", "#if", "//", "/*")):
        return lines if len(lines) == len(block.lines) and _is_all_code(first, last) else []
    ends_as_code = last.endswith(("}", ";")) or last.startswith(("#endif", "}"))
    return lines if block.fenced or ends_as_code else []


def _is_all_code(first: str, last: str) -> bool:
    return first.endswith(("{", "}", ";")) and last.endswith(("}", ";"))


def _shown_source(
    outline: Outline, caption: Caption, named: list[str], sources: dict[str, Outline]
) -> str | None:
    """The one source that a block shows."""
    if caption.is_explicit and len(named) == 1:
        return named[0]
    choices = named if caption.is_explicit and named else list(sources)
    fractions = {path: outline.fraction_of(sources[path]) for path in choices}
    alike = [path for path in choices if fractions[path] >= _MOST]
    alike = alike or [path for path in choices if fractions[path] > 0]
    if not alike and "main{" not in outline.declared:
        # An empty file resembles nothing.
        empty = [path for path in choices if not sources[path].code and outline.declared]
        alike = [path for path in empty if path in named or len(sources) == 1]
    alike = [path for path in alike if path in named] or alike
    return alike[0] if len(alike) == 1 else None


def _flaw(
    path: str, line: int, outline: Outline, source: Outline, is_explicit: bool, closed: bool
) -> BadPatch | None:
    advice = "It must give the whole file, or a diff."
    if elision := Rewrite(source.text, outline.text, is_cpp=is_code(path)).worded_elision():
        return BadPatch(f"The reply leaves out part of {path}. {advice}", line + elision.row)
    fraction = outline.fraction_of(source) if source.code else 1
    is_balanced = outline.code.count("{") == outline.code.count("}")
    ends_well = outline.code[-1:] in (["}"], [";"], source.code[-1:], ["endif"])
    if not closed and (fraction < 1 or not is_balanced or not ends_well):
        return BadPatch(CUT_OFF, line + outline.text.count("\n") - 1)
    if source.has_directives:
        is_whole = outline.has_directives and (fraction >= _MOST or (is_explicit and fraction == 0))
    else:
        is_whole = fraction >= _MOST
    if is_whole or (
        is_explicit and (fraction == 1 or (outline.has_directives and fraction >= 0.5))
    ):
        return None
    return BadPatch(f"The code block is only a part of {path}. {advice}", line)
