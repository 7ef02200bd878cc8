"""What goes to a model, what comes back, and the ways in which that can fail."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, Self

from msgspec import Struct, structs

from evallock.errors import EvallockError
from evallock.models.steps import AgentWork
from evallock.text import encode


class Message(Struct, frozen=True):
    role: Literal["user", "assistant"]
    content: str


class Request(Struct, frozen=True):
    system: str
    messages: tuple[Message, ...]
    decode: Mapping[str, Any]
    # The id of the case, whose files an agent is given.
    case: str = ""

    @property
    def text(self) -> str:
        """The whole conversation, for a reader that knows no roles."""
        parts = (self.system, *(message.content for message in self.messages))
        return "\n\n".join(part for part in parts if part)

    def as_unicode(self) -> "Request":
        """JSON cannot carry the bytes of a source that are not UTF-8."""

        def replaced(text: str) -> str:
            return encode(text).decode(errors="replace")

        messages = tuple(Message(each.role, replaced(each.content)) for each in self.messages)
        return structs.replace(self, system=replaced(self.system), messages=messages)


class Charge(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One pass of a model, which the provider prices by itself."""

    model: str | None = None
    # By genai-prices' names, such as `cache_write_1h_tokens`. Empty if the server counts none.
    units: dict[str, int] = {}
    # What was not as usual, such as `service_tier`.
    terms: dict[str, str] = {}
    # Where the provider says what it billed.
    dollars: float | None = None


def sum_of(charges: Sequence[Charge], unit: str) -> int | None:
    """A total with a part missing would look smaller than it was, so it is None."""
    counts = [charge.units[unit] for charge in charges if unit in charge.units]
    return sum(counts) if counts and all(charge.units for charge in charges) else None


# The totals of a reply, and the units that they add up.
UNITS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cached_input_tokens": "cache_read_tokens",
    "cache_write_tokens": "cache_write_tokens",
}


class Reply(Struct, frozen=True, kw_only=True):
    """The provider's strings are kept verbatim."""

    reply: str
    model_id_reported: str | None = None
    fingerprint: str | None = None
    finish_reason: str | None = None
    truncated: bool = False
    # All of the prompt's tokens, of which some were read from the provider's cache or put into it.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    # Empty where the totals say it all.
    charges: tuple[Charge, ...] = ()
    # The tries that failed before this reply.
    retries: int = 0
    # Set where the reply is the diff of an agent's workspace.
    agent: AgentWork | None = None

    def charged(self, charges: Sequence[Charge]) -> Self:
        totals = {name: sum_of(charges, unit) for name, unit in UNITS.items()}
        is_plain = len(charges) == 1 and not any(
            x.terms
            or x.dollars is not None
            or any(x.units[u] for u in x.units.keys() - UNITS.values())
            for x in charges
        )
        return structs.replace(self, **totals, charges=() if is_plain else tuple(charges))


class Provider(Protocol):
    def complete(self, request: Request) -> Reply:
        """Send one request, once. Several threads call this at a time."""

    def close(self) -> None: ...


class ProviderFault(EvallockError):
    """This request got no reply, and would get none if sent again. It is never scored."""


class Outage(ProviderFault):
    """A rate limit, a server error, a stall or a garbled answer: worth another try."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Rejection(ProviderFault):
    """The provider objects to this request. An agent may do better with another."""

    def __init__(self, message: str, *, is_too_long: bool = False) -> None:
        super().__init__(message)
        self.is_too_long = is_too_long


class Unusable(ProviderFault):
    """No request will work until someone acts: a wrong key, model name or address."""
