"""Who answered, and what a reader of the scores should know about it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from evallock.models.exchange import Reply
from evallock.runs.agent_warnings import agent_warnings
from evallock.runs.differences import differences
from evallock.runs.store import Run
from evallock.text import plural


def reported_models(replies: Iterable[Reply]) -> list[str]:
    """The provider's own strings, the commonest first."""
    counts = Counter(reply.model_id_reported for reply in replies)
    return [name for name, _ in counts.most_common() if name]


def reply_warnings(replies: Sequence[Reply], locked_model: str | None) -> list[str]:
    warnings = []
    models = reported_models(replies)
    if len(models) > 1:
        warnings.append(f"THE MODEL CHANGED DURING THE RUN. It reported {_quoted(models)}.")
    if locked_model and (others := [name for name in models if name != locked_model]):
        warnings.append(
            f"THE MODEL IS NOT THE LOCKED ONE. It reported {_quoted(others)}, and the lock has "
            f'"{locked_model}". `evallock blame` measures what that does to the score.'
        )
    if truncated := sum(reply.truncated for reply in replies):
        warnings.append(
            f"The token limit truncated {truncated} of {len(replies)} replies, which were graded "
            "as they are. Raise the limit under [decode]."
        )
    return [*warnings, *agent_warnings(replies)]


def pair_warnings(a: Run, b: Run) -> list[str]:
    """What else than the prompt could explain a difference between two runs."""
    warnings = [
        f"{run.id} has {plural(faults, 'error')}, which count neither way."
        for run in (a, b)
        if (faults := run.fault_count())
    ]
    a_info, b_info = a.info(), b.info()
    if a_info is None or b_info is None:
        return warnings
    changed = differences(a_info.inputs, b_info.inputs)
    others = [*changed.model, *changed.box, *changed.cases]
    a_models, b_models = reported_models(a.samples()), reported_models(b.samples())
    if set(a_models) != set(b_models):
        others.append(f"the reported model ({_quoted(a_models)} to {_quoted(b_models)})")
    if others:
        warnings.append(f"The runs differ in more than the prompt: {'; '.join(others)}.")
    return warnings


def _quoted(names: Sequence[str]) -> str:
    return " and ".join(f'"{name}"' for name in names) or "none"
