"""The runs folder: each run in `<id>/`, and the result of each replay or blame in `<id>.json`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from evallock.errors import UsageError
from evallock.lock.evidence import Evidence
from evallock.project import Project, Settings
from evallock.runs.documents import BrokenDocument, read_document
from evallock.runs.scores import holds_samples, sample_files
from evallock.runs.store import Run


class RunsFolder(NamedTuple):
    path: Path

    @classmethod
    def at(cls, root: Path, settings: Settings) -> "RunsFolder":
        return cls(root / settings.paths.runs)

    @classmethod
    def of(cls, project: Project) -> "RunsFolder":
        return cls.at(project.root, project.settings)

    def run(self, id_: str) -> Run:
        return Run(self.path / id_)

    def find(self, name: str) -> Run:
        """By the path of its folder, or by its id."""
        if folder := self.folder_named(name):
            return Run(Path(os.path.abspath(folder)))
        raise UsageError(f"there is no run `{name}`, here or in {self.path}.")

    def folder_named(self, name: str) -> Path | None:
        """A folder of the project that only shares its name with a run or a result is skipped."""
        here, by_id = Path(name), self.path / name
        is_an_id = by_id.is_dir() or self.result_path(name).is_file()
        if here.is_dir() and (not is_an_id or holds_samples(here)):
            return here
        return by_id if by_id.is_dir() else None

    def runs(self) -> list[Run]:
        """Foreign ones included, by name."""
        return [Run(path) for path in sorted(self.path.glob("[!.]*/")) if any(sample_files(path))]

    def result_path(self, id_: str) -> Path:
        return self.path / f"{id_}.json"

    def result_paths(self) -> list[Path]:
        """A team may keep other JSON here too."""
        return sorted(self.path.glob("*.json"))


class _Experiment(Struct):
    finished: str
    evidence: Evidence | None


class _StoredResult(Struct):
    """As much of a stored replay or blame as a re-lock needs."""

    experiment: _Experiment


def stored_evidence(project: Project) -> list[Evidence]:
    """What replays and blames have measured, oldest first."""
    experiments = []
    for path in RunsFolder.of(project).result_paths():
        with suppress(BrokenDocument):
            experiments.append(read_document(path, _StoredResult).experiment)
    experiments.sort(key=lambda experiment: experiment.finished)
    return [experiment.evidence for experiment in experiments if experiment.evidence]
