"""The Chat Completions API, of OpenAI or of any compatible server."""

import time
from typing import Annotated

import httpx2
import msgspec
import openai
from msgspec import Meta, Struct

from evallock.models.endpoint import Endpoint, decode_parameters
from evallock.models.exchange import Reply, Request
from evallock.project.schema import Model


class _Message(Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None

    @property
    def lost(self) -> bool:
        """Whether the server lost the answer. A model that chose to say nothing has answered."""
        if self.finish_reason == "error":
            return True
        if self.message.content or self.message.refusal:
            return False
        return self.finish_reason is None or (
            self.finish_reason == "stop" and self.message.content is None
        )


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    model: str | None = None
    system_fingerprint: str | None = None
    usage: _Usage | None = None


class OpenAIChat:
    def __init__(self, model: Model, timeout: float) -> None:
        self._name, self._timeout = model.name, timeout
        self._endpoint = Endpoint.of(model)
        self._client = openai.OpenAI(
            base_url=self._endpoint.url,
            api_key=self._endpoint.sdk_key,
            timeout=timeout,
            max_retries=0,
        )

    def complete(self, request: Request) -> Reply:
        body = self._post(request)
        # The SDK builds its own types without validating them.
        completion = self._endpoint.parse(body, _Completion)
        choice, usage = completion.choices[0], completion.usage or _Usage()
        if choice.lost:
            raise self._endpoint.garbled(body, "it has no content")
        return Reply(
            reply=choice.message.content or choice.message.refusal or "",
            model_id_reported=completion.model,
            fingerprint=completion.system_fingerprint,
            finish_reason=choice.finish_reason,
            truncated=choice.finish_reason == "length",
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
        )

    def close(self) -> None:
        self._client.close()

    def _post(self, request: Request) -> bytes:
        system = [{"role": "system", "content": request.system}] if request.system else []
        deadline = time.monotonic() + self._timeout
        try:
            with self._client.chat.completions.with_streaming_response.create(
                model=self._name,
                messages=msgspec.to_builtins([*system, *request.messages]),
                extra_body=decode_parameters(request),
            ) as response:
                return self._endpoint.read(response.iter_bytes(), deadline)
        except openai.APIStatusError as error:
            answer = error.response
            raise self._endpoint.fault(answer.status_code, answer.headers, answer.text) from error
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            raise self._endpoint.unreachable(error) from error
