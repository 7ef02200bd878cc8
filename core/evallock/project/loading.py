"""A whole project, read from a snapshot. Broken input gives a project and a list of problems."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from evallock.errors import EvallockError, UsageError
from evallock.project.cases import CaseFile, read_case_file
from evallock.project.document import Document, near_miss
from evallock.project.findings import Finding
from evallock.project.globs import expand_include, glob_pattern
from evallock.project.lockfile import Lock, read_lock, settings_in_lock
from evallock.project.named_parts import part_problem, unreachable_part
from evallock.project.paths import JSONL, file_and_key
from evallock.project.positions import KeyPath
from evallock.project.root import MANIFEST_FILE, find_root
from evallock.project.schema import Case, Settings
from evallock.project.settings import read_settings
from evallock.project.shown import shown_for_every_case
from evallock.project.snapshot import Snapshot, Unreadable, join
from evallock.project.working_tree import WorkingTree
from evallock.text import one_line

CaseReader = Callable[[Snapshot, str], CaseFile]


class BrokenProject(EvallockError):
    """A command needs a case, a setting or a lock that has errors."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n".join(
            one_line(f"{found.path}:{found.line}: {found.message}. {found.advice}".rstrip())
            for found in self.findings
        )


@dataclass(frozen=True)
class Project:
    snapshot: Snapshot
    settings: Settings
    lock: Lock | None
    case_files: dict[str, CaseFile]
    # By id. A case with errors is here too if it could be read: `case` refuses it.
    cases: dict[str, Case]
    case_paths: dict[str, str]
    # Every file that the lock covers, and those of any case that no model may see.
    inputs: frozenset[str]
    secrets: frozenset[str]
    tasks: frozenset[str]
    # Problems of the settings, or of the lock where it stands in for them.
    settings_problems: list[Finding]
    problems: list[Finding]
    # By id in lower case, since ids that differ only in case spoil each other.
    case_errors: dict[str, list[Finding]] = field(default_factory=dict)
    # What tests read. These are bytes: their line ends and BOM count.
    data_files: frozenset[str] = frozenset()
    # Those among them that are repository cases' diffs, whose CRs belong to the files they patch.
    mixed_diffs: frozenset[str] = frozenset()
    # JSONL files that are inputs only because they lie in the golden folder.
    golden_rows: frozenset[str] = frozenset()
    # For a file, each `FILE#KEY` that names a value of it, whether or not the value can be read.
    parts: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        return self.snapshot.root

    def case(self, case_id: str) -> Case:
        """A case that is fit to grade."""
        if self.settings_problems:
            raise BrokenProject(self.settings_problems)
        if case_id not in self.cases:
            self._refuse_unknown(case_id)
        if errors := self.case_errors.get(case_id.lower()):
            raise BrokenProject(errors)
        return self.cases[case_id]

    def bytes_of(self, path: str) -> bytes | None:
        """What is hashed of an input."""
        content = self.snapshot.content(path)
        return (content.raw if path in self.data_files else content.normal) if content else None

    def digest(self, path: str) -> str | None:
        return self.snapshot.digest(path, exact=path in self.data_files)

    def inputs_in(self, path: str) -> tuple[str, ...]:
        """The inputs that an edit of this file can change: the file itself, or values of it."""
        return (path,) * (path in self.inputs) + self.parts.get(path, ())

    def problems_of_parts(self, path: str) -> list[Finding]:
        shared = shown_for_every_case(self.settings)
        found = (
            part_problem(self.snapshot, name, is_prompt=name in shared or name in self.tasks)
            for name in self.parts.get(path, ())
        )
        # A file that does not parse has one fault, however many values it holds.
        by_fault = {(x.line, x.message.partition(": ")[2]): x for x in filter(None, found)}
        return list(by_fault.values())

    def case_file(self, case: Case) -> CaseFile:
        return self.case_files[self.case_paths[case.id]]

    def unreadable_cases(self) -> list[Finding]:
        """The errors of golden files that might be cases, if only they could be read."""
        files = self.case_files.values()
        problems = (problem for file in files if file.case is None for problem in file.problems)
        return [problem for problem in problems if problem.severity == "error"]

    def with_snapshot(self, snapshot: Snapshot) -> "Project":
        """The same cases, settings and lock over other content. Costs the same at any size."""
        return replace(self, snapshot=snapshot)

    def _refuse_unknown(self, case_id: str) -> None:
        if unreadable := self.unreadable_cases():
            raise BrokenProject(unreadable)
        meant = near_miss(case_id, self.cases)
        known = ", ".join(sorted(self.cases)[:10]) or "none"
        advice = f"Did you mean `{meant}`?" if meant else f"Cases here: {known}."
        raise UsageError(f"there is no case `{case_id}`. {advice}")


