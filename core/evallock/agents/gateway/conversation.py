"""The conversation in a request, in one form for the three APIs."""

from collections.abc import Iterator
from typing import Any

from evallock.models.apis.loose_json import Json, as_text, objects, string
from evallock.models.steps import Turn

_ROLES = {"developer": "system", "function": "tool"}
# The model's own earlier output, which the step that produced it holds.
_ECHOES = ("tool_use", "thinking", "redacted_thinking", "reasoning")


def turns_of(request: Json) -> list[Turn]:
    turns = [Turn("system", text_of(request.get(key))) for key in ("system", "instructions")]
    turns.append(Turn("user", string(request, "input")))
    for item in objects(request, "messages") + objects(request, "input"):
        turns += _turns_of_item(item)
    return [turn for turn in turns if turn.text or turn.role == "tool"]


def text_of(content: Any) -> str:
    if not isinstance(content, list):
        return "" if content is None else as_text(content)
    return "\n".join(filter(None, map(_text_of_part, objects(content))))


def _turns_of_item(item: Json) -> Iterator[Turn]:
    if string(item, "type").endswith("_output"):
        yield Turn("tool", text_of(item.get("output")))
        return
    for part in objects(item, "content"):
        if part.get("type") == "tool_result":
            yield Turn("tool", text_of(part.get("content")))
    if role := string(item, "role"):
        yield Turn(_ROLES.get(role, role), text_of(item.get("content")))


def _text_of_part(part: Json) -> str:
    kind = string(part, "type")
    if kind in (*_ECHOES, "tool_result"):
        return ""
    if "text" in part or "refusal" in part:
        return string(part, "text") or string(part, "refusal")
    return f"[{kind}]" if kind else as_text(part)
