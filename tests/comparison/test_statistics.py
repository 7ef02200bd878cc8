from fractions import Fraction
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
    """The case's difference, for each way to give B its share of the samples."""
    passes = case.a.passes + case.b.passes
    samples = [1] * passes + [0] * (case.a.total + case.b.total - passes)
    hands = map(sum, combinations(samples, case.b.total))
    return [Fraction(b, case.b.total) - Fraction(passes - b, case.a.total) for b in hands]


@given(strata(3, 3))
def test_the_exact_test_counts_every_way_to_deal_the_samples(cases):
    totals = [sum(deal) for deal in product(*map(every_deal, cases))]
    seen = sum(Fraction(*case.b) - Fraction(*case.a) for case in cases)
    # With unequal repeats the sums are rounded, so a tie may fall on either side.
    ties = 0 if len({(a.total, b.total) for a, b in cases}) == 1 else totals.count(seen)
    at_most, at_least = (sum(x * sign <= seen * sign for x in totals) for sign in (1, -1))
    for tail, count in zip(exact_tails(cases), (at_most, at_least), strict=True):
        assert count - ties - 1e-6 <= tail * len(totals) <= count + 1e-6


def test_a_case_with_many_repeats_counts_no_more_than_the_others():
    cases = [stratum(200, 200, 100, 200), stratum(1, 3, 2, 3), stratum(1, 2, 1, 2)]
    effect = estimate(cases, 0.05)
    assert (effect.outcome, effect.p_value > 0.5) == ("inconclusive", True)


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


def test_only_verdicts_that_changed_widen_the_interval_of_regraded_replies():
    same, gain, loss = stratum(1, 1, 1, 1), stratum(0, 1, 1, 1), stratum(1, 1, 0, 1)
    assert matched_interval([same] * 40, 0.05) == (0, 0)
    # Wilson's interval for 12 of 14 is 0.6006 to 0.9599.
    expected = [(2 * share - 1) * 14 / 50 for share in (0.6006, 0.9599)]
    found = matched_interval([same] * 36 + [gain] * 12 + [loss] * 2, 0.05)
    assert found == pytest.approx(expected, abs=1e-4)


@given(strata(12, 25))
def test_swapping_the_sides_mirrors_the_effect(cases):
    effect, mirrored = estimate(cases, 0.05), estimate([Stratum(b, a) for a, b in cases], 0.05)
    low, high = effect.interval
    assert -1 <= low <= effect.difference <= high <= 1
    assert low < high
    assert (low <= 0 <= high) == (effect.outcome == "inconclusive") == (effect.p_value > 0.05)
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
