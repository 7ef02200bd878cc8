"""Who answered, and what a reader of the scores should know about it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from evallock.models.exchange import Reply
from evallock.runs.agent_warnings import agent_versions, agent_warnings
from evallock.runs.differences import differences
from evallock.runs.records import Drift, Sample
from evallock.runs.store import Run
from evallock.text import plural, some_of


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


def run_warnings(run: Run, name: str | None = None) -> list[str]:
    """What to say wherever a stored run is read."""
    name, status = name or run.id, run.status()
    warnings = [*unfinished_warning(run, name), *drift_warning(name, run.drift())]
    samples = list(run.samples()) if status else []
    warnings += [*quotation_warning(name, samples), *_retry_warning(name, run, samples)]
    if faults := run.fault_count():
        lost = run.cases_lost_to_errors()
        gap = f", and so no sample of {some_of(lost)}" if lost else ""
        warnings.append(f"{name} has {plural(faults, 'error')}{gap}. Errors count neither way.")
    if status and status.unanswered:
        warnings.append(
            f"{name} counts {plural(len(status.unanswered), 'case')} as failed, for having no line "
            f"in its file: {some_of(status.unanswered)}. `evallock grade --only-predicted` leaves "
            "such cases out."
        )
    if status and status.decided:
        warnings.append(
            f"{name} is one side of a replay that chose what to sample, and when to stop, by its "
            "results. Only that replay's own test allows for this."
        )
    return warnings


def unfinished_warning(run: Run, name: str) -> list[str]:
    advice = "Repeat its command with the same --id."
    if (status := run.status()) and status.decided is False:
        return [f"{name} is unfinished: its replay has not come to an end. {advice}"]
    if missing := run.missing():
        lack = f"{plural(missing.total(), 'sample')} of {some_of(sorted(missing))}"
        return [f"{name} is unfinished: it lacks {lack}. {advice}"]
    return []


def drift_warning(name: str, drift: Drift) -> list[str]:
    if not drift.names:
        return []
    return [f"{name} rests on inputs that had drifted from the lock: {some_of(drift.names)}."]


def quotation_warning(name: str, samples: Iterable[Sample]) -> list[str]:
    flagged = [(sample, sample.quotation) for sample in samples if sample.quotation]
    if not flagged:
        return []
    files = sorted({path for _, quotation in flagged for path in quotation.files})
    places = some_of([f"{sample.case}/{sample.repeat}" for sample, _ in flagged])
    return [
        f"THE MODEL MAY HAVE SEEN THE ANSWERS. In {plural(len(flagged), 'sample')} of {name} "
        f"({places}), the reply quotes an oracle or the reference's comments: {some_of(files)}. "
        "Reports withhold those lines, but the run has them."
    ]


def _retry_warning(name: str, run: Run, samples: Sequence[Sample]) -> list[str]:
    """A server's outage has nothing to do with the task. A program's failure may have."""
    retried = sum(bool(sample.retries) for sample in samples)
    if not (retried and (info := run.info()) and info.inputs.model.provider == "command"):
        return []
    return [
        f"The command of {name} failed and was tried again in {retried} of "
        f"{plural(len(samples), 'sample')}. If it fails on hard tasks, its score is too high."
    ]


def have_same_replies(a: Run, b: Run) -> bool:
    """Whether both runs are gradings of one set of replies."""
    a_status, b_status = a.status(), b.status()
    if a_status and b_status and a_status.replies_sha256:
        return a_status.replies_sha256 == b_status.replies_sha256
    a_info, b_info = a.info(), b.info()
    if not (a_info and b_info and (a_info.regraded_from or b_info.regraded_from)):
        return False
    own, other = ({(x.case, x.repeat): x.answer for x in run.samples()} for run in (a, b))
    shared = own.keys() & other.keys()
    return bool(shared) and all(own[slot] == other[slot] for slot in shared)


def pair_warnings(a: Run, b: Run) -> list[str]:
    """What else than the prompt could explain a difference between two runs."""
    warnings = [*run_warnings(a), *run_warnings(b)]
    a_info, b_info = a.info(), b.info()
    if a_info is None or b_info is None:
        return warnings
    changed = differences(a_info.inputs, b_info.inputs)
    others = [*changed.model, *changed.box, *changed.cases]
    a_models, b_models = reported_models(a.samples()), reported_models(b.samples())
    if set(a_models) != set(b_models):
        others.append(f"the reported model ({_quoted(a_models)} to {_quoted(b_models)})")
    a_agents, b_agents = agent_versions(a.samples()), agent_versions(b.samples())
    if a_agents and b_agents and a_agents != b_agents:
        others.append(f"the agent's version ({_quoted(a_agents)} to {_quoted(b_agents)})")
    if others:
        warnings.append(f"The runs differ in more than the prompt: {'; '.join(others)}.")
    return warnings


def _quoted(names: Sequence[str]) -> str:
    return " and ".join(f'"{name}"' for name in names) or "none"
