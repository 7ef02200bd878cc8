"""The real sampler: it sends requests, grades the replies, and keeps each arm in a folder."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, partial
from itertools import count
from pathlib import Path
from threading import Event

from filelock import FileLock, Timeout
from msgspec import Struct, structs

from evallock.errors import Cancelled, EvallockError
from evallock.experiments.decisions.draws import Arm, Draw, draws_of
from evallock.experiments.sampling.setup import Setup
from evallock.grading import CaseBundle, Grader, bundle_for
from evallock.host.storage import cache_folder
from evallock.models import open_provider
from evallock.models.client import CapReached, Client, RequestCap, Traffic
from evallock.models.exchange import Provider, Request
from evallock.runs.drift import drift_of_replies
from evallock.runs.provenance import quotation_warning, reply_warnings
from evallock.runs.quotations import Quotations
from evallock.runs.records import Answer, Drift, Inputs, Sample, Status
from evallock.runs.sample_queue import Order, Progress, SampleQueue
from evallock.runs.scores import Score, Scores
from evallock.runs.store import Run, Slot, checked_run_id
from evallock.text import encode, plural, sha256, some_of
from evallock.verdicts import Grade

# Arms that are runs in their own right. The others are kept out of sight, in TRIALS_FOLDER.
RUN_ARMS = {"": "", "a": "-a", "b": "-b", "regraded": "-regraded"}
TRIALS_FOLDER = ".trials"
# With a larger share of errors, what is left may no longer be a fair sample.
TOLERATED_ERRORS = 0.1


@dataclass(frozen=True)
class Controls:
    """`progress` is called on the caller's thread. `cancel` may be set from any."""

    traffic: Traffic = field(default_factory=Traffic)
    progress: Callable[[Progress], None] = lambda progress: None
    cancel: Event = field(default_factory=Event)


class Cost(Struct, frozen=True):
    """Requests that are certain, and the most that the results may add. Retries come on top."""

    requests: int
    most_extra: int = 0
    # Replies that an earlier try has paid for, and that are not in `requests`.
    stored: int = 0
    # Whether harm that shows early ends the job before `requests`.
    may_stop_early: bool = False

    @property
    def extra_clause(self) -> str:
        """What follows the count of requests in a sentence, if the results may add any."""
        clause = f", and up to {self.most_extra} more if results call for them"
        return " (fewer if harm shows early)" * self.may_stop_early + clause * bool(self.most_extra)


class ExperimentFolders:
    """Where the arms of one experiment go in the runs folder."""

    def __init__(self, setup: Setup, id_: str) -> None:
        self.setup, self.id = setup, checked_run_id(id_)

    @classmethod
    def choose(
        cls,
        setup: Setup,
        kind: str,
        options: object,
        finished: Callable[["ExperimentFolders"], bool],
    ) -> "ExperimentFolders":
        """The same command on the same day gets the same name, and so resumes, until it ends."""
        digest = sha256(encode(f"{setup.digest} {options!r}"))
        stem = f"{kind}-{datetime.now(UTC):%Y%m%d}-{digest[:6]}"
        candidates = (cls(setup, stem if n == 1 else f"{stem}-{n}") for n in count(1))
        return next(folders for folders in candidates if not finished(folders))

    @property
    def result_path(self) -> Path:
        return self.setup.runs_folder.result_path(self.id)

    def folder(self, arm: Arm) -> Path:
        if arm.name in RUN_ARMS:
            return self.setup.runs_folder.path / f"{self.id}{RUN_ARMS[arm.name]}"
        # These have no record of their inputs, so their names keep other inputs' samples out.
        setup = self.setup.for_model(arm.model)
        digest = sha256(encode(f"{setup.digest} {setup.name_of(arm.edits)}"))
        return self.setup.runs_folder.path / TRIALS_FOLDER / self.id / f"{arm.name}-{digest[:8]}"

    def inputs(self, arm: Arm) -> Inputs:
        return self.setup.for_model(arm.model).inputs(arm.edits)

    def drift(self, arm: Arm) -> Drift:
        """A changed prompt is the very subject of a replay or a blame, so there it is no drift."""
        today = self.setup.for_model(arm.model).drift
        return (Drift() if arm.name else today.prompt) | today.model | today.grading

    def slots(self, draws: Sequence[Draw]) -> list[Slot]:
        by_arm = {arm: self.folder(arm) for arm in {draw.arm for draw in draws}}
        return [Slot(by_arm[draw.arm], draw.case, draw.repeat) for draw in draws]

    def check_inputs(self, arms: Sequence[Arm]) -> None:
        """Raises if an arm holds samples of other inputs."""
        for arm in arms:
            Run(self.folder(arm)).resumes(self.inputs(arm))

    def cost(self, arms: Sequence[Arm], repeats: int, most_extra: int = 0) -> Cost:
        self.check_inputs(arms)
        slots = self.slots(draws_of(arms, self.setup.cases, repeats))
        stored = sum(slot.paid_for for slot in slots)
        return Cost(len(slots) - stored, most_extra, stored)


