"""OpenAI, or any compatible server: Chat Completions, or Responses where the model needs it."""

import re
import time
from contextlib import AbstractContextManager
from typing import Any

import httpx2
import msgspec
import openai

from evallock.models import openai_chat, openai_responses
from evallock.models.endpoint import Endpoint, decode_parameters
from evallock.models.exchange import Reply, Request, Unusable
from evallock.project.schema import Model

# How OpenAI and Azure turn away a model that has only the Responses API.
_WANTS_RESPONSES = re.compile(
    r"v1/responses|responses api|not a chat model|chatCompletion operation does not work", re.I
)


class _WantsResponses(Unusable):
    pass


class OpenAIProvider:
    def __init__(self, model: Model, timeout: float) -> None:
        self._name, self._timeout = model.name, timeout
        self._endpoint = Endpoint.of(model)
        self._uses_responses = self._endpoint.route == "/responses"
        self._client = openai.OpenAI(
            base_url=self._endpoint.url,
            default_query=dict(self._endpoint.query),
            api_key=self._endpoint.sdk_key,
            timeout=timeout,
            max_retries=0,
        )

    def complete(self, request: Request) -> Reply:
        request = request.as_unicode()
        if not self._uses_responses:
            try:
                return self._chat(request)
            except _WantsResponses:
                self._uses_responses = True
        return self._respond(request)

    def close(self) -> None:
        self._client.close()

    def _chat(self, request: Request) -> Reply:
        system = [{"role": "system", "content": request.system}] if request.system else []
        call = self._client.chat.completions.with_streaming_response.create(
            model=self._name,
            messages=msgspec.to_builtins([*system, *request.messages]),
            extra_body=decode_parameters(request),
        )
        return openai_chat.read_answer(self._endpoint, self._post(call))

    def _respond(self, request: Request) -> Reply:
        call = self._client.responses.with_streaming_response.create(
            model=self._name,
            instructions=request.system or openai.omit,
            input=msgspec.to_builtins(list(request.messages)),
            # Unlike a chat completion, a response is kept by the provider unless it is told not to.
            store=False,
            extra_body=openai_responses.renamed(decode_parameters(request)),
        )
        return openai_responses.read_answer(self._endpoint, self._post(call))

    def _post(self, call: AbstractContextManager[openai.APIResponse[Any]]) -> bytes:
        """The body as it came, because the SDK builds its own types without validating them."""
        deadline = time.monotonic() + self._timeout
        try:
            with call as response:
                return self._endpoint.read(response.iter_bytes(), deadline)
        except openai.APIStatusError as error:
            answer = error.response
            is_chat = answer.request.url.path.endswith("/chat/completions")
            if (
                is_chat
                and answer.status_code in (400, 404)
                and _WANTS_RESPONSES.search(answer.text)
            ):
                raise _WantsResponses from error
            raise self._endpoint.fault(answer.status_code, answer.headers, answer.text) from error
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            raise self._endpoint.unreachable(error) from error
