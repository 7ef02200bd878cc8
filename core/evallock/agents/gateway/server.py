"""The gateway of one sample."""

import asyncio
import json
import logging
import secrets
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import aiohttp
from aiohttp import web

from evallock.agents.gateway.answers import Heard
from evallock.agents.gateway.apis import APIS, Api
from evallock.agents.gateway.conversation import turns_of
from evallock.agents.gateway.ledger import Ledger
from evallock.agents.gateway.loose_json import Json, at
from evallock.agents.gateway.screening import Refused, Screened, screen
from evallock.agents.gateway.upstream import EVENT_STREAM, LARGEST_BODY, Piece, Upstream
from evallock.models.client import Traffic
from evallock.models.endpoint import Endpoint
from evallock.models.exchange import Outage, ProviderFault
from evallock.text import sha256

_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
# The library would print a traceback for each malformed request of an agent's.
_SILENT = logging.Logger(__name__, level=logging.CRITICAL)
# An agent may hang up on a stream's last, empty events. In a longer pause it has given up.
_PAUSE_SECONDS = 1


class Destination(NamedTuple):
    """All that the lock says about where requests go."""

    api: str
    endpoint: Endpoint
    model: str
    decode: Mapping[str, Any]


class _Exchange:
    """One request of the agent's. The provider's side never waits for the agent to read."""

    _numbers = count()

    def __init__(self, api: Api, http: web.Request, content: bytes, body: Json) -> None:
        self.number = next(self._numbers)
        self.api, self.http, self.digest, self.body = api, http, sha256(content), body
        # None ends the answer, and a fault breaks it off.
        self.pieces: asyncio.Queue[Piece | ProviderFault | None] = asyncio.Queue()
        self.has_begun = self.was_given_up = False
        self._last_sent = 0.0

    @property
    def is_awaited(self) -> bool:
        return self.http.transport is not None and not self.http.transport.is_closing()

    def send(self, piece: Piece) -> None:
        is_late = not self.has_begun or time.monotonic() - self._last_sent > _PAUSE_SECONDS
        self.was_given_up |= is_late and not self.is_awaited
        self.has_begun, self._last_sent = True, time.monotonic()
        self.pieces.put_nowait(piece)


