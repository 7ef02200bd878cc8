"""The replay with a margin, against simulated models."""

import math
from itertools import product
from random import Random

import pytest
from msgspec import structs

from bench import gate_simulation, margin_simulation
from bench.simulated_model import RATES, SimulatedModel, traded
from evallock.comparison.betting import Pairs, collapse_wealth
from evallock.comparison.statistics import Stratum, Tally
from evallock.experiments.decisions.draws import Arm
from evallock.experiments.decisions.paired import Design
from evallock.experiments.decisions.sequential import fewest_pairs_to_clear, run_sequential
from evallock.runs.scores import Score

ARMS = Arm("a"), Arm("b", frozenset({0}))
DESIGN = Design(cases=tuple(f"c{i:02}" for i in range(30)), repeats=20, margin=10)


class Scripted(SimulatedModel):
    """A always passes. `b_passes` decides each draw of B, and None is an error."""

    def __init__(self, b_passes):
        super().__init__(Random(0), None)
        self.b_passes, self.draws = b_passes, []

    def sample(self, draws):
        self.draws += draws
        passed = {draw: self.b_passes(draw) if draw.arm.edits else True for draw in draws}
        return {draw: Score(x) for draw, x in passed.items() if x is not None}


def replay(b_passes, design=DESIGN, **options):
    model = Scripted(b_passes)
    paired = run_sequential(model, ARMS, design, **options)
    assert len(set(model.draws)) == len(model.draws) <= 2 * len(design.cases) * design.repeats
    return paired, model.draws


@pytest.mark.parametrize(("a", "b"), [*product([0, 0.3, 0.9, 1], repeat=2)])
def test_no_bet_gains_on_average_while_its_claim_is_true(a, b):
    def mean_after_three_pairs(wealth):
        mean = 0
        for results in product([True, False], repeat=6):
            rates = zip([a, a, a, b, b, b], results, strict=True)
            chance = math.prod(rate if passed else 1 - rate for rate, passed in rates)
            mean += chance * math.exp(wealth(results[:3], results[3:]))
        return mean

    def overall(a_results, b_results):
        pairs = Pairs()
        for pair in zip(a_results, b_results, strict=True):
            pairs = pairs.plus(*pair)
        return pairs.wealth_above(max(b - a, -0.99))

    def one_case(*sides):
        return collapse_wealth(Stratum(*(Tally(sum(side), 3) for side in sides)))

    assert mean_after_three_pairs(overall) <= 1 + 1e-9
    assert b < a or mean_after_three_pairs(one_case) <= 1 + 1e-9


def test_a_prompt_is_cleared_at_the_announced_cost_and_its_interval_narrows():
    looks = []
    paired, draws = replay(lambda draw: True, on_look=looks.append)
    assert (paired.outcome, paired.alarming) == ("no-worse", False)
    assert 0 <= len(draws) - 2 * fewest_pairs_to_clear(DESIGN, 10) <= 8
    widths = [look.interval[1] - look.interval[0] for look in looks]
    assert widths == sorted(widths, reverse=True)
    assert looks[0].interval[0] < -0.1 < paired.interval[0]


def test_harm_stops_it_at_once_unless_the_cases_are_wanted():
    fallen = DESIGN.cases[:20]
    quick, draws = replay(lambda draw: draw.case not in fallen)
    assert (quick.outcome, quick.confirmed, quick.interval[1] < 0) == ("worse", (), True)
    assert len(draws) <= 48
    assert replay(lambda draw: draw.case not in fallen, name_cases=True)[0].confirmed == fallen


def test_one_collapsed_case_is_not_cleared_unless_it_is_set_aside():
    paired, _ = replay(lambda draw: draw.case != "c07")
    assert (paired.outcome, paired.confirmed) == ("worse", ("c07",))
    aside = structs.replace(DESIGN, set_aside=("c07",))
    assert replay(lambda draw: draw.case != "c07", aside)[0].outcome == "no-worse"


def test_a_case_that_only_gives_errors_is_not_cleared():
    paired, _ = replay(lambda draw: None if draw.case == "c07" else True)
    assert paired.outcome == "inconclusive"
    assert "c07" in paired.warnings[-1]


def test_a_larger_budget_looks_further_along_the_same_stream():
    design = structs.replace(DESIGN, margin=2)
    short, first = replay(lambda draw: True, structs.replace(design, repeats=4))
    long, every = replay(lambda draw: True, design)
    assert (short.outcome, long.outcome) == ("inconclusive", "no-worse")
    assert set(first) < set(every)


@pytest.mark.parametrize("name", list(margin_simulation.TRUTHS)[:5])
def test_the_targets_hold_through_noise(name):
    truth = margin_simulation.TRUTHS[name]
    assert truth.target(margin_simulation.simulate(truth, trials=100, seed=1))


def test_a_drop_of_the_margin_is_seldom_cleared():
    truth = margin_simulation.TRUTHS["10 points"]
    assert margin_simulation.simulate(truth, trials=100, seed=1).cleared <= 0.05


def test_trading_one_case_for_others_fires_although_the_score_stays():
    truth = margin_simulation.Truth(RATES, traded)
    assert margin_simulation.simulate(truth, trials=30, seed=1).worse >= 0.9
    fixed = gate_simulation.simulate(traded, trials=30, seed=1)
    assert fixed.replay_gate >= 0.9 and fixed.flip_gate <= 0.1
