"""How often `rank` calls one model better than another, when every trial draws new cases.

Run it as `python -m bench.rank_simulation`. It exits 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from math import sqrt
from pathlib import Path
from random import Random
from statistics import fmean, median_high
from typing import NamedTuple

from evallock.comparison.ranking import Ranking, rank
from evallock.project.schema import Settings
from evallock.runs.costs import Usage
from evallock.runs.logs.logged_run import LoggedRun, LoggedSample, LogPart
from evallock.runs.scores import Score

# Draws a case: the chance that each model passes it.
World = Callable[[Random], Sequence[float]]


def alike(random: Random) -> Sequence[float]:
    """Both find the same cases hard."""
    return [random.betavariate(0.6, 0.4)] * 2


def own_strengths(lead: float = 0, models: int = 2) -> World:
    """On half of the cases, each model has a rate of its own. Most rates are near 0 or 1."""

    def draw(random: Random) -> Sequence[float]:
        if random.random() < 0.5:
            return [random.betavariate(0.3, 0.3)] * models
        means = [0.5 + lead, *[0.5 - lead] * (models - 1)]
        return [random.betavariate(0.6 * mean, 0.6 * (1 - mean)) for mean in means]

    return draw


def all_or_nothing(lead: float = 0) -> World:
    """A model always or never solves a case, and the two disagree on three cases in ten."""
    kinds = [(1, 0), (0, 1), (1, 1), (0, 0)]
    return lambda random: random.choices(kinds, [0.15 + lead / 2, 0.15 - lead / 2, 0.4, 0.3])[0]


def lopsided(random: Random) -> Sequence[float]:
    """One is a little ahead on most cases, and far behind on a tenth."""
    return (0, 1) if random.random() < 0.1 else (1, 8 / 9)


class Trial(NamedTuple):
    world: World
    cases: int
    # The first model's, and that of the others.
    repeats: tuple[int, int] = (5, 5)
    # The share of its cases, the worst first, that the first model does not hand in.
    withheld: float = 0


EQUAL_MODELS = {
    "The same strengths, 50 cases": Trial(alike, 50),
    "Their own strengths, 20 cases": Trial(own_strengths(), 20),
    "Their own strengths, 50 cases": Trial(own_strengths(), 50),
    "Their own strengths, 300 cases": Trial(own_strengths(), 300),
    "Their own strengths, 50 cases, 30 repeats": Trial(own_strengths(), 50, (30, 30)),
    "Their own strengths, 50 cases, 1 repeat against 10": Trial(own_strengths(), 50, (1, 10)),
    "Their own strengths, 50 cases, four models": Trial(own_strengths(models=4), 50),
    "One withholds its worst quarter of 50 cases": Trial(own_strengths(), 50, withheld=0.25),
    "All or nothing, 50 cases": Trial(all_or_nothing(), 50),
    "All or nothing, 300 cases, 1 repeat": Trial(all_or_nothing(), 300, (1, 1)),
    "Lopsided, 20 cases, 30 repeats": Trial(lopsided, 20, (30, 30)),
    "Lopsided, 100 cases, 30 repeats": Trial(lopsided, 100, (30, 30)),
}
UNEQUAL_MODELS: dict[str, tuple[Callable[[float], World], int]] = {
    "Their own strengths, 1 repeat": (own_strengths, 1),
    "Their own strengths, 5 repeats": (own_strengths, 5),
    "All or nothing, 5 repeats": (all_or_nothing, 5),
}


def ranking_of(trial: Trial, random: Random) -> Ranking:
    """The runs are those that reading a log gives, so `rank` does all that it does for a user."""
    by_model = zip(*(trial.world(random) for _ in range(trial.cases)), strict=True)
    runs = []
    for model, rates in enumerate(by_model):
        repeats = trial.repeats[min(model, 1)]
        results = [[random.random() < rate for _ in range(repeats)] for rate in rates]
        cases = sorted(range(trial.cases), key=lambda case: sum(results[case]))
        samples = [
            LoggedSample(str(case), str(repeat), Score(passed), Usage())
            for case in cases[0 if model else round(trial.withheld * trial.cases) :]
            for repeat, passed in enumerate(results[case])
        ]
        part = LogPart("", (), "", samples, ())
        runs.append(LoggedRun.of(Path(f"model-{model}#"), part, f"model-{model}"))
    return rank(runs, (), Settings())


def false_alarms(trial: Trial, trials: int, random: Random) -> tuple[float, float]:
    """How often any model is called better, and how often the first one's interval is right."""
    truth = fmean(trial.world(random)[0] for _ in range(100_000))
    alarms = covered = 0
    for _ in range(trials):
        rows = {row.run: row for row in ranking_of(trial, random).rows}
        alarms += any(row.better_than for row in rows.values())
        covered += rows["model-0"].interval[0] <= truth <= rows["model-0"].interval[1]
    return alarms / trials, covered / trials


def advice_and_power(pilot: Trial, points: int, trials: int, random: Random) -> tuple[int, float]:
    """The cases that `rank` usually asks for, and how often so many show the lead."""
    leads = [ranking_of(pilot, random).differences[0] for _ in range(101)]
    cases = median_high(lead.cases_needed[str(points)] for lead in leads)
    tops = (ranking_of(pilot._replace(cases=cases), random).rows[0] for _ in range(trials))
    return cases, fmean(top.run == "model-0" and bool(top.better_than) for top in tops)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000, help="a fourth as many for each lead")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    random, met = Random(options.seed), True
    print("| Equal models | Called different | Interval covers the pass rate |")
    for name, trial in EQUAL_MODELS.items():
        alarms, covered = false_alarms(trial, options.trials, random)
        # An exact interval covers just over 95%, and a simulation is off by up to two errors.
        met &= alarms <= 0.05 and covered >= 0.95 - 2 * sqrt(0.05 * 0.95 / options.trials)
        print(f"| {name} | {alarms:.1%} | {covered:.1%} |", flush=True)
    print("| Models | 20 points | 10 points | 5 points |")
    for name, (world, repeats) in UNEQUAL_MODELS.items():
        cells = []
        for points in (20, 10, 5):
            pilot = Trial(world(points / 100), 50, (repeats, repeats))
            cases, power = advice_and_power(pilot, points, options.trials // 4, random)
            met &= power >= 0.75
            cells.append(f"{cases:,} cases: {power:.0%}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    print("Every target is met." if met else "A target is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
