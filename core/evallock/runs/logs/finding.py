"""From a name to runs: a folder, an id, a log, a folder of these, or `LOG#PART`."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from evallock.errors import UsageError
from evallock.runs.documents import BrokenDocument
from evallock.runs.folder import RunsFolder
from evallock.runs.logs import inspect_ai, promptfoo
from evallock.runs.logs.logged_run import LoggedRun, LogPart
from evallock.runs.scores import holds_samples
from evallock.runs.store import Run
from evallock.text import plural

MAX_BYTES = 2**30


def find_runs(runs_folder: RunsFolder, names: Sequence[str]) -> list[Run]:
    """promptfoo's output gives a run for each prompt and provider, unless `#` chooses one."""
    return [run for name in names for run in _runs_named(runs_folder, name)]


def is_log(path: Path) -> bool:
    document = _document(path)
    return inspect_ai.wrote(document) or promptfoo.wrote(document)


def _runs_named(runs_folder: RunsFolder, name: str) -> Sequence[Run]:
    if runs_folder.folder_named(name) is None:
        _refuse_a_result(runs_folder, name)
        for cut in (len(name), *(at for at, letter in enumerate(name) if letter == "#")):
            for path in (Path(name[:cut]), runs_folder.path / name[:cut]):
                if os.path.isfile(path):
                    return _runs_in(path, name[cut + 1 :])
                is_part_of_a_folder = 0 < cut < len(name) and os.path.isdir(path)
                if is_part_of_a_folder and (logs := _logs_in(path, name[cut + 1 :])):
                    return logs
    run = runs_folder.find(name)
    if holds_samples(run.folder):
        return [run]
    return [*RunsFolder(run.folder).runs(), *_logs_in(run.folder)] or [run]


def _refuse_a_result(runs_folder: RunsFolder, name: str) -> None:
    for path in (Path(name), runs_folder.result_path(name)):
        if os.path.isfile(path) and path.with_name(f"{path.stem}-a").is_dir() and not is_log(path):
            raise UsageError(
                f"{name} is a replay or a blame, and not a run. Name one of its runs, such as "
                f"{path.stem}-a, or see it with `evallock report {name}`."
            )


def _logs_in(folder: Path, choice: str = "") -> list[LoggedRun]:
    """By name, which for Inspect is by time. It keeps other JSON files beside its logs."""
    logs = list(folder.glob("[!.]*.eval"))
    for path in folder.glob("[!.]*.json"):
        with suppress(BrokenDocument):
            logs += [path] if is_log(path) else []
    return [run for path in sorted(logs) for run in _runs_in(path, choice)]


def _runs_in(path: Path, choice: str) -> list[LoggedRun]:
    document = _document(path)
    try:
        if inspect_ai.wrote(document):
            parts = [inspect_ai.part_of(document, choice)]
            is_named, title = bool(choice), inspect_ai.title_of(path, parts[0].model)
        elif promptfoo.wrote(document):
            parts = promptfoo.parts_of(document)
            is_named, title = len(parts) > 1, path.stem
            parts = _chosen(parts, choice, path) if choice else parts
        else:
            raise ValueError("it is not an Inspect log, and not the output of `promptfoo eval -o`")
    except (ValueError, msgspec.ValidationError) as error:
        raise BrokenDocument(f"cannot use {path}: {error}.") from error
    place = os.path.abspath(path)
    return [
        LoggedRun.of(Path(f"{place}#{quote(part.name, safe='') if is_named else ''}"), part, title)
        for part in parts
    ]


def _chosen(parts: Sequence[LogPart], choice: str, path: Path) -> list[LogPart]:
    if chosen := [x for x in parts if x.name == choice] or [
        x for x in parts if choice in x.other_names
    ]:
        return chosen
    names = ", ".join(part.name for part in parts)
    raise UsageError(f"{path} has no run `{choice}`. It has {plural(len(parts), 'run')}: {names}.")


def _document(path: Path) -> Any:
    try:
        if path.suffix == ".eval":
            return inspect_ai.unpacked(path, MAX_BYTES)
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MB")
        if path.suffix == ".jsonl":
            return promptfoo.from_lines(path.read_bytes())
        # Unlike msgspec, json takes the NaN that Inspect writes for a sample with no score.
        return json.loads(path.read_bytes())
    except OSError as error:
        raise BrokenDocument(f"cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, RecursionError) as error:
        advice = "A log is a whole .eval file of Inspect, or a .json file of Inspect or promptfoo."
        raise BrokenDocument(f"cannot use {path}: {error}. {advice}") from error
