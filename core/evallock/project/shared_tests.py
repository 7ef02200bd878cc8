"""A file that is both the visible test and the oracle, with its secret part behind an `#if`."""

import re

from evallock.project.includes import defined_by, include_folders, reachable
from evallock.project.schema import Case
from evallock.project.snapshot import Snapshot
from evallock.text import encode


def shown_text(snapshot: Snapshot, case: Case, path: str, *, keep_lines: bool = False) -> str:
    """A file as a model sees it: of a shared test, only what the visible test compiles."""
    text = snapshot.text(path)
    for start, end in reversed(withheld(snapshot, case, path)):
        text = (
            text[:start] + "\n" * (text.count("\n", start, end) if keep_lines else 1) + text[end:]
        )
    return text


def shown_bytes(snapshot: Snapshot, case: Case, path: str) -> bytes | None:
    if path in case.shared_tests and snapshot.peek(path) is not None:
        return encode(shown_text(snapshot, case, path))
    return snapshot.peek(path)


def withheld(snapshot: Snapshot, case: Case, path: str) -> list[tuple[int, int]]:
    if path not in case.shared_tests:
        return []
    from evallock.cpp.conditions import Macros, names_defined, switched_off

    hidden = {name for name, _ in defined_by(case.hidden_cxxflags)}
    unknown: set[str] = set()
    secret = set(hidden)
    for other in reachable([path], include_folders(case), snapshot.peek) - {path}:
        text = snapshot.text(other)
        unknown.update(names := names_defined(text))
        # A header may turn the oracle's macro into one of its own.
        secret.update(() if hidden.isdisjoint(re.findall(r"\w+", text)) else names)
    macros = Macros(defined_by(case.cxxflags), frozenset(unknown), frozenset(secret))
    text = snapshot.text(path)
    return [(start, end) for start, end in switched_off(text, macros) if text[start:end].strip()]
