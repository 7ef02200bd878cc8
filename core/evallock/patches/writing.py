"""Writes diffs."""

import difflib
from collections.abc import Iterator, Mapping

from evallock.text import split_lines
from evallock.text.patterns import lazy_pattern

_NEEDS_ESCAPE = lazy_pattern(r'["\\\x00-\x1f]')


def unified_diff(before: Mapping[str, str | None], after: Mapping[str, str | None]) -> str:
    """A git diff. None is no file, and a path that `after` lacks is left as it was."""
    changed = sorted(path for path in after if before.get(path) != after[path])
    return "".join(
        line for path in changed for line in _file_diff(path, before.get(path), after[path])
    )


def _file_diff(path: str, old: str | None, new: str | None) -> Iterator[str]:
    old_name, new_name = _quote(f"a/{path}"), _quote(f"b/{path}")
    yield f"diff --git {old_name} {new_name}\n"
    if old is None or new is None:
        yield f"{'new' if old is None else 'deleted'} file mode 100644\n"
    end = "\t" if " " in path else ""  # Shows `patch` where the name stops.
    for line in difflib.unified_diff(
        split_lines(old or ""),
        split_lines(new or ""),
        "/dev/null" if old is None else old_name + end,
        "/dev/null" if new is None else new_name + end,
    ):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _quote(name: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda match: f"\\{ord(match[0]):03o}", name)
    return name if escaped == name else f'"{escaped}"'
