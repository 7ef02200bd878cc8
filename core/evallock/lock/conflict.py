"""Getting a usable lock out of one that git left with conflict markers."""

import json
import re
from typing import Any

from evallock.errors import EvallockError

_CONFLICT = re.compile(
    r"^<{7,}[^\n]*\n(?P<ours>.*?)(?:^\|{7,}[^\n]*\n.*?)?^={7,}\n(?P<theirs>.*?)^>{7,}[^\n]*\n?",
    re.MULTILINE | re.DOTALL,
)
_ALWAYS_REWRITTEN = ("grader_version", "files", "byte_exact", "settings", "toolchain.cc_banner")
_ABSENT = object()


def merge_sides(text: str, base: bytes | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The merged lock, and the values of theirs that lost to ours, by dotted name.

    Git joins edits of neighbouring lines into one conflict. `base`, the lock that both sides
    began from, tells which side really changed a key.
    """
    try:
        before = json.loads(base or b"{}")
    except ValueError:
        before = {}
    lost: dict[str, Any] = {}
    merged = _merge(before, _side(text, "ours"), _side(text, "theirs"), "", lost)
    return merged, {
        name: value
        for name, value in lost.items()
        if not name.startswith(_ALWAYS_REWRITTEN) and not name.endswith("_sha256")
    }


def _merge(base: Any, ours: Any, theirs: Any, name: str, lost: dict[str, Any]) -> Any:
    # Evidence is one measurement: half of each side's would be of nothing.
    if isinstance(ours, dict) and isinstance(theirs, dict) and name != "evidence":
        members = {}
        for key in ours | theirs:
            was = base.get(key, _ABSENT) if isinstance(base, dict) else _ABSENT
            inner = f"{name}.{key}" if name else key
            members[key] = _merge(
                was, ours.get(key, _ABSENT), theirs.get(key, _ABSENT), inner, lost
            )
        return {key: member for key, member in members.items() if member is not _ABSENT}
    if theirs in (base, ours):
        return ours
    if ours == base or ours is None or ours is _ABSENT:
        return theirs
    if theirs is not None and theirs is not _ABSENT:
        lost[name] = theirs
    return ours


def _side(text: str, name: str) -> dict[str, Any]:
    side = _CONFLICT.sub(lambda conflict: conflict[name], text)
    # Lines that merged cleanly may disagree with either side about the last comma of a list.
    side = re.sub(r",(?=\n\s*[}\]])", "", side)
    side = re.sub(r'(?<=["\del}\]])(?=\n\s*")', ",", side)
    try:
        return dict(json.loads(side))
    except (ValueError, TypeError) as error:
        raise EvallockError(
            "the lock has a merge conflict, and its sides are not valid JSON. "
            "Take one with `git checkout --ours`, then run `evallock lock`."
        ) from error
