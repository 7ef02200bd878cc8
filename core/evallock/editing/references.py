"""The files that a case or the settings name, and where they name them."""

import re
from collections.abc import Iterator

from evallock.lock.changes import is_golden
from evallock.project import Project
from evallock.project.cases import named_paths
from evallock.project.document import Document
from evallock.project.findings import Span
from evallock.project.paths import inside_project
from evallock.project.positions import json_span, toml_span
from evallock.project.root import MANIFEST_FILE, SETTINGS_FILE

_TOML_STRING = re.compile(r"""\s*=\s*["']([^"']+)""")


def may_be_case(project: Project, path: str) -> bool:
    """Whether a case could be written in this file."""
    is_lock = path == project.settings.paths.lock
    return not is_lock and (is_golden(project, path) or path == MANIFEST_FILE)


def references(project: Project, path: str) -> Iterator[tuple[Span, str]]:
    """Each name of a file that exists, without its quotes."""
    document = Document(project.snapshot, path, "")
    if path == SETTINGS_FILE:
        named = _in_settings(document)
    elif may_be_case(project, path):
        named = _in_case(document)
    else:
        return
    for span, written in named:
        target = inside_project(written)
        if target is not None and project.snapshot.peek(target) is not None:
            yield span, project.snapshot.file_of(target)


def _in_case(document: Document) -> Iterator[tuple[Span, str]]:
    value = document.parse_json()
    for where, written in named_paths(value) if isinstance(value, dict) else ():
        span = json_span(document.text or "", where)
        yield Span(span.line, span.column + 1, span.end_line, span.end_column - 1), written


def _in_settings(document: Document) -> Iterator[tuple[Span, str]]:
    text, paths = document.text or "", (document.parse_toml() or {}).get("paths")
    for name in paths if isinstance(paths, dict) else ():
        key = toml_span(text, ("paths", name))
        if value := _TOML_STRING.match(text.split("\n")[key.line - 1], key.end_column - 1):
            yield Span(key.line, value.start(1) + 1, key.line, value.end(1) + 1), value[1]
