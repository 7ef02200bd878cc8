"""Quick fixes for keys: one that is misspelt, and a locked value whose key was renamed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from evallock.editing.restoring import QuickFix, Replacement, smallest_replacement
from evallock.lock.changes import locked_hashes
from evallock.lock.history import History
from evallock.project import Project
from evallock.project.findings import Finding, Span
from evallock.project.root import SETTINGS_FILE

if TYPE_CHECKING:
    from evallock.project.parts import Node

_MISSPELT = re.compile(r"unknown key `(.+)`\nDid you mean `(.+)`\?")
_MEANT = re.compile(r"Did you mean `(.+)`\?")
_MOST_KEYS = 2000
_MOST_CHOICES = 3


def key_fixes(project: Project, history: History, found: Finding) -> Iterator[QuickFix]:
    if found.span and (misspelt := _MISSPELT.fullmatch(f"{found.message}\n{found.advice}")):
        yield from _respelling(project, found.path, found.span, *misspelt.groups())
    for name in project.parts.get(found.path, ()) if found.code == "bad-file" else ():
        if found.message.startswith(f"cannot read {name}: there is no "):
            keys = _keys_with_locked_value(project, history, found.path, name)
            for key in keys or _MEANT.findall(found.advice):
                if replacements := _renamings(project, name, f"{found.path}#{key}"):
                    yield QuickFix(f"Lock {found.path}#{key} in place of {name}", replacements)


def _respelling(
    project: Project, path: str, span: Span, typed: str, meant: str
) -> Iterator[QuickFix]:
    line = project.snapshot.text(path).split("\n")[span.line - 1]
    start = line.rfind(typed, span.column - 1, span.end_column - 1) + 1
    if start:
        place = Span(span.line, start, span.line, start + len(typed))
        yield QuickFix(f"Change `{typed}` to `{meant}`", {path: Replacement(place, meant)})


def _keys_with_locked_value(project: Project, history: History, path: str, name: str) -> list[str]:
    from evallock.project.parts import parse

    digest, snapshot = locked_hashes(project, history).get(name), project.snapshot
    keys = islice(_keys_below(parse(path, snapshot.text(path))), _MOST_KEYS)
    free = (key for key in keys if f"{path}#{key}" not in project.parts[path])
    alike = (key for key in free if digest and snapshot.digest(f"{path}#{key}") == digest)
    return list(islice(alike, _MOST_CHOICES))


def _keys_below(root: "Node") -> Iterator[str]:
    """The shallow ones first. A YAML value may contain itself, so this may never end."""
    from evallock.project.parts import BadPart

    pending = [("", root)]
    for above, node in pending:
        with suppress(BadPart):
            value = node.read()
            members = dict(enumerate(value)) if isinstance(value, list) else value
            for key, member in members.items() if isinstance(members, dict) else ():
                pending.append((f"{above}{key}.", member))
                yield f"{above}{key}"


def _renamings(project: Project, old: str, new: str) -> dict[str, Replacement]:
    """In the settings, and in each case that has the value as its task."""
    tasks = (project.case_paths[case.id] for case in project.cases.values() if case.prompt == old)
    quoted, replacements = re.compile(rf"""(["'](?:\./)?){re.escape(old)}(["'])"""), {}
    for path in (SETTINGS_FILE, *tasks):
        text = project.snapshot.text(path)
        if (renamed := quoted.sub(lambda found: found[1] + new + found[2], text)) != text:
            replacements[path] = smallest_replacement(text, renamed)
    return replacements
