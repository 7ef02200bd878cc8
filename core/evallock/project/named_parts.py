"""The values that the settings and the cases name as `FILE#KEY`, and what is wrong with them."""

from collections.abc import Iterator

from evallock.project.findings import Finding
from evallock.project.paths import file_and_key
from evallock.project.positions import KeyPath, toml_span
from evallock.project.root import SETTINGS_FILE
from evallock.project.snapshot import Snapshot, Unreadable
from evallock.text import decode, line_at


def part_problem(snapshot: Snapshot, name: str, *, is_prompt: bool) -> Finding | None:
    """A finding in the file, if that is there and does not give the value."""
    halves = file_and_key(name)
    try:
        whole = snapshot.file(halves[0]) if halves and not snapshot.file(name) else None
    except Unreadable:
        return None
    if halves is None or whole is None:
        return None
    from evallock.project.parts import BadPart

    try:
        part = whole.value(*halves).part
        if part and is_prompt and not part.is_string:
            advice = "Name a string here. `include` under [lock] takes any value."
            raise BadPart("it is not a string, so it cannot be a prompt", part.node.start, advice)
    except BadPart as error:
        return Finding(
            code="bad-file",
            path=halves[0],
            line=line_at(decode(whole.normal), error.offset),
            message=f"cannot read {name}: {error.what}",
            advice=error.advice,
        )
    return None


def unreachable_part(snapshot: Snapshot, name: str, where: KeyPath) -> Iterator[Finding]:
    """A finding in the settings, for a name with a `#` that leads to no file with values."""
    path = snapshot.file_of(name)
    if "#" not in name or snapshot.content(path):
        return
    if path != name:
        what, advice = f"there is no {path}", "Paths use `/` and start at the project's root."
    elif snapshot.content(name.partition("#")[0]):
        what = "it names no value"
        advice = "`FILE#KEY` needs a key, in a .yaml, .yml, .json, .toml or .py file."
    else:
        return
    span = toml_span(snapshot.text(SETTINGS_FILE), where)
    yield Finding(
        code="bad-file",
        path=SETTINGS_FILE,
        line=span.line,
        span=span,
        message=f"cannot read {name}: {what}",
        advice=advice,
    )
