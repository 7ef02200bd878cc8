"""One sample's account with the gateway: its steps, its budget, and the provider's faults."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import structs

from evallock.models.apis.heard import Heard, storable
from evallock.models.exchange import Charge, ProviderFault, sum_of
from evallock.models.steps import Call, Step, Turn

_KEPT_CHARACTERS = 20_000
_Told = dict[Turn, "_Told"]


class Ledger:
    def __init__(self, max_steps: int, max_tokens: int) -> None:
        self._max_steps, self._max_tokens = max_steps, max_tokens
        # A tree of the turns so far, which branches where the agent starts another conversation.
        self._told: _Told = {}
        self.steps: list[Step] = []
        self.answers: list[Heard] = []
        self.charges: list[Charge] = []
        self.ids: set[str] = set()
        self.agent_version = ""
        # Requests that are with the provider just now.
        self.waiting = 0
        self.exhausted: Literal["steps", "tokens"] | None = None
        # Set once evallock ends the agent, which then hangs up through no choice of its own.
        self.is_closed = False
        # Why requests went unanswered, by their subjects. The agent may still send them again.
        self.lost: dict[int, ProviderFault] = {}
        # A fault after which the sample cannot go on.
        self.fatal: ProviderFault | None = None
        # Why a request was refused, until the agent finds its way to another answer.
        self.last_refusal: str | None = None

    @property
    def fault(self) -> ProviderFault | None:
        """Why the agent's work says nothing about the model, if it ends now."""
        refusal = self.last_refusal and f"the agent's last request failed: {self.last_refusal}"
        faults = self.fatal, *self.lost.values(), refusal and ProviderFault(refusal)
        return next((fault for fault in faults if fault), None)

    def admits_another(self) -> bool:
        tokens = sum((step.input_tokens or 0) + (step.output_tokens or 0) for step in self.steps)
        if len(self.steps) + self.waiting >= self._max_steps:
            self.exhausted = self.exhausted or "steps"
        elif tokens >= self._max_tokens:
            self.exhausted = self.exhausted or "tokens"
        return self.exhausted is None

    def record_refusal(self, turns: list[Turn], removed: Iterable[str], why: str) -> None:
        self.steps.append(structs.replace(self._step(turns, removed), refusal=why))

    def record_answer(
        self, turns: list[Turn], removed: Iterable[str], heard: Heard, charges: Sequence[Charge]
    ) -> None:
        self.steps.append(
            structs.replace(
                self._step(turns, removed),
                said=_clipped(heard.said),
                calls=tuple(Call(call.name, _clipped(call.arguments)) for call in heard.calls),
                model=heard.model,
                input_tokens=sum_of(charges, "input_tokens"),
                cached_tokens=sum_of(charges, "cache_read_tokens"),
                output_tokens=sum_of(charges, "output_tokens"),
            )
        )
        self.answers.append(heard)
        self.charges += charges
        self.ids |= heard.ids

    def _step(self, turns: list[Turn], removed: Iterable[str]) -> Step:
        sent = tuple(Turn(storable(turn.role), _clipped(turn.text)) for turn in self._news(turns))
        return Step(sent=sent, removed=tuple(dict.fromkeys(map(storable, removed))))

    def _news(self, turns: list[Turn]) -> list[Turn]:
        """Each request repeats the conversation, and ends with what happened since."""
        shared, told = 0, self._told
        for turn in turns:
            shared += turn in told
            told = told.setdefault(turn, {})
        said = {"".join(answer.said.split()) for answer in self.answers}
        return [
            turn
            for turn in turns[shared:]
            if turn.role != "assistant" or "".join(turn.text.split()) not in said
        ]


def _clipped(text: str) -> str:
    text = storable(text)
    if len(text) <= _KEPT_CHARACTERS:
        return text
    half, cut = _KEPT_CHARACTERS // 2, len(text) - _KEPT_CHARACTERS
    return f"{text[:half]}\n[{cut:,} characters left out]\n{text[-half:]}"
