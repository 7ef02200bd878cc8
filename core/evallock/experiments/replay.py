"""The old prompt and today's, sampled side by side.

`plan_replay` sends nothing and says what the job will cost. `run_replay` does it.
"""

from dataclasses import dataclass, replace

from msgspec import structs

from evallock.comparison.flip import NothingToCompare
from evallock.experiments.decisions.draws import Arm
from evallock.experiments.decisions.paired import Design, Levels, run_paired, run_shuffled
from evallock.experiments.planning import Options, design_for, folders_for, record
from evallock.experiments.results import Replay
from evallock.experiments.sampling.sampler import Controls, Plan, open_sampler
from evallock.experiments.sampling.setup import Setup, select_cases
from evallock.experiments.sampling.versions import locked_wording, wording_at
from evallock.grading import Grader
from evallock.lock.changes import setting_changes
from evallock.lock.history import History
from evallock.project import Project
from evallock.runs.differences import differences
from evallock.runs.documents import write_document


class ReplayOptions(Options, frozen=True, kw_only=True):
    # A revision. None for the locked prompt.
    against: str | None = None
    same_prompt: bool = False


@dataclass(frozen=True)
class ReplayPlan(Plan):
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
    design = design_for(setup, options)
    folders = folders_for(setup, options, "replay", design, options.same_prompt, setup_b.digest)
    arms = Arm("a"), Arm("b", setup.all_edits, options.model)
    most_extra = (
        design.most_shuffled_requests if options.same_prompt else design.most_extra_requests
    )
    cost = folders.cost(arms, design.repeats, most_extra)
    return ReplayPlan(folders, cost, design, options, arms, against)


def run_replay(plan: ReplayPlan, grader: Grader, controls: Controls) -> Replay:
    """Raises when errors leave too little data, unless what is left already shows harm."""
    same_prompt = plan.options.same_prompt
    if same_prompt:  # Requests that overlap have no order.
        controls = replace(controls, traffic=structs.replace(controls.traffic, concurrency=1))
    with open_sampler(plan.folders, grader, controls) as sampler:
        try:
            if same_prompt:
                paired = run_shuffled(sampler, *plan.arms, plan.design, Levels())
            else:
                paired, _ = run_paired(sampler, *plan.arms, plan.design, Levels())
        except NothingToCompare as error:
            raise sampler.shortfall_error(sampler.shortfall(*plan.arms) or str(error)) from error
        shortfall = sampler.shortfall(*plan.arms) or sampler.shortfall(
            *(a.extra() for a in plan.arms)
        )
        if shortfall and not paired.alarming:
            raise sampler.shortfall_error(shortfall)
        warnings = (*sampler.warnings(*plan.arms), *_plan_warnings(plan), *paired.warnings)
        replay = Replay(
            **structs.asdict(structs.replace(paired, warnings=warnings)),
            same_prompt=same_prompt,
            experiment=record(
                plan.folders, plan.design, plan.against, paired, shortfall, plan.options.model
            ),
        )
        write_document(plan.folders.result_path, replay)
    return replay


def _plan_warnings(plan: ReplayPlan) -> list[str]:
    setup, warnings = plan.folders.setup, []
    if not plan.sides_differ and not plan.options.same_prompt:
        warnings.append(
            f"Nothing differs from {plan.against}, so this measures noise. For a change that is "
            "locked already, or that the lock does not cover, use --against an earlier commit."
        )
    lock = setup.project.lock
    changes = setting_changes(setup.project.settings, lock) if lock else []
    shared = ("toolchain", "limits") if plan.options.model else ("toolchain", "limits", "model")
    if others := [change.name for change in changes if change.table in shared]:
        warnings.append(
            f"Both sides used today's {', '.join(others)}, not the locked. "
            "`evallock blame` measures that change."
        )
    return warnings
