from math import comb
from random import Random

import pytest

from bench.rank_simulation import (
    EQUAL_MODELS,
    Trial,
    advice_and_power,
    all_or_nothing,
    false_alarms,
)
from evallock.comparison.across_cases import chance_of_at_most, lower_bound, upper_bound


@pytest.mark.parametrize(("won", "lost"), [(3, 0), (6, 0), (12, 0), (9, 2), (30, 14), (400, 330)])
def test_for_wins_and_losses_it_is_the_sign_test(won, lost):
    exact = sum(comb(won + lost, k) for k in range(lost + 1)) / 2 ** (won + lost)
    found = chance_of_at_most({1: won, -1: lost, 0: 17}, 0, -1)
    assert found == pytest.approx(exact, rel=0.05)


@pytest.mark.parametrize(
    ("passes", "cases", "ends"),
    [(30, 40, (0.588, 0.873)), (0, 10, (0, 0.308)), (20, 20, (0.832, 1)), (1, 1, (0.025, 1))],
)
def test_for_single_samples_the_interval_is_clopper_and_pearson_s(passes, cases, ends):
    values = [1.0] * passes + [0.0] * (cases - passes)
    found = lower_bound(values, 0, 0.025), upper_bound(values, 1, 0.025)
    assert found == pytest.approx(ends, abs=0.003)


@pytest.mark.parametrize("seed", range(5))
def test_the_approximation_agrees_with_drawing_the_weights(seed):
    random = Random(seed)
    values = {random.uniform(-0.4, 1): random.randint(1, 3) for _ in range(5)}
    terms = [-1, *(x for x, n in values.items() for _ in range(n))]
    drawn = [sum(x * random.expovariate(1) for x in terms) <= 0 for _ in range(10_000)]
    assert chance_of_at_most(values, 0, -1) == pytest.approx(min(sum(drawn) / 1e4, 0.5), abs=0.025)


@pytest.mark.parametrize(
    "name", ["Their own strengths, 20 cases", "Lopsided, 20 cases, 30 repeats"]
)
def test_equal_models_are_seldom_called_different(name):
    alarms, covered = false_alarms(EQUAL_MODELS[name], 100, Random(1))
    assert alarms <= 0.05 and covered >= 0.95


def test_as_many_cases_as_it_asks_for_show_the_lead():
    _, power = advice_and_power(Trial(all_or_nothing(0.2), 50, (1, 1)), 20, 100, Random(1))
    assert 0.7 <= power <= 0.92
