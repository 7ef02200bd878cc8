"""Another harness's samples, graded and stored as a run."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import structs

from evallock.errors import EvallockError, UsageError
from evallock.experiments.sampling.setup import case_inputs
from evallock.grading import Grader
from evallock.grading.batch import Submission, Ungraded, grade_in_order
from evallock.host.compilers import banner
from evallock.importing.records import case_id_of
from evallock.importing.samples import read_samples
from evallock.project import Project
from evallock.runs.drift import drift_today
from evallock.runs.folder import RunsFolder
from evallock.runs.provenance import run_warnings
from evallock.runs.quotations import Quotations
from evallock.runs.records import Answer, Fault, Sample, Status
from evallock.runs.store import Run, Slot, checked_run_id
from evallock.text import encode, sha256
from evallock.verdicts import GRADER_VERSION, Grade, Verdict


class HandedIn(NamedTuple):
    """Another harness's replies."""

    # What a run of them is called by default.
    name: str
    answers: list[Answer]
    # Empty ones, for the cases that it left out.
    unanswered: list[Answer]
    strict: bool
    warnings: list[str]
    # The samples that a run which is graded again never came to.
    lacking: Counter[str] = Counter()  # noqa: RUF012 - Never changed.


def samples_of_file(
    project: Project, path: Path, case_id: str | None, *, strict: bool, only_predicted: bool
) -> HandedIn:
    """A case that the file has no line for fails, or a harness could gain by leaving it out."""
    answers: list[Answer] = []
    repeats: Counter[str] = Counter()
    replies, warnings = read_samples(path, project)
    for case, reply, model in replies:
        if case_id in (None, case):
            repeats[case] += 1
            # The prompt was another harness's, so its hash is unknown.
            answer = Answer(reply=reply, case=case, repeat=repeats[case], prompt_sha256="")
            answers.append(structs.replace(answer, model_id_reported=model))
    if not answers:
        raise UsageError(f"{path} has no sample for {case_id}.")
    is_narrowed = only_predicted or case_id is not None
    unanswered = [
        Answer(reply="", case=case, repeat=repeat, prompt_sha256="")
        for case in ([] if is_narrowed else sorted(project.cases.keys() - repeats.keys()))
        # As many as the others have, so that pass@k still has its samples.
        for repeat in range(1, min(repeats.values()) + 1)
    ]
    name = case_id_of(re.sub(r"\.jsonl?(\.gz)?$", "", path.name, flags=re.I))[:190] or "run"
    return HandedIn(name, answers, unanswered, strict, warnings if case_id is None else [])


def samples_of_run(run: Run, cases: Collection[str]) -> HandedIn | None:
    """Those of these cases, to grade again. None if the run was not made from a file."""
    status = run.status()
    if status is None or status.replies_sha256 is None:
        return None
    stored = sorted((x for x in run.answers() if x.case in cases), key=lambda x: (x.case, x.repeat))
    if not stored:
        raise EvallockError(f"{run.id} has no reply to any of these cases.")
    planned = Counter({case: count for case, count in status.planned.items() if case in cases})
    return HandedIn(
        name=f"{run.id[:180]}-regraded",
        answers=[answer for answer in stored if answer.case not in status.unanswered],
        unanswered=[answer for answer in stored if answer.case in status.unanswered],
        strict=status.strict,
        warnings=[],
        lacking=planned - Counter(answer.case for answer in stored),
    )


