"""OpenAI's Chat Completions API."""

from collections.abc import Sequence

from evallock.models.apis.heard import DONE, Heard, Stage, call_of
from evallock.models.apis.loose_json import Json, as_text, at, count, objects, string
from evallock.patches import message_text

# A list of parts that holds no text is taken to hold reasoning.
_SIGNS_OF_REASONING = ("reasoning", "reasoning_content", "reasoning_details", "thinking", "content")


def stage_of(event: Json) -> Stage:
    return "ending" if string(_choice(event), "finish_reason") else "news"


def join(events: Sequence[Json]) -> Json | None:
    whole = {key: value for event in events for key, value in event.items() if value}
    choices = list(map(_choice, events))
    reason = next(filter(None, (string(x, "finish_reason") for x in reversed(choices))), None)
    if not reason and DONE not in events:
        return None
    deltas = [choice.get("delta") or choice.get("message") for choice in choices]
    message: Json = {
        key: [piece for delta in deltas if (piece := at(delta, key))]
        for key in (*_SIGNS_OF_REASONING, "refusal")
    }
    calls: dict[int, Json] = {}
    for piece in (piece for delta in deltas for piece in _calls_in(delta)):
        name, index = string(piece, "name"), count(piece, "index")
        # Without an index, a name starts the next call.
        place = len(calls) - (not name) if index is None else index
        call = calls.setdefault(place, {"name": "", "arguments": ""})
        call["name"] = call["name"] or name
        call["arguments"] += as_text(piece.get("arguments") or piece.get("input") or "")
    message["tool_calls"] = [{"function": call} for call in calls.values()]
    return whole | {"choices": [{"message": message, "finish_reason": reason}]}


def read(body: Json) -> Heard:
    choice = _choice(body)
    message = choice["message"] if isinstance(choice.get("message"), dict) else {}
    hidden = count(body, "usage", "completion_tokens_details", "reasoning_tokens")
    has_reasoned = bool(hidden) or any(map(message.get, _SIGNS_OF_REASONING))
    # Even a model that ends at once has made a token.
    has_ended = message.get("content") in ("", []) and at(body, "usage", "completion_tokens") != 0
    return Heard(
        body=body,
        message=message | {"role": "assistant"},
        said=message_text(message.get("content") or message.get("refusal") or message.get("text")),
        calls=tuple(
            call_of(string(call, "name"), call.get("arguments") or call.get("input"))
            for call in _calls_in(message)
        ),
        finish_reason=string(choice, "finish_reason"),
        has_worked=has_reasoned or has_ended,
    )


def _choice(body: Json) -> Json:
    return next((choice for choice in objects(body, "choices") if not choice.get("index")), {})


def _calls_in(message: object) -> list[Json]:
    calls = objects(message, "tool_calls") or [{"function": at(message, "function_call")}]
    pairs = ((call.get("function") or call.get("custom"), call.get("index")) for call in calls)
    return [inner | {"index": index} for inner, index in pairs if inner and isinstance(inner, dict)]