@dataclass(frozen=True)
class SamplingPlan:
    """A job that is ready to start, and has sent nothing yet."""

    folders: ExperimentFolders
    cost: Cost
    # What the user should know before paying.
    warnings: tuple[str, ...] = field(default=(), kw_only=True)
    # Who gets an equal share of the requests: the job's own model (None), or `[models]` tables.
    models: tuple[str | None, ...] = field(default=(None,), kw_only=True)


class ModelSampler:
    def __init__(
        self, folders: ExperimentFolders, queue: SampleQueue, baseline: Run | None
    ) -> None:
        self._queue = queue
        self.renders, self.forecast = folders.setup.renders, queue.forecast
        self.exhausted = False
        self._may_run_out = False
        self._begun: dict[Arm, Status] = {}
        self._folders, self._setup, self._baseline = folders, folders.setup, baseline

    def sample(self, draws: Sequence[Draw]) -> Mapping[Draw, Score]:
        for arm in {draw.arm for draw in draws if draw.arm.name in RUN_ARMS} - {*self._begun}:
            self._begin(arm, Counter(draw.case for draw in draws if draw.arm == arm))
        slots = dict(zip(draws, self._folders.slots(draws), strict=True))
        try:
            self._queue.fill([self._order(draw, slot) for draw, slot in slots.items()])
        except CapReached:
            if not self._may_run_out:
                raise
            self.exhausted = True
        samples = self._queue.samples
        return {d: Score.of(samples[slot].label) for d, slot in slots.items() if slot in samples}

    @contextmanager
    def until_decided(self) -> Iterator[None]:
        """For a test that is valid wherever it stops: the cap on requests is then no error."""
        self._may_run_out = True
        yield
        self._may_run_out = False
        for arm, status in self._begun.items():
            ended = structs.replace(status, decided=not self.exhausted)
            Run(self._folders.folder(arm)).set_status(ended)

    def _begin(self, arm: Arm, planned: Counter[str]) -> None:
        run, drift = Run(self._folders.folder(arm)), self._folders.drift(arm)
        run.begin(self._folders.inputs(arm))
        self._begun[arm] = status = (
            Status(decided=False, drift=drift)
            if self._may_run_out
            else Status(planned=dict(sorted(planned.items())), drift=drift)
        )
        run.set_status(status)

    def _order(self, draw: Draw, slot: Slot) -> Order:
        request = self._setup.for_model(draw.arm.model).request(draw.arm.edits, draw.case)
        return Order(slot, request, draw.arm.model)

    def regrade(self, name: str, cases: Sequence[str]) -> Scores:
        info = self._baseline.info() if self._baseline and cases else None
        if self._baseline is None or info is None:
            return {}
        folder, wanted = self._folders.folder(Arm(name)), set(cases)
        answers = [answer for answer in self._baseline.answers() if answer.case in wanted]
        if name in RUN_ARMS:
            Run(folder).begin(info.inputs.graded_by(self._setup.inputs()), self._baseline.id)
            planned = Counter(answer.case for answer in answers) + self._baseline.missing()
            drift = drift_of_replies(self._baseline) | self._setup.drift.grading
            status = Status(planned={case: planned[case] for case in cases}, drift=drift)
            Run(folder).set_status(status)
        orders = [Order(Slot(folder, answer.case, answer.repeat), answer) for answer in answers]
        self._queue.fill(orders)
        scores: dict[str, dict[str, Score]] = {}
        for slot in (order.slot for order in orders):
            if sample := self._queue.samples.get(slot):
                scores.setdefault(slot.case, {})[str(slot.repeat)] = Score.of(sample.label)
        return scores

    def ask(self, arm: Arm, case: str, repeat: int, request: Request) -> Sample | None:
        """Send a request that no version of the prompt makes. None if it ends in an error."""
        slot = Slot(self._folders.folder(arm), case, repeat)
        self._queue.fill([Order(slot, request)])
        return self._queue.samples.get(slot)

    def samples(self, *arms: Arm) -> list[Sample]:
        wanted, samples = set(map(self._folders.folder, arms)), self._queue.samples
        return [samples[slot] for slot in sorted(samples) if slot.run in wanted]

    def warnings(self, *arms: Arm) -> list[str]:
        """About the replies of these arms, and the errors of all."""
        lock = self._setup.project.lock
        warnings = []
        for model in dict.fromkeys(arm.model for arm in arms):
            # The lock knows what `[model]` reports, and nothing of the others.
            is_locked = self._setup.for_model(model).model_table is None
            replies = self.samples(*(arm for arm in arms if arm.model == model))
            warnings += reply_warnings(
                replies, lock.model_id_reported if lock and is_locked else None
            )
        for arm in arms:
            warnings += quotation_warning(self._folders.folder(arm).name, self.samples(arm))
        if faults := self._queue.faults:
            cases = sorted({slot.case for slot in faults})
            warnings.append(
                f"{plural(len(faults), 'error')} in {some_of(cases)} left no sample. Errors "
                f"count neither way. Try those again with --id {self._folders.id}."
            )
        return warnings

    def shortfall(self, *arms: Arm) -> str | None:
        """Why errors have left these arms too little data, if they have."""
        set_aside = self._setup.project.settings.gate.set_aside
        for folder in map(self._folders.folder, arms):
            graded = Counter(slot.case for slot in self._queue.samples if slot.run == folder)
            failed = Counter(
                slot.case
                for slot in self._queue.faults
                if slot.run == folder and (slot.case not in set_aside or not graded)
            )
            if bare := sorted(failed.keys() - graded.keys()):
                return f"Errors left no sample of {some_of(bare)} in {folder.name}."
            total = failed.total() + graded.total()
            if failed.total() > TOLERATED_ERRORS * total:
                return f"Errors took {failed.total()} of the {total} samples of {folder.name}."
        return None

    def shortfall_error(self, shortfall: str) -> EvallockError:
        """The error to end with. It may quote an oracle, so it is shown and never stored."""
        samples, faults = self._queue.samples, self._queue.faults
        commonest = Counter(fault.message for fault in faults.values()).most_common(1)
        opening = shortfall[0].lower() + shortfall[1:]
        lines = [opening, *(message for message, _ in commonest)]
        unanswered = {x.case for x, fault in faults.items() if fault.stage == "sampling"}
        old_replies = self._folders.folder(Arm("regraded"))
        answered = {slot.case for slot in samples if slot.run != old_replies}
        if answered and unanswered - answered:
            lines.append("To go on without a case that gets no reply, add it to [gate.set_aside].")
        return EvallockError("\n".join(lines))


