"""evidence: what a stored replay or blame says of a drifted line."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec import structs

from evallock.lock.history import History
from evallock.project import Project
from evallock.project.findings import Finding
from evallock.project.snapshot import join
from evallock.runs.folder import RunsFolder

if TYPE_CHECKING:
    from evallock.editing.guilt import Blames, Guilt
    from evallock.experiments.edit_results import StoredEvidence


class Measurements:
    def __init__(self, history: History) -> None:
        self._history = history
        self._digests: dict[str, str | None] = {}
        self._stored: StoredEvidence | None = None
        self._blames: Blames | None = None

    def update(self, project: Project) -> None:
        # Going through the snapshot lets a watched tree notice a new result.
        runs, snapshot = project.settings.paths.runs, project.snapshot
        paths = [
            join(runs, name) for name in snapshot.listing(runs).files if name.endswith(".json")
        ]
        digests = {path: snapshot.digest(path) for path in paths}
        if digests != self._digests:
            from evallock.editing.guilt import Blames
            from evallock.experiments.edit_results import StoredEvidence
            from evallock.experiments.results import results_in

            self._digests, self._stored = digests, StoredEvidence(project)
            self._blames = Blames(results_in(RunsFolder.of(project)))

    def guilt(self, project: Project, path: str | None = None) -> "list[Guilt]":
        return self._blames.marks(project, self._history, path) if self._blames else []

    def beside(
        self, project: Project, findings: Iterable[Finding], path: str | None = None
    ) -> Iterator[Finding]:
        """Each guilty sentence, and a hint for other drift that was measured just as it stands."""
        stored, marks = self._stored, [mark.finding for mark in self.guilt(project, path)]
        yield from marks
        for found in findings:
            if stored is None or found.code != "drift" or any(holds(found, x) for x in marks):
                continue
            table, _, key = (found.input or "").partition(".")
            if found.hunk is not None:
                sentence = stored.for_hunk(project, found.input or found.path, found.hunk)
            else:
                sentence = stored.for_parameter(project, key) if table == "decode" else None
            if sentence is not None:
                yield structs.replace(
                    found, code="evidence", severity="hint", message=sentence, advice="", hunk=None
                )


def holds(drift: Finding, mark: Finding) -> bool:
    last = drift.span.end_line if drift.span else drift.line
    return drift.path == mark.path and drift.line <= mark.line <= last
