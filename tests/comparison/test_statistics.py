from itertools import combinations, product
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evallock.comparison.statistics import (
    Stratum,
    Tally,
    detectable_drop,
    estimate,
    exact_tails,
    holm,
    matched_interval,
    score_interval,
)


def stratum(a, a_total, b, b_total):
    return Stratum(Tally(a, a_total), Tally(b, b_total))


def strata(most_repeats, most_cases):
    totals = st.integers(1, most_repeats)
    tallies = totals.flatmap(lambda n: st.builds(Tally, st.integers(0, n), st.just(n)))
    return st.lists(st.builds(Stratum, tallies, tallies), min_size=1, max_size=most_cases)


def every_deal(case):
    samples = [1] * (case.a.passes + case.b.passes)
    samples += [0] * (case.a.total + case.b.total - len(samples))
    return [sum(hand) for hand in combinations(samples, case.b.total)]


@given(strata(3, 3))
def test_the_exact_test_counts_every_way_to_deal_the_samples(cases):
    totals = [sum(deal) for deal in product(*map(every_deal, cases))]
    seen = sum(case.b.passes for case in cases)
    worse, better = exact_tails(cases)
    assert worse == pytest.approx(sum(total <= seen for total in totals) / len(totals))
    assert better == pytest.approx(sum(total >= seen for total in totals) / len(totals))


def test_single_samples_give_the_sign_test():
    cases = [stratum(1, 1, 0, 1)] * 1100 + [stratum(0, 1, 1, 1)] * 900
    expected = sum(comb(2000, k) for k in range(901)) / 2**2000
    assert exact_tails(cases).worse == pytest.approx(expected)


def test_an_extreme_p_value_is_small_and_not_zero():
    assert 0 < exact_tails([stratum(10, 10, 0, 10)] * 500).worse < 1e-12


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (stratum(48, 80, 56, 70), (0.0528, 0.3382)),
        (stratum(3, 10, 9, 10), (0.1700, 0.8406)),
        (stratum(0, 29, 5, 56), (-0.0326, 0.1933)),
        (stratum(0, 10, 0, 10), (-0.2879, 0.2879)),
        (stratum(0, 10, 10, 10), (0.6636, 1.0)),
    ],
)
def test_the_interval_for_one_case_is_miettinen_and_nurminens(case, expected):
    assert score_interval([case], 0.05) == pytest.approx(expected, abs=1e-4)


def test_the_interval_for_regraded_replies_is_tangos():
    same, gain, loss = stratum(1, 1, 1, 1), stratum(0, 1, 1, 1), stratum(1, 1, 0, 1)
    # With no disagreement it has a closed form.
    bound = 1.959964**2 / (40 + 1.959964**2)
    assert matched_interval([same] * 40, 0.05) == pytest.approx((-bound, bound), abs=1e-4)
    assert matched_interval([same] * 36 + [gain] * 12 + [loss] * 2, 0.05) == pytest.approx(
        (0.0611, 0.3447), abs=1e-4
    )


@given(strata(12, 25))
def test_swapping_the_sides_mirrors_the_effect(cases):
    effect, mirrored = estimate(cases, 0.05), estimate([Stratum(b, a) for a, b in cases], 0.05)
    low, high = effect.interval
    assert -1 <= low <= effect.difference <= high <= 1
    assert low < high
    assert (low <= 0 <= high) or effect.outcome != "inconclusive"
    assert mirrored.difference == pytest.approx(-effect.difference)
    assert mirrored.interval == pytest.approx((-high, -low), abs=1e-5)
    assert mirrored.p_value == pytest.approx(effect.p_value)


def test_more_data_detects_a_smaller_drop():
    assert detectable_drop([stratum(2, 2, 2, 2)], 0.05) is None
    few, many = (detectable_drop([stratum(4, 5, 4, 5)] * n, 0.05) for n in (20, 80))
    assert few == pytest.approx(2 * many, rel=0.15)


def test_holm_steps_down_and_stops_at_the_first_miss():
    assert holm({"a": 0.01, "b": 0.02, "c": 0.05}, 0.05) == ["a", "b", "c"]
    assert holm({"a": 0.01, "b": 0.03, "c": 0.04}, 0.05) == ["a"]
