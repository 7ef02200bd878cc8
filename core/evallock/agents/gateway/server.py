"""The gateway of one sample."""

import asyncio
import json
import logging
import re
import secrets
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from aiohttp import web

from evallock.agents.gateway.conversation import turns_of
from evallock.agents.gateway.ledger import Ledger
from evallock.agents.gateway.pinning import pinned
from evallock.agents.gateway.screening import Refused, Screen
from evallock.models.apis import CHAT, MESSAGES, RESPONSES, Api
from evallock.models.apis.heard import Heard
from evallock.models.apis.loose_json import Json, at
from evallock.models.charges import charges_of
from evallock.models.client import Traffic
from evallock.models.endpoint import Endpoint
from evallock.models.exchange import Outage, ProviderFault, Rejection
from evallock.models.wire import EVENT_STREAM, Piece, Wire

_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
_APIS = {"openai": (CHAT, RESPONSES), "anthropic": (MESSAGES,)}
_LARGEST_REQUEST = 64 << 20
# These say in which form the body is.
_PASSED_HEADERS = (
    *("anthropic-version", "anthropic-beta", "openai-beta"),
    "x-openai-internal-codex-responses-lite",
)
_VERSION = re.compile(r"[\w./ -]{1,40}?[/ ]\d[\w.-]{0,30}", re.ASCII)
# The library would print a traceback for each malformed request of an agent's.
_SILENT = logging.Logger(__name__, level=logging.CRITICAL)
# An agent that hangs up right after news has had what it wanted. In a longer pause it gave up.
_PAUSE_SECONDS = 1


class Destination(NamedTuple):
    """All that the lock says about where requests go."""

    api: str
    endpoint: Endpoint
    model: str
    decode: Mapping[str, Any]


class _Exchange:
    """One request of the agent's. The provider's side never waits for the agent to read."""

    def __init__(self, api: Api, http: web.Request, body: Json) -> None:
        self.api, self.turns, self.started = api, turns_of(body), time.monotonic()
        # An agent that asks again may change the parameters, as by not streaming.
        self.subject = hash(tuple(self.turns))
        self.headers = {x: http.headers[x] for x in _PASSED_HEADERS if x in http.headers}
        self.wants_usage = bool(at(body, "stream_options", "include_usage"))
        # None ends the answer, and a fault breaks it off.
        self.pieces: asyncio.Queue[Piece | ProviderFault | None] = asyncio.Queue()
        self.has_begun, self.is_awaited = False, True
        self.outage: Outage | None = None


