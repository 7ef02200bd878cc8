"""The source file of an imported problem: a stub, and the same file with a solution in it."""

import re

from evallock.cpp import lexer
from evallock.cpp.syntax import Declaration, declarations

STUB_BODY = '    throw "not implemented";\n}\n'
# The benchmarks' own harnesses put these before every solution, so models' samples rely on them.
# The same opening in every problem also lets all of them share one precompiled header.
_HEADERS = (
    *("algorithm", "climits", "cstring", "iostream", "map", "math.h", "numeric", "set"),
    *("stdio.h", "stdlib.h", "string", "vector"),
)
_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]*<([^>\n]+)>[ \t]*\n", re.M)
_IN_CSTRING = re.compile(r"(?:str|mem)[a-z]{3,5}|r?index")
_FENCE = re.compile(r"^[ \t]*```", re.M)


def open_braces(code: str) -> int:
    return sum((token[0] == "{") - (token[0] == "}") for token in lexer.tokens(code))


def stub(head: str) -> str:
    """`head` runs up to the opening brace of the function to write."""
    # With <cstring>, a test of the problem's own strlen would call the library's, and always pass.
    is_namesake = any(_IN_CSTRING.fullmatch(x.name) for x in _functions(f"{head}}}"))
    common = [name for name in _HEADERS if not (is_namesake and name == "cstring")]
    headers = dict.fromkeys([*common, *_INCLUDE.findall(head)])
    includes = "".join(f"#include <{name}>\n" for name in headers)
    return f"{includes}\n{_INCLUDE.sub('', head).strip()}\n{STUB_BODY}"


def with_body(stub_text: str, body: str) -> str:
    text = stub_text.removesuffix(STUB_BODY) + body.strip("\n").rstrip() + "\n"
    return text + "}\n" if open_braces(text) == 1 else text


def with_sample(stub_text: str, sample: str) -> str:
    """The stub, completed by a body or a whole function, bare or in a chat reply."""
    given = _functions(stub_text)
    wanted = given[-1].name if given else ""
    code = _code_in(sample.replace("\r\n", "\n"), wanted)
    written = {function.name for function in _functions(code)}
    if wanted in written:
        text = f"{_without(stub_text, written).rstrip()}\n\n{_INCLUDE.sub(_unless_given, code)}"
    else:
        text = with_body(stub_text, code)
    # The tests bring their own main.
    return _without(text, {"main"}).rstrip() + "\n"


def _unless_given(include: re.Match[str]) -> str:
    return "" if include[1] in _HEADERS else include[0]


def _code_in(sample: str, wanted: str) -> str:
    if not _FENCE.search(sample):
        return sample
    from evallock.patches.blocks import split_blocks, without_reasoning
    from evallock.patches.edits import Line

    lines = [Line(*line) for line in enumerate(without_reasoning(sample).split("\n"), 1)]
    blocks = [(x.fenced, "\n".join(line.text for line in x.lines)) for x in split_blocks(lines)]
    whole = [code for _, code in blocks if any(f.name == wanted for f in _functions(code))]
    fenced = [code for is_fenced, code in blocks if is_fenced]
    # When the prompt opened the fence, the code comes before the only one in the sample.
    lead = blocks[0][1]
    if lead.rstrip().endswith(("}", ";")) or not fenced:
        return lead
    return next((code for code in reversed(whole) if code in fenced), fenced[0])


def _without(code: str, names: set[str]) -> str:
    for function in reversed(_functions(code)):
        if function.name in names:
            code = code[: function.start] + code[function.end :]
    return code


def _functions(code: str) -> list[Declaration]:
    """The functions that the code defines outside any class or namespace."""
    return [x for x in declarations(code) if x.kind == "function" and x.scope == "file"]
