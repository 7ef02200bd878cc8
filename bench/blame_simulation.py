"""How often `blame` names the right cause and the right hunk, at 50 cases and 5 repeats.

Run it as `python -m bench.blame_simulation`. It exits 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from random import Random
from statistics import fmean
from typing import NamedTuple

from bench.simulated_model import (
    RATES,
    REPEATS,
    Rates,
    SimulatedModel,
    broken,
    eroded,
    simulated_run,
)
from evallock.experiments.decisions.causes import Baseline, Cause, find_causes
from evallock.experiments.decisions.culprits import default_budget, find_culprits
from evallock.experiments.decisions.paired import Design
from evallock.runs.scores import Score, Scores

EDITS = 8
# The share of passing replies that a flaky test fails, each time that they are graded.
FLAKE = 0.01

Drop = Callable[[Random], Rates]


class BlameTrial(NamedTuple):
    causes: set[Cause]
    named: set[int]
    guilty: set[int]
    # The samples of the whole blame, over those of the replay inside it.
    cost: float


def trial(random: Random, cause: Cause | None, drop: Drop, accomplices: int) -> BlameTrial:
    """The prompt always has eight edits, and they are harmless unless it is the cause."""
    after = drop(random)
    guilty = set(random.sample(range(EDITS), accomplices))
    replies = simulated_run(random, RATES)
    today = _thinned(random, replies, after if cause == "box" else RATES)

    def rates(edits: frozenset[int]) -> Rates:
        harmed = guilty <= edits if cause == "prompt" else cause is not None
        return flaky_after if harmed else flaky_before

    flaky_before, flaky_after = _flaky(RATES), _flaky(after)
    model = SimulatedModel(random, rates, lambda: _thinned(random, today, flaky_before))
    baseline = Baseline(scores=_thinned(random, replies, flaky_before), regradable=tuple(RATES))
    design = Design(cases=tuple(RATES), repeats=REPEATS, seed=random.getrandbits(32))
    steps = find_causes(model, baseline, EDITS, design)
    replay_samples, named = model.samples, set()
    if steps.prompt and "prompt" in steps.causes:
        budget = default_budget(design, len(steps.prompt.suspects))
        search = find_culprits(model, steps.prompt, [RATES] * EDITS, budget, design.seed)
        named = {edit for guilt in search.guilty for edit in guilt.edits}
    return BlameTrial(set(steps.causes), named, guilty, model.samples / replay_samples)


def _flaky(rates: Rates) -> Rates:
    return {case: rate * (1 - FLAKE) for case, rate in rates.items()}


def _thinned(random: Random, scores: Scores, rates: Rates) -> Scores:
    """The same replies under a box that fails enough of them to give these rates."""
    return {
        case: {
            k: Score(score.passed and random.random() < rates[case] / RATES[case])
            for k, score in samples.items()
        }
        for case, samples in scores.items()
    }


def scenarios() -> Iterator[tuple[str, Cause | None, Drop, int]]:
    yield "nothing changed", None, broken, 0
    for shape, drop in (("in 8 cases", broken), ("over all cases", eroded)):
        yield f"box, {shape}", "box", drop, 0
        yield f"model, {shape}", "model", drop, 0
        yield f"one hunk of eight, {shape}", "prompt", drop, 1
    yield "two hunks together, in 8 cases", "prompt", broken, 2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| truth | exactly the cause | exactly the hunks | a harmless hunk | mean cost | most |")
    missed = []
    for name, cause, drop, accomplices in scenarios():
        random = Random(options.seed)
        outcomes = [trial(random, cause, drop, accomplices) for _ in range(options.trials)]
        right_cause = fmean(outcome.causes == {cause} - {None} for outcome in outcomes)
        right_hunks = fmean(outcome.named == outcome.guilty for outcome in outcomes)
        innocent = fmean(bool(outcome.named - outcome.guilty) for outcome in outcomes)
        costs = [outcome.cost for outcome in outcomes]
        print(
            f"| {name} | {right_cause:.1%} | {right_hunks:.1%} | {innocent:.1%} "
            f"| {fmean(costs):.2f} | {max(costs):.2f} |",
            flush=True,
        )
        if right_cause < 0.95 or right_hunks < 0.9 or max(costs) > 2:
            missed.append(name)
    print(f"Targets are missed for: {'; '.join(missed)}." if missed else "Every target is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