class SamplesRun:
    """The run that another harness's replies go into."""

    def __init__(self, project: Project, handed_in: HandedIn, run_id: str | None) -> None:
        self._project, self._quotations = project, Quotations(project)
        _, self._answers, self._unanswered, self._strict, self._warnings, _ = handed_in
        self._status = _status_for(project, handed_in)
        self.run = _run_for(RunsFolder.of(project), handed_in.name, run_id, self._status)

    def __len__(self) -> int:
        return len(self._answers) + len(self._unanswered)

    def already_graded(self) -> int:
        return sum(slot.graded for slot in self._slots())

    def warnings(self) -> list[str]:
        return [*self._warnings, *run_warnings(self.run)]

    def graded(self, grader: Grader) -> Iterator[Grade | Ungraded]:
        """The result of every sample, in order. Those of an earlier try are not graded again."""
        slots = self._slots()
        earlier = [slot.sample() for slot in slots]
        self.run.set_status(self._status)
        submissions = (
            Submission(f"{answer.case}/{answer.repeat}", answer.reply, answer.case)
            for answer, sample in zip(self._answers, earlier, strict=True)
            if sample is None
        )
        results = grade_in_order(grader, self._project, submissions, strict=self._strict)
        for slot, answer, sample in zip(slots, self._answers, earlier, strict=True):
            yield _stored_grade(sample) if sample else self._store(slot, answer, next(results))
        for answer in self._unanswered:
            is_repository = self._project.cases[answer.case].repository is not None
            grade = Grade(
                patch=f"{answer.case}/{answer.repeat}",
                case=answer.case,
                verdict=Verdict.UNFIXED if is_repository else Verdict.BAD_PATCH,
                message="the file has no line for this case",
            )
            Slot(self.run.folder, answer.case, answer.repeat).save_sample(Sample.of(answer, grade))
            yield grade

    def _store(self, slot: Slot, answer: Answer, result: Grade | Ungraded) -> Grade | Ungraded:
        if isinstance(result, Grade):
            slot.save_sample(self._quotations.sample_of(answer, result))
        else:
            # The error itself may quote the oracle.
            slot.save_fault(Fault(stage="grading", message="Could not grade the sample."))
        return result

    def _slots(self) -> list[Slot]:
        return [Slot(self.run.folder, answer.case, answer.repeat) for answer in self._answers]


def _stored_grade(sample: Sample) -> Grade:
    """A run does not keep what a hidden test said."""
    if sample.grade.hidden.status != "fail":
        return sample.grade
    hidden = structs.replace(sample.grade.hidden, message="(graded before the run was resumed)")
    return structs.replace(sample.grade, hidden=hidden)


def _status_for(project: Project, handed_in: HandedIn) -> Status:
    _, answers, unanswered, strict, _, lacking = handed_in

    def digest(value: object) -> str:
        return sha256(encode(json.dumps(msgspec.to_builtins(value), sort_keys=True)))

    planned, settings = Counter(answer.case for answer in (*answers, *unanswered)), project.settings
    cases = sorted(planned.keys() & project.cases.keys())
    compiler = banner(settings.toolchain.cc, project.root)
    box = [settings.toolchain, settings.limits, compiler, GRADER_VERSION, strict]
    return Status(
        planned=dict(planned + lacking),
        strict=strict,
        unanswered=tuple(dict.fromkeys(answer.case for answer in unanswered)),
        drift=drift_today(project, cases, compiler).grading,
        replies_sha256=digest([(answer.case, answer.reply) for answer in answers]),
        grading_sha256=digest([*box, *(case_inputs(project, case) for case in cases)]),
    )


def _run_for(runs: RunsFolder, stem: str, run_id: str | None, status: Status) -> Run:
    """A new run, or the one that this very job left unfinished."""
    if run_id is None:
        candidates = (runs.run(stem if n == 1 else f"{stem}-{n}") for n in count(1))
        return next(run for run in candidates if not _obstacle(run, status))
    run = runs.run(checked_run_id(run_id))
    if obstacle := _obstacle(run, status):
        raise UsageError(f"the run {run_id} exists already{obstacle}. Choose another --id.")
    return run


def _obstacle(run: Run, status: Status) -> str | None:
    if not run.folder.exists():
        return None
    earlier = run.status()
    if earlier is None or earlier.replies_sha256 != status.replies_sha256:
        return ", with other samples"
    if not run.missing() and not run.fault_count():
        return ", and is finished"
    if earlier.grading_sha256 != status.grading_sha256:
        return ", and its cases, toolchain, limits, --strict or --only-predicted were not the same"
    return None
