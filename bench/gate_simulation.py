"""How often `flip --gate` and `replay` fire, at 50 cases and 5 repeats, when the truth is known.

Run it as `python -m bench.gate_simulation`. It exits 1 if a target is missed.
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
    traded,
)
from evallock.comparison.flip import compare
from evallock.experiments.decisions.draws import Arm
from evallock.experiments.decisions.paired import Design, Levels, run_paired


class Shares(NamedTuple):
    """One trial's results, or their means."""

    regressed_row: float
    flip_gate: float
    replay_gate: float
    named_every_fallen_case: float
    named_a_sound_case: float
    interval_covers: float
    samples: float


def trial(random: Random, change: Callable[[Random], Rates]) -> Shares:
    after = change(random)
    model = SimulatedModel(random, lambda edits: after if edits else RATES)
    design = Design(cases=tuple(RATES), repeats=REPEATS, seed=random.getrandbits(32))
    paired, _ = run_paired(model, Arm("a"), Arm("b", frozenset({0})), design, Levels())
    fallen = {case for case in RATES if after[case] < RATES[case]}
    truth = fmean(after[case] - RATES[case] for case in RATES)
    return Shares(
        any(row.kind == "regressed" for row in paired.rows),
        paired.outcome == "worse",
        paired.alarming,
        bool(fallen) and fallen <= set(paired.confirmed),
        bool(set(paired.confirmed) - fallen),
        paired.interval[0] <= truth <= paired.interval[1],
        model.samples,
    )


def simulate(change: Callable[[Random], Rates], trials: int, seed: int) -> Shares:
    random = Random(seed)
    results = [trial(random, change) for _ in range(trials)]
    return Shares(*(fmean(column) for column in zip(*results, strict=True)))


def typical_detectable_drop(seed: int) -> float:
    random = Random(seed)
    runs = [simulated_run(random, RATES) for _ in range(100)]
    return fmean(compare(run, run).detectable_drop or 1 for run in runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    smallest = typical_detectable_drop(options.seed)
    truths: dict[str, Callable[[Random], Rates]] = {
        "nothing changed": lambda random: RATES,
        "14 points, in 8 cases": broken,
        "14 points, over all cases": eroded,
        "one case collapses": collapsed,
        "one case is traded for others": traded,
        f"{smallest * 100:.1f} points, the detectable drop": lambda r: eroded(r, drop=smallest),
    }
    print("| truth |", " | ".join(name.replace("_", " ") for name in Shares._fields), "|")
    results = []
    for name, change in truths.items():
        results.append(shares := simulate(change, options.trials, options.seed))
        cells = [*(f"{share:.1%}" for share in shares[:-1]), f"{shares.samples:.0f}"]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    unchanged, in_eight, over_all, one, *_ = results
    met = (
        unchanged.replay_gate <= 0.05
        and min(in_eight.flip_gate, over_all.flip_gate, one.named_every_fallen_case) >= 0.95
    )
    print("Every target is met." if met else "A target is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
