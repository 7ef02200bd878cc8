"""Which of a run's inputs are not the locked ones."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from msgspec import structs

from evallock.lock.changes import file_changes, locked_hashes, prompt_keys, setting_changes
from evallock.lock.evidence import DECODE, locked_prompt_hashes
from evallock.lock.history import History
from evallock.lock.outside import outside_changes
from evallock.project import Project
from evallock.project.lockfile import Lock
from evallock.project.outside import named_paths_of
from evallock.project.schema import Settings
from evallock.runs.records import Drift, Inputs
from evallock.runs.store import Run

_COMPILER = "the compiler's version"


class DriftToday(NamedTuple):
    """By what it bears on. Files under `[lock] include` count with the model."""

    prompt: Drift = Drift()
    model: Drift = Drift()
    grading: Drift = Drift()


def drift_today(
    project: Project, cases: Collection[str], banner: str | None, model_table: str | None = None
) -> DriftToday:
    """As far as it reaches these cases, this model and this compiler."""
    lock = project.lock
    if lock is None:
        return DriftToday()
    changes = file_changes(project, locked_hashes(project, History(project.root)))
    changes += [x for x in outside_changes(project) if x.locked and x.current]
    files = {change.path: change.current or "" for change in changes}
    own = _files_of(project, cases)
    prompt = {*prompt_keys(project.settings), *(project.cases[case].prompt for case in cases)}
    further = files.keys() - prompt - _files_of(project, project.cases)
    settings = _changed_settings(project.settings, lock, model_table)

    def part(paths: Collection[str], *tables: str, more: Iterable[str] = ()) -> Drift:
        names = (name for name in settings if name.partition(".")[0] in tables)
        return Drift({path: files[path] for path in files if path in paths}, (*names, *more))

    return DriftToday(
        prompt=part(prompt, "decode"),
        model=part(further, "model", "models"),
        grading=part(own - prompt, "toolchain", "limits", more=_compiler(lock, banner)),
    )


def drift_of_replies(run: Run) -> Drift:
    """The part of a run's drift that stays with its replies when they are graded again."""
    info, status = run.info(), run.status()
    if info is None or status is None:
        return Drift()
    tests = {path for case in info.inputs.cases.values() for path in case.tests}
    return Drift(
        {path: digest for path, digest in status.drift.files.items() if path not in tests},
        tuple(name for name in status.drift.settings if name.startswith(("decode", "model"))),
    )


def unlocked_inputs(project: Project, run: Run) -> list[str]:
    """What the run was made from that today's lock does not have. Its own drift may be locked."""
    lock, info, recorded = project.lock, run.info(), run.drift()
    if lock is None:
        return []
    locked = locked_hashes(project, History(project.root))
    drifting = {change.path for change in file_changes(project, locked)} | lock.outside.keys()
    locked = locked | lock.outside
    used = recorded.files | (_case_hashes(info.inputs) if info else {})
    names = [
        path
        for path, digest in used.items()
        if digest != locked.get(path, "" if path in recorded.files else digest)
        # A lock may have taken its hash in another way.
        and (path in drifting or digest != project.digest(path))
    ]
    others = _unlocked_in(info.inputs, project, lock) if info else recorded.settings
    return list(dict.fromkeys([*names, *others]))


def _unlocked_in(inputs: Inputs, project: Project, lock: Lock) -> list[str]:
    locked = locked_prompt_hashes(project, lock)
    hashes = inputs.wording.hashes()
    prompt = [x for x, digest in hashes.items() if x != DECODE and locked.get(x, digest) != digest]
    settings = structs.replace(
        project.settings,
        model=inputs.model,
        decode=inputs.wording.decode,
        toolchain=inputs.box.toolchain,
        limits=inputs.box.limits,
    )
    # A model of `[models]` is not the one that `blame` will sample.
    changed = _changed_settings(settings, lock, None)
    return [*prompt, *changed, *_compiler(lock, inputs.box.cc_banner)]


def _changed_settings(settings: Settings, lock: Lock, model_table: str | None) -> list[str]:
    return [
        change.name
        for change in setting_changes(settings, lock)
        if (change.table != "model" or model_table is None)
        and (change.table != "models" or change.key == model_table)
    ]


def _compiler(lock: Lock, banner: str | None) -> list[str]:
    locked = (lock.toolchain.cc_banner or "").strip()
    return [_COMPILER] if locked and banner and banner != locked else []


def _files_of(project: Project, cases: Iterable[str]) -> set[str]:
    chosen = [project.cases[case] for case in cases]
    named = {path for case in chosen for path in named_paths_of(case)}
    files = map(project.case_file, chosen)
    return named | {path for file in files for path in (file.path, *file.public, *file.secret)}


def _case_hashes(inputs: Inputs) -> dict[str, str]:
    cases = inputs.cases.values()
    return {path: digest for x in cases for path, digest in (x.sources | x.tests).items() if digest}
