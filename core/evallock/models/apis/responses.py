"""OpenAI's Responses API."""

from collections.abc import Mapping, Sequence
from typing import Any

from evallock.models.apis.heard import Heard, Stage, call_of
from evallock.models.apis.loose_json import Json, at, objects, string
from evallock.patches import message_text

_ENDS = ("response.completed", "response.incomplete", "response.failed", "response.cancelled")
_ARGUMENTS = ("arguments", "input", "action", "operation")
_LIMITS = ("max_tokens", "max_completion_tokens")
# Chat Completions' names, and the places that this API has for them.
NESTED = {"reasoning_effort": ("reasoning", "effort"), "verbosity": ("text", "verbosity")}


def renamed(parameters: Mapping[str, Any]) -> Json:
    """From Chat Completions' names for the same things, so that one [decode] serves either API."""
    result = {"max_output_tokens" if key in _LIMITS else key: x for key, x in parameters.items()}
    for key, (table, name) in NESTED.items():
        if key in result and isinstance(result.get(table, {}), dict):
            result[table] = {name: result.pop(key)} | result.get(table, {})
    return result


def stage_of(event: Json) -> Stage:
    kind = string(event, "type")
    if kind in _ENDS:
        return "end"
    is_thinking = at(event, "item", "type") == "reasoning" or kind.startswith("response.reasoning")
    return "thinking" if is_thinking else "news"


def join(events: Sequence[Json]) -> Json | None:
    end = next((event for event in events if stage_of(event) == "end"), None)
    if end is None or not isinstance(whole := end.get("response"), dict):
        return None
    # Some servers do not repeat the items at the end.
    items = [x.get("item") for x in events if x.get("type") == "response.output_item.done"]
    status = whole.get("status") or end["type"].removeprefix("response.")
    return whole | {"status": status, "output": whole.get("output") or items}


def read(body: Json) -> Heard:
    items = objects(body, "output")
    status = string(body, "status") or "completed"
    return Heard(
        body=body,
        message=items,
        said=message_text([item for item in items if item.get("type") == "message"]),
        calls=tuple(
            call_of(string(x, "name") or x["type"], next(filter(None, map(x.get, _ARGUMENTS)), ""))
            for x in items
            if string(x, "type").endswith("_call")
        ),
        finish_reason=string(body, "incomplete_details", "reason") or status,
        has_worked=bool(items) and at(body, "usage", "output_tokens") != 0,
    )
