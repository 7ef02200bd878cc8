"""How often `blame` names the right cause and the right sentence, at 50 cases and 5 repeats.

Run it as `python -m bench.blame_simulation`. It exits 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Callable
from random import Random
from statistics import fmean
from typing import NamedTuple

from bench.simulated_model import (
    RATES,
    REPEATS,
    Rates,
    SimulatedModel,
    broken,
    collapsed,
    eroded,
    simulated_run,
)
from evallock.experiments.decisions.causes import Baseline, Cause, find_causes
from evallock.experiments.decisions.culprits import Search, default_budget, find_culprits
from evallock.experiments.decisions.paired import Design
from evallock.runs.scores import Score, Scores

Drop = Callable[[Random], Rates]


class Truth(NamedTuple):
    cause: Cause | None = None
    drop: Drop = broken
    # How many sentences must all be there for the prompt to have its effect.
    needed: int = 0
    # The prompt's edits, which are harmless unless it is the cause, and the sentences in each.
    edits: int = 8
    sentences: int = 1
    # Whether a change of the box is on record for every case, harmless or not.
    reboxed: bool = False
    # Whether the baseline has replies to grade again.
    own_baseline: bool = True
    # The share of passing replies that a flaky test fails, each time that they are graded.
    flake: float = 0.01
    # Whether the change goes the other way: the old prompt has the drop, and the new one ends it.
    helps: bool = False


class BlameTrial(NamedTuple):
    """One trial's results, or their means."""

    exactly_the_cause: float
    the_box_wrongly: float
    exactly_the_sentences: float
    a_harmless_sentence: float
    an_unmoved_case: float
    # The samples of the whole blame, over those of the replay inside it.
    cost: float


def trial(random: Random, truth: Truth) -> BlameTrial:
    cause, after = truth.cause, truth.drop(random)
    sentences = truth.edits * truth.sentences
    parts = [frozenset(range(i, i + truth.sentences)) for i in range(0, sentences, truth.sentences)]
    effective = set(random.sample(range(sentences), truth.needed))
    replies = simulated_run(random, RATES)
    today = _thinned(random, replies, after if cause == "box" else RATES)
    flaky_before, flaky_after = (
        {case: rate * (1 - truth.flake) for case, rate in side.items()} for side in (RATES, after)
    )

    def rates(edits: frozenset[int]) -> Rates:
        changed = effective <= edits if cause == "prompt" else cause is not None
        return flaky_after if changed != truth.helps else flaky_before

    model = SimulatedModel(random, rates, lambda: _thinned(random, today, flaky_before))
    baseline = Baseline(
        scores=_thinned(random, replies, flaky_before),
        regradable=tuple(RATES) if truth.own_baseline else (),
        reboxed=frozenset(RATES if truth.reboxed else ()),
    )
    design = Design(cases=tuple(RATES), repeats=REPEATS, seed=random.getrandbits(32))
    steps = find_causes(model, baseline, sentences, design)
    replay_samples, search = model.samples, Search((), 0, ())
    if steps.prompt and "prompt" in steps.causes:
        budget = default_budget(design, len(steps.prompt.suspects), parts)
        reach = [RATES] * truth.edits
        search = find_culprits(model, steps.prompt, reach, parts, budget, design.seed)
    right, wrong = (
        (search.helpful, search.guilty) if truth.helps else (search.guilty, search.helpful)
    )
    named = {sentence for group in right for sentence in group.sentences}
    moved = {case for case in RATES if cause == "prompt" and after[case] != RATES[case]}
    return BlameTrial(
        set(steps.causes) == {cause} - {None},
        "box" in steps.causes and cause != "box",
        named == effective and not wrong,
        bool(named - effective or wrong),
        any(set(group.cases) - moved for group in (*right, *wrong)),
        model.samples / replay_samples,
    )


def _thinned(random: Random, scores: Scores, rates: Rates) -> Scores:
    """The same replies under a box that fails enough of them to give these rates."""
    return {
        case: {
            k: Score(score.passed and random.random() < rates[case] / RATES[case])
            for k, score in samples.items()
        }
        for case, samples in scores.items()
    }


ADJACENT = Truth("prompt", needed=1, edits=1, sentences=8)
TRUTHS = {
    "nothing changed": Truth(),
    "nothing changed, no edits": Truth(edits=0),
    "a harmless change of the box": Truth(reboxed=True),
    "a harmless change of the box, 5% flaky": Truth(reboxed=True, flake=0.05),
    "box, in 8 cases": Truth("box", reboxed=True),
    "box, over all cases, not on record": Truth("box", eroded),
    "box, one case": Truth("box", collapsed, reboxed=True),
    "model, in 8 cases": Truth("model"),
    "model, over all cases, no edits": Truth("model", eroded, edits=0),
    "one edit of eight, in 8 cases": Truth("prompt", needed=1),
    "one edit of eight, over all cases": Truth("prompt", eroded, needed=1),
    "one of eight adjacent sentences, in 8 cases": ADJACENT,
    "one of eight adjacent sentences, over all cases": ADJACENT._replace(drop=eroded),
    "one sentence of four edits of four, over all cases": Truth("prompt", eroded, 1, 4, 4),
    "two edits together, in 8 cases": Truth("prompt", needed=2),
    "a helpful sentence, foreign baseline": ADJACENT._replace(helps=True, own_baseline=False),
}


def simulate(truth: Truth, trials: int, seed: int) -> BlameTrial:
    random = Random(seed)
    results = [trial(random, truth) for _ in range(trials)]
    return BlameTrial(*(fmean(column) for column in zip(*results, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| truth |", " | ".join(name.replace("_", " ") for name in BlameTrial._fields), "|")
    missed = []
    for name, truth in TRUTHS.items():
        means = simulate(truth, options.trials, options.seed)
        cells = [*(f"{share:.1%}" for share in means[:-1]), f"{means.cost:.2f}"]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
        if means.exactly_the_cause < 0.95 or means.exactly_the_sentences < 0.9:
            missed.append(name)
    print(f"Targets are missed for: {'; '.join(missed)}." if missed else "Every target is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
