"""What goes to a model, what comes back, and the three ways in which that can fail."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol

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
    # The tries that failed before this reply.
    retries: int = 0
    # Set where the reply is the diff of an agent's workspace.
    agent: AgentWork | None = None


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


class Unusable(ProviderFault):
    """No request will work until someone acts: a wrong key, model name or address."""
