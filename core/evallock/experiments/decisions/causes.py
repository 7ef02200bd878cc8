"""Box, model, prompt: three comparisons that each change one thing.

baseline --box--> its replies, regraded --model--> its prompt, sampled today --prompt--> today's
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from random import Random
from typing import Literal

from msgspec import Struct

from evallock.comparison.flip import Comparison, NothingToCompare, compare
from evallock.experiments.decisions.draws import Arm, Sampler, draws_of, scores_of
from evallock.experiments.decisions.paired import Design, Levels, Paired, run_paired
from evallock.runs.scores import Score, Scores

Cause = Literal["prompt", "model", "box"]

# Together 5%. The box needs little, because the same replies are compared and noise is rare.
BOX_LEVEL = 0.005
MODEL_LEVEL = 0.02
PROMPT_LEVELS = Levels(overall=0.02, suspects=0.005)
RECHECKS = 4
_FEWEST_GAINS = 3

# Whether a reply passed in the baseline, and whether it does today.
Move = tuple[bool, bool]
_LOSS, _GAIN, _KEPT = (True, False), (False, True), (True, True)

OLD = Arm("a")


class Baseline(Struct, frozen=True, kw_only=True):
    """What is known of the baseline before anything is sampled."""

    scores: Scores
    # The cases whose replies are stored, and still fit the sources.
    regradable: tuple[str, ...]
    # The cases whose tests, limits or toolchain are on record as changed.
    reboxed: frozenset[str] = frozenset()


class Steps(Struct, frozen=True, kw_only=True):
    """A step that was not made is None."""

    causes: tuple[Cause, ...]
    box: Comparison | None
    model: Comparison | None
    prompt: Paired | None


def find_causes(sampler: Sampler, baseline: Baseline, edits: int, design: Design) -> Steps:
    regraded = sampler.regrade("regraded", baseline.regradable)
    box = _compare(baseline.scores, regraded, design.set_aside, BOX_LEVEL, same_replies=True)
    prompt = None
    if edits:
        new = Arm("b", frozenset(range(edits)))
        prompt, (today, _) = run_paired(sampler, OLD, new, design, PROMPT_LEVELS)
    else:
        draws = draws_of([OLD], design.cases, design.repeats)
        Random(design.seed).shuffle(draws)
        today = scores_of(OLD, sampler.sample(draws))
    model = _compare(regraded, today, design.set_aside, MODEL_LEVEL)
    supported: dict[Cause, bool] = {
        "prompt": _moved(prompt) or bool(prompt and prompt.confirmed),
        "model": _moved(model),
        "box": _moved(box) or _flips_hold(sampler, baseline, regraded, design.set_aside),
    }
    causes = tuple(cause for cause, holds in supported.items() if holds)
    return Steps(causes=causes, box=box, model=model, prompt=prompt)


def _compare(
    a: Scores, b: Scores, set_aside: Collection[str], level: float, *, same_replies: bool = False
) -> Comparison | None:
    try:
        return compare(a, b, set_aside=set_aside, alpha=level, same_replies=same_replies)
    except NothingToCompare:
        return None


def _moved(comparison: Comparison | None) -> bool:
    return comparison is not None and comparison.outcome != "inconclusive"


def _flips_hold(
    sampler: Sampler, baseline: Baseline, regraded: Scores, set_aside: Collection[str]
) -> bool:
    """Whether a change on record flips some case's replies every time.

    A few flips are too few for the test, but grading again is free, and tells a changed box from a
    flaky test.
    """
    moves = {case: _moves(baseline.scores[case], regraded[case]) for case in regraded}
    everywhere = sum(moves.values(), Counter[Move]())
    steady: Sequence[str] = [
        case
        for case, own in moves.items()
        if case in baseline.reboxed
        and case not in set_aside
        and (own[_LOSS] or _gains_are_no_flakes(own, everywhere - own, len(moves)))
    ]
    for recheck in range(1, RECHECKS + 1):
        again = sampler.regrade(f"recheck-{recheck}", steady)
        steady = [case for case in steady if case in again and _agree(again, regraded, case)]
    return bool(steady)


def _moves(before: Mapping[str, Score], after: Mapping[str, Score]) -> Counter[Move]:
    return Counter((before[k].passed, after[k].passed) for k in after if k in before)


def _gains_are_no_flakes(own: Counter[Move], elsewhere: Counter[Move], cases: int) -> bool:
    """The baseline cannot be graded again as it was, so a failure in it may have been a flake.

    The other cases tell how common those are.
    """
    if own[_GAIN] < _FEWEST_GAINS:
        return False
    flake = (elsewhere[_GAIN] + 1) / (elsewhere[_GAIN] + elsewhere[_KEPT] + 100)
    ways = cases * math.comb(own[_GAIN] + own[_KEPT], own[_GAIN])
    return math.log(ways) + own[_GAIN] * math.log(flake) <= math.log(BOX_LEVEL / 2)


def _agree(some: Scores, every: Scores, case: str) -> bool:
    known = every[case]
    return all(known[k].passed == score.passed for k, score in some[case].items() if k in known)
