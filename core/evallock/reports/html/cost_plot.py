"""Pass rate against the cost of a sample. Positions are percentages, so text keeps its size."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from evallock.comparison.ranking import RankedRun, Ranking
from evallock.comparison.words import dollars

_NEAR_X, _NEAR_Y = 6, 7


class Dot(NamedTuple):
    # Its place in the ranking.
    place: int
    row: RankedRun
    x: str
    y: str
    low: str
    high: str
    # No other run is both as cheap and as good, and better in one of the two.
    is_unbeaten: bool
    # How many earlier dots are so near that its label must make room for theirs.
    neighbours: int


class CostPlot(NamedTuple):
    dots: list[Dot]
    # Each tick's position and label.
    costs: list[tuple[str, str]]
    rates: list[tuple[str, str]]
    is_logarithmic: bool


def cost_plot(ranking: Ranking) -> CostPlot | None:
    priced = {
        place: (row, row.cost_per_sample)
        for place, row in enumerate(ranking.rows, 1)
        if row.cost_per_sample is not None
    }
    if not priced:
        return None
    costs = [cost for _, cost in priced.values()]
    is_logarithmic = 0 < 20 * min(costs) < max(costs)
    across, ticks = _logarithmic(costs) if is_logarithmic else _linear(max(costs))
    floor = math.floor(min(row.interval[0] for row, _ in priced.values()) * 5) / 5
    top = math.ceil(max(row.interval[1] for row, _ in priced.values()) * 5) / 5

    def down(rate: float) -> float:
        return 96 - 92 * (rate - floor) / (top - floor)

    dots, placed = [], list[tuple[float, float]]()
    for place, (row, cost) in priced.items():
        x, y = 6 + 86 * across(cost), down(row.pass_rate)
        is_beaten = any(
            c <= cost and r.pass_rate >= row.pass_rate and (c, r.pass_rate) != (cost, row.pass_rate)
            for r, c in priced.values()
        )
        near = sum(abs(x - a) < _NEAR_X and abs(y - b) < _NEAR_Y for a, b in placed)
        low, high = map(down, row.interval)
        dots.append(Dot(place, row, *_css(x, y, low, high), not is_beaten, near))
        placed.append((x, y))
    rates = [n / 10 for n in range(round(floor * 10), round(top * 10) + 1, 1 + (top - floor > 0.5))]
    return CostPlot(
        dots=dots,
        costs=[(f"{6 + 86 * across(tick):.2f}%", _tick_label(tick)) for tick in ticks],
        rates=[(f"{down(rate):.2f}%", f"{rate:.0%}") for rate in rates],
        is_logarithmic=is_logarithmic,
    )


def _css(x: float, y: float, low: float, high: float) -> tuple[str, str, str, str]:
    return f"{x:.2f}%", f"{y:.2f}%", f"{low:.2f}%", f"{high:.2f}%"


def _linear(most: float) -> tuple[Callable[[float], float], list[float]]:
    unit = 10 ** math.floor(math.log10((most or 1) / 4))
    step = next(unit * n for n in (1, 2, 5, 10) if 4 * unit * n >= (most or 1))
    ticks = [step * n for n in range(max(math.ceil(most / step), 1) + 1)]
    return (lambda cost: cost / ticks[-1]), ticks


def _logarithmic(costs: Sequence[float]) -> tuple[Callable[[float], float], list[float]]:
    low, high = math.floor(math.log10(min(costs))), math.ceil(math.log10(max(costs)))
    ticks = [10.0**power for power in range(low, high + 1, 1 + (high - low) // 4)]
    return (lambda cost: (math.log10(cost) - low) / (high - low)), ticks


def _tick_label(cost: float) -> str:
    label = dollars(cost)
    return label.rstrip("0") if 0 < cost < 0.01 else label.removesuffix(".00")
