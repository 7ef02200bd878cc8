"""One run's scores, as people read them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from evallock.comparison.words import percent
from evallock.reports.outline import Block, Bullets, Paragraph, Table
from evallock.runs.costs import total
from evallock.runs.provenance import reported_models
from evallock.runs.records import Sample
from evallock.text import plural, some_of
from evallock.verdicts import Verdict

_COMMON_FAILURES = 3


def run_report(run_id: str, samples: Sequence[Sample]) -> Iterator[Block]:
    yield from run_details(samples)
    by_case = _labels_by_case(samples)
    score = fmean(labels[Verdict.PASS] / labels.total() for labels in by_case.values())
    size = f"{plural(len(by_case), 'case')}, {plural(len(samples), 'sample')}"
    yield Paragraph(f"{run_id} passes {percent(score)} ({size}).", "bold")


def run_details(samples: Sequence[Sample]) -> Iterator[Block]:
    """All but the overall score."""
    yield Table(
        ("case", "passed", "otherwise"),
        [
            (case, f"{labels[Verdict.PASS]}/{labels.total()}", _failures(labels))
            for case, labels in _labels_by_case(samples).items()
        ],
    )
    yield Bullets([*_common_failures(samples), *_dropped_edits(samples), *_provenance(samples)])


def _labels_by_case(samples: Sequence[Sample]) -> dict[str, Counter[Verdict]]:
    by_case: dict[str, Counter[Verdict]] = {}
    for sample in samples:
        by_case.setdefault(sample.case, Counter())[sample.label] += 1
    return by_case


def _failures(labels: Counter[Verdict]) -> str:
    return ", ".join(f"{n} {label}" for label, n in labels.most_common() if label != Verdict.PASS)


def _common_failures(samples: Sequence[Sample]) -> Iterator[str]:
    """Many failures with one message usually have one cure, in the prompt."""
    messages = Counter(sample.grade.message or sample.grade.visible.message for sample in samples)
    del messages[""]
    for message, count in messages.most_common(_COMMON_FAILURES):
        if count > 1:
            yield f"{count} samples failed with: {message}"


def _dropped_edits(samples: Sequence[Sample]) -> Iterator[str]:
    """A file that many replies edit may belong in a case's sources."""
    paths = Counter(path for sample in samples for path in sample.grade.dropped)
    if count := sum(bool(sample.grade.dropped) for sample in samples):
        yield (
            f"In {plural(count, 'sample')}, edits outside the case's sources were left out: "
            f"{some_of([path for path, _ in paths.most_common()])}"
        )


def _provenance(samples: Sequence[Sample]) -> Iterator[str]:
    if models := reported_models(samples):
        yield f"Reported model: {', '.join(models)}"
    sent = total(sample.input_tokens for sample in samples)
    received = total(sample.output_tokens for sample in samples)
    if sent is not None and received is not None:
        yield f"Tokens: {sent:,} in, {received:,} out"
    elif any(sample.input_tokens or sample.charges for sample in samples):
        yield "Tokens: unknown, since the server did not count those of every request"
    if retries := [sample.retries for sample in samples if sample.retries]:
        yield (
            f"Retries: {sum(retries):,}, for {len(retries)} of {plural(len(samples), 'sample')}. "
            "The tries that failed are not scored."
        )
