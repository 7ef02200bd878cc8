"""Strengthening many cases with one grader, with progress and a way to stop."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from threading import Event

from msgspec import Struct, structs

from evallock.errors import Cancelled, EvallockError
from evallock.grading import Grader
from evallock.models.exchange import Unusable
from evallock.project import Case, Project
from evallock.runs.store import Run
from evallock.strengthen import store
from evallock.strengthen.one_case import CaseMaterial, CaseStrengthener
from evallock.strengthen.oracle import open_oracle
from evallock.strengthen.proposals import CaseProposal
from evallock.strengthen.replies import replies_by_case
from evallock.strengthen.suggestions import Adviser

_CANCEL_POLL_SECONDS = 0.1
MUTANTS_OF_A_FILE, MUTANTS_OF_A_REPOSITORY = 60, 20


class StrengthenOptions(Struct, frozen=True, kw_only=True):
    runs: tuple[Run, ...] = ()
    model: str | None = None
    # The most to try for each case. The default depends on the kind of case.
    mutants: int | None = None


def strengthen_cases(
    project: Project,
    case_ids: Sequence[str],
    grader: Grader,
    options: StrengthenOptions = StrengthenOptions(),  # noqa: B008 - Frozen.
    *,
    progress: Callable[[int, int, str], None] = lambda done, total, stage: None,
    cancel: Event | None = None,
) -> Iterator[CaseProposal]:
    """Each case's proposal, in order, once it is stored. No file of the project changes.

    `progress` gets the cases done, their total and a few words that quote no oracle, on the calling
    thread. Setting `cancel`, from any thread, cancels the grader and raises `Cancelled`.
    """
    cancel, stop = cancel or Event(), Event()
    cases = [project.cases.get(case_id) or project.case(case_id) for case_id in case_ids]
    replies = replies_by_case(options.runs)
    adviser = Adviser(project, options.model) if options.model else None
    stages = dict.fromkeys(case_ids, "grading the reference")

    def start(case: Case) -> CaseProposal:
        default = MUTANTS_OF_A_REPOSITORY if case.repository else MUTANTS_OF_A_FILE
        most = default if options.mutants is None else options.mutants
        material = CaseMaterial(most, replies.get(case.id, ()), adviser=adviser)
        stage = partial(stages.__setitem__, case.id)
        return strengthen_case(project, case, grader, material, stage, stop)

    with ThreadPoolExecutor(grader.jobs) as pool:
        futures = [pool.submit(start, case) for case in cases]
        try:
            for done, (case, future) in enumerate(zip(cases, futures, strict=True)):
                while not cancel.is_set() and not wait([future], _CANCEL_POLL_SECONDS).done:
                    progress(done, len(cases), f"{case.id}: {stages[case.id]}")
                if cancel.is_set():
                    raise Cancelled("strengthening was cancelled")
                yield future.result()
        finally:
            if cancel.is_set() or not all(future.done() for future in futures):
                stop.set()
                grader.cancel()
                pool.shutdown(cancel_futures=True)


def strengthen_case(
    project: Project,
    case: Case,
    grader: Grader,
    material: CaseMaterial,
    stage: Callable[[str], None] = lambda stage: None,
    stop: Event | None = None,
) -> CaseProposal:
    if case.reference is None:
        note = "No canary expects PASS, so nothing says what a new input should give."
        return CaseProposal(case.id, notes=(note,))
    started, earlier = time.monotonic(), store.load(project, case.id)
    material = structs.replace(material, excused=earlier.excused if earlier else ())
    try:
        with open_oracle(project, case) as oracle:
            strengthener = CaseStrengthener(project, oracle, grader, stage, stop or Event())
            proposal, dissenters = strengthener.proposal(material)
    except (Cancelled, Unusable):
        raise
    except EvallockError as error:
        return CaseProposal(case.id, error=str(error))
    proposal = structs.replace(proposal, seconds=round(time.monotonic() - started, 1))
    digest, excused = store.digest_of(project, case), tuple(material.excused)
    store.save(project, store.StoredProposal(digest, proposal, dissenters, excused))
    return proposal
