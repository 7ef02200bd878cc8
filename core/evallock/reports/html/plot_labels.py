"""Where each label of a plot goes, so that it covers no dot and no other label."""

from collections.abc import Sequence
from typing import NamedTuple

# In pixels, as page.css draws them. A letter's width is that of a broad font.
_LETTER, _LINE, _RADIUS, _GAP = 8, 16, 6, 9


class Label(NamedTuple):
    text: str
    # From its dot, in pixels. A label on the left ends there.
    dx: int
    dy: int


class _Box(NamedTuple):
    left: float
    right: float
    middle: float

    def meets(self, other: "_Box") -> bool:
        is_level = abs(self.middle - other.middle) < _LINE
        return is_level and self.left < other.right and other.left < self.right


def placed_labels(
    dots: Sequence[tuple[float, float]], choices: Sequence[Sequence[str]], width: float
) -> list[Label]:
    """Each dot gets the first of its texts that has room nearby, or else its last further off."""
    taken = [_Box(x - _RADIUS, x + _RADIUS, y) for x, y in dots]
    near, far = (0, -_LINE, _LINE), range(2 * _LINE, (2 * len(dots) + 3) * _LINE, _LINE)
    labels = []
    for own, ((x, y), texts) in enumerate(zip(dots, choices, strict=True)):
        others = taken[:own] + taken[own + 1 :]
        tries = [(text, dy) for text in texts for dy in near]
        tries += [(texts[-1], sign * dy) for dy in far for sign in (1, -1) if y + sign * dy > 0]
        options = (Label(text, dx, dy) for text, dy in tries for dx in (_GAP, -_GAP))
        boxes = ((label, _box(label, x, y)) for label in options)
        label, box = next(
            (label, box)
            for label, box in boxes
            if 0 <= box.left <= box.right <= width and not any(map(box.meets, others))
        )
        labels.append(label)
        taken.append(box)
    return labels


def _box(label: Label, x: float, y: float) -> _Box:
    """From its dot on, so that two labels cannot cross, and a wider plot only parts them."""
    length = _GAP + _LETTER * len(label.text)
    left = x if label.dx > 0 else x - length
    return _Box(left, left + length, y + label.dy)
