"""What moved the score since the baseline, and if it was the prompt, which edit.

`plan_blame` sends nothing and says what the job will cost. `run_blame` does it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evallock.comparison.flip import NothingToCompare
from evallock.errors import EvallockError
from evallock.experiments.baseline import MAKE_A_BASELINE, baseline_of
from evallock.experiments.decisions.causes import OLD, Baseline, Cause, find_causes
from evallock.experiments.decisions.culprits import Group, Search, default_budget, find_culprits
from evallock.experiments.decisions.draws import Arm
from evallock.experiments.decisions.paired import Design
from evallock.experiments.planning import Options, design_for, folders_for, record
from evallock.experiments.results import Blame, Culprit
from evallock.experiments.sampling.sampler import Controls, ModelSampler, SamplingPlan, open_sampler
from evallock.experiments.sampling.sentences import lines_of, words_of
from evallock.experiments.sampling.setup import Setup, select_cases
from evallock.experiments.sampling.versions import locked_wording
from evallock.grading import Grader
from evallock.lock.history import History
from evallock.project import Project
from evallock.runs.differences import differences, same_sources, same_tests
from evallock.runs.documents import write_document
from evallock.runs.provenance import quotation_warning, reported_models, unfinished_warning
from evallock.runs.records import Inputs
from evallock.runs.store import Run
from evallock.runs.wording import reach
from evallock.text import some_of

REGRADED = Arm("regraded")


class BlameOptions(Options, frozen=True, kw_only=True):
    # Requests for the search among the edits.
    budget: int | None = None


@dataclass(frozen=True)
class BlamePlan(SamplingPlan):
    design: Design
    run: Run
    # None for a foreign run.
    then: Inputs | None
    baseline: Baseline
    arms: tuple[Arm, ...]
    budget: int | None


def plan_blame(project: Project, options: BlameOptions) -> BlamePlan:
    cases = select_cases(project, options.cases)
    run = baseline_of(project)
    info = run.info()
    then = info.inputs if info else None
    setup = _setup(project, cases, then)
    setup.check_requests()
    baseline = _describe(run, then, setup.inputs()) if then else Baseline(scores={}, regradable=())
    if not baseline.regradable and not setup.edits:
        raise EvallockError(
            f"no step can be made: the prompt is unchanged, and {_why_no_replies(run, then)}. "
            + MAKE_A_BASELINE
        )
    design = design_for(setup, options)
    folders = folders_for(setup, options, "blame", design, run.id)
    arms = (OLD, Arm("b", setup.all_edits)) if setup.edits else (OLD,)
    most_extra = design.most_extra_requests if setup.edits else 0
    if len(setup.sentences) > 1:
        most_extra += _budget(options.budget, design, design.most_suspects, setup)
    cost = folders.cost(arms, design.repeats, most_extra)
    warnings = (
        *unfinished_warning(run, f"The baseline {run.id}"),
        *quotation_warning(f"the baseline {run.id}", run.samples() if then else ()),
    )
    return BlamePlan(
        folders, cost, design, run, then, baseline, arms, options.budget, warnings=warnings
    )


def run_blame(plan: BlamePlan, grader: Grader, controls: Controls) -> Blame:
    """Raises when errors leave too little data, unless what is left already names a cause."""
    setup, design = plan.folders.setup, plan.design
    against = "the baseline's prompt" if plan.then else "the locked prompt"
    with open_sampler(plan.folders, grader, controls, plan.run) as sampler:
        try:
            steps = find_causes(sampler, plan.baseline, len(setup.sentences), design)
        except NothingToCompare as error:
            raise sampler.shortfall_error(sampler.shortfall(*plan.arms) or str(error)) from error
        shortfall = sampler.shortfall(REGRADED, *plan.arms, *(arm.extra() for arm in plan.arms))
        if shortfall and not steps.causes:
            raise sampler.shortfall_error(shortfall)
        search = Search((), 0, ())
        if steps.prompt and "prompt" in steps.causes:
            reaches = [reach(edit, setup.new, setup.cases) for edit in setup.edits]
            budget = _budget(plan.budget, design, len(steps.prompt.suspects), setup)
            search = find_culprits(sampler, steps.prompt, reaches, setup.parts, budget, design.seed)
        blame = Blame(
            causes=steps.causes,
            culprits=tuple(_culprits(setup, search.guilty)),
            helpful=tuple(_culprits(setup, search.helpful)),
            box=steps.box,
            model=steps.model,
            prompt=steps.prompt,
            changes=_changes(plan, sampler),
            notes=tuple(_notes(plan, shortfall)),
            inconclusive=search.inconclusive,
            search_requests=search.samples,
            warnings=(*plan.warnings, *sampler.warnings(*plan.arms)),
            baseline=plan.run.id,
            run_regraded=plan.folders.folder(REGRADED).name if steps.box else None,
            experiment=record(plan.folders, design, against, steps.prompt, shortfall),
        )
        write_document(plan.folders.result_path, blame)
    return blame


def _setup(project: Project, cases: Sequence[str], then: Inputs | None) -> Setup:
    if then is None:
        return Setup(project, cases, locked_wording(project, History(project.root), cases))
    # Every arm shows the visible tests as they were, lest a change in them pass for the model's.
    visible = {path for case in cases for path in project.cases[case].visible_files}
    shown = {path: text for path, text in then.shown.items() if path in visible}
    return Setup(project, cases, then.wording, shown)


def _why_no_replies(run: Run, then: Inputs | None) -> str:
    if then is None:
        return f"evallock did not make the baseline {run.id}, so it lacks the replies to regrade"
    return f"the baseline {run.id} has no replies for today's sources"


def _budget(chosen: int | None, design: Design, suspects: int, setup: Setup) -> int:
    return default_budget(design, suspects, setup.parts) if chosen is None else chosen


def _describe(run: Run, then: Inputs, now: Inputs) -> Baseline:
    scores = run.scores()
    regradable = tuple(
        case
        for case, inputs in now.cases.items()
        if case in scores and case in then.cases and same_sources(then.cases[case], inputs)
    )
    return Baseline(
        scores={case: scores[case] for case in regradable},
        regradable=regradable,
        reboxed=frozenset(
            case
            for case in regradable
            if then.box != now.box or not same_tests(then.cases[case], now.cases[case])
        ),
    )


def _culprits(setup: Setup, groups: Sequence[Group]) -> Iterator[Culprit]:
    for number, group in enumerate(groups):
        positions = {setup.sentences[i].edit for i in group.sentences}
        for position in sorted(positions):
            edit, part = setup.edits[position], setup.parts[position]
            own = [setup.sentences[i] for i in sorted(part & group.sentences)]
            is_whole = part <= group.sentences
            for sentences in [own] if is_whole else ([sentence] for sentence in own):
                hunk = lines_of(edit.hunk, sentences)
                was, text = words_of(edit.hunk, sentences)
                path, line = setup.place_of(edit.path, hunk)
                yield Culprit(
                    path=path,
                    line=line,
                    hunk=edit.hunk if is_whole else hunk,
                    edit=position,
                    together_with=tuple(sorted(positions - {position})),
                    cases=group.cases,
                    text=text,
                    was=was,
                    group=number,
                )


def _changes(plan: BlamePlan, sampler: ModelSampler) -> dict[Cause, tuple[str, ...]]:
    setup = plan.folders.setup
    changed = differences(plan.then or setup.inputs(), setup.inputs(setup.all_edits))
    before = reported_models(plan.run.samples()) if plan.then else []
    after = reported_models(sampler.samples(OLD))
    if before and after and set(before) != set(after):
        changed.model.append(f"the reported model ({', '.join(before)} to {', '.join(after)})")
    return {"prompt": (*changed.prompt,), "model": (*changed.model,), "box": (*changed.box,)}


def _notes(plan: BlamePlan, shortfall: str | None) -> Iterator[str]:
    setup = plan.folders.setup
    if shortfall:
        yield shortfall
    left_out = sorted(set(setup.cases) - set(plan.baseline.regradable))
    if left_out:
        why = _why_no_replies(plan.run, plan.then)
        yield f"The box and model steps leave out {some_of(left_out)}: {why}."
    shown = setup.inputs().shown
    if older := [path for path in shown if shown[path] != setup.project.snapshot.text(path)]:
        yield f"The model saw {some_of(older)} as in the baseline, and was graded on today's."
    if not setup.edits:
        yield "The prompt is the same as the baseline's, so it was not replayed."
