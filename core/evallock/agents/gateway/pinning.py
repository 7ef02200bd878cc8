"""Makes a request ask the locked model with the locked parameters, wherever it repeats them."""

from collections.abc import Mapping
from typing import Any

from evallock.models.apis import CHAT, MESSAGES, RESPONSES, Api
from evallock.models.apis.loose_json import Json, at, count, objects
from evallock.models.apis.responses import renamed

_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# Beside what is locked, these hold what the agent relies on, as `text` holds the answer's format.
_SHARED_TABLES = ("text", "output_config", "reasoning", "thinking", "chat_template_kwargs")
# A message or an update may set these again for its own turn.
_REPEATED_TABLES = ("output_config", "reasoning", "text")
_LEAST_THINKING = 1024


def pinned(api: Api, request: Json, model: str, decode: Mapping[str, Any]) -> Json:
    locked, body = _spelt_for(api, decode), dict(request)
    if any(key in locked for key in _TOKEN_LIMITS):
        body = {key: value for key, value in body.items() if key not in _TOKEN_LIMITS}
    if api is CHAT:
        _drop_other_efforts(body, locked)
    for key, value in locked.items():
        body[key] = _merged(body.get(key), value) if key in _SHARED_TABLES else value
    for turn in (*objects(body, "messages"), *objects(body, "input")):
        for key in _REPEATED_TABLES:
            if isinstance(turn.get(key), dict) and isinstance(locked.get(key), dict):
                turn[key] = {name: locked[key].get(name, own) for name, own in turn[key].items()}
    if api is MESSAGES:
        _fit_thinking(body, locked)
    body.pop("stream", None)
    if request.get("stream"):
        body["stream"] = True
        if api is CHAT:  # Without this, a stream does not count its tokens.
            body["stream_options"] = {"include_usage": True}
    return body | {"model": model}


def _spelt_for(api: Api, decode: Mapping[str, Any]) -> Json:
    """One `api` stands for both of OpenAI's, and each has its own names for some parameters."""
    if api is RESPONSES:
        return renamed(decode)
    names = {"max_output_tokens": "max_completion_tokens"} if api is CHAT else {}
    return {names.get(key, key): value for key, value in decode.items()}


def _merged(own: Any, locked: Any) -> Any:
    """Tables of different types, such as adaptive and disabled thinking, share no keys."""
    if not isinstance(own, dict) or not isinstance(locked, dict):
        return locked
    return own | locked if locked.get("type") in (None, own.get("type")) else locked


def _drop_other_efforts(body: Json, locked: Json) -> None:
    """Compatible servers take the effort under several names, and any of them may win."""
    if not locked.keys() & {"reasoning_effort", "reasoning", "thinking"}:
        return
    body.pop("reasoning_effort", None)
    body.pop("thinking", None)
    for key in ("reasoning", "chat_template_kwargs"):
        if isinstance(table := body.pop(key, None), dict):
            efforts = ("effort", "reasoning_effort", "max_tokens", "enabled", "enable_thinking")
            rest = {name: value for name, value in table.items() if name not in efforts}
            body |= {key: rest} if rest else {}


def _fit_thinking(body: Json, locked: Json) -> None:
    """The budget for thinking must be below `max_tokens`. The one that is not locked gives way."""
    budget, limit = count(body, "thinking", "budget_tokens"), count(body, "max_tokens")
    if budget is None or limit is None or budget < limit:
        return
    if "max_tokens" not in locked:
        body["max_tokens"] = budget + limit
    elif at(locked, "thinking", "budget_tokens") is None:
        fitted = body["thinking"] | {"budget_tokens": limit - 1}
        body["thinking"] = fitted if limit > _LEAST_THINKING else {"type": "disabled"}
