"""Tests and intervals that take the case as the unit, and so speak of other cases like these.

Each case gives one number between known limits, however often it was repeated. The test is
Gaffke's, and docs/internals/statistics.md explains it.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import NormalDist, fmean, pvariance

from evallock.comparison.statistics import POWER, boundary

_MOST_CASES = 10**7


def chance_of_at_most(values: Mapping[float, int], mean: float, least: float) -> float:
    """The p-value of the claim that the true mean is `mean` or less. `values` counts the cases.

    The cases get random weights, and so does one more that has the `least` value possible. That
    one stands for a rare kind of case which the set may have missed.
    """
    if mean <= least:
        return 0.0
    terms = [(-1.0, 1), *(((x - mean) / (mean - least), n) for x, n in values.items())]
    # The saddlepoint approximation, for a weighted sum of exponential variables below zero.
    tilt = boundary(lambda t: sum(n * x / (1 + t * x) for x, n in terms) > 0, 0.0, 1.0)
    depth = math.sqrt(max(2 * sum(n * math.log1p(tilt * x) for x, n in terms), 0.0))
    if depth < 0.01:
        return 0.5
    curvature = tilt * math.sqrt(sum(n * (x / (1 + tilt * x)) ** 2 for x, n in terms))
    return min(0.5, math.erfc((depth + math.log(curvature / depth) / depth) / math.sqrt(2)) / 2)


def lower_bound(values: Sequence[float], least: float, level: float) -> float:
    """The true mean is below this with a chance of `level`."""
    counts = Counter(values)
    seen = fmean(values)
    found = boundary(lambda mean: chance_of_at_most(counts, mean, least) > level, seen, least)
    return least if seen - least < 1e-12 else found


def upper_bound(values: Sequence[float], most: float, level: float) -> float:
    return -lower_bound([-x for x in values], -most, level) + 0.0


def cases_needed(differences: Sequence[float], lead: float, alpha: float) -> int:
    """How many cases show a true `lead` four times in five, if they vary as these do."""
    moved = sum(map(abs, differences))
    # Runs that hardly differ vary little, and a lead would itself add to that.
    step = sum(x * x for x in differences) / moved if moved else 1.0
    variance = max(pvariance(differences), lead * (step - lead))
    z_alpha, z_power = NormalDist().inv_cdf(1 - alpha / 2), NormalDist().inv_cdf(POWER)

    def is_enough(n: int) -> bool:
        # Each 1 is the test's own case, which goes wholly against the lead.
        doubt = z_alpha * math.sqrt(n * (variance + lead**2) + 1)
        return n * lead - 1 >= doubt + z_power * math.sqrt(n * variance)

    needed = bisect_left(range(_MOST_CASES), True, key=is_enough)
    # Up to two figures, since it is an estimate.
    unit: int = 10 ** max(len(str(needed)) - 2, 0)
    return math.ceil(needed / unit) * unit