def load_project(snapshot: Snapshot, read_case: CaseReader = read_case_file) -> Project:
    written, settings_problems = read_settings(snapshot)
    settings = written or Settings()
    lock, lock_problems = read_lock(snapshot, settings.paths.lock)
    if written is None and not settings_problems:
        if lock is None:
            settings_problems, lock_problems = lock_problems, []
        else:
            settings, settings_problems = settings_in_lock(snapshot, settings.paths.lock, lock)
    snapshot.prefetch(lock.files if lock and lock.files else golden_files(snapshot, settings))

    case_files = _read_case_files(snapshot, settings, read_case)
    cases, case_paths, duplicates = _index_cases(snapshot, case_files)
    secrets = frozenset().union(*(file.secret for file in case_files.values()))
    named = _other_inputs(snapshot, settings)
    others, unreadable = _readable(snapshot, named)
    rows, unreadable_rows = _readable(snapshot, _golden_rows(snapshot, settings))
    inputs = secrets.union(others, case_files, *(file.public for file in case_files.values()))
    golden_rows, inputs = frozenset(rows) - inputs, inputs.union(rows)
    if settings.lock.exclude:
        inputs -= set(filter(glob_pattern(settings.lock.exclude).match, inputs))
    case_problems = [problem for file in case_files.values() for problem in file.problems]
    problems = settings_problems + lock_problems + case_problems + duplicates
    problems += dict.fromkeys(unreadable + unreadable_rows)
    tasks = frozenset(case.prompt for case in cases.values())
    problems += _unreachable_parts(snapshot, settings, named)
    mixed_diffs = frozenset(_mixed_diffs(snapshot, cases.values()))
    project = Project(
        snapshot=snapshot,
        settings=settings,
        lock=lock,
        case_files=case_files,
        cases=cases,
        case_paths=case_paths,
        inputs=inputs - {settings.paths.lock},
        secrets=secrets,
        tasks=tasks,
        settings_problems=settings_problems,
        problems=problems,
        case_errors=_errors_by_case(case_paths, problems),
        data_files=mixed_diffs.union(*(case.data + case.hidden_data for case in cases.values())),
        mixed_diffs=mixed_diffs,
        golden_rows=golden_rows,
        parts=_by_file(snapshot, tasks.union(named)),
    )
    problems += (found for path in project.parts for found in project.problems_of_parts(path))
    return project


def open_project(start: Path) -> Project:
    """The project around a folder: the nearest root, or else the nearest folder with a case."""
    if root := find_root(start):
        return load_project(WorkingTree(root))
    start = start.absolute()
    for folder in (start, *start.parents):
        project = load_project(WorkingTree(folder))
        if project.case_files:
            return project
    raise EvallockError(f"there is no project or case in {start} or above. Run `evallock init`.")


def settings_around(start: Path) -> tuple[Path, Settings]:
    """A root and its settings, for commands that need no project and no sound cases."""
    root = find_root(start) or start
    settings, problems = read_settings(WorkingTree(root))
    if problems:
        raise BrokenProject(problems)
    return root, settings or Settings()


def golden_files(
    snapshot: Snapshot, settings: Settings, suffixes: tuple[str, ...] = (".json",)
) -> list[str]:
    folder = settings.paths.golden
    names = sorted(name for name in snapshot.listing(folder).files if name.endswith(suffixes))
    return [path for name in names if (path := join(folder, name)) != settings.paths.lock]


def duplicate_id(snapshot: Snapshot, path: str, case_id: str, other_path: str) -> list[Finding]:
    document = Document(snapshot, path, "bad-case")
    message = f"duplicate id: `{case_id}` is also used by {other_path}"
    document.report(("id",), message, "Ids name folders, so they must differ in more than case.")
    return document.problems


