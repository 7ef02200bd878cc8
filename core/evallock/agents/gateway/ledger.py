"""One sample's account with the gateway: its steps, its budget, and the provider's faults."""

from collections.abc import Iterable
from typing import Literal

from msgspec import structs

from evallock.agents.gateway.answers import Heard
from evallock.models.exchange import ProviderFault
from evallock.models.steps import Call, Step, Turn

_KEPT_CHARACTERS = 20_000
_Tokens = Literal["input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens"]


class Ledger:
    def __init__(self, max_steps: int, max_tokens: int) -> None:
        self._max_steps, self._max_tokens = max_steps, max_tokens
        self._steps: list[Step] = []
        self._conversation: list[Turn] = []
        self.answers: list[Heard] = []
        # Requests that are with the provider just now.
        self.waiting = 0
        self.exhausted: Literal["steps", "tokens"] | None = None
        # Why requests went unanswered, by their hashes. The agent may still send them again.
        self.lost: dict[str, ProviderFault] = {}
        # A fault after which the sample cannot go on.
        self.fatal: ProviderFault | None = None
        self.last_refusal: str | None = None
        # Whether the answer to the last request came after the agent had hung up.
        self.gave_up_waiting = False

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(self._steps)

    @property
    def fault(self) -> ProviderFault | None:
        """Why the agent's work says nothing about the model, if it does not."""
        return self.fatal or next(iter(self.lost.values()), None)

    def total(self, kind: _Tokens) -> int | None:
        counts = [n for answer in self.answers if (n := getattr(answer, kind)) is not None]
        return sum(counts) if counts else None

    def admits_another(self) -> bool:
        tokens = (self.total("input_tokens") or 0) + (self.total("output_tokens") or 0)
        if len(self._steps) + self.waiting >= self._max_steps:
            self.exhausted = self.exhausted or "steps"
        elif tokens >= self._max_tokens:
            self.exhausted = self.exhausted or "tokens"
        return self.exhausted is None

    def record(self, turns: list[Turn], removed: Iterable[str], outcome: Heard | str) -> None:
        """`outcome` is the answer, or why the request was refused."""
        sent = tuple(Turn(turn.role, _clipped(turn.text)) for turn in self._news(turns))
        step = Step(sent=sent, removed=tuple(removed))
        if isinstance(outcome, str):
            self.last_refusal = outcome
            self._steps.append(structs.replace(step, refusal=outcome))
            return
        self.answers.append(outcome)
        self._steps.append(
            structs.replace(
                step,
                said=_clipped(outcome.text),
                calls=tuple(Call(call.name, _clipped(call.arguments)) for call in outcome.calls),
                model=outcome.model or None,
                input_tokens=outcome.input_tokens,
                cached_tokens=outcome.cached_tokens,
                output_tokens=outcome.output_tokens,
            )
        )

    def _news(self, turns: list[Turn]) -> list[Turn]:
        """Each request repeats the conversation, and ends with what happened since."""
        shared = 0
        for old, new in zip(self._conversation, turns, strict=False):
            if old != new:
                break
            shared += 1
        self._conversation = turns
        said = {answer.text.strip() for answer in self.answers}
        return [t for t in turns[shared:] if t.role != "assistant" or t.text.strip() not in said]


def _clipped(text: str) -> str:
    # JSON can spell half of a surrogate pair, which no file can hold.
    text = text.encode(errors="replace").decode()
    if len(text) <= _KEPT_CHARACTERS:
        return text
    half, cut = _KEPT_CHARACTERS // 2, len(text) - _KEPT_CHARACTERS
    return f"{text[:half]}\n[{cut:,} characters left out]\n{text[-half:]}"
