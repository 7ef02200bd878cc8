"""Effects in words, the same in a terminal, a pull request, a page and an editor."""

import math

from evallock.comparison.flip import Shift
from evallock.comparison.statistics import Effect
from evallock.text import plural


def percent(rate: float) -> str:
    """One decimal, or as many as it takes to tell nearly all from all, and a few from none."""
    digits = 1
    while 0 < rate < 1 and round(rate * 100, digits) in (0, 100):
        digits += 1
    return f"{rate:.{digits}%}"


def dollars(amount: float) -> str:
    """Cents, or two figures where that takes more."""
    digits = max(2, 1 - math.floor(math.log10(amount))) if amount > 0 else 2
    return f"${amount:,.{digits}f}"


def points(fraction: float) -> str:
    """Whole points, unless that would round a small change to none."""
    scaled = fraction * 100
    if abs(scaled) < 0.05:
        return "0"
    return f"{scaled:+.1f}" if abs(scaled) < 0.95 else f"{scaled:+.0f}"


def effect_words(effect: Effect) -> str:
    low, high = effect.interval
    return f"{points(effect.difference)} points ({points(low)} to {points(high)})"


def shift_words(shift: Shift) -> str:
    return f"{plural(len(shift.cases), 'case')} from {shift.before} to {shift.after}"


def p_words(p_value: float) -> str:
    return "p < 0.0001" if p_value < 0.0001 else f"p = {p_value:.2g}"
