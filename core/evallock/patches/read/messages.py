"""A model's message, in the JSON of any provider, as the text of a reply."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_TEXT_KEYS = {"text": "text", "output_text": "text", "refusal": "refusal"}
_CALL_TYPES = ("tool_use", "function_call", "custom_tool_call", "function", "custom")


def message_text(message: object) -> str:
    """Its text without its reasoning, and each tool call written out in `<tool_call>` tags."""
    return "".join(_pieces(message))


def _pieces(part: object) -> Iterator[str]:
    if isinstance(part, str):
        yield part
    elif isinstance(part, list):
        # Parts of one message may split a line between them. Whole messages do not.
        are_messages = any(isinstance(each, dict) and "role" in each for each in part)
        yield ("\n" if are_messages else "").join(filter(None, map(message_text, part)))
    elif isinstance(part, dict):
        kind = str(part.get("type") or "message")
        if kind in _TEXT_KEYS:
            yield from _pieces(part.get(_TEXT_KEYS[kind]))
        elif kind in _CALL_TYPES:
            yield _call_text(part.get(kind) or part)
        elif kind == "apply_patch_call":
            yield _call_text({"name": "apply_patch", "arguments": part.get("operation")})
        elif kind == "message" and part.get("role", "assistant") in ("assistant", "model", None):
            yield from _pieces(part.get("content") or part.get("refusal") or part.get("text"))
            calls = part.get("tool_calls") or [part.get("function_call")]
            yield from map(_call_text, filter(None, calls if isinstance(calls, list) else [calls]))


def _call_text(call: object) -> str:
    if isinstance(call, dict):
        call = call.get("function") or call.get("custom") or call
    if isinstance(call, dict):
        arguments: Any = next(
            (call[key] for key in ("arguments", "input", "args") if key in call), {}
        )
        with suppress(ValueError, TypeError, RecursionError):
            arguments = json.loads(arguments)
        call = {"name": call.get("name"), "arguments": arguments}
    return f"\n<tool_call>\n{json.dumps(call, ensure_ascii=False)}\n</tool_call>\n"