@contextmanager
def open_sampler(
    folders: ExperimentFolders, grader: Grader, controls: Controls, baseline: Run | None = None
) -> Iterator[ModelSampler]:
    """The provider is opened by the first request, so regrading needs no key."""
    setup, project = folders.setup, folders.setup.project

    @cache
    def bundle_of(case: str, by_agent: bool) -> CaseBundle:
        return bundle_for(project, project.case(case), by_agent=by_agent)

    def grade(answer: Answer) -> Future[Grade]:
        bundle = bundle_of(answer.case, answer.agent is not None)
        return grader.submit(bundle, answer.reply, name=f"{answer.case}/{answer.repeat}")

    @cache
    def client_for(model: str | None) -> Client:
        connect = partial(_open_provider, setup.for_model(model), controls.traffic)
        return clients.enter_context(closing(Client(connect, controls.traffic, cap)))

    cap = RequestCap(controls.traffic.max_requests)
    with _claimed(folders), ExitStack() as clients:
        sample_of = Quotations(project).sample_of
        queue = SampleQueue(client_for, grade, controls.progress, controls.cancel, sample_of)
        try:
            yield ModelSampler(folders, queue, baseline)
        except (KeyboardInterrupt, Cancelled):
            grader.cancel()
            raise


def _open_provider(setup: Setup, traffic: Traffic) -> Provider:
    if setup.model.provider != "agent":
        return open_provider(setup.model, setup.project.root, traffic.timeout)
    from evallock.agents.provider import Agent

    reworded = {edit.path for edit in setup.edits if edit.parameter is None}
    agent = Agent(setup.model, setup.project_as_shown, traffic, reworded)
    agent.require_buildable(setup.cases)
    return agent


@contextmanager
def _claimed(folders: ExperimentFolders) -> Iterator[None]:
    # The lock file stays out of the runs folder, which gets committed.
    name = sha256(encode(str(folders.result_path.resolve())))
    try:
        claim = FileLock(cache_folder() / "experiments" / f"{name}.lock").acquire(blocking=False)
    except Timeout as error:
        raise EvallockError(
            f"another evallock is working on {folders.id}. Wait for it, or choose another --id."
        ) from error
    with claim:
        yield