def _read_case_files(
    snapshot: Snapshot, settings: Settings, read_case: CaseReader
) -> dict[str, CaseFile]:
    is_excluded = glob_pattern(settings.lock.exclude).match
    paths = [path for path in golden_files(snapshot, settings) if not is_excluded(path)]
    files = {path: read_case(snapshot, path) for path in paths}
    # Many tools keep a manifest.json. Only one with our words in it can be ours.
    if re.search(rb'"(?:sources|hidden)"', snapshot.peek(MANIFEST_FILE) or b""):
        manifest = read_case(snapshot, MANIFEST_FILE)
        if manifest.case or manifest.problems:
            files[MANIFEST_FILE] = manifest
    return files


def _index_cases(
    snapshot: Snapshot, case_files: dict[str, CaseFile]
) -> tuple[dict[str, Case], dict[str, str], list[Finding]]:
    cases: dict[str, Case] = {}
    case_paths: dict[str, str] = {}
    first_use: dict[str, str] = {}
    duplicates: list[Finding] = []
    for path, file in case_files.items():
        if file.case is None:
            continue
        cases[file.case.id], case_paths[file.case.id] = file.case, path
        first = first_use.setdefault(file.case.id.lower(), path)
        if first != path:
            duplicates += duplicate_id(snapshot, path, file.case.id, first)
    return cases, case_paths, duplicates


def _errors_by_case(
    case_paths: dict[str, str], problems: list[Finding]
) -> dict[str, list[Finding]]:
    ids = {path: case_id.lower() for case_id, path in case_paths.items()}
    errors: dict[str, list[Finding]] = {}
    for problem in problems:
        if problem.severity == "error" and problem.path in ids:
            errors.setdefault(ids[problem.path], []).append(problem)
    return errors


def _mixed_diffs(snapshot: Snapshot, cases: Iterable[Case]) -> Iterator[str]:
    """An editor or git that converts line ends converts them all."""
    for case in (case for case in cases if case.repository):
        for path in (case.hidden_patch, case.visible_patch, *(x.patch for x in case.canaries)):
            content = snapshot.content(path) if path else None
            if path and content and 0 < content.raw.count(b"\r\n") < content.raw.count(b"\n"):
                yield path


def _other_inputs(snapshot: Snapshot, settings: Settings) -> list[str]:
    # The golden folder is no file, but reading it tells an unreadable one from an empty one.
    paths = [settings.paths.template, settings.paths.system, settings.paths.golden]
    matches = {path for glob in settings.lock.include for path in expand_include(snapshot, glob)}
    return paths + sorted(
        path for path in matches if not path.startswith(f"{settings.paths.runs}/")
    )


def _by_file(snapshot: Snapshot, names: Iterable[str]) -> dict[str, tuple[str, ...]]:
    parts: defaultdict[str, list[str]] = defaultdict(list)
    for name in sorted(name for name in names if snapshot.file_of(name) != name):
        parts[snapshot.file_of(name)].append(name)
    return {path: tuple(found) for path, found in parts.items()}


def _unreachable_parts(snapshot: Snapshot, settings: Settings, named: list[str]) -> list[Finding]:
    misnamed = [glob for glob in settings.lock.include if not file_and_key(glob)]
    places: dict[str, KeyPath] = dict.fromkeys(named + misnamed, ("lock", "include"))
    places |= {getattr(settings.paths, key): ("paths", key) for key in ("template", "system")}
    return [x for name, where in places.items() for x in unreachable_part(snapshot, name, where)]


def _golden_rows(snapshot: Snapshot, settings: Settings) -> list[str]:
    is_excluded = glob_pattern(settings.lock.exclude).match
    return [path for path in golden_files(snapshot, settings, JSONL) if not is_excluded(path)]


def _readable(snapshot: Snapshot, paths: list[str]) -> tuple[list[str], list[Finding]]:
    present, unreadable = [], []
    for path in paths:
        try:
            if snapshot.read(path) is not None:
                present.append(path)
        except Unreadable as error:
            unreadable.append(Finding(code="bad-file", path=path, message=str(error)))
    return present, unreadable
