"""What replay and blame share: their design, and the record that they leave."""

from collections.abc import Sequence

from msgspec import Struct

from evallock.experiments.lab import Shelf
from evallock.experiments.paired import Design, Paired
from evallock.experiments.results import Experiment, read_result
from evallock.experiments.setup import Setup
from evallock.experiments.trials import Arm
from evallock.experiments.versions import wording_of
from evallock.lock.evidence import Evidence, changes_between
from evallock.runs.store import now
from evallock.runs.wording import reach

DEFAULT_REPEATS = 5


class Options(Struct, frozen=True, kw_only=True):
    # Ids or globs. Empty for every case.
    cases: Sequence[str] = ()
    repeats: int = DEFAULT_REPEATS
    seed: int = 0
    id: str | None = None


def design_for(setup: Setup, options: Options) -> Design:
    return Design(
        cases=setup.cases,
        repeats=options.repeats,
        seed=options.seed,
        set_aside=tuple(sorted(setup.project.settings.gate.set_aside)),
    )


def shelf_for(setup: Setup, options: Options, kind: str, *settings: object) -> Shelf:
    if options.id is not None:
        return Shelf(setup, options.id)
    return Shelf.choose(setup, kind, settings, _is_finished)


def record(
    shelf: Shelf, design: Design, against: str, paired: Paired | None, shortfall: str | None
) -> Experiment:
    setup = shelf.setup
    changes = changes_between(setup.old.hashes(), setup.new.hashes())
    evidence = None
    if paired and changes and not shortfall and _covers_every_case(setup):
        low, high = paired.interval
        evidence = Evidence(
            changes=changes,
            outcome=paired.outcome,
            difference=round(paired.difference, 4),
            interval=(round(low, 4), round(high, 4)),
            confirmed=paired.confirmed,
            cases=len(paired.tested),
            repeats=design.repeats,
        )
    return Experiment(
        id=shelf.id,
        finished=now(),
        against=against,
        design=design,
        run_a=shelf.folder(Arm("a")).name,
        run_b=shelf.folder(Arm("b")).name if paired else None,
        edits=setup.edits,
        measured={name: change.after for name, change in changes.items()},
        shortfall=shortfall,
        evidence=evidence,
    )


def _covers_every_case(setup: Setup) -> bool:
    """Whether every case that the edits reach was sampled, or is set aside."""
    project = setup.project
    left_out = project.cases.keys() - setup.cases - project.settings.gate.set_aside.keys()
    others = wording_of(project, left_out)
    return not any(reach(edit, others, list(left_out)) for edit in setup.edits)


def _is_finished(shelf: Shelf) -> bool:
    return shelf.result_path.exists() and not read_result(shelf.result_path).experiment.shortfall
