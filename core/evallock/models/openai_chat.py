"""An answer of the Chat Completions API."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from evallock.models.endpoint import Endpoint
from evallock.models.exchange import Reply
from evallock.models.finish_reasons import is_truncated
from evallock.patches import message_text

# A list of parts that holds no text is taken to hold reasoning.
_SIGNS_OF_REASONING = ("reasoning", "reasoning_content", "reasoning_details", "thinking", "content")


class _Choice(Struct):
    message: dict[str, Any]
    finish_reason: str | None = None
    error: object = None


class TokenDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: TokenDetails | None = None
    completion_tokens_details: TokenDetails | None = None


class _Completion(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    model: str | None = None
    system_fingerprint: str | None = None
    usage: _Usage | None = None


class _Failure(Struct):
    """What a router sends when it has already answered 200 to keep the connection open."""

    error: object = None
    choices: object = None


def read_answer(endpoint: Endpoint, body: bytes) -> Reply:
    failure = endpoint.parse(body, _Failure)
    if failure.error and not failure.choices:
        words = body.decode(errors="replace")
        status = failure.error.get("code") if isinstance(failure.error, dict) else None
        if isinstance(status, int) and 400 <= status < 600:
            raise endpoint.fault(status, {}, words)
        raise endpoint.failure(words, is_passing=True)
    completion = endpoint.parse(body, _Completion)
    choice, usage = completion.choices[0], completion.usage or _Usage()
    if choice.error:
        raise endpoint.garbled(body, "it reports an error")
    # Some servers never give a reason.
    truncated = is_truncated(choice.finish_reason or "stop")
    text = message_text(choice.message | {"role": "assistant"})
    if not text and not truncated and not _chose_silence(choice, usage):
        raise endpoint.garbled(body, "it has no content")
    cache = usage.prompt_tokens_details or TokenDetails()
    return Reply(
        reply=text,
        model_id_reported=completion.model,
        fingerprint=completion.system_fingerprint,
        finish_reason=choice.finish_reason,
        truncated=truncated,
        input_tokens=usage.prompt_tokens,
        output_tokens=usage.completion_tokens,
        cached_input_tokens=cache.cached_tokens,
        cache_write_tokens=cache.cache_write_tokens,
    )


def _chose_silence(choice: _Choice, usage: _Usage) -> bool:
    """Whether the model ended without a word, as opposed to the server losing its words."""
    if not choice.finish_reason or choice.finish_reason in ("tool_calls", "function_call"):
        return False
    hidden = (usage.completion_tokens_details or TokenDetails()).reasoning_tokens
    has_reasoned = hidden or any(map(choice.message.get, _SIGNS_OF_REASONING))
    # Even a model that ends at once has made a token.
    has_ended = choice.message.get("content") in ("", []) and usage.completion_tokens != 0
    return bool(has_reasoned) or has_ended
