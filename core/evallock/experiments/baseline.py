"""The run that the current numbers come from."""

from evallock.errors import EvallockError, UsageError
from evallock.lock.writing import update_lock
from evallock.project import Project
from evallock.runs.drift import unlocked_inputs
from evallock.runs.folder import RunsFolder
from evallock.runs.provenance import quotation_warning, reported_models, unfinished_warning
from evallock.runs.store import Run
from evallock.text import plural, some_of

MAKE_A_BASELINE = (
    "Make a baseline with `evallock run`, then `evallock baseline RUN`, and commit it."
)
_FOREIGN = "A foreign run has no replies, so `blame` can test only the prompt."


def baseline_of(project: Project) -> Run:
    if project.lock is None or project.lock.baseline_run_id in (None, ""):
        raise EvallockError(f"the lock names no baseline run. {MAKE_A_BASELINE}")
    name = str(project.lock.baseline_run_id)
    run = RunsFolder.of(project).run(name)
    if not run.folder.is_dir():
        raise EvallockError(
            f"the baseline run {name} is not in {project.settings.paths.runs}/. "
            f"Perhaps git ignores it. {MAKE_A_BASELINE}"
        )
    return run


def set_baseline(project: Project, run: Run) -> list[str]:
    """Record the run and its reported model in the lock. Gives warnings."""
    runs = RunsFolder.of(project).path
    if run.folder.parent.resolve() != runs.resolve():
        raise UsageError(f"a baseline must lie in {runs}. Move {run.folder} there.")
    scores = run.scores()
    if not scores:
        raise EvallockError(f"{run.id} has no graded sample, so it cannot be the baseline.")
    info, unlocked = run.info(), unlocked_inputs(project, run)
    if info and info.inputs.model_table and any(x.startswith("model.") for x in unlocked):
        raise UsageError(
            f"{run.id} is a run of `[models.{info.inputs.model_table}]`, and a baseline is a run "
            "of `[model]`. To move to that model, make it `[model]` and lock it first."
        )
    models = reported_models(run.samples()) if info else []
    if len(models) > 1:
        raise EvallockError(
            f"the model changed during {run.id} ({', '.join(models)}), so its numbers belong to "
            "no one model. Make another run."
        )
    # A foreign run does not say who answered, and the lock may know.
    reported = {"model_id_reported": next(iter(models), None)} if info else {}
    update_lock(project, baseline_run_id=run.id, **reported)
    warnings = [*unfinished_warning(run, run.id), *([] if info else [_FOREIGN])]
    warnings += quotation_warning(run.id, run.samples() if run.status() else ())
    if unlocked:
        warnings.append(
            f"The run has drifted: it was not made from the locked {some_of(unlocked)}."
        )
    if lacking := sorted(project.cases.keys() - scores.keys()):
        warnings.append(f"The run has no sample of {some_of(lacking)}.")
    if faults := run.fault_count():
        warnings.append(f"The run has {plural(faults, 'error')}. Resume it to fill the gaps.")
    return warnings
