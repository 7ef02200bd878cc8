"""A gateway on loopback, with the providers' own SDKs in the agent's place."""

import asyncio
import json
import socket
from contextlib import AsyncExitStack
from typing import NamedTuple

import aiohttp
import anthropic
import openai
import pytest

from evallock.agents.gateway.ledger import Ledger
from evallock.agents.gateway.server import Destination, Gateway
from evallock.models.client import Traffic
from evallock.models.endpoint import Endpoint
from evallock.project.schema import Model
from tests.agents.scripts import online

APIS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
USER = {"role": "user", "content": "Hello"}


class Dialect(NamedTuple):
    api: str = "chat"
    streams: bool = False

    def __str__(self):
        return f"{self.api}-{'streamed' if self.streams else 'whole'}"


DIALECTS = [Dialect(api, streams) for api in APIS for streams in (False, True)]
each_dialect = pytest.mark.parametrize("dialect", DIALECTS, ids=str)
each_stream = pytest.mark.parametrize("dialect", [x for x in DIALECTS if x.streams], ids=str)


class Caller:
    def __init__(self, dialect, gateway, port, ledger, sdk, http):
        self.dialect, self.ledger, self.sdk, self.http = dialect, ledger, sdk, http
        self.key, self.origin = gateway.key, f"http://127.0.0.1:{port}"

    async def ask(self, turns=(USER,), **more):
        """The text and the tool calls, as the SDK understood them."""
        return await getattr(self, f"_{self.dialect.api}")(list(turns), model="any", **more)

    def request(self, **body):
        turns = {"input" if self.dialect.api == "responses" else "messages": [USER]}
        body = {"model": "any", "stream": self.dialect.streams, **turns, **body}
        return self.http.post(self.origin + APIS[self.dialect.api], json=body)

    async def post(self, **body):
        async with self.request(**body) as response:
            return response.status, await response.text()

    async def settled(self):
        while self.ledger.waiting:
            await asyncio.sleep(0.01)

    async def _chat(self, turns, **more):
        if self.dialect.streams:
            async with self.sdk.chat.completions.stream(messages=turns, **more) as stream:
                whole = await stream.get_final_completion()
        else:
            whole = await self.sdk.chat.completions.create(messages=turns, **more)
        message = whole.choices[0].message
        calls = [call.function for call in message.tool_calls or ()]
        return message.content, [(call.name, json.loads(call.arguments)) for call in calls]

    async def _responses(self, turns, **more):
        if self.dialect.streams:
            async with self.sdk.responses.stream(input=turns, **more) as stream:
                whole = await stream.get_final_response()
        else:
            whole = await self.sdk.responses.create(input=turns, **more)
        calls = [item for item in whole.output if item.type == "function_call"]
        return whole.output_text, [(call.name, json.loads(call.arguments)) for call in calls]

    async def _messages(self, turns, **more):
        if self.dialect.streams:
            async with self.sdk.messages.stream(messages=turns, max_tokens=99, **more) as stream:
                whole = await stream.get_final_message()
        else:
            whole = await self.sdk.messages.create(messages=turns, max_tokens=99, **more)
        text = "".join(block.text for block in whole.content if block.type == "text")
        return text, [(x.name, x.input) for x in whole.content if x.type == "tool_use"]


@pytest.fixture
def dialect():
    return Dialect()


@pytest.fixture
async def connect(server, dialect):
    async def connect(steps=100, tokens=10_000, decode=None, **traffic):
        api = "anthropic" if dialect.api == "messages" else "openai"
        model = Model(provider="agent", **online(server, api))
        destination = Destination(api, Endpoint.of(model), model.name, decode or {})
        ledger = Ledger(steps, tokens)
        gateway = Gateway(destination, Traffic(**{"first_wait": 0.001, **traffic}), ledger)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        port, enter = listener.getsockname()[1], stack.enter_async_context
        await enter(gateway.serving(listener))
        client = anthropic.AsyncAnthropic if api == "anthropic" else openai.AsyncOpenAI
        sdk = await enter(
            client(base_url=gateway.address(port), api_key=gateway.key, max_retries=0)
        )
        http = await enter(aiohttp.ClientSession(headers={"x-api-key": gateway.key}))
        return Caller(dialect, gateway, port, ledger, sdk, http)

    async with AsyncExitStack() as stack:
        yield connect
