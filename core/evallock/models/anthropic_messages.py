"""Anthropic's Messages API."""

import time

import anthropic
import httpx2
import msgspec
from msgspec import Struct

from evallock.models.endpoint import Endpoint, decode_parameters
from evallock.models.exchange import Reply, Request
from evallock.project.schema import Model

# The API requires a limit. [decode] overrides this one.
DEFAULT_MAX_TOKENS = 8192


class _Block(Struct):
    type: str
    text: str = ""


class _Usage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None


class _Answer(Struct):
    content: list[_Block]
    stop_reason: str
    model: str | None = None
    usage: _Usage | None = None


class AnthropicMessages:
    def __init__(self, model: Model, timeout: float) -> None:
        self._name, self._timeout = model.name, timeout
        self._endpoint = Endpoint.of(model)
        self._client = anthropic.Anthropic(
            base_url=self._endpoint.url,
            api_key=self._endpoint.sdk_key,
            timeout=timeout,
            max_retries=0,
        )

    def complete(self, request: Request) -> Reply:
        answer = self._endpoint.parse(self._post(request), _Answer)
        usage = answer.usage or _Usage()
        return Reply(
            reply="".join(block.text for block in answer.content if block.type == "text"),
            model_id_reported=answer.model,
            finish_reason=answer.stop_reason,
            truncated=answer.stop_reason in ("max_tokens", "model_context_window_exceeded"),
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
        )

    def close(self) -> None:
        self._client.close()

    def _post(self, request: Request) -> bytes:
        deadline = time.monotonic() + self._timeout
        try:
            with self._client.messages.with_streaming_response.create(
                model=self._name,
                max_tokens=DEFAULT_MAX_TOKENS,
                system=request.system or anthropic.omit,
                messages=msgspec.to_builtins(list(request.messages)),
                extra_body=decode_parameters(request),
            ) as response:
                return self._endpoint.read(response.iter_bytes(), deadline)
        except anthropic.APIStatusError as error:
            answer = error.response
            raise self._endpoint.fault(answer.status_code, answer.headers, answer.text) from error
        except (anthropic.APIConnectionError, httpx2.RequestError) as error:
            raise self._endpoint.unreachable(error) from error
