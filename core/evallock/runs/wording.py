"""The prompt as its author edits it, and the edits between two versions of it."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct, structs

from evallock.lock.evidence import DECODE, decode_hash
from evallock.lock.moved_prompts import task_names
from evallock.text import encode, sha256
from evallock.text.hunks import Hunk, apply_hunks, hunks_between


class Wording(Struct, frozen=True, kw_only=True):
    # The paths of the template, the system prompt and each case's task.
    template: str
    system: str
    tasks: dict[str, str]
    # Path to text, for all of those.
    texts: dict[str, str]
    decode: dict[str, Any]

    def hashes(self) -> dict[str, str]:
        """As the lock has them."""
        files = {path: sha256(encode(text)) for path, text in self.texts.items()}
        return files | {DECODE: decode_hash(self.decode)}


def aligned(old: Wording, new: Wording) -> tuple[Wording, Wording]:
    """Both under today's paths. A case that the old one lacks has today's task in both."""
    tasks = task_names(old.tasks, new.tasks)
    texts = new.texts | {name: new.texts[new.tasks[case]] for case, name in tasks.items()}
    new = structs.replace(new, tasks=tasks, texts=texts)
    moves = {name: old.tasks[case] for case, name in tasks.items() if case in old.tasks}
    moves |= {new.template: old.template, new.system: old.system}
    old_texts = texts | {name: old.texts[path] for name, path in moves.items()}
    return structs.replace(new, texts=old_texts, decode=old.decode), new


class PromptEdit(Struct, frozen=True):
    """A hunk of a prompt file, or one decode parameter shown as a hunk of the settings."""

    path: str
    hunk: Hunk
    parameter: str | None = None

    @property
    def input(self) -> str:
        """Its key in `Wording.hashes`."""
        return self.path if self.parameter is None else DECODE


def edits_between(
    old: Wording, new: Wording, settings_path: str, line_of: Callable[[str], int]
) -> list[PromptEdit]:
    """Both must use the same paths. `line_of` finds a decode parameter in the settings."""
    edits = [
        PromptEdit(path, hunk)
        for path, text in new.texts.items()
        for hunk in hunks_between(old.texts[path], text)
    ]
    return [*edits, *_decode_edits(old, new, settings_path, line_of)]


def with_edits(old: Wording, new: Wording, edits: Collection[PromptEdit]) -> Wording:
    texts, decode = dict(old.texts), dict(old.decode)
    for path in {edit.path for edit in edits if edit.parameter is None}:
        texts[path] = apply_hunks(texts[path], (edit.hunk for edit in edits if edit.path == path))
    for name in (edit.parameter for edit in edits if edit.parameter is not None):
        decode.pop(name, None)
        if name in new.decode:
            decode[name] = new.decode[name]
    return structs.replace(old, texts=texts, decode=decode)


def reach(edit: PromptEdit, wording: Wording, cases: Sequence[str]) -> frozenset[str]:
    """The cases whose request the edit can change."""
    if edit.parameter is not None or edit.path in (wording.template, wording.system):
        return frozenset(cases)
    return frozenset(case for case in cases if wording.tasks[case] == edit.path)


def _decode_edits(
    old: Wording, new: Wording, path: str, line_of: Callable[[str], int]
) -> Iterator[PromptEdit]:
    for name in sorted({*old.decode, *new.decode}):
        before, after = assignment(old.decode, name), assignment(new.decode, name)
        if before != after:
            line = line_of(name)
            yield PromptEdit(path, Hunk(line, line, before, after), name)


def assignment(decode: Mapping[str, Any], name: str) -> tuple[str, ...]:
    """A parameter as the lines of a hunk."""
    if name not in decode:
        return ()
    return (f"{name} = {json.dumps(decode[name], sort_keys=True)}\n",)
