"""An answer in one form for the three APIs, and whether it is the model's own."""

from typing import Any, Literal

from msgspec import Struct

from evallock.models.apis.loose_json import Json, as_text, at, objects, string
from evallock.models.exchange import Outage, ProviderFault
from evallock.models.steps import Call
from evallock.patches import message_text

# What an event of a stream is. After `thinking`, the model may be silent for long.
Stage = Literal["news", "thinking", "ending", "end"]
# Stands for the `[DONE]` that some streams end in.
DONE: Json = {"type": "[DONE]"}

# The hosted APIs' words, and those of servers that are compatible with them.
_COMPLETE = ("stop", "eos", "eos_token", "stop_sequence", "end_turn", "completed")
_CALLING = ("tool_calls", "function_call", "tool_use")
_TRUNCATED = (
    *("length", "model_length", "max_tokens", "max_output_tokens"),
    "model_context_window_exceeded",
)
_PAUSED = ("compaction", "pause_turn")
_FILTERED = ("content_filter", "refusal", "safety", "recitation", "sensitive")


class Heard(Struct, frozen=True, kw_only=True):
    body: Json
    # The part of the body that the model wrote, with its reasoning and its calls.
    message: Any
    said: str
    calls: tuple[Call, ...]
    # Empty where the server gives none.
    finish_reason: str
    # Whether the model worked, if it wrote nothing. Otherwise the server lost its words.
    has_worked: bool

    @property
    def text(self) -> str:
        return storable(message_text(self.message))

    @property
    def model(self) -> str | None:
        return storable(string(self.body, "model")) or None

    @property
    def fingerprint(self) -> str | None:
        return storable(string(self.body, "system_fingerprint")) or None

    @property
    def ids(self) -> set[str]:
        """By which a later request can refer to this answer, or to a part of it."""
        return {string(part, "id") for part in (self.body, *objects(self.body, "output"))} - {""}

    @property
    def is_truncated(self) -> bool:
        return self.finish_reason.lower() in _TRUNCATED

    @property
    def is_paused(self) -> bool:
        """The caller is to send the answer back, for the model to go on."""
        return self.finish_reason in _PAUSED

    @property
    def is_empty(self) -> bool:
        if self.said or self.calls or self.is_truncated or self.is_paused:
            return False
        return not self.has_worked or self.finish_reason.lower() in ("", *_CALLING)

    def require_an_end(self) -> None:
        """Only a reason that is known to be the model's own can lead to a verdict."""
        reason = self.finish_reason.lower()
        if reason in _FILTERED:
            # Asking until the filter lets one through would favour some answers over others.
            raise ProviderFault(f"the provider's filter withheld the reply ({reason}).")
        if reason not in ("", *_COMPLETE, *_CALLING, *_TRUNCATED, *_PAUSED):
            raise self.unfinished()

    def unfinished(self) -> Outage:
        reason = self.finish_reason[:100]
        return Outage(f"the provider did not finish the reply. Its reason is {reason!r}.")


def call_of(name: str, arguments: Any) -> Call:
    return Call(storable(name), as_text(arguments) if arguments else "")


def error_in(body: Json) -> Any:
    """A failure that a provider reports in an answer or an event, after a status of 200."""
    places = (body, at(body, "response"), *objects(body, "choices"))
    errors = [at(place, "error") for place in places]
    return next(filter(None, errors), body if body.get("type") == "error" else None)


def storable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no file can hold."""
    return text.encode(errors="replace").decode()
