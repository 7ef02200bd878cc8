"""evallock grade SAMPLES.jsonl: grades another harness's samples, and stores them as a run."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from evallock.console.output import explain
from evallock.errors import UsageError
from evallock.grading.batch import Submission, Ungraded
from evallock.importing.records import case_id_of
from evallock.importing.samples import read_samples
from evallock.project import Project
from evallock.runs.folder import RunsFolder
from evallock.runs.records import Answer, Fault, Sample
from evallock.runs.store import Slot, checked_run_id
from evallock.verdicts import Grade


class SamplesRun:
    """The samples of one file, or only those of `case_id`, and the run that they go into."""

    def __init__(
        self, project: Project, path: Path, run_id: str | None, case_id: str | None
    ) -> None:
        self._folder = _free_folder(RunsFolder.of(project).path, path, run_id)
        self._slots: list[Slot] = []
        self.submissions: list[Submission] = []
        repeats: Counter[str] = Counter()
        for case, reply in read_samples(path, project):
            if case_id in (None, case):
                repeats[case] += 1
                self._slots.append(Slot(self._folder, case, repeats[case]))
                self.submissions.append(Submission(f"{case}/{repeats[case]}", reply, case))
        if not self.submissions:
            raise UsageError(f"{path} has no sample for {case_id}.")

    def stored(self, results: Iterable[Grade | Ungraded]) -> Iterator[Grade | Ungraded]:
        for slot, submission, result in zip(self._slots, self.submissions, results, strict=True):
            # The prompt was another harness's, so its hash is unknown.
            answer = Answer(
                reply=submission.reply, case=slot.case, repeat=slot.repeat, prompt_sha256=""
            )
            if isinstance(result, Grade):
                slot.save_sample(Sample.of(answer, result))
            else:
                # The error itself may quote the oracle.
                slot.save_fault(Fault(stage="grading", message="Could not grade the sample."))
            yield result

    def announce(self) -> None:
        explain(f"Wrote the run {os.path.relpath(self._folder)}.")


def _free_folder(runs: Path, samples: Path, run_id: str | None) -> Path:
    """Samples never join those of another run."""
    if run_id is None:
        stem = case_id_of(re.sub(r"\.jsonl(\.gz)?$", "", samples.name, flags=re.I))[:190] or "run"
        folders = (runs / (stem if n == 1 else f"{stem}-{n}") for n in count(1))
        return next(folder for folder in folders if not folder.exists())
    if (runs / checked_run_id(run_id)).exists():
        raise UsageError(f"the run {run_id} exists already. Choose another --id.")
    return runs / run_id
