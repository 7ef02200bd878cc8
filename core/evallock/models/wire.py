"""One try at one request to a provider. Only here is the real key used."""

import asyncio
import json
import os
import re
from collections.abc import AsyncIterator, Callable, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from evallock.models.apis import MESSAGES, Api
from evallock.models.apis.heard import DONE, Heard, error_in
from evallock.models.apis.loose_json import Json
from evallock.models.endpoint import Endpoint
from evallock.models.exchange import ProviderFault, Rejection, Unusable

EVENT_STREAM = "text/event-stream"
_LARGEST_ANSWER = 256 << 20
_EVENT_END = re.compile(rb"(?<=\n\n)|(?<=\n\r\n)")
_FILLER = ("ping", "keepalive")
# A model whose thinking is not shown sends only filler. That may last so many timeouts.
_TIMEOUTS_FOR_THINKING = 6
_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
# A shorter key is a stand-in such as `none`, and may well be a word of the answer.
_SHORTEST_SECRET = 12


class Piece(NamedTuple):
    """Bytes of an answer. Those of a stream have their `event`, which is empty for filler."""

    content: bytes
    status: int = 200
    event: Json | None = None


Listener = Callable[[Piece], None]


class Wire:
    def __init__(self, endpoint: Endpoint, seconds: float) -> None:
        """`seconds` is for a whole answer, or for the next event of a stream."""
        self._endpoint, self._seconds = endpoint, seconds
        address = urlsplit(endpoint.url)
        # The library's own reading of the environment would also send what ~/.netrc holds.
        proxies = {} if proxy_bypass(address.hostname or "") else getproxies()
        self._proxy = proxies.get(address.scheme) or proxies.get("all")
        self._has_login = address.username is not None

    async def ask(
        self, api: Api, body: Json, headers: Mapping[str, str], send: Listener = lambda piece: None
    ) -> Heard:
        """The model's own answer. `send` gets that or a rejection, and never the end of another."""
        try:
            async with (
                asyncio.timeout(self._seconds) as deadline,
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session,
                session.post(
                    self._endpoint.url + api.route,
                    params=self._endpoint.query,
                    json=body,
                    headers=self._headers(api, headers),
                    allow_redirects=False,
                    proxy=self._proxy,
                ) as response,
            ):
                kind = response.content_type
                may_stream = body.get("stream") and kind != "application/json"
                if response.status == 200 and (may_stream or kind == EVENT_STREAM):
                    heard, ending = await self._hear_stream(api, response, deadline, send)
                else:
                    heard, ending = await self._hear_whole(api, response, send)
        except aiohttp.InvalidURL as error:
            raise Unusable("the model's address is not a URL. Fix `base_url`.") from error
        except TimeoutError as error:
            raise self._endpoint.unreachable(TimeoutError("timed out")) from error
        except aiohttp.ClientError as error:
            raise self._endpoint.unreachable(error) from error
        for piece in ending:
            send(piece)
        return heard

    def _headers(self, api: Api, given: Mapping[str, str]) -> dict[str, str]:
        # Some servers of one's own want a key, and take any.
        headers, key = {"User-Agent": "evallock", **given}, self._endpoint.key or "none"
        if api is MESSAGES:
            return {"anthropic-version": "2023-06-01", **headers, "x-api-key": key}
        headers |= {name: os.environ[x] for name, x in _ACCOUNT.items() if os.environ.get(x)}
        return headers if self._has_login else {**headers, "Authorization": f"Bearer {key}"}

    async def _hear_whole(
        self, api: Api, response: aiohttp.ClientResponse, send: Listener
    ) -> tuple[Heard, list[Piece]]:
        content = b"".join([chunk async for chunk in self._chunks(response)])
        piece = Piece(self._without_key(content), response.status)
        if response.status != 200:
            headers = {name.lower(): value for name, value in response.headers.items()}
            fault = self._endpoint.fault(response.status, headers, content.decode(errors="replace"))
            raise self._passed_on(fault, piece, send)
        body = self._parsed(piece.content)
        if error := error_in(body):
            raise self._passed_on(self._endpoint.failure(error), piece, send)
        return self._judged(api, body, content), [piece]

    async def _hear_stream(
        self, api: Api, response: aiohttp.ClientResponse, deadline: asyncio.Timeout, send: Listener
    ) -> tuple[Heard, list[Piece]]:
        now = asyncio.get_running_loop().time
        events: list[Json] = []
        # The end waits until the answer is judged. Otherwise a bad one would pass for whole.
        ending: list[Piece] = []
        may_think_until = 0.0
        async for piece in self._pieces(response):
            stage = None
            if event := piece.event:
                if error := error_in(event):
                    raise self._passed_on(self._endpoint.failure(error), piece, send)
                events.append(event)
                stage = "end" if event is DONE else api.stage_of(event)
                patience = _TIMEOUTS_FOR_THINKING if stage == "thinking" else 1
                may_think_until = now() + patience * self._seconds
            if events:  # Until the listener has had something, it need not know of a retry.
                deadline.reschedule(min(now() + self._seconds, may_think_until))
                (ending.append if ending or stage in ("ending", "end") else send)(piece)
            if stage == "end":
                break
        if (body := api.join(events)) is None:
            raise self._endpoint.garbled(b"", "the stream broke off")
        return self._judged(api, body, b""), ending

    def _judged(self, api: Api, body: Json, content: bytes) -> Heard:
        heard = api.read(body)
        heard.require_an_end()
        if heard.is_empty:
            raise self._endpoint.garbled(content, "it has no content")
        return heard

    def _passed_on(self, fault: ProviderFault, piece: Piece, send: Listener) -> ProviderFault:
        if isinstance(fault, Rejection):
            send(piece._replace(content=self._without_key(piece.content, shortest=1)))
        return fault

    async def _pieces(self, response: aiohttp.ClientResponse) -> AsyncIterator[Piece]:
        unfinished = b""
        async for chunk in self._chunks(response):
            *whole, unfinished = _EVENT_END.split(unfinished + chunk)
            for content in whole:
                yield self._piece(content)
        if unfinished:
            yield self._piece(unfinished + b"\n\n")

    def _piece(self, content: bytes) -> Piece:
        content = self._without_key(content)
        lines = content.splitlines()
        data = b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip()
        event = DONE if data == b"[DONE]" else self._parsed(data) if data else {}
        return Piece(content, event={} if event.get("type") in _FILLER else event)

    async def _chunks(self, response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in response.content.iter_any():
            size += len(chunk)
            if size > _LARGEST_ANSWER:
                raise self._endpoint.garbled(b"", "it has no end")
            yield chunk

    def _parsed(self, content: bytes) -> Json:
        try:
            value = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise self._endpoint.garbled(content, "it is not JSON") from error
        if not isinstance(value, dict):
            raise self._endpoint.garbled(content, "it is not an object")
        return value

    def _without_key(self, content: bytes, shortest: int = _SHORTEST_SECRET) -> bytes:
        key = self._endpoint.key
        return content.replace(key.encode(), b"[key]") if len(key) >= shortest else content
