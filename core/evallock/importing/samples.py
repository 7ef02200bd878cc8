"""A file of samples, as the harnesses of HumanEval-X and HumanEvalPack write it."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from evallock.errors import EvallockError, UsageError
from evallock.importing.records import case_id_of, read_records
from evallock.importing.solutions import STUB_BODY, with_sample
from evallock.patches import MAX_REPLY_BYTES, unified_diff
from evallock.project import Case, Project
from evallock.text import decode


class CaseReply(NamedTuple):
    case: str
    reply: str


class _Sample(msgspec.Struct, frozen=True):
    task_id: str
    completion: str | None = None
    generation: str | None = None


def read_samples(path: Path, project: Project) -> list[CaseReply]:
    """In the file's order. Nothing is returned unless every line can be graded."""
    replies = []
    for place, sample in read_records(path, _Sample):
        text = sample.generation if sample.completion is None else sample.completion
        if text is None:
            raise EvallockError(f"{place}: the sample has no `completion` or `generation`.")
        case_id = case_id_of(sample.task_id)
        if case_id not in project.cases:
            advice = "Run `evallock import` on its problem set first."
            raise UsageError(f"{place}: there is no case {case_id}. {advice}")
        # JSON can spell half of a surrogate pair, which no file can hold.
        text = decode(text.encode(errors="replace"))
        replies.append(CaseReply(case_id, _reply(project, project.cases[case_id], text)))
    if not replies:
        raise EvallockError(f"{path} holds no samples.")
    return replies


def _reply(project: Project, case: Case, text: str) -> str:
    """For an imported problem, a diff that puts the code in. Any other text is the reply itself."""
    for path in case.sources:
        source = project.snapshot.text(path)
        if source.endswith(STUB_BODY) and len(text) <= MAX_REPLY_BYTES:
            solved = with_sample(source, text)
            return text if solved is None else unified_diff({path: source}, {path: solved})
    return text
