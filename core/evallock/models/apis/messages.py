"""Anthropic's Messages API."""

from collections import defaultdict
from collections.abc import Sequence

from evallock.models.apis.heard import Heard, Stage, call_of
from evallock.models.apis.loose_json import Json, at, count, objects, string
from evallock.patches import message_text

_UNSEEN_WORK = ("thinking", "redacted_thinking", "thinking_delta", "compaction")


def stage_of(event: Json) -> Stage:
    if event.get("type") == "message_stop":
        return "end"
    if string(event, "delta", "stop_reason"):
        return "ending"
    kind = at(event, "content_block", "type") or at(event, "delta", "type")
    return "thinking" if kind in _UNSEEN_WORK else "news"


def join(events: Sequence[Json]) -> Json | None:
    whole: Json = {}
    usage: Json = {}
    blocks: dict[int, Json] = {}
    pieces: defaultdict[int, list[str]] = defaultdict(list)
    for event in events:
        index = count(event, "index") or 0
        if isinstance(start := event.get("message"), dict):
            whole |= start
        # A later event gives running totals. It may leave out or zero those that are the same.
        if isinstance(counts := at(start, "usage") or event.get("usage"), dict):
            usage |= {key: value for key, value in counts.items() if value or not usage.get(key)}
        if isinstance(block := event.get("content_block"), dict):
            blocks[index] = block
        pieces[index] += string(event, "delta", "text"), string(event, "delta", "partial_json")
        whole["stop_reason"] = at(event, "delta", "stop_reason") or whole.get("stop_reason")
    content = [_filled(block, "".join(pieces[index])) for index, block in blocks.items()]
    return whole | {"content": content, "usage": usage} if whole.get("stop_reason") else None


def read(body: Json) -> Heard:
    blocks = objects(body, "content")
    return Heard(
        body=body,
        message=blocks,
        said=message_text([block for block in blocks if block.get("type") == "text"]),
        calls=tuple(
            call_of(string(block, "name"), block.get("input"))
            for block in blocks
            if block.get("type") == "tool_use"
        ),
        finish_reason=string(body, "stop_reason") or "missing",
        has_worked=at(body, "usage", "output_tokens") != 0,
    )


def _filled(block: Json, text: str) -> Json:
    if block.get("type") == "text":
        return block | {"text": string(block, "text") + text}
    return block | {"input": text} if text else block
