"""The stored result of a replay or a blame: `<runs>/<id>.json`, beside the runs that it made."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from evallock.comparison.flip import Comparison
from evallock.experiments.decisions.causes import Cause
from evallock.experiments.decisions.paired import Design, Paired
from evallock.lock.evidence import Evidence
from evallock.runs.documents import BrokenDocument, read_document
from evallock.runs.folder import RunsFolder
from evallock.runs.wording import PromptEdit
from evallock.text.hunks import Hunk


class ExperimentRecord(Struct, frozen=True, kw_only=True):
    """What was done. Runs are named by their folders, beside the result."""

    id: str
    # UTC, in ISO 8601.
    finished: str
    # The old prompt, in words: "the locked prompt", "the prompt at main".
    against: str
    design: Design
    # The old prompt's run, and the new one's. A blame with no edits has no B.
    run_a: str
    run_b: str | None
    edits: tuple[PromptEdit, ...]
    # The hash of each edited input as it was measured, by `PromptEdit.input`.
    measured: dict[str, str]
    # Why errors left too little data, if they did.
    shortfall: str | None
    # What a re-lock records: harm that this or an earlier experiment found, or else the result if
    # the whole change was measured.
    evidence: Evidence | None
    # The `[models]` table that B asked, where the sides differ in the model and not the prompt.
    model_b: str | None = None
    # The file and line of each edit. The first release has none.
    places: tuple[tuple[str, int], ...] = ()


class Replay(Paired, frozen=True, kw_only=True, tag_field="kind", tag="replay"):
    format_version: Literal[1] = 1
    same_prompt: bool
    experiment: ExperimentRecord


class Culprit(Struct, frozen=True, kw_only=True):
    """A sentence, or a whole edit where the search could not tell its sentences apart."""

    path: str
    line: int
    # The lines that hold it.
    hunk: Hunk
    # Its position in `ExperimentRecord.edits`, and those of the edits that it needs for its effect.
    edit: int
    together_with: tuple[int, ...]
    # Those that are shown to have moved. A small move of many cases shows in none.
    cases: tuple[str, ...]
    # The words as they stand now, which is empty for a deletion, and as they stood.
    text: str = ""
    was: str = ""
    # Culprits that have their effect only together share this. The first release has none.
    group: int | None = None

    def acts_with(self, other: "Culprit") -> bool:
        if self.group is None:
            return other.edit in self.together_with
        return other.group == self.group and other is not self


class Blame(Struct, frozen=True, kw_only=True, tag_field="kind", tag="blame"):
    """A step that was not made is None, and `notes` says why."""

    format_version: Literal[1] = 1
    causes: tuple[Cause, ...]
    culprits: tuple[Culprit, ...]
    box: Comparison | None
    model: Comparison | None
    prompt: Paired | None
    # What is on record as changed since the baseline, whether or not it moved the score.
    changes: dict[Cause, tuple[str, ...]]
    notes: tuple[str, ...]
    # Why some of the prompt's effect has no culprit.
    inconclusive: tuple[str, ...]
    search_requests: int
    warnings: tuple[str, ...]
    baseline: str
    run_regraded: str | None
    experiment: ExperimentRecord
    # Like `culprits`, for the sentences that raised the score.
    helpful: tuple[Culprit, ...] = ()


Result = Replay | Blame


def read_result(path: Path) -> Result:
    result: Result = read_document(path, Result)  # type: ignore[arg-type]
    return result


def results_in(runs_folder: RunsFolder) -> list[Result]:
    """Oldest first. Other JSON that a team keeps there is skipped."""
    results = []
    for path in runs_folder.result_paths():
        with suppress(BrokenDocument):
            results.append(read_result(path))
    return sorted(results, key=lambda result: result.experiment.finished)
