"""Makes a request ask the locked model, with the locked parameters, and reach nothing past it."""

import re
from collections.abc import Container, Mapping
from typing import Any, NamedTuple

from evallock.agents.gateway.apis import CHAT, RESPONSES, Api
from evallock.agents.gateway.loose_json import Json, at, objects, string
from evallock.models.openai_responses import renamed

# Tools that the agent runs itself, in its sandbox. The provider would run any other.
_OWN_TOOL = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|(?:bash|text_editor|memory)_\d+"
)
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# Below these lie the agent's own schemas and its tools' arguments, which no provider acts on.
_OPAQUE = ("tools", "arguments")
_TABLES = ("text", "output_config")
_STORED = ("file_id", "container_id")
_NOT_INLINE = "A request may not refer to what the provider stores. Send it inline."


class Refused(Exception):
    """The request is not forwarded. The message goes to the agent."""


class Screened(NamedTuple):
    body: Json
    removed: tuple[str, ...]


def screen(
    api: Api, request: Json, model: str, decode: Mapping[str, Any], own_ids: Container[str]
) -> Screened:
    """`own_ids` are the answers that this sample has had."""
    decode = _spelt_for(api, decode)
    removed = [key for key in request if key not in api.parameters]
    body = {key: value for key, value in request.items() if key in api.parameters}
    if body.get("previous_response_id") and string(body, "previous_response_id") not in own_ids:
        raise Refused("`previous_response_id` must name an answer to this same sample.")
    for item in objects(body, "input"):
        _screen_item(item, decode)
    had_tools = body.get("tools")
    _keep_own_tools(body, removed)
    if had_tools and not body["tools"]:
        for key in ("tools", "tool_choice", "parallel_tool_calls"):
            body.pop(key, None)
    for key in ("messages", "input", "system", "instructions"):
        _screen_content(body.get(key), removed)
    if any(key in decode for key in _TOKEN_LIMITS):
        body = {key: value for key, value in body.items() if key not in _TOKEN_LIMITS}
    # The same table may hold what the agent relies on, as `text` holds the answer's format.
    tables = {key: body[key] for key in _TABLES if isinstance(body.get(key), dict)}
    body |= {**decode, "model": model}
    body |= {key: own | body[key] for key, own in tables.items() if isinstance(body[key], dict)}
    body.pop("stream", None)
    if request.get("stream"):
        body["stream"] = True
        if api is CHAT:  # Without this, a stream does not count its tokens.
            body["stream_options"] = {"include_usage": True}
    return Screened(body, tuple(dict.fromkeys(removed)))


def _screen_item(item: Json, decode: Mapping[str, Any]) -> None:
    # A reference may leave out its type.
    if not item.get("type") and "role" not in item:
        raise Refused(_NOT_INLINE)
    if item.get("type") == "configuration_update" and any(map(item.get, ("tools", *decode))):
        raise Refused("A request may not update its tools or a locked parameter on the way.")


def _spelt_for(api: Api, decode: Mapping[str, Any]) -> Json:
    """One `api` stands for both of OpenAI's, and each has its own names for some parameters."""
    if api is RESPONSES:
        return renamed(dict(decode))
    names = {"max_output_tokens": "max_completion_tokens"} if api is CHAT else {}
    return {names.get(key, key): value for key, value in decode.items()}


def _keep_own_tools(holder: Json, removed: list[str]) -> None:
    if not holder.get("tools"):
        return
    tools = objects(holder, "tools")
    removed += [f"tool {tool.get('type')}" for tool in tools if not _runs_in_sandbox(tool)]
    holder["tools"] = list(filter(_runs_in_sandbox, tools))
    for tool in holder["tools"]:
        _keep_own_tools(tool, removed)


def _runs_in_sandbox(tool: Json) -> bool:
    kind = tool.get("type")
    if kind is None:
        return "name" in tool
    if kind == "shell":
        return at(tool, "environment", "type") in (None, "local")
    if kind == "tool_search":
        return tool.get("execution") == "client"
    return bool(_OWN_TOOL.fullmatch(str(kind)))


def _screen_content(value: Any, removed: list[str]) -> None:
    if isinstance(value, list):
        for item in value:
            _screen_content(item, removed)
    elif isinstance(value, dict):
        _keep_own_tools(value, removed)
        if value.get("type") == "item_reference" or any(map(value.get, _STORED)):
            raise Refused(_NOT_INLINE)
        for key, member in value.items():
            if key.endswith("url") and isinstance(member, str) and not member.startswith("data:"):
                raise Refused("The provider may not fetch a URL. Send the content as a data: URL.")
            if key not in _OPAQUE and (key, value.get("type")) != ("input", "tool_use"):
                _screen_content(member, removed)
