"""The old prompt and today's, sampled side by side.

`plan_replay` sends nothing and says what the job will cost. `run_replay` does it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from msgspec import structs

from evallock.comparison.flip import NothingToCompare
from evallock.comparison.statistics import Effect
from evallock.comparison.words import effect_words
from evallock.experiments.decisions.draws import Arm
from evallock.experiments.decisions.paired import Design, Levels, Paired, run_paired, run_shuffled
from evallock.experiments.decisions.sequential import (
    can_clear,
    fewest_pairs_to_clear,
    most_pairs,
    run_sequential,
)
from evallock.experiments.planning import Options, design_for, earlier_harm, folders_for, record
from evallock.experiments.results import Replay
from evallock.experiments.sampling.sampler import (
    Controls,
    Cost,
    ExperimentFolders,
    ModelSampler,
    SamplingPlan,
    open_sampler,
)
from evallock.experiments.sampling.setup import Setup, select_cases
from evallock.experiments.sampling.versions import locked_wording, wording_at
from evallock.grading import Grader
from evallock.lock.history import History
from evallock.project import Project
from evallock.runs.differences import differences
from evallock.runs.documents import write_document
from evallock.runs.store import Run
from evallock.text import some_of


class ReplayOptions(Options, frozen=True, kw_only=True):
    # A revision. None for the locked prompt.
    against: str | None = None
    same_prompt: bool = False
    # In points. None for that of `[gate]`, unless `fixed` asks for a fixed number of repeats.
    margin: float | None = None
    fixed: bool = False
    # With a margin, go on after `worse` to find the cases that collapsed.
    name_cases: bool = False


@dataclass(frozen=True)
class ReplayPlan(SamplingPlan):
    design: Design
    options: ReplayOptions
    arms: tuple[Arm, Arm]
    against: str

    @property
    def sides_differ(self) -> bool:
        a, b = map(self.folders.inputs, self.arms)
        return bool(self.folders.setup.edits or differences(a, b).everything)


def plan_replay(project: Project, history: History, options: ReplayOptions) -> ReplayPlan:
    cases = select_cases(project, options.cases)
    if options.model is not None:
        against, old = "[model]", None
    elif options.same_prompt:
        against, old = "itself", None
    elif options.against is None:
        against, old = "the locked prompt", locked_wording(project, history, cases)
    else:
        against = f"the prompt at {options.against}"
        old = wording_at(project, options.against, cases)
    setup = Setup(project, cases, old)
    setup.check_requests()
    setup_b = setup.for_model(options.model)
    uses_gate = not (options.fixed or options.same_prompt)
    margin = options.margin or (project.settings.gate.margin if uses_gate else None)
    design = design_for(setup, options, margin)
    folders = folders_for(setup, options, "replay", design, options.same_prompt, setup_b.digest)
    arms = Arm("a"), Arm("b", setup.all_edits, options.model)
    plan = ReplayPlan(
        folders, _cost(folders, arms, design, options), design, options, arms, against
    )
    return replace(
        plan, warnings=tuple(_warnings(plan)), models=(*dict.fromkeys([None, options.model]),)
    )


def run_replay(plan: ReplayPlan, grader: Grader, controls: Controls) -> Replay:
    """Raises when errors leave too little data, unless what is left already shows harm."""
    same_prompt, traffic = plan.options.same_prompt, controls.traffic
    if same_prompt and not plan.design.margin:  # Requests that overlap have no order.
        controls = replace(controls, traffic=structs.replace(traffic, concurrency=1))
    capped = f"The cap of {traffic.max_requests} on requests left this replay unfinished."
    with open_sampler(plan.folders, grader, controls) as sampler:
        try:
            paired = _sample(plan, sampler, traffic.concurrency)
        except NothingToCompare as error:
            why = capped if sampler.exhausted else sampler.shortfall(*plan.arms)
            raise sampler.shortfall_error(why or str(error)) from error
        shortfall = sampler.shortfall(*plan.arms, *(arm.extra() for arm in plan.arms))
        if shortfall and not paired.alarming:
            raise sampler.shortfall_error(shortfall)
        if sampler.exhausted and paired.outcome == "inconclusive":
            shortfall = f"{capped} To go on, repeat the command with --id {plan.folders.id}."
        warnings = (*sampler.warnings(*plan.arms), *plan.warnings, *paired.warnings)
        replay = Replay(
            **structs.asdict(structs.replace(paired, warnings=warnings)),
            same_prompt=same_prompt,
            experiment=record(
                plan.folders, plan.design, plan.against, paired, shortfall, plan.options.model
            ),
        )
        write_document(plan.folders.result_path, replay)
    return replay


def _sample(plan: ReplayPlan, sampler: ModelSampler, concurrency: int) -> Paired:
    def show(effect: Effect) -> None:
        sampler.forecast(plan.cost.requests + plan.cost.stored, f"so far {effect_words(effect)}")

    if plan.design.margin:
        with sampler.until_decided():
            return run_sequential(
                sampler,
                plan.arms,
                plan.design,
                at_a_time=concurrency,
                name_cases=plan.options.name_cases,
                on_look=show,
            )
    if plan.options.same_prompt:
        return run_shuffled(sampler, *plan.arms, plan.design, Levels())
    return run_paired(sampler, *plan.arms, plan.design, Levels())[0]


def _cost(
    folders: ExperimentFolders, arms: tuple[Arm, Arm], design: Design, options: ReplayOptions
) -> Cost:
    if design.margin is None:
        shuffled = options.same_prompt
        extra = design.most_shuffled_requests if shuffled else design.most_extra_requests
        return folders.cost(arms, design.repeats, extra)
    folders.check_inputs(arms)
    stored = sum(Run(folders.folder(arm)).paid_for().total() for arm in arms)
    requests = max(2 * fewest_pairs_to_clear(design, design.margin) - stored, 0)
    most = 2 * most_pairs(design) - stored
    return Cost(requests, max(most - requests, 0), stored, may_stop_early=requests > 0)


def _warnings(plan: ReplayPlan) -> Iterator[str]:
    setup, design = plan.folders.setup, plan.design
    if not plan.sides_differ and not plan.options.same_prompt:
        yield (
            f"Nothing differs from {plan.against}, so this measures noise. For a change that is "
            "locked already, or that the lock does not cover, use --against an earlier commit."
        )
    if others := (plan.folders.drift(plan.arms[0]) | plan.folders.drift(plan.arms[1])).names:
        yield (
            f"The replay uses today's {some_of(others)}, not the locked. "
            "`evallock blame` measures that change."
        )
    if earlier_harm(setup):
        yield (
            "An earlier replay of this very change found harm. That stays the evidence, whatever "
            "this one finds."
        )
    if design.margin and not can_clear(design, design.margin):
        yield (
            f"--repeats {design.repeats} is too few to rule out a drop of {design.margin:g} "
            "points, unless the new side is better. Leave it out, or use --no-margin."
        )
