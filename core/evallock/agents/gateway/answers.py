"""What a provider's answer says, in each of the three APIs, whole or event by event."""

from abc import ABC, abstractmethod
from typing import Any

from evallock.agents.gateway.conversation import as_text, text_of
from evallock.agents.gateway.loose_json import Json, at, count, objects, string
from evallock.models.finish_reasons import is_truncated
from evallock.models.steps import Call


class Heard(ABC):
    """An answer so far. `input_tokens` includes the cached ones."""

    def __init__(self) -> None:
        self.id = self.model = self.fingerprint = self.finish_reason = ""
        self.input_tokens: int | None = None
        self.cached_tokens: int | None = None
        self.cache_write_tokens: int | None = None
        self.output_tokens: int | None = None
        self.is_complete = self.is_truncated = False
        # A failure that the provider reports inside an answer whose status is 200.
        self.error: Any = None
        self._words: list[str] = []
        self._calls: dict[str, list[str]] = {}

    @property
    def text(self) -> str:
        return "".join(self._words)

    @property
    def calls(self) -> list[Call]:
        return [Call(name, "".join(pieces)) for name, *pieces in self._calls.values()]

    def hear(self, event: Json) -> None:
        """Take in one event of a stream, or a whole answer. Raises if it was broken off."""
        is_error = event.get("type") == "error"
        self.error = event.get("error") or (event if is_error else self.error)
        self._read(event)
        if self.finish_reason and not self.error:
            self.is_truncated = is_truncated(self.finish_reason)

    @abstractmethod
    def _read(self, event: Json) -> None: ...

    def _identify(self, answer: Any) -> None:
        self.id = string(answer, "id") or self.id
        self.model = string(answer, "model") or self.model
        self.fingerprint = string(answer, "system_fingerprint") or self.fingerprint

    def _add_to_call(self, place: object, name: str, arguments: Any) -> None:
        call = self._calls.setdefault(str(place), [""])
        call[0] = call[0] or name
        call.append(as_text(arguments) if arguments else "")


class HeardChat(Heard):
    def _read(self, event: Json) -> None:
        self._identify(event)
        if usage := event.get("usage"):
            self.input_tokens = count(usage, "prompt_tokens")
            self.cached_tokens = count(usage, "prompt_tokens_details", "cached_tokens")
            self.cache_write_tokens = count(usage, "prompt_tokens_details", "cache_write_tokens")
            self.output_tokens = count(usage, "completion_tokens")
        for choice in objects(event, "choices"):
            if not choice.get("index"):
                self._read_choice(choice)

    def _read_choice(self, choice: Json) -> None:
        message = choice.get("message") or choice.get("delta")
        reason = string(choice, "finish_reason")
        self._words.append(text_of(at(message, "content")) or string(message, "refusal"))
        calls = [(c.get("index"), c.get("function")) for c in objects(message, "tool_calls")]
        if old_style := at(message, "function_call"):
            calls.append((0, old_style))
        for index, call in calls:
            place = len(self._calls) if index is None else index
            self._add_to_call(place, string(call, "name"), at(call, "arguments"))
        self.error = choice.get("error") or self.error
        self.is_complete |= bool(reason or (choice.get("message") and (self.text or calls)))
        self.finish_reason = reason or self.finish_reason


class HeardResponse(Heard):
    def _read(self, event: Json) -> None:
        kind, response = string(event, "type"), event.get("response", event)
        if kind == "response.output_item.done":
            self._read_item(event.get("item"))
        self._identify(response)
        self.error = at(response, "error") or self.error
        status = string(response, "status") or kind.removeprefix("response.")
        if not kind and not status and objects(response, "output"):
            status = "completed"
        if status not in ("completed", "incomplete") or (kind and "response" not in event):
            return
        self.is_complete = True
        self.finish_reason = string(response, "incomplete_details", "reason") or status
        usage = response.get("usage")
        self.input_tokens = count(usage, "input_tokens")
        self.cached_tokens = count(usage, "input_tokens_details", "cached_tokens")
        self.cache_write_tokens = count(usage, "input_tokens_details", "cache_write_tokens")
        self.output_tokens = count(usage, "output_tokens")
        if not self._words and not self._calls:
            for item in objects(response, "output"):
                self._read_item(item)

    def _read_item(self, item: Any) -> None:
        kind = string(item, "type")
        if kind == "message":
            self._words.append(text_of(item.get("content")))
        elif kind.endswith("_call"):
            keys = ("arguments", "input", "action", "operation")
            arguments = next(filter(None, map(item.get, keys)), None)
            self._add_to_call(len(self._calls), string(item, "name") or kind, arguments)


class HeardMessage(Heard):
    def __init__(self) -> None:
        super().__init__()
        self._usage: dict[str, int] = {}

    def _read(self, event: Json) -> None:
        message = event.get("message", event)
        self._identify(message)
        self._read_usage(at(message, "usage"))
        blocks = dict(enumerate(objects(message, "content")))
        if block := event.get("content_block"):
            blocks[count(event, "index") or 0] = block
        for index, block in blocks.items():
            self._words.append(string(block, "text"))
            if at(block, "type") == "tool_use":
                self._add_to_call(index, string(block, "name"), block.get("input"))
        self._words.append(string(event, "delta", "text"))
        if piece := string(event, "delta", "partial_json"):
            self._add_to_call(event.get("index"), "", piece)
        reason = string(event, "stop_reason") or string(event, "delta", "stop_reason")
        self.is_complete |= bool(event.get("stop_reason")) or event.get("type") == "message_stop"
        self.finish_reason = reason or self.finish_reason

    def _read_usage(self, usage: Any) -> None:
        """A later event gives running totals, and may leave out those that have not changed."""
        inputs = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        for key in (*inputs, "output_tokens"):
            if (tokens := count(usage, key)) is not None:
                self._usage[key] = max(tokens, self._usage.get(key, 0))
        if "input_tokens" in self._usage:
            self.input_tokens = sum(self._usage.get(key, 0) for key in inputs)
        self.cached_tokens = self._usage.get("cache_read_input_tokens")
        self.cache_write_tokens = self._usage.get("cache_creation_input_tokens")
        self.output_tokens = self._usage.get("output_tokens")
