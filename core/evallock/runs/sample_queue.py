"""Sampling and grading, overlapped. What is on disk already is neither asked nor graded again."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import NamedTuple

from msgspec import Struct, structs

from evallock.errors import Cancelled, EvallockError, MachineFault
from evallock.models.client import Client
from evallock.models.exchange import ProviderFault, Request, Unusable
from evallock.runs.failures import Failures
from evallock.runs.records import Answer, Fault, Sample
from evallock.runs.store import Slot
from evallock.text import encode, sha256
from evallock.verdicts import Grade

_CANCEL_POLL_SECONDS = 0.1


class Order(NamedTuple):
    slot: Slot
    # A request to send, or a reply from another run to grade again.
    source: Request | Answer
    # Whom to send it to: the name of a `[models]` table, or None for the job's own model.
    model: str | None = None


class Progress(Struct, frozen=True):
    """`total` grows when an experiment decides on more samples. `done` includes `errors`."""

    done: int = 0
    total: int = 0
    errors: int = 0
    # What the samples so far show, where an experiment may look.
    note: str = ""


class SampleQueue:
    """Only the calling thread stores a grade, so a test that Ctrl-C killed is never scored."""

    def __init__(
        self,
        client_for: Callable[[str | None], Client],
        grade: Callable[[Answer], Future[Grade]],
        report: Callable[[Progress], None],
        cancel: Event,
        sample_of: Callable[[Answer, Grade], Sample] = Sample.of,
    ) -> None:
        self.samples: dict[Slot, Sample] = {}
        self.faults: dict[Slot, Fault] = {}
        self._client_for, self._sample_of = client_for, sample_of
        self._grade, self._report, self._cancel = grade, report, cancel
        self._total = self._expected = 0
        self._note = ""
        self._unasked: deque[tuple[Slot, Request, Client]] = deque()
        self._asking = self._grading = 0
        self._failures: defaultdict[Client, Failures] = defaultdict(Failures)
        # Other threads leave work here for the calling thread.
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._stop = Event()
        self._halted_by: EvallockError | None = None

    def fill(self, orders: Sequence[Order]) -> None:
        """Return when each slot is in `samples` or `faults`, or raise when none can be."""
        self._total += len(orders)
        try:
            for order in orders:
                self._check_cancel()
                self._admit(*order)
            while self._advance():
                self._check_cancel()
        except BaseException:
            self._stop.set()
            raise
        if self._halted_by:
            raise self._halted_by

    def forecast(self, total: int, note: str) -> None:
        """Report this note from now on, and no smaller total."""
        self._expected, self._note = total, note
        self._report_progress()

    def _report_progress(self) -> None:
        errors, total = len(self.faults), max(self._total, self._expected)
        self._report(Progress(len(self.samples) + errors, total, errors, self._note))

    def _admit(self, slot: Slot, source: Request | Answer, model: str | None) -> None:
        if isinstance(source, Request):
            self._failures[self._client_for(model)].expect(slot)
        if sample := slot.sample():
            self.samples[slot] = sample
        elif isinstance(source, Answer):
            self._start_grading(slot, source)
        elif answer := slot.waiting_answer():
            self._start_grading(slot, answer)
        else:
            self._unasked.append((slot, source, self._client_for(model)))

    def _advance(self) -> bool:
        concurrency = self._client_for(None).traffic.concurrency
        while self._unasked and self._asking < concurrency and not self._halted_by:
            slot, request, client = self._take_unasked()
            if error := self._failures[client].hopeless(slot):
                message = f"Not sent, because this request keeps failing: {error}"
                self._record(slot, Fault(stage="sampling", message=message))
            else:
                self._start_asking(slot, request, client)
        self._report_progress()
        if not self._asking and not self._grading:
            return False
        while True:
            try:
                handle = self._inbox.get(timeout=_CANCEL_POLL_SECONDS)
            except Empty:
                self._check_cancel()
            else:
                self._check_cancel()
                handle()
                return True

    def _take_unasked(self) -> tuple[Slot, Request, Client]:
        """The next in order, or after some failures the one that best tests their cause."""
        chosen = self._unasked[0]
        if (failures := self._failures[chosen[2]]).call_for_another_case:
            same_model = (each for each in self._unasked if each[2] is chosen[2])
            chosen = min(same_model, key=lambda each: failures.doubt(each[0]))
        self._unasked.remove(chosen)
        return chosen

    def _check_cancel(self) -> None:
        if self._cancel.is_set():
            raise Cancelled("stopped.")

    def _start_asking(self, slot: Slot, request: Request, client: Client) -> None:
        def ask() -> Answer:
            reply = client.ask(request, self._stop)
            answer = Answer(
                **structs.asdict(reply),
                case=slot.case,
                repeat=slot.repeat,
                prompt_sha256=sha256(encode(request.text)),
            )
            slot.save_answer(answer)
            return answer

        self._asking += 1
        _in_background(ask).add_done_callback(
            lambda asked: self._inbox.put(partial(self._on_answer, slot, client, asked))
        )

    def _on_answer(self, slot: Slot, client: Client, asked: Future[Answer]) -> None:
        self._asking -= 1
        try:
            answer = asked.result()
        except Cancelled:
            return
        except Unusable as error:
            self._halt(error)
        except ProviderFault as error:
            self._record(slot, Fault(stage="sampling", message=str(error)))
            self._failures[client].note_failure(slot, str(error))
            if self._failures[client].are_general:
                self._halt(Unusable(f"the provider keeps failing: {error}"))
        else:
            self._failures[client].note_reply(slot)
            self._start_grading(slot, answer)

    def _start_grading(self, slot: Slot, answer: Answer) -> None:
        self._grading += 1
        self._grade(answer).add_done_callback(
            lambda graded: self._inbox.put(partial(self._on_grade, slot, answer, graded))
        )

    def _on_grade(self, slot: Slot, answer: Answer, graded: Future[Grade]) -> None:
        self._grading -= 1
        try:
            sample = self._sample_of(answer, graded.result())
        except Cancelled:
            raise
        except EvallockError as error:
            # A compiler's complaint about a broken case may quote the oracle.
            message = "Could not grade the stored reply. Resuming the run says why."
            self._record(slot, Fault(stage="grading", message=message), detail=str(error))
            if isinstance(error, MachineFault):
                self._halt(error)
        else:
            slot.save_sample(sample)
            self.samples[slot] = sample

    def _record(self, slot: Slot, fault: Fault, detail: str | None = None) -> None:
        slot.save_fault(fault)
        self.faults[slot] = structs.replace(fault, message=detail or fault.message)

    def _halt(self, error: EvallockError) -> None:
        """Ask no more, but keep and grade what is on its way."""
        self._halted_by = self._halted_by or error
        self._stop.set()


def _in_background(ask: Callable[[], Answer]) -> Future[Answer]:
    """Unlike an executor's thread, a daemon does not hold up exit for a stalled request."""
    future: Future[Answer] = Future()

    def work() -> None:
        try:
            future.set_result(ask())
        except Exception as error:  # noqa: BLE001 (raised again by `result`)
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    return future
