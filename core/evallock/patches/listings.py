"""Picks out the code blocks that are new versions of whole files, from quotes and examples."""

from collections.abc import Callable, Iterator
from functools import cache

from msgspec import Struct

from evallock.cpp.lexer import is_header, is_unit
from evallock.patches.captions import Caption, caption_of, path_alone
from evallock.patches.drafts import Draft, plain
from evallock.patches.edits import BadPatch, Block, Line
from evallock.patches.hunk_reader import CUT_OFF
from evallock.patches.outlines import Outline
from evallock.patches.paths import Scope

# A rewrite may drop a helper or two, and still be the whole file.
_MOST = 0.6


class Listing(Struct):
    """A code block that shows some or all of a source."""

    path: str
    lines: list[Line]
    outline: Outline
    firm: bool
    # It shows old code, and changes none.
    is_quote: bool
    # Why it cannot stand as the whole file.
    flaw: BadPatch | None

    @property
    def draft(self) -> Draft:
        return Draft(tuple((text, number) for number, text in self.lines))


def find_listings(
    blocks: list[Block], scope: Scope, on_outside: Callable[[str, int], None]
) -> Iterator[Listing]:
    """`on_outside` is told the path and the line of each block that is some other file."""
    outline_of = cache(lambda path: Outline(plain(scope.text(path) or "")))
    for block in blocks:
        lines = _code_lines(block)
        if not lines:
            continue
        outline = Outline("".join(f"{line.text}\n" for line in lines))
        caption = caption_of(block)
        named = scope.meanings(caption.path) if caption.path else []
        if caption.path and caption.firm and scope.paths.keys().isdisjoint(named):
            # A program under a name of the model's own is an example of use.
            if "main{" in outline.entities and not scope.is_other_file(caption.path):
                named = []
            elif not named:
                if not _is_excerpt(caption, outline):
                    on_outside(caption.path, lines[0].number)
                continue
        named = [path for path in named if caption.firm or path in scope.paths]
        firm = caption.firm and bool(named)
        outlines = {path: outline_of(path) for path in (*scope.shown, *named)}
        if path := _subject(outline, caption, named, outlines):
            source = outlines[path]
            is_quote = outline.quotes(source)
            flaw = _flaw(path, lines[0].number, outline, source, firm, block.closed)
            yield Listing(path, lines, outline, firm, is_quote, flaw)


def choose_version(listings: list[Listing]) -> Listing | None:
    """The new version of one source, if the blocks that show it give one."""
    news = [listing for listing in listings if not listing.is_quote] or listings
    whole = [listing for listing in news if listing.flaw is None]
    whole = [listing for listing in whole if listing.firm] or whole
    for other in whole[1:]:
        if other.outline.code != whole[0].outline.code:
            message = f"The reply gives two versions of {other.path}. It must give one."
            raise BadPatch(message, other.lines[0].number)
    for listing in news:
        if listing.flaw and listing.firm and not listing.is_quote and not whole:
            raise listing.flaw
    return whole[-1] if whole else None


def _is_excerpt(caption: Caption, outline: Outline) -> bool:
    """A few lines under another file's name quote a test or show a use."""
    path = caption.path or ""
    is_cpp = is_unit(path) or is_header(path)
    return is_cpp and not (
        caption.is_order or outline.has_directives or "main{" in outline.entities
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


def _subject(
    outline: Outline, caption: Caption, named: list[str], sources: dict[str, Outline]
) -> str | None:
    """The one source that a block shows."""
    if caption.firm and len(named) == 1:
        return named[0]
    choices = named if caption.firm and named else list(sources)
    shares = {path: outline.share_of(sources[path]) for path in choices}
    alike = [path for path in choices if shares[path] >= _MOST]
    alike = alike or [path for path in choices if shares[path] > 0]
    if not alike and "main{" not in outline.entities:
        # An empty file resembles nothing.
        empty = [path for path in choices if not sources[path].code and outline.entities]
        alike = [path for path in empty if path in named or len(sources) == 1]
    alike = [path for path in alike if path in named] or alike
    return alike[0] if len(alike) == 1 else None


def _flaw(
    path: str, line: int, outline: Outline, source: Outline, firm: bool, closed: bool
) -> BadPatch | None:
    advice = "It must give the whole file, or a diff."
    if elision := outline.elision(source):
        return BadPatch(f"The reply leaves out part of {path}. {advice}", line + elision - 1)
    share = outline.share_of(source) if source.code else 1
    if not closed and (share < 1 or outline.code.count("{") != outline.code.count("}")):
        return BadPatch(CUT_OFF, line + outline.text.count("\n") - 1)
    if source.has_directives:
        is_whole = outline.has_directives and (share >= _MOST or (firm and share == 0))
    else:
        is_whole = share >= _MOST
    if is_whole or (firm and (share == 1 or (outline.has_directives and share >= 0.5))):
        return None
    return BadPatch(f"The code block is only a part of {path}. {advice}", line)
