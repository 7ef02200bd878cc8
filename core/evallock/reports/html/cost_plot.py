"""Pass rate against the cost of a sample. Positions are percentages, so text keeps its size."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from evallock.comparison.ranking import RankedRun, Ranking
from evallock.comparison.words import dollars
from evallock.reports.html.plot_labels import Label, placed_labels

# In pixels: the plot's height, and its least width in each of the two layouts of page.css.
_HEIGHT, _WIDE, _NARROW = 288, 780, 280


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
    # Its run's name where there is room, and its place on a phone.
    wide_label: Label
    narrow_label: Label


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

    points = [(6 + 86 * across(cost), down(row.pass_rate)) for row, cost in priced.values()]

    def labels(width: int, choices: Sequence[Sequence[str]]) -> list[Label]:
        pixels = [(x * width / 100, y * _HEIGHT / 100) for x, y in points]
        return placed_labels(pixels, choices, width)

    wide = labels(_WIDE, [(row.run, str(place)) for place, (row, _) in priced.items()])
    narrow = labels(_NARROW, [(str(place),) for place in priced])
    dots = []
    for n, (place, (row, cost)) in enumerate(priced.items()):
        is_beaten = any(
            c <= cost and r.pass_rate >= row.pass_rate and (c, r.pass_rate) != (cost, row.pass_rate)
            for r, c in priced.values()
        )
        where = _css(*points[n], down(row.interval[0]), down(row.interval[1]))
        dots.append(Dot(place, row, *where, not is_beaten, wide[n], narrow[n]))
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
