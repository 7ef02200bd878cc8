"""What the hidden tests said. Runs never store it, so it takes grading the replies again."""

from collections.abc import Sequence

from evallock.errors import UsageError
from evallock.grading import Grader
from evallock.grading.batch import Submission, Ungraded, grade_in_order
from evallock.project import Project
from evallock.reports.html.columns import Column
from evallock.reports.html.details import OracleTexts, failure_text
from evallock.runs.records import Sample
from evallock.verdicts import Grade


def oracle_texts(project: Project, grader: Grader, columns: Sequence[Column]) -> OracleTexts:
    failed: dict[tuple[str, str], list[Sample]] = {}
    for sample in (sample for column in columns for sample in column.samples):
        if sample.grade.hidden.status == "fail":
            failed.setdefault((sample.case, sample.reply), []).append(sample)
    submissions = (
        Submission(case, reply, case, by_agent=samples[0].agent is not None)
        for (case, reply), samples in failed.items()
    )
    results = grade_in_order(grader, project, submissions)
    return {key: _text(failed[key], result) for key, result in zip(failed, results, strict=True)}


def _text(stored: Sequence[Sample], today: Grade | Ungraded) -> str:
    if isinstance(today, Ungraded):
        if isinstance(today.error, UsageError):
            return "The project no longer has this case, so the reply was not graded again."
        raise today.error
    text = failure_text(today.hidden)
    if all(
        (s.label, s.grade.hidden.reason) == (today.verdict, today.hidden.reason) for s in stored
    ):
        return text
    return (
        f"Today's grading differs from the stored one, and gives {today.verdict}.\n{text}".strip()
    )
