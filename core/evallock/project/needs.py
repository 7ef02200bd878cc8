"""What a case's hidden tests need a patch to call by name, and how a task gives it."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile

from evallock.cpp.interface import Declared, as_code, declared_in
from evallock.cpp.lexer import is_header, is_unit
from evallock.project.mentions import gives, has_whole
from evallock.project.schema import Case
from evallock.project.snapshot import Snapshot

# What a fix declares, by path and line. The line is 0 where the scopes around it are all known.
Offered = Mapping[tuple[str, int], Sequence[Declared]]

_HUNK = re.compile(
    r"(?m)^@@(?: -(\d+))?.*?(?:@@ ?(.*))?$((?:\n(?!@@|diff |--- \S+.*\n\+\+\+ ).*)*)"
)
_FILE = re.compile(r"^\+\+\+ \"?(?:b/)?([^\t\n\"]+).*", re.MULTILINE)
_TYPE_HEAD = re.compile(
    r"(?:template\s*<.*>\s*)?(?:typedef\s+)?(?:class|struct|union|enum)\b[^(;]*"
)


def lacking(snapshot: Snapshot, case: Case) -> list[str]:
    """The `needs` that the task does not give."""
    task = snapshot.text(case.prompt) if case.needs else ""
    return [need for need in dict.fromkeys(case.needs) if not gives(task, need)]


def lacking_text(snapshot: Snapshot, case: Case, offered: Offered | None = None) -> str:
    """What to put at the very end of the task to make it fair. It is empty if the task is."""
    text = needs_text(lacking(snapshot, case), offered or _in_reference(snapshot, case))
    return with_paragraph(task := snapshot.text(case.prompt), text)[len(task) :]


def public_text(snapshot: Snapshot, case: Case) -> str:
    """All that a task may say of the `needs`, which is therefore no secret."""
    offered = _in_reference(snapshot, case)
    members = [x.text for each in offered.values() for x in each if _is_of(x, case.needs)]
    return "\n".join([needs_text(case.needs, offered), *members])


def with_paragraph(task: str, paragraph: str) -> str:
    gap = "\n" * (2 - len(task[-2:]) + len(task[-2:].rstrip("\n"))) if task else ""
    return f"{task}{gap}{paragraph}" if paragraph else task


def brought_in(before: Mapping[str, str | None], after: Mapping[str, str | None]) -> Offered:
    """The declarations that are new or changed, from the whole text of each file."""
    offered = {}
    for path, text in after.items():
        if text and (is_header(path) or is_unit(path)):
            old = {(x.place, x.text) for x in declared_in(before.get(path) or "")}
            offered[path, 0] = [x for x in declared_in(text) if (x.place, x.text) not in old]
    return offered


def needs_text(needs: Sequence[str], offered: Offered, used: Collection[str] = ()) -> str:
    """A type that is needed comes with its constructors, and its members that are `used`."""
    left, paragraphs = list(needs), []
    for path, line in sorted(offered, key=lambda place: not is_header(place[0])):
        # Two headers may each have a member of that name. A source only repeats its header.
        names = needs if is_header(path) else left
        found = [
            x
            for x in offered[path, line]
            if x.name in names or (_is_of(x, names) and (x.name in used or x.name in names))
        ]
        if found:
            place = f"`{path}` to declare" if path else "these declarations"
            place += f", in the scope around its line {line}" * bool(line)
            paragraphs.append(f"The tests expect {place}:\n\n```cpp\n{as_code(found)}\n```\n")
            said = {name for x in found for name in x.place}
            left = [x for x in left if x not in said and not ("." in x and has_whole(path, x))]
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


def _in_reference(snapshot: Snapshot, case: Case) -> Offered:
    """As much as the reference itself shows, since a check has no copy of a repository."""
    patch = snapshot.text(case.reference.patch) if case.reference and case.needs else ""
    if not _HUNK.search(patch):
        return {("", 0): declared_in(re.sub(r"(?m)^(?:```|[<=>]{7}).*", ";", patch))}
    _, *parts = _FILE.split(patch)
    offered: dict[tuple[str, int], list[Declared]] = {}
    for path, hunks in zip(parts[::2], parts[1::2], strict=True):
        for start, heading, body in _HUNK.findall(hunks) * (is_header(path) or is_unit(path)):
            unchanged = len([*takewhile(lambda x: x[:1] not in ("+", "-"), body.split("\n")[1:])])
            line = int(start or 0) and int(start) + unchanged
            offered.setdefault((path, line), []).extend(declared_in(_excerpt(heading, body)))
    return offered


def _excerpt(heading: str, body: str) -> str:
    text = "\n".join(line[1:] for line in body.split("\n") if line[:1] not in ("-", "\\"))
    text = re.sub(r"(?s)\A(?:(?!/\*).)*?\*/", "", text)  # It may start inside a comment.
    is_list = re.match(r"(?:\s*\w+(?: *=[^,;\n]+)?,.*\n)+\s*(?:\w+[^;\n]*\s*)?}", text)
    heading = "enum" if is_list and "enum" not in heading else heading
    head = _TYPE_HEAD.fullmatch(heading.strip())
    if head and re.match(r"\n*[ \t{]", text):
        opener = "" if text.lstrip().startswith("{") else "{ public:"
        opener = opener.removesuffix("public:") if "enum" in heading else opener
        text = f"{head[0].rstrip('{ ')} {opener}\n{text}"
    text += "\n*/"[: 3 * (text.rfind("/*") > text.rfind("*/"))]
    text += "\n" + ")" * (text.count("(") - text.count(")"))
    return text + "}" * (text.count("{") - text.count("}")) + ";"
