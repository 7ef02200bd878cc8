"""What `replay --margin 10` decides, and what that costs, when the truth is known.

Run it as `python -m bench.margin_simulation`. It exits 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Callable
from random import Random
from statistics import fmean
from typing import NamedTuple

from bench.simulated_model import (
    RATES,
    Rates,
    SimulatedModel,
    broken,
    collapsed,
    eroded,
    mostly_lost,
    traded,
)
from evallock.experiments.decisions.draws import Arm
from evallock.experiments.decisions.paired import Design
from evallock.experiments.decisions.sequential import default_repeats, run_sequential

MARGIN = 10


class Shares(NamedTuple):
    """One trial's results, or their means."""

    worse: float
    cleared: float
    inconclusive: float
    interval_covers: float
    requests: float


class Truth(NamedTuple):
    before: Rates
    after: Callable[[Random, Rates], Rates]
    target: Callable[[Shares], bool] = lambda shares: True


def mix(*groups: tuple[int, float]) -> Rates:
    """So many cases at each pass rate."""
    rates = [rate for cases, rate in groups for _ in range(cases)]
    return {f"case-{i:03}": rate for i, rate in enumerate(rates)}


def same(random: Random, rates: Rates) -> Rates:
    return rates


def ten_points(random: Random, rates: Rates) -> Rates:
    return eroded(random, rates, 0.1)


def ten_points_in_a_quarter(random: Random, rates: Rates) -> Rates:
    """Each falls by 40 points, which is too little to look like a collapse."""
    victims = random.sample(sorted(rates), len(rates) // 4)
    return {case: rate - 0.4 * (case in victims) for case, rate in rates.items()}


def ten_points_net(random: Random, rates: Rates) -> Rates:
    """The easy half loses 40 points, and the hard half gains 20."""
    return {case: rate - 0.4 if rate > 0.5 else rate + 0.2 for case, rate in rates.items()}


def seldom_cleared(shares: Shares) -> bool:
    return shares.cleared <= 0.05


def quiet(shares: Shares) -> bool:
    return shares.worse <= 0.05


def caught_cheaply(shares: Shares) -> bool:
    return shares.worse >= 0.95 and shares.requests <= 300


EASY, COIN_FLIPS, HALVES = mix((50, 1)), mix((50, 0.5)), mix((25, 1), (25, 0))
TRUTHS = {
    "nothing changed": Truth(RATES, same, lambda s: quiet(s) and s.requests <= 320),
    "14 points, in 8 cases": Truth(RATES, broken, caught_cheaply),
    "14 points, over all cases": Truth(RATES, eroded, caught_cheaply),
    "60% of passes lost": Truth(RATES, mostly_lost, lambda s: s.requests <= 60),
    "one case collapses": Truth(RATES, collapsed, lambda s: s.worse >= 0.95),
    "one case is traded for others": Truth(RATES, traded),
    "10 points": Truth(RATES, ten_points, seldom_cleared),
    "10 points, all cases easy": Truth(EASY, ten_points, seldom_cleared),
    "10 points, all coin flips": Truth(COIN_FLIPS, ten_points, seldom_cleared),
    "10 points, half never pass": Truth(HALVES, ten_points, seldom_cleared),
    "10 points, net of gains": Truth(HALVES, ten_points_net, seldom_cleared),
    "10 points, in 12 of 48 cases": Truth(mix((48, 0.7)), ten_points_in_a_quarter, seldom_cleared),
    "10 points, 3 cases": Truth(mix((2, 1), (1, 0.4)), ten_points, seldom_cleared),
    "nothing changed, all coin flips": Truth(COIN_FLIPS, same, quiet),
    "nothing changed, 3 cases": Truth(mix((2, 1), (1, 0.4)), same, quiet),
}


def trial(random: Random, truth: Truth) -> Shares:
    before, after = truth.before, truth.after(random, truth.before)
    model = SimulatedModel(random, lambda edits: after if edits else before)
    design = Design(
        cases=tuple(before),
        repeats=default_repeats(len(before), MARGIN),
        seed=random.getrandbits(32),
        margin=MARGIN,
    )
    paired = run_sequential(model, (Arm("a"), Arm("b", frozenset({0}))), design)
    low, high = paired.interval
    return Shares(
        paired.outcome == "worse",
        paired.outcome in ("no-worse", "better"),
        paired.outcome == "inconclusive",
        low <= fmean(after[case] - before[case] for case in before) <= high,
        model.samples,
    )


def simulate(truth: Truth, trials: int, seed: int) -> Shares:
    random = Random(seed)
    results = [trial(random, truth) for _ in range(trials)]
    return Shares(*(fmean(column) for column in zip(*results, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| truth |", " | ".join(name.replace("_", " ") for name in Shares._fields), "|")
    missed = []
    for name, truth in TRUTHS.items():
        shares = simulate(truth, options.trials, options.seed)
        cells = [*(f"{share:.1%}" for share in shares[:-1]), f"{shares.requests:.0f}"]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
        missed += [] if truth.target(shares) else [name]
    print(f"Targets are missed for: {'; '.join(missed)}." if missed else "Every target is met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
