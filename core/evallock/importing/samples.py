"""Another harness's samples: HumanEval's completions, or predictions for either SWE-bench."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from evallock.errors import EvallockError, UsageError
from evallock.importing.instances import is_instance, pull_request_id
from evallock.importing.records import Record, case_id_of, read_records, whole_characters
from evallock.importing.solutions import STUB_BODY, with_sample
from evallock.patches import MAX_REPLY_BYTES, unified_diff
from evallock.project import Case, Project
from evallock.text import plural, some_of


class CaseReply(NamedTuple):
    case: str
    reply: str
    model: str | None = None


class Samples(NamedTuple):
    replies: list[CaseReply]
    warnings: list[str]


class _Completion(Struct, frozen=True):
    task_id: str
    completion: str | None = None
    generation: str | None = None


class _Prediction(Struct, frozen=True):
    instance_id: str
    # An agent that gave up leaves null.
    model_patch: str | None
    model_name_or_path: str | None = None


class _MultiPrediction(Struct, frozen=True):
    org: str
    repo: str
    number: int
    fix_patch: str | None
    model_name_or_path: str | None = None


def read_samples(path: Path, project: Project) -> Samples:
    """In the file's order. A malformed record stops the file before any is graded."""
    records = read_records(path)
    if not records:
        raise EvallockError(f"{path} holds no samples.")
    if is_instance(records[0]):
        return _predictions(path, records, project)
    return Samples([_completion(record, project) for record in records], [])


def holds_predictions(path: Path) -> bool:
    """For a .json file, which may as well be a model's reply."""
    try:
        records = read_records(path)
    except EvallockError:
        return False
    return any({"model_patch", "fix_patch"} & x.keys.keys() and is_instance(x) for x in records)


def _predictions(path: Path, records: Sequence[Record], project: Project) -> Samples:
    """A file of predictions covers a whole benchmark, of which a project may have only a part."""
    # The benchmarks' tools differ in whether they keep an owner's capitals.
    known = {name.lower(): name for name in project.cases} | {name: name for name in project.cases}
    replies, unknown = [], []
    for each in map(_prediction, records):
        if case_id := known.get(each.case) or known.get(each.case.lower()):
            replies.append(each._replace(case=case_id))
        else:
            unknown.append(each.case)
    advice = "Run `evallock import` on their instances first."
    if not replies:
        raise UsageError(f"{path} is only about unknown cases: {some_of(unknown)}. {advice}")
    warnings = []
    if unknown:
        count = plural(len(unknown), "prediction")
        warnings.append(f"Left out {count} for unknown cases: {some_of(unknown)}.")
    return Samples(replies, warnings)


def _prediction(record: Record) -> CaseReply:
    if "test_patch" in record.keys and "model_patch" not in record.keys:
        raise EvallockError(f"{record.place} is an instance. Give it to `evallock import`.")
    if "org" in record.keys and "model_patch" not in record.keys:
        multi = record.read_as(_MultiPrediction)
        name = pull_request_id(multi.org, multi.repo, multi.number)
        given = _Prediction(name, multi.fix_patch, multi.model_name_or_path)
    else:
        given = record.read_as(_Prediction)
    patch, model = (
        whole_characters(x or "") for x in (given.model_patch, given.model_name_or_path)
    )
    return CaseReply(case_id_of(given.instance_id), patch, model or None)


def _completion(record: Record, project: Project) -> CaseReply:
    sample = record.read_as(_Completion)
    text = sample.generation if sample.completion is None else sample.completion
    if text is None:
        raise EvallockError(f"{record.place}: the sample has no `completion` or `generation`.")
    case_id = case_id_of(sample.task_id)
    if case_id not in project.cases:
        advice = "Run `evallock import` on its problem set first."
        raise UsageError(f"{record.place}: there is no case {case_id}. {advice}")
    return CaseReply(case_id, _reply(project, project.cases[case_id], whole_characters(text)))


def _reply(project: Project, case: Case, text: str) -> str:
    """For an imported problem, a diff that puts the code in. Any other text is the reply itself."""
    for path in case.local_sources:
        source = project.snapshot.text(path)
        if source.endswith(STUB_BODY) and len(text) <= MAX_REPLY_BYTES:
            solved = with_sample(source, text)
            return text if solved is None else unified_diff({path: source}, {path: solved})
    return text