class Gateway:
    def __init__(self, destination: Destination, traffic: Traffic, ledger: Ledger) -> None:
        self.key = f"evallock-{secrets.token_hex(20)}"
        self._destination, self._traffic, self._ledger = destination, traffic, ledger
        self._wire = Wire(destination.endpoint, traffic.timeout)
        self._prefix = "/v1" if destination.api == "openai" else ""
        self._forwarding: set[asyncio.Task[None]] = set()
        self._last_news = 0.0
        # Answers that broke off since the last whole one. They cost money, and are no steps.
        self._broken = 0

    def address(self, port: int) -> str:
        return f"http://127.0.0.1:{port}{self._prefix}"

    def environment(self, port: int) -> dict[str, str]:
        prefix = self._destination.api.upper()
        return {f"{prefix}_BASE_URL": self.address(port), f"{prefix}_API_KEY": self.key}

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        runner = web.AppRunner(
            self._application(),
            access_log=None,
            logger=_SILENT,
            shutdown_timeout=0.1,
            handler_cancellation=True,
        )
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield
        finally:
            for task in self._forwarding:
                task.cancel()
            await runner.cleanup()

    def _application(self) -> web.Application:
        @web.middleware
        async def admit(request: web.Request, handler: _Handler) -> web.StreamResponse:
            offered = [request.headers.get(name, "") for name in ("x-api-key", "authorization")]
            keys = (text.rpartition(" ")[2].encode(errors="replace") for text in offered)
            if not any(secrets.compare_digest(key, self.key.encode()) for key in keys):
                # Once the agent has shown that it knows its key, this is some other program.
                refuse = _error if self._ledger.answers else self._refuse
                return refuse(401, "The request lacks this sample's key.")
            if request.match_info.http_exception:
                return self._refuse(404, f"There is no {request.method} {request.path[:200]}.")
            try:
                return await handler(request)
            except Exception as error:
                self._note_own_fault(error)
                raise

        app = web.Application(middlewares=[admit], client_max_size=_LARGEST_REQUEST)
        app.router.add_get("/v1/models", self._list_models)
        for api in _APIS[self._destination.api]:
            app.router.add_post(self._prefix + api.route, partial(self._answer, api))
        return app

    async def _list_models(self, _: web.Request) -> web.Response:
        model = {"id": self._destination.model, "object": "model", "type": "model"}
        return web.json_response({"object": "list", "data": [model], "has_more": False})

    async def _answer(self, api: Api, http: web.Request) -> web.StreamResponse:
        ledger, destination = self._ledger, self._destination
        try:
            request = json.loads(await http.read())
        except web.HTTPRequestEntityTooLarge:
            return self._refuse(413, f"The request is over {_LARGEST_REQUEST >> 20} MiB.")
        except (ValueError, RecursionError, ConnectionError, web.RequestPayloadError):
            request = None
        if not isinstance(request, dict):
            return self._refuse(400, "The request is not a JSON object.")
        if ledger.fatal:
            return _error(503, "The provider gave no answer.")
        if not ledger.admits_another():
            return _error(400, f"This sample has used up its {ledger.exhausted}.")
        if not ledger.steps and (named := _VERSION.match(http.headers.get("User-Agent", ""))):
            ledger.agent_version = named[0]
        exchange, screen = _Exchange(api, http, request), Screen(ledger.ids)
        try:
            body = pinned(api, screen.passed(api, request), destination.model, destination.decode)
        except (Refused, RecursionError) as refusal:
            ledger.record_refusal(exchange.turns, (), str(refusal))
            return self._refuse(400, str(refusal))
        ledger.waiting += 1
        task = asyncio.create_task(self._forward(exchange, body, screen.removed))
        self._forwarding.add(task)
        task.add_done_callback(self._forwarding.discard)
        try:
            return await _deliver(exchange, http)
        except asyncio.CancelledError:
            if not task.done():
                self._note_hang_up(exchange)
            raise

    async def _forward(self, exchange: _Exchange, body: Json, removed: list[str]) -> None:
        """This goes on if the agent hangs up, to count the tokens."""
        ledger, ending = self._ledger, None
        try:
            heard = await self._ask_patiently(exchange, body)
            charges = list(charges_of(exchange.api, body, heard, self._destination.endpoint.url))
            ledger.record_answer(exchange.turns, removed, heard, charges)
            self._broken = 0
            if exchange.is_awaited:
                ledger.lost.pop(exchange.subject, None)
                ledger.last_refusal = None
        except Rejection as rejection:
            ledger.record_refusal(exchange.turns, removed, str(rejection))
            # Filling the context is the model's own doing.
            ledger.last_refusal = None if rejection.is_too_long else str(rejection)
        except ProviderFault as fault:
            self._note_fault(exchange, ending := fault)
        except Exception as error:  # noqa: BLE001
            ending = self._note_own_fault(error)
        finally:
            ledger.waiting -= 1
            exchange.pieces.put_nowait(ending)

    async def _ask_patiently(self, exchange: _Exchange, body: Json) -> Heard:
        send, attempt = partial(self._send, exchange), 0
        while True:
            try:
                return await self._wire.ask(exchange.api, body, exchange.headers, send)
            except Outage as outage:
                if exchange.has_begun or attempt == self._traffic.retries:
                    raise
                exchange.outage = outage
                await asyncio.sleep(self._traffic.pause(attempt, outage))
                if not exchange.is_awaited:
                    raise
            attempt += 1

    def _send(self, exchange: _Exchange, piece: Piece) -> None:
        exchange.has_begun = True
        if exchange.is_awaited and piece.event != {}:
            self._last_news = time.monotonic()
        is_usage = at(piece.event, "choices") == [] and at(piece.event, "usage")
        if exchange.wants_usage or not is_usage:
            exchange.pieces.put_nowait(piece)

    def _note_hang_up(self, exchange: _Exchange) -> None:
        exchange.is_awaited = False
        has_waited = time.monotonic() - self._last_news > _PAUSE_SECONDS
        if (has_waited or self._last_news < exchange.started) and not self._ledger.is_closed:
            self._ledger.lost[exchange.subject] = exchange.outage or Outage(
                "the agent gave up waiting for the provider. Raise the agent's own timeout."
            )

    def _note_fault(self, exchange: _Exchange, fault: ProviderFault) -> None:
        """The agent may mend a stream that broke off, by asking again."""
        ledger = self._ledger
        if not isinstance(fault, Outage):
            ledger.fatal = ledger.fatal or fault
        elif exchange.is_awaited:
            ledger.lost[exchange.subject] = fault
            self._broken += 1
            if self._broken > self._traffic.retries or not exchange.has_begun:
                ledger.fatal = ledger.fatal or fault

    def _note_own_fault(self, error: Exception) -> ProviderFault:
        """It must not become a verdict."""
        self._ledger.fatal = ProviderFault(f"the gateway failed: {error!r}")
        return self._ledger.fatal

    def _refuse(self, status: int, why: str) -> web.Response:
        self._ledger.last_refusal = f"evallock's gateway refused it: {why}"
        return _error(status, why)


async def _deliver(exchange: _Exchange, http: web.Request) -> web.StreamResponse:
    piece = await exchange.pieces.get()
    if not isinstance(piece, Piece):
        return _error(503, "The provider gave no answer.")
    if piece.event is None:
        return web.Response(
            body=piece.content, status=piece.status, content_type="application/json"
        )
    response = web.StreamResponse(headers={"Content-Type": EVENT_STREAM})
    with suppress(ConnectionError):
        await response.prepare(http)
        while isinstance(piece, Piece):
            await response.write(piece.content)
            piece = await exchange.pieces.get()
    if piece is not None and http.transport:
        # A stream that ended tidily would pass for a whole answer.
        http.transport.close()
    return response


def _error(status: int, why: str) -> web.Response:
    """In a form that the clients of all three APIs read."""
    kind = "api_error" if status >= 500 else "invalid_request_error"
    error = {"type": kind, "message": f"evallock's gateway: {why}"}
    return web.json_response({"type": "error", "error": error}, status=status)
