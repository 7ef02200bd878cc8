"""Whether an answer is the model's own. Only a reason that is known to say so gets a verdict."""

from evallock.models.exchange import Outage, ProviderFault

# The hosted APIs' words, and those of servers that are compatible with them.
_COMPLETE = (
    *("stop", "eos", "eos_token", "stop_sequence", "end_turn", "completed"),
    *("tool_calls", "function_call", "tool_use"),
)
_TRUNCATED = (
    *("length", "model_length", "max_tokens", "max_output_tokens"),
    "model_context_window_exceeded",
)
_FILTERED = ("content_filter", "refusal", "safety", "recitation", "sensitive")


def is_truncated(reason: str) -> bool:
    """Raises if the provider withheld the answer or broke it off."""
    if reason.lower() in _FILTERED:
        # Asking until the filter lets one through would favour some answers over others.
        raise ProviderFault(f"the provider's filter withheld the reply ({reason}).")
    if reason.lower() not in (*_COMPLETE, *_TRUNCATED):
        raise Outage(f"the provider did not finish the reply. Its reason is {reason[:100]!r}.")
    return reason.lower() in _TRUNCATED
