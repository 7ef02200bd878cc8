"""Comparing two runs on disk."""

from collections.abc import Collection

from msgspec import structs

from evallock.comparison.flip import Comparison, NothingToCompare, compare
from evallock.runs.logs import LoggedRun, log_warnings
from evallock.runs.provenance import have_same_replies, pair_warnings
from evallock.runs.scores import Scores
from evallock.runs.store import Run


def compare_runs(a: Run, b: Run, set_aside: Collection[str] = ()) -> Comparison:
    a_scores, b_scores = (require_graded(run, run.scores()) for run in (a, b))
    comparison = compare(
        a_scores, b_scores, set_aside=set_aside, same_replies=have_same_replies(a, b)
    )
    warnings = (*log_warnings(a, b), *pair_warnings(a, b), *comparison.warnings)
    return structs.replace(comparison, warnings=warnings)


def require_graded(run: Run, scores: Scores) -> Scores:
    if scores:
        return scores
    if isinstance(run, LoggedRun):
        why = "".join(f" It {warning}" for warning in run.part.warnings[:1])
        raise NothingToCompare(f"every sample of {run.id} ended in an error, or has no score.{why}")
    raise NothingToCompare(f"{run.folder} has no graded sample. A run holds <case>/<k>.json files.")
