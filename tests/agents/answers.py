"""A model's answers in each of the three APIs, whole or streamed, as the request asks."""

import json
from itertools import count

from tests.model_server import Raw

MODEL = "scripted-1"
# What every answer reports. The input includes the cached tokens.
INPUT, CACHED, OUTPUT = 30, 20, 7
# What a stream of the Messages API reports at its start.
FIRST_OUTPUT = 1

_numbers = count(1)


def answer(seen, text="", call=None):
    """`call` is a tool's name and its arguments."""
    whole, events = _forms(seen, text, call)
    return stream(events) if seen.body.get("stream") else Raw(200, whole)


def events_of(seen, text="", call=None):
    return _forms(seen, text, call)[1]


def stream(events):
    return Raw(200, map(_encoded, events), (("Content-Type", "text/event-stream"),))


def _encoded(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def _forms(seen, text, call):
    route = seen.path.partition("?")[0].rpartition("/")[2]
    write = {"completions": _chat, "responses": _response, "messages": _message}[route]
    return write(next(_numbers), text, call)


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _chat(number, text, call):
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": MODEL}
    usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    usage["prompt_tokens_details"] = {"cached_tokens": CACHED}
    message = {"role": "assistant", "content": text}
    deltas = [{"role": "assistant"}, *({"content": half} for half in _halves(text))]
    if call:
        name, arguments = call[0], json.dumps(call[1])
        tool = {"id": f"call_{number}", "type": "function"}
        message["tool_calls"] = [tool | {"function": {"name": name, "arguments": arguments}}]
        pieces = [tool | {"function": {"name": name, "arguments": ""}}]
        pieces += [{"function": {"arguments": half}} for half in _halves(arguments)]
        deltas += [{"tool_calls": [{"index": 0, **piece}]} for piece in pieces]
    end = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    choices = [*({"index": 0, "delta": delta} for delta in deltas), end | {"delta": {}}]
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [choice]} for choice in choices]
    whole = {"object": "chat.completion", "choices": [end | {"message": message}], "usage": usage}
    return head | whole, [*events, chunk | {"choices": [], "usage": usage}, "[DONE]"]


def _response(number, text, call):
    head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": MODEL}
    items, events = [], []
    if text:
        part = {"type": "output_text", "text": text, "annotations": []}
        item = {"id": f"msg_{number}", "type": "message", "role": "assistant"}
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        items.append(item | {"status": "completed", "content": [part]})
        events += [
            ("output_item.added", {"output_index": 0, "item": item | {"content": []}}),
            ("content_part.added", place | {"part": part | {"text": ""}}),
            *(("output_text.delta", place | {"delta": half}) for half in _halves(text)),
            ("output_item.done", {"output_index": 0, "item": items[0]}),
        ]
    if call:
        item = {"id": f"fc_{number}", "type": "function_call", "call_id": f"call_{number}"}
        item |= {"name": call[0], "arguments": json.dumps(call[1]), "status": "completed"}
        for stage in ("added", "done"):
            events.append((f"output_item.{stage}", {"output_index": len(items), "item": item}))
        items.append(item)
    usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    usage["input_tokens_details"] = {"cached_tokens": CACHED}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    whole = head | {"status": "completed", "output": items, "usage": usage}
    events.insert(0, ("created", {"response": head | {"status": "in_progress", "output": []}}))
    events.append(("completed", {"response": whole}))
    return whole, [{"type": f"response.{kind}", **event} for kind, event in events]


def _message(number, text, call):
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": MODEL}
    usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED}
    blocks = []
    if text:
        deltas = [{"type": "text_delta", "text": half} for half in _halves(text)]
        blocks.append(({"type": "text", "text": text}, {"text": ""}, deltas))
    if call:
        halves = _halves(json.dumps(call[1]))
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves]
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call[0], "input": call[1]}
        blocks.append((block, {"input": {}}, deltas))
    opening = head | {
        "content": [],
        "stop_reason": None,
        "usage": usage | {"output_tokens": FIRST_OUTPUT},
    }
    events = [{"type": "message_start", "message": opening}]
    for index, (block, emptied, deltas) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | emptied},
            *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    end = {"stop_reason": "tool_use" if call else "end_turn"}
    events.append({"type": "message_delta", "delta": end, "usage": {"output_tokens": OUTPUT}})
    content = [block for block, _, _ in blocks]
    whole = head | end | {"content": content, "usage": usage | {"output_tokens": OUTPUT}}
    return whole, [*events, {"type": "message_stop"}]
