"""evidence: what a stored replay or blame says of a drifted line."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec import structs

from evallock.project import Project
from evallock.project.findings import Finding
from evallock.project.snapshot import join

if TYPE_CHECKING:
    from evallock.experiments.edit_results import StoredEvidence


class Measurements:
    def __init__(self) -> None:
        self._digests: dict[str, str | None] = {}
        self._stored: StoredEvidence | None = None

    def update(self, project: Project) -> None:
        # Going through the snapshot lets a watched tree notice a new result.
        runs, snapshot = project.settings.paths.runs, project.snapshot
        paths = [
            join(runs, name) for name in snapshot.listing(runs).files if name.endswith(".json")
        ]
        digests = {path: snapshot.digest(path) for path in paths}
        if digests != self._digests:
            from evallock.experiments.edit_results import StoredEvidence

            self._digests, self._stored = digests, StoredEvidence(project)

    def beside(self, project: Project, findings: Iterable[Finding]) -> Iterator[Finding]:
        """A hint for each drift that was measured just as it stands."""
        stored = self._stored
        for found in findings:
            if stored is None or found.code != "drift":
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
