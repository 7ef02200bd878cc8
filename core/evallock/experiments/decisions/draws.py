"""What an experiment may ask for: graded samples of the old prompt with some of its edits made."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from evallock.runs.scores import Score, Scores


class Arm(NamedTuple):
    """One side of an experiment. Arms with different names never share a sample."""

    name: str
    # Positions in the list of sentences that differ between the old prompt and the new one.
    edits: frozenset[int] = frozenset()
    # A `[models]` table to ask in place of the experiment's own model.
    model: str | None = None

    def extra(self) -> "Arm":
        return self._replace(name=f"{self.name}-extra")


class Draw(NamedTuple):
    arm: Arm
    case: str
    repeat: int


class Sampler(Protocol):
    @property
    def exhausted(self) -> bool:
        """Whether a cap on requests has cut sampling short."""

    def sample(self, draws: Sequence[Draw]) -> Mapping[Draw, Score]:
        """Start the draws in this order. One that ends in an error is left out of the answer."""

    def regrade(self, name: str, cases: Sequence[str]) -> Scores:
        """Grade the baseline's replies to these cases again, and keep the result under `name`."""

    def renders(self, edits: frozenset[int], cases: Sequence[str]) -> bool:
        """Whether the old prompt with only these edits can be sent for these cases."""


def draws_of(arms: Iterable[Arm], cases: Sequence[str], repeats: int) -> list[Draw]:
    return [Draw(arm, case, k) for arm in arms for k in range(1, repeats + 1) for case in cases]


def scores_of(arm: Arm, sampled: Mapping[Draw, Score]) -> Scores:
    scores: dict[str, dict[str, Score]] = {}
    for draw, score in sampled.items():
        if draw.arm == arm:
            scores.setdefault(draw.case, {})[str(draw.repeat)] = score
    return scores
