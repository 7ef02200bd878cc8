"""A model behind a provider's API: one request, and its answer is the reply."""

import asyncio
import re
from contextlib import suppress
from typing import Any

import msgspec

from evallock.errors import Cancelled
from evallock.models.apis import CHAT, MESSAGES, RESPONSES, Api
from evallock.models.apis.loose_json import Json, count
from evallock.models.apis.responses import renamed
from evallock.models.charges import charges_of
from evallock.models.endpoint import Endpoint, decode_parameters
from evallock.models.exchange import ProviderFault, Reply, Request
from evallock.models.wire import Wire
from evallock.project.schema import Model

# Anthropic's API requires a limit. [decode] overrides this one, and a higher one is streamed,
# because a connection that stays silent for many minutes gets dropped.
DEFAULT_MAX_TOKENS = 8192
# How OpenAI and Azure turn away a model that has only the Responses API.
_WANTS_RESPONSES = re.compile(
    r"HTTP 40[04].*(v1/responses|responses api|not a chat model|chatCompletion operation does not)",
    re.IGNORECASE,
)


class ServedModel:
    def __init__(self, model: Model, timeout: float) -> None:
        self._name, self._endpoint = model.name, Endpoint.of(model)
        self._wire = Wire(self._endpoint, timeout)
        openai = RESPONSES if self._endpoint.route == RESPONSES.route else CHAT
        self._api = MESSAGES if model.provider == "anthropic" else openai
        self._asking: set[asyncio.Task[Any]] = set()

    def complete(self, request: Request) -> Reply:
        api = self._api
        try:
            return asyncio.run(self._ask(api, request.as_unicode()))
        except asyncio.CancelledError as error:
            raise Cancelled("stopped.") from error
        except ProviderFault as fault:
            if api is not CHAT or not _WANTS_RESPONSES.search(str(fault)):
                raise
        self._api = RESPONSES
        return self.complete(request)

    def close(self) -> None:
        for task in self._asking.copy():
            with suppress(RuntimeError):  # It has just ended.
                task.get_loop().call_soon_threadsafe(task.cancel)

    async def _ask(self, api: Api, request: Request) -> Reply:
        body = _body(api, request) | {"model": self._name}
        task = asyncio.create_task(self._wire.ask(api, body, {}))
        self._asking.add(task)
        task.add_done_callback(self._asking.discard)
        heard = await task
        if heard.is_paused:
            raise heard.unfinished()
        return Reply(
            reply=heard.text,
            model_id_reported=heard.model,
            fingerprint=heard.fingerprint,
            finish_reason=heard.finish_reason or None,
            truncated=heard.is_truncated,
        ).charged(list(charges_of(api, body, heard, self._endpoint.url)))


def _body(api: Api, request: Request) -> Json:
    system, decode = request.system, decode_parameters(request)
    turns = msgspec.to_builtins(list(request.messages))
    if api is CHAT:
        opening = [{"role": "system", "content": system}] if system else []
        return decode | {"messages": [*opening, *turns]}
    if api is RESPONSES:
        # Unlike a chat completion, a response is kept by the provider unless it is told not to.
        body = {"store": False, **renamed(decode), "input": turns}
        return body | ({"instructions": system} if system else {})
    body = {"max_tokens": DEFAULT_MAX_TOKENS, **decode, "messages": turns}
    body |= {"stream": True} if (count(body, "max_tokens") or 0) > DEFAULT_MAX_TOKENS else {}
    return body | ({"system": system} if system else {})
