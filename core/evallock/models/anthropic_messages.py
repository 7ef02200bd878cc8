"""Anthropic's Messages API."""

import time
from collections import defaultdict
from typing import Any

import anthropic
import httpx2
import msgspec
from msgspec import Struct

from evallock.models.endpoint import Endpoint, decode_parameters
from evallock.models.exchange import Reply, Request
from evallock.models.finish_reasons import is_truncated
from evallock.patches import message_text
from evallock.project.schema import Model

# The API requires a limit. [decode] overrides this one, and a higher one is streamed, because a
# connection that stays silent for many minutes gets dropped.
DEFAULT_MAX_TOKENS = 8192

_LASTING_ERRORS = ("invalid_request_error", "permission_error", "request_too_large")


class _Usage(Struct):
    # Only those that were neither read from the cache nor put into it.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None

    @property
    def all_input_tokens(self) -> int | None:
        cached = (self.cache_read_input_tokens or 0) + (self.cache_creation_input_tokens or 0)
        return None if self.input_tokens is None else self.input_tokens + cached


class _Answer(Struct):
    content: list[dict[str, Any]]
    stop_reason: str
    model: str | None = None
    usage: _Usage | None = None


class _Start(Struct):
    model: str | None = None
    usage: dict[str, Any] | None = None


class _Delta(Struct):
    text: str = ""
    partial_json: str = ""
    stop_reason: str | None = None


class _Event(Struct):
    type: str
    index: int = 0
    message: _Start | None = None
    content_block: dict[str, Any] | None = None
    delta: _Delta | None = None
    usage: dict[str, Any] | None = None
    error: dict[str, Any] | None = None


class AnthropicMessages:
    def __init__(self, model: Model, timeout: float) -> None:
        self._name, self._timeout = model.name, timeout
        self._endpoint = Endpoint.of(model)
        self._client = anthropic.Anthropic(
            base_url=self._endpoint.url,
            default_query=dict(self._endpoint.query),
            api_key=self._endpoint.sdk_key,
            timeout=timeout,
            max_retries=0,
        )

    def complete(self, request: Request) -> Reply:
        body = self._post(request.as_unicode())
        answer = self._endpoint.parse(body, _Answer)
        usage, text = answer.usage or _Usage(), message_text(answer.content)
        truncated = is_truncated(answer.stop_reason)
        if not text and not truncated and usage.output_tokens == 0:
            raise self._endpoint.garbled(body, "it has no content")
        return Reply(
            reply=text,
            model_id_reported=answer.model,
            finish_reason=answer.stop_reason,
            truncated=truncated,
            input_tokens=usage.all_input_tokens,
            output_tokens=usage.output_tokens,
            cached_input_tokens=usage.cache_read_input_tokens,
            cache_write_tokens=usage.cache_creation_input_tokens,
        )

    def close(self) -> None:
        self._client.close()

    def _post(self, request: Request) -> bytes:
        deadline = time.monotonic() + self._timeout
        limit = request.decode.get("max_tokens")
        is_long = isinstance(limit, int) and limit > DEFAULT_MAX_TOKENS
        try:
            with self._client.messages.with_streaming_response.create(
                model=self._name,
                max_tokens=DEFAULT_MAX_TOKENS,
                system=request.system or anthropic.omit,
                messages=msgspec.to_builtins(list(request.messages)),
                extra_body=decode_parameters(request) | ({"stream": True} if is_long else {}),
            ) as response:
                if "text/event-stream" not in response.headers.get("content-type", ""):
                    return self._endpoint.read(response.iter_bytes(), deadline)
                progress = (b"content_block_delta", self._timeout)
                return self._joined(self._endpoint.read(response.iter_bytes(), deadline, progress))
        except anthropic.APIStatusError as error:
            answer = error.response
            fault = self._endpoint.fault(answer.status_code, answer.headers, answer.text)
            if answer.status_code == 404 and self._endpoint.url.endswith("/v1"):
                fault.args = (f"{fault} This provider adds `/v1` to the address itself.",)
            raise fault from error
        except (anthropic.APIConnectionError, httpx2.RequestError) as error:
            raise self._endpoint.unreachable(error) from error

    def _joined(self, stream: bytes) -> bytes:
        """The body that would have come in one piece."""
        message: dict[str, Any] = {"usage": {}}
        blocks: dict[int, dict[str, Any]] = {}
        deltas: defaultdict[int, list[str]] = defaultdict(list)
        for line in stream.splitlines():
            # Compatible servers may end the stream as OpenAI does.
            if not line.startswith(b"data:") or line[5:].strip() in (b"", b"[DONE]"):
                continue
            event = self._endpoint.parse(line[5:], _Event)
            if event.error:
                is_passing = event.error.get("type") not in _LASTING_ERRORS
                raise self._endpoint.failure(line[5:].decode(), is_passing=is_passing)
            if event.message:
                message["model"] = event.message.model
            counts = (event.message.usage if event.message else event.usage) or {}
            message["usage"] |= {key: count for key, count in counts.items() if count is not None}
            if event.content_block:
                blocks[event.index] = event.content_block
            elif event.delta and event.type == "content_block_delta":
                deltas[event.index].append(event.delta.text + event.delta.partial_json)
            elif event.delta and event.delta.stop_reason:
                message["stop_reason"] = event.delta.stop_reason
        if "stop_reason" not in message:
            raise self._endpoint.garbled(stream[-300:], "the stream broke off")
        content = [_filled(block, "".join(deltas[index])) for index, block in blocks.items()]
        return msgspec.json.encode(message | {"content": content})


def _filled(block: dict[str, Any], text: str) -> dict[str, Any]:
    if block.get("type") == "text":
        return block | {"text": f"{block.get('text') or ''}{text}"}
    return block | {"input": text} if text else block
