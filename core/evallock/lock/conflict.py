"""Getting a usable lock out of one that git left with conflict markers."""

import json
import re
from typing import Any

from evallock.errors import EvallockError

_CONFLICT = re.compile(
    r"^<{7,}[^\n]*\n(?P<ours>.*?)(?:^\|{7,}[^\n]*\n.*?)?^={7,}\n(?P<theirs>.*?)^>{7,}[^\n]*\n?",
    re.MULTILINE | re.DOTALL,
)
_ALWAYS_REWRITTEN = {
    "prompt_template_sha256",
    "system_prompt_sha256",
    "golden_manifest_sha256",
    "grader_version",
    "files",
    "settings",
}


def merge_sides(text: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keys of both sides with ours winning, and the values of theirs that lost."""
    ours, theirs = _side(text, "ours"), _side(text, "theirs")
    lost = {
        key: value
        for key, value in theirs.items()
        if key not in _ALWAYS_REWRITTEN and value is not None and ours.get(key) not in (None, value)
    }
    return theirs | {k: v for k, v in ours.items() if v is not None or k not in theirs}, lost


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