class Gateway:
    def __init__(self, destination: Destination, traffic: Traffic, ledger: Ledger) -> None:
        self.key = f"evallock-{secrets.token_hex(20)}"
        self._destination, self._traffic, self._ledger = destination, traffic, ledger
        self._forwarding: set[asyncio.Task[None]] = set()
        # For each request's hash, the number of the last exchange that sent it.
        self._latest: dict[str, int] = {}
        # Answers that broke off since the last whole one. They cost money, and are no steps.
        self._broken = 0

    def address(self, port: int) -> str:
        return f"http://127.0.0.1:{port}{'/v1' if self._destination.api == 'openai' else ''}"

    def environment(self, port: int) -> dict[str, str]:
        prefix = self._destination.api.upper()
        return {f"{prefix}_BASE_URL": self.address(port), f"{prefix}_API_KEY": self.key}

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session:
            upstream = Upstream(session, self._destination.endpoint, self._traffic.timeout)
            app = self._application(upstream)
            runner = web.AppRunner(app, access_log=None, logger=_SILENT, shutdown_timeout=0.1)
            await runner.setup()
            try:
                await web.SockSite(runner, listener).start()
                yield
            finally:
                for task in self._forwarding:
                    task.cancel()
                await runner.cleanup()

    def _application(self, upstream: Upstream) -> web.Application:
        @web.middleware
        async def admit(request: web.Request, handler: _Handler) -> web.StreamResponse:
            offered = [request.headers.get(name, "") for name in ("x-api-key", "authorization")]
            keys = (text.rpartition(" ")[2].encode(errors="replace") for text in offered)
            if not any(secrets.compare_digest(key, self.key.encode()) for key in keys):
                return self._refuse(401, "The request lacks this sample's key.")
            if request.match_info.http_exception:
                return self._refuse(404, f"There is no {request.method} {request.path[:200]}.")
            try:
                return await handler(request)
            except web.HTTPException:
                raise
            except Exception as error:
                self._note_own_fault(error)
                raise

        app = web.Application(middlewares=[admit], client_max_size=LARGEST_BODY)
        app.router.add_get("/v1/models", self._list_models)
        for api in APIS[self._destination.api]:
            app.router.add_post(api.route, partial(self._answer, api, upstream))
        return app

    async def _list_models(self, _: web.Request) -> web.Response:
        model = {"id": self._destination.model, "object": "model", "type": "model"}
        return web.json_response({"object": "list", "data": [model], "has_more": False})

    async def _answer(self, api: Api, upstream: Upstream, http: web.Request) -> web.StreamResponse:
        ledger, destination = self._ledger, self._destination
        try:
            content = await http.read()
            body = json.loads(content)
        except (ValueError, RecursionError, ConnectionError, web.RequestPayloadError):
            body = None
        if not isinstance(body, dict):
            return self._refuse(400, "The request is not a JSON object.")
        if ledger.fatal:
            return _error(503, "The provider gave no answer.")
        if not ledger.admits_another():
            return self._refuse(400, f"This sample has used up its {ledger.exhausted}.")
        try:
            own_ids = {answer.id for answer in ledger.answers if answer.id}
            screened = screen(api, body, destination.model, destination.decode, own_ids)
        except (Refused, RecursionError) as refusal:
            ledger.record(turns_of(body), (), str(refusal))
            return self._refuse(400, str(refusal))
        exchange = _Exchange(api, http, content, body)
        self._latest[exchange.digest] = exchange.number
        ledger.waiting += 1
        task = asyncio.create_task(self._forward(exchange, screened, upstream))
        self._forwarding.add(task)
        task.add_done_callback(self._forwarding.discard)
        return await _deliver(exchange)

    async def _forward(self, exchange: _Exchange, screened: Screened, upstream: Upstream) -> None:
        """This goes on if the agent hangs up, to count the tokens and to see whose fault it was."""
        ledger = self._ledger
        try:
            outcome = await self._ask_patiently(exchange, screened.body, upstream)
            ledger.record(turns_of(exchange.body), screened.removed, outcome)
            self._broken = 0
            if exchange.number == max(self._latest.values()):
                ledger.gave_up_waiting = exchange.was_given_up
            exchange.pieces.put_nowait(None)
        except ProviderFault as fault:
            self._note_loss(exchange, fault)
            self._broken += 1
            is_out_of_tries = self._broken > self._traffic.retries or (
                not exchange.has_begun and exchange.is_awaited
            )
            if is_out_of_tries or not isinstance(fault, Outage):
                ledger.fatal = ledger.fatal or fault
            exchange.pieces.put_nowait(fault)
        except Exception as error:  # noqa: BLE001
            self._note_own_fault(error)
            exchange.pieces.put_nowait(ledger.fatal)
        finally:
            ledger.waiting -= 1

    async def _ask_patiently(
        self, exchange: _Exchange, body: Json, upstream: Upstream
    ) -> Heard | str:
        wants_usage = bool(at(exchange.body, "stream_options", "include_usage"))
        ask = partial(upstream.ask, exchange.api, body, exchange.http.headers, exchange.send)
        attempt = 0
        while True:
            try:
                outcome = await ask(wants_usage=wants_usage)
            except Outage as outage:
                if exchange.has_begun or attempt == self._traffic.retries:
                    raise
                self._note_loss(exchange, outage)
                await asyncio.sleep(self._traffic.pause(attempt, outage))
                if not exchange.is_awaited:
                    raise
            else:
                if not exchange.was_given_up:
                    self._ledger.lost.pop(exchange.digest, None)
                return outcome
            attempt += 1

    def _note_loss(self, exchange: _Exchange, fault: ProviderFault) -> None:
        was_sent_again = self._latest[exchange.digest] != exchange.number
        if exchange.is_awaited or not was_sent_again:
            self._ledger.lost[exchange.digest] = fault

    def _note_own_fault(self, error: Exception) -> None:
        """It must not become a verdict."""
        self._ledger.fatal = ProviderFault(f"the gateway failed: {error!r}")

    def _refuse(self, status: int, why: str) -> web.Response:
        self._ledger.last_refusal = why
        return _error(status, why)


async def _deliver(exchange: _Exchange) -> web.StreamResponse:
    piece = await exchange.pieces.get()
    if not isinstance(piece, Piece):
        return _error(503, "The provider gave no answer.")
    if piece.content_type != EVENT_STREAM:
        return web.Response(
            body=piece.content, status=piece.status, content_type=piece.content_type
        )
    response = web.StreamResponse(headers={"Content-Type": EVENT_STREAM})
    with suppress(ConnectionError):
        await response.prepare(exchange.http)
        while isinstance(piece, Piece):
            await response.write(piece.content)
            piece = await exchange.pieces.get()
    if piece is not None and exchange.http.transport:
        # A stream that ended tidily would pass for a whole answer.
        exchange.http.transport.close()
    return response


def _error(status: int, why: str) -> web.Response:
    """In a form that the clients of all three APIs read."""
    kind = "api_error" if status >= 500 else "invalid_request_error"
    error = {"type": kind, "message": f"evallock's gateway: {why}"}
    return web.json_response({"type": "error", "error": error}, status=status)
