"""What replay and blame share: their design, and the record that they leave."""

from collections.abc import Sequence

from msgspec import Struct, structs

from evallock.errors import UsageError
from evallock.experiments.decisions.draws import Arm
from evallock.experiments.decisions.paired import Design, Paired
from evallock.experiments.decisions.sequential import default_repeats, tested_cases
from evallock.experiments.results import ExperimentRecord, read_result
from evallock.experiments.sampling.sampler import ExperimentFolders
from evallock.experiments.sampling.setup import Setup
from evallock.experiments.sampling.versions import wording_of
from evallock.lock.evidence import Evidence, changes_between
from evallock.runs.folder import stored_evidence
from evallock.runs.store import now
from evallock.runs.wording import reach

DEFAULT_REPEATS = 5


class Options(Struct, frozen=True, kw_only=True):
    # Ids or globs. Empty for every case.
    cases: Sequence[str] = ()
    # None for the default, which depends on the margin.
    repeats: int | None = None
    seed: int = 0
    id: str | None = None
    # A `[models]` table: what `run` samples, and what `replay` sets beside `[model]`.
    model: str | None = None


def design_for(setup: Setup, options: Options, margin: float | None = None) -> Design:
    design = Design(
        cases=setup.cases,
        repeats=options.repeats or DEFAULT_REPEATS,
        seed=options.seed,
        set_aside=tuple(sorted(setup.project.settings.gate.set_aside)),
        margin=margin,
    )
    if margin is None:
        return design
    if not (tested := tested_cases(design)):
        raise UsageError("every one of these cases is set aside, so there is nothing to test.")
    return structs.replace(design, repeats=options.repeats or default_repeats(len(tested), margin))


def earlier_harm(setup: Setup) -> Evidence | None:
    """What a stored replay or blame of this very change has found against it."""
    changes = changes_between(setup.old.hashes(), setup.new.hashes())
    stored = stored_evidence(setup.project) if changes else []
    return next((x for x in stored if x.changes == changes and x.shows_harm), None)


def folders_for(setup: Setup, options: Options, kind: str, *settings: object) -> ExperimentFolders:
    if options.id is not None:
        return ExperimentFolders(setup, options.id)
    return ExperimentFolders.choose(setup, kind, settings, _is_finished)


def record(
    folders: ExperimentFolders,
    design: Design,
    against: str,
    paired: Paired | None,
    shortfall: str | None,
    model_b: str | None = None,
) -> ExperimentRecord:
    setup = folders.setup
    changes = changes_between(setup.old.hashes(), setup.new.hashes())
    evidence = None
    if paired and changes and (paired.alarming or (not shortfall and _covers_every_case(setup))):
        low, high = paired.interval
        evidence = Evidence(
            changes=changes,
            outcome=paired.outcome,
            difference=round(paired.difference, 4),
            interval=(round(low, 4), round(high, 4)),
            confirmed=paired.confirmed,
            cases=len(paired.tested),
            repeats=None if design.margin else design.repeats,
            margin=design.margin,
        )
    if not (evidence and evidence.shows_harm):
        # This result may take the place of that one, under the same id.
        evidence = earlier_harm(setup) or evidence
    return ExperimentRecord(
        id=folders.id,
        finished=now(),
        against=against,
        design=design,
        run_a=folders.folder(Arm("a")).name,
        run_b=folders.folder(Arm("b")).name if paired else None,
        edits=setup.edits,
        measured={name: change.after for name, change in changes.items()},
        shortfall=shortfall,
        evidence=evidence,
        model_b=model_b,
        places=tuple(setup.place_of(edit.path, edit.hunk) for edit in setup.edits),
    )


def _covers_every_case(setup: Setup) -> bool:
    """Whether every case that the edits reach was sampled, or is set aside."""
    project = setup.project
    left_out = project.cases.keys() - setup.cases - project.settings.gate.set_aside.keys()
    others = wording_of(project, left_out)
    return not any(reach(edit, others, list(left_out)) for edit in setup.edits)


def _is_finished(folders: ExperimentFolders) -> bool:
    return (
        folders.result_path.exists() and not read_result(folders.result_path).experiment.shortfall
    )
