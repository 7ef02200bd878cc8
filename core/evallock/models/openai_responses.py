"""The parameters and the answers of OpenAI's Responses API."""

from typing import Any

import msgspec
from msgspec import Struct

from evallock.models.endpoint import Endpoint
from evallock.models.exchange import Reply
from evallock.models.finish_reasons import is_truncated
from evallock.models.openai_chat import TokenDetails
from evallock.patches import message_text

_LIMITS = ("max_tokens", "max_completion_tokens")
_NESTED = {"reasoning_effort": ("reasoning", "effort"), "verbosity": ("text", "verbosity")}
_PASSING_ERRORS = ("server_error", "rate_limit_exceeded")


class _Usage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: TokenDetails | None = None


class _Incomplete(Struct):
    reason: str | None = None


class _Error(Struct):
    code: str | None = None
    message: str = ""


class _Response(Struct):
    output: list[dict[str, Any]]
    status: str = "completed"
    incomplete_details: _Incomplete | None = None
    error: _Error | None = None
    model: str | None = None
    usage: _Usage | None = None


def renamed(parameters: dict[str, Any]) -> dict[str, Any]:
    """Chat Completions' names for the same things, so that one [decode] serves either API."""
    result = {"max_output_tokens" if key in _LIMITS else key: x for key, x in parameters.items()}
    for key, (table, name) in _NESTED.items():
        if key in result and isinstance(result.get(table, {}), dict):
            result[table] = {name: result.pop(key)} | result.get(table, {})
    return result


def read_answer(endpoint: Endpoint, body: bytes) -> Reply:
    response = endpoint.parse(body, _Response)
    if error := response.error:
        words = msgspec.json.encode(error).decode()
        raise endpoint.failure(words, is_passing=error.code in (*_PASSING_ERRORS, None))
    reason = (response.incomplete_details or _Incomplete()).reason or response.status
    truncated = is_truncated(reason)
    if not response.output and not truncated:
        raise endpoint.garbled(body, "it has no output")
    usage = response.usage or _Usage()
    cache = usage.input_tokens_details or TokenDetails()
    return Reply(
        reply=message_text(response.output),
        model_id_reported=response.model,
        finish_reason=reason,
        truncated=truncated,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cached_input_tokens=cache.cached_tokens,
        cache_write_tokens=cache.cache_write_tokens,
    )
