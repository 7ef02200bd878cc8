"""What a case's hidden tests need a patch to call by name, and how a task gives it."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from evallock.cpp.interface import Declared, as_code, declared_in
from evallock.cpp.lexer import is_header, is_unit
from evallock.project.schema import Case
from evallock.project.snapshot import Snapshot

_HUNK = re.compile(r"^@@.*?(?:@@ ?(.*))?$((?:\n(?!@@|diff |--- \S+.*\n\+\+\+ ).*)*)", re.MULTILINE)
_FILE = re.compile(r"^\+\+\+ \"?(?:b/)?([^\t\n\"]+).*", re.MULTILINE)
_TYPE_HEAD = re.compile(
    r"(?:template\s*<.*>\s*)?(?:typedef\s+)?(?:class|struct|union|enum)\b[^(;]*"
)


def gives(text: str, need: str) -> bool:
    """Whether the text has it whole. A line may be wrapped inside it."""
    if need.split()[:1] and need.split()[0] not in text:
        return False
    start, end = (r"\b" * bool(re.match(r"\w", edge)) for edge in (need[:1], need[-1:]))
    return re.search(start + r"\s+".join(map(re.escape, need.split())) + end, text) is not None


def lacking(snapshot: Snapshot, case: Case) -> list[str]:
    """The `needs` that the task does not give."""
    task = snapshot.text(case.prompt) if case.needs else ""
    return [need for need in dict.fromkeys(case.needs) if not gives(task, need)]


def lacking_text(snapshot: Snapshot, case: Case) -> str:
    """What to put at the very end of the task to make it fair. It is empty if the task is."""
    text = needs_text(lacking(snapshot, case), _fixed_code(snapshot, case))
    return with_paragraph(task := snapshot.text(case.prompt), text)[len(task) :]


def public_text(snapshot: Snapshot, case: Case) -> str:
    """All that a task may say of the `needs`, which is therefore no secret."""
    code = _fixed_code(snapshot, case)
    members = [x.text for text in code.values() for x in declared_in(text) if _is_of(x, case.needs)]
    return "\n".join([needs_text(case.needs, code), *members])


def with_paragraph(task: str, paragraph: str) -> str:
    gap = "\n" * (2 - len(task[-2:]) + len(task[-2:].rstrip("\n"))) if task else ""
    return f"{task}{gap}{paragraph}" if paragraph else task


def needs_text(needs: Sequence[str], code: Mapping[str, str], used: Collection[str] = ()) -> str:
    """`code` is what the fix makes of each file that it changes, or excerpts of that.

    A type that is needed comes with its constructors, and those of its members that are `used`.
    """
    left, paragraphs = list(needs), []
    for path in sorted(code, key=lambda path: not is_header(path)):
        declared = [x for x in declared_in(code[path]) if x.is_public or x.name in left]
        wanted = {*used, *left}
        found = [x for x in declared if x.name in left or (_is_of(x, left) and x.name in wanted)]
        if found:
            place = f"`{path}` to declare" if path else "these declarations"
            paragraphs.append(f"The tests expect {place}:\n\n```cpp\n{as_code(found)}\n```\n")
            left = [need for need in left if not gives(paragraphs[-1], need)]
    if left:
        lines = "".join(f"- {_quoted(need)}\n" for need in left)
        paragraphs.append(f"The tests expect these exact names and texts:\n\n{lines}")
    return "\n".join(paragraphs)


def _is_of(declared: Declared, needs: Collection[str]) -> bool:
    """Whether it is a public member of a type that is needed."""
    owner = declared.owners[-1] if declared.owners else None
    return bool(owner and owner.tail != "}" and owner.name in needs and declared.is_public)


def _quoted(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def _fixed_code(snapshot: Snapshot, case: Case) -> dict[str, str]:
    """As much as the reference itself shows, since a check has no copy of a repository."""
    patch = snapshot.text(case.reference.patch) if case.reference and case.needs else ""
    if not _HUNK.search(patch):
        return {"": re.sub(r"(?m)^(?:```|[<=>]{7}).*", ";", patch)}
    _, *parts = _FILE.split(patch)
    return {
        path: "\n".join(_excerpts(hunks))
        for path, hunks in zip(parts[::2], parts[1::2], strict=True)
        if is_header(path) or is_unit(path)
    }


def _excerpts(hunks: str) -> Iterator[str]:
    for heading, body in _HUNK.findall(hunks):
        text = "\n".join(line[1:] for line in body.split("\n") if line[:1] not in ("-", "\\"))
        text = re.sub(r"(?s)\A(?:(?!/\*).)*?\*/", "", text)  # It may start inside a comment.
        is_list = re.match(r"(?:\s*\w+(?: *=[^,;\n]+)?,.*\n)+\s*(?:\w+[^;\n]*\s*)?}", text)
        heading = "enum" if is_list and "enum" not in heading else heading
        head = _TYPE_HEAD.fullmatch(heading.strip())
        if head and re.match(r"\n*[ \t{]", text):
            opener = "" if text.lstrip().startswith("{") else "{ public:"
            opener = opener.removesuffix("public:") if "enum" in heading else opener
            text = f"{head[0].rstrip('{ ')} {opener}\n{text}"
        yield text + "\n*/"[: 3 * (text.rfind("/*") > text.rfind("*/"))]
        yield ")" * (text.count("(") - text.count(")"))
        yield "}" * (text.count("{") - text.count("}")) + ";"
