"""A noisy model for the simulations. It takes the sampler's place under the real decisions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from evallock.experiments.decisions.draws import Draw
from evallock.runs.scores import Score, Scores

Rates = Mapping[str, float]

# Mostly reliable cases, some shaky ones and a few hard ones.
RATES = {f"case-{i:02}": rate for i, rate in enumerate([0.98] * 30 + [0.85] * 12 + [0.4] * 8)}
REPEATS = 5
DROP = 0.14


def broken(random: Random, rates: Rates = RATES) -> Rates:
    """A 14-point drop, from 8 of the cases that usually pass."""
    victims = random.sample([case for case, rate in rates.items() if rate > 0.5], 8)
    kept = 1 - DROP * len(rates) / sum(rates[case] for case in victims)
    return {case: rate * max(kept, 0) if case in victims else rate for case, rate in rates.items()}


def eroded(random: Random, rates: Rates = RATES, drop: float = DROP) -> Rates:
    """A 14-point drop, spread over every case."""
    kept = 1 - drop * len(rates) / sum(rates.values())
    return {case: rate * kept for case, rate in rates.items()}


def mostly_lost(random: Random, rates: Rates = RATES) -> Rates:
    return {case: rate * 0.4 for case, rate in rates.items()}


def traded(random: Random, rates: Rates = RATES) -> Rates:
    """A reliable case collapses, and two hard ones gain as much, so the score stays as it was."""
    easy = random.choice([case for case, rate in rates.items() if rate > 0.9])
    hard = random.sample([case for case, rate in rates.items() if rate < 0.5], 2)
    return {**rates, easy: 0.05} | {case: rates[case] + (rates[easy] - 0.05) / 2 for case in hard}


def collapsed(random: Random, rates: Rates = RATES) -> Rates:
    """One case that usually passes falls to 5%."""
    return {**rates, random.choice([case for case, rate in rates.items() if rate > 0.5]): 0.05}


def simulated_run(random: Random, rates: Rates, repeats: int = REPEATS) -> Scores:
    return {
        case: {str(k): Score(random.random() < rate) for k in range(1, repeats + 1)}
        for case, rate in rates.items()
    }


@dataclass
class SimulatedModel:
    random: Random
    # Each case's pass rate, given the edits that the prompt has.
    rates: Callable[[frozenset[int]], Rates]
    # The baseline's replies as today's box grades them.
    regraded: Callable[[], Scores] = dict
    renderable: Callable[[frozenset[int]], bool] = lambda edits: True
    samples: int = 0
    exhausted: bool = False

    def sample(self, draws: Sequence[Draw]) -> Mapping[Draw, Score]:
        self.samples += len(draws)
        return {
            draw: Score(self.random.random() < self.rates(draw.arm.edits)[draw.case])
            for draw in draws
        }

    def regrade(self, name: str, cases: Sequence[str]) -> Scores:
        graded = self.regraded() if cases else {}
        return {case: graded[case] for case in cases}

    def renders(self, edits: frozenset[int], cases: Sequence[str]) -> bool:
        return self.renderable(edits)
