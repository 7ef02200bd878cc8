"""The source file of an imported problem: a stub, and the same file with a solution in it."""

import re

from evallock.cpp import lexer
from evallock.cpp.syntax import Declaration, declarations
from evallock.patches.read.end_markers import before_end_token

STUB_BODY = '    throw "not implemented";\n}\n'
# The benchmarks' own harnesses put these before every solution, so models' samples rely on them.
# The same opening in every problem also lets all of them share one precompiled header.
_HEADERS = (
    *("algorithm", "climits", "cstring", "iostream", "map", "math.h", "numeric", "set"),
    *("stdio.h", "stdlib.h", "string", "vector"),
)
_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]*<([^>\n]+)>[ \t]*\n", re.M)
_IN_CSTRING = re.compile(r"(?:str|mem)[a-z]{3,5}|r?index")
_CONDITION = re.compile(r"^[ \t]*#[ \t]*(if|endif)", re.M)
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


def with_sample(stub_text: str, sample: str) -> str | None:
    """The stub, completed by a body or a whole function, bare or in a chat reply.

    None if the sample has no code, or stops in the middle of the function.
    """
    given = _functions(stub_text)
    wanted = given[-1].name if given else ""
    code = _code_in(before_end_token(sample.replace("\r\n", "\n")), wanted)
    if wanted in _names(code[: _end_of_body(code)]):
        head = _without(stub_text, _names(_without_run_on(code, wanted))).rstrip()
        text = f"{head}\n\n{_INCLUDE.sub(_unless_given, code)}"
    elif _end_of_body(code) is not None:
        text = stub_text.removesuffix(STUB_BODY) + code.lstrip("\n")
    elif _ends_a_statement(lexer.masked(code)):
        # A harness may stop a body just before its closing brace.
        text = with_body(stub_text, code)
    else:
        return None
    # The tests bring their own main.
    text = _without(_without_run_on(text, wanted), {"main"}).rstrip() + "\n"
    return text if open_braces(text) == 0 and wanted in _names(text) else None


def _ends_a_statement(code: str) -> bool:
    return code.rstrip().endswith((";", "}")) and code.count("(") <= code.count(")")


def _end_of_body(code: str, start: int = 0, depth: int = 1) -> int | None:
    """Just past the brace that closes the function which is open at `start`."""
    for token in lexer.tokens(code[start:]):
        depth += (token[0] == "{") - (token[0] == "}")
        if token[0] == "}" and depth == 0:
            return start + token.end()
    return None


def _without_run_on(code: str, wanted: str) -> str:
    """A model may write on after its function. Of that, only what the function needs is kept."""
    ends = [_end_of_body(code, x.name_start, 0) for x in _functions(code) if x.name == wanted]
    if not ends or not (end := ends[0]):
        return code
    # What follows is parsed by itself, so that its faults cannot confuse the reading of the rest.
    start, later = end, declarations(code[end:])
    while needed := [x for x in later if start + x.end > end and _is_needed(x, code[:end])]:
        end = start + needed[0].end
    kept = code[:end]
    conditions = _CONDITION.findall(lexer.masked(kept))
    return kept + "\n#endif" * (conditions.count("if") - conditions.count("endif"))


def _is_needed(later: Declaration, code: str) -> bool:
    """Whether `code` declares or calls it, without a definition of its own."""
    name = later.name.rpartition("::")[2]
    kinds = [x.kind for x in declarations(code) if x.name.rpartition("::")[2] == name]
    if later.kind != "function":
        return "::" in later.name and bool(kinds)
    is_called = bool(re.search(rf"(?<![\w.]){re.escape(name)}\s*\(", lexer.masked(code)))
    return kinds.count("prototype") > kinds.count("function") or (is_called and not kinds)


def _unless_given(include: re.Match[str]) -> str:
    return "" if include[1] in _HEADERS else include[0]


def _code_in(sample: str, wanted: str) -> str:
    if not _FENCE.search(sample):
        return sample
    from evallock.patches.edits import Line
    from evallock.patches.read.blocks import split_blocks, without_reasoning

    lines = [Line(*line) for line in enumerate(without_reasoning(sample).split("\n"), 1)]
    blocks = [(x.fenced, "\n".join(line.text for line in x.lines)) for x in split_blocks(lines)]
    whole = [code for _, code in blocks if any(f.name == wanted for f in _functions(code))]
    fenced = [code for is_fenced, code in blocks if is_fenced]
    # When the prompt opened the fence, the code comes before the only one in the sample.
    lead = blocks[0][1]
    is_body = ";" in lead[: _end_of_body(lead) or 0]
    if is_body or lead.rstrip().endswith(("}", ";")) or not fenced:
        return lead
    return next((code for code in reversed(whole) if code in fenced), fenced[0])


def _without(code: str, names: set[str]) -> str:
    for function in reversed(_functions(code)):
        if function.name in names:
            code = code[: function.start] + code[function.end :]
    return code


def _names(code: str) -> set[str]:
    return {function.name for function in _functions(code)}


def _functions(code: str) -> list[Declaration]:
    """The functions that the code defines outside any class or namespace."""
    return [x for x in declarations(code) if x.kind == "function" and x.scope == "file"]
