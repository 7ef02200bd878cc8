"""One try at one request to the provider. Only here is the real key used."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from evallock.agents.gateway.answers import Heard
from evallock.agents.gateway.apis import MESSAGES, Api
from evallock.agents.gateway.conversation import as_text
from evallock.agents.gateway.loose_json import Json, at, count, string
from evallock.models.endpoint import Endpoint
from evallock.models.exchange import Outage, ProviderFault, Unusable

EVENT_STREAM = "text/event-stream"
LARGEST_BODY = 64 << 20
# These say in which form the body is.
_PASSED_HEADERS = (
    *("anthropic-version", "anthropic-beta", "openai-beta"),
    "x-openai-internal-codex-responses-lite",
)
_EVENT_END = re.compile(rb"(?<=\n\n)|(?<=\n\r\n)")
_FILLER = ("ping", "keepalive")
# The request itself is at fault, as when it is too long. That is for the agent to deal with.
_REJECTIONS = (400, 413, 422)
# Errors inside a stream that the request itself caused.
_BAD_REQUEST = re.compile(r"invalid_(?:request|image)|context_length|exceed_context|too_large")
# A shorter key is a stand-in such as `none`, and may well be a word of the answer.
_SHORTEST_SECRET = 12


class Piece(NamedTuple):
    """Bytes for the agent. The status and type of the first piece are the answer's."""

    content: bytes
    status: int = 200
    content_type: str = "application/json"


class Upstream:
    def __init__(self, session: aiohttp.ClientSession, endpoint: Endpoint, seconds: float) -> None:
        """`seconds` is for a whole answer, or for the next event of a stream."""
        self._session, self._endpoint, self._seconds = session, endpoint, seconds
        address = urlsplit(endpoint.url)
        # The library's own reading of the environment would also send what ~/.netrc holds.
        bypassed = proxy_bypass(address.hostname or "")
        self._proxy = None if bypassed else getproxies().get(address.scheme)
        self._has_login = address.username is not None

    async def ask(
        self,
        api: Api,
        body: Json,
        headers: Mapping[str, str],
        send: Callable[[Piece], None],
        *,
        wants_usage: bool,
    ) -> Heard | str:
        """The answer, or why the provider rejects this request. Its own failure is raised."""
        try:
            async with (
                asyncio.timeout(self._seconds) as deadline,
                self._session.post(
                    self._endpoint.url + api.upstream,
                    params=self._endpoint.query,
                    json=body,
                    headers=self._headers(api, headers),
                    allow_redirects=False,
                    proxy=self._proxy,
                ) as response,
            ):
                is_json = response.content_type == "application/json"
                if response.status == 200 and body.get("stream") and not is_json:
                    events = self._events(response)
                    return await self._relay_stream(
                        api.heard(), events, deadline, send, wants_usage
                    )
                return await self._relay_whole(api.heard(), response, send)
        except aiohttp.InvalidURL as error:
            raise Unusable("the model's address is not a URL. Fix `base_url`.") from error
        except TimeoutError as error:
            raise self._endpoint.unreachable(TimeoutError("timed out")) from error
        except aiohttp.ClientError as error:
            raise self._endpoint.unreachable(error) from error

    def _headers(self, api: Api, given: Mapping[str, str]) -> dict[str, str]:
        passed = {name: given[name] for name in _PASSED_HEADERS if name in given}
        key = self._endpoint.sdk_key
        if api is MESSAGES:
            return {"anthropic-version": "2023-06-01", **passed, "x-api-key": key}
        return passed if self._has_login else {**passed, "Authorization": f"Bearer {key}"}

    async def _relay_whole(
        self, heard: Heard, response: aiohttp.ClientResponse, send: Callable[[Piece], None]
    ) -> Heard | str:
        content = b"".join([chunk async for chunk in self._chunks(response)])
        if response.status != 200:
            headers = {name.lower(): value for name, value in response.headers.items()}
            fault = self._endpoint.fault(response.status, headers, content.decode(errors="replace"))
            if response.status < 400:
                raise Unusable(f"{fault}\nThe gateway follows no redirect. Fix `base_url`.")
            rejection = _rejection(fault, response.status)
        else:
            heard.hear(self._parsed(content))
            rejection = self._rejection_in(heard)
            if not rejection and not heard.is_complete:
                raise self._endpoint.garbled(content, "it has no content")
        send(Piece(self._without_key(content, is_error=bool(rejection)), response.status))
        return rejection or heard

    async def _relay_stream(
        self,
        heard: Heard,
        events: AsyncIterator[bytes],
        deadline: asyncio.Timeout,
        send: Callable[[Piece], None],
        wants_usage: bool,
    ) -> Heard | str:
        rejection, has_begun = "", False
        async for event in events:
            lines = event.splitlines()
            data = b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip()
            if data == b"[DONE]":
                heard.is_complete |= bool(heard.text or heard.calls)
                if not rejection and not heard.is_complete:
                    break
            elif data:
                heard.hear(value := self._parsed(data))
                rejection, has_begun = self._rejection_in(heard), True
                if string(value, "type") not in _FILLER:
                    deadline.reschedule(asyncio.get_running_loop().time() + self._seconds)
                if value.get("choices") == [] and value.get("usage") and not wants_usage:
                    continue
            # Until the agent has had something, a failure can be retried without its knowing.
            if has_begun:
                send(Piece(self._without_key(event, is_error=bool(rejection)), 200, EVENT_STREAM))
        if not rejection and not heard.is_complete:
            raise self._endpoint.garbled(b"", "the stream ended early")
        return rejection or heard

    async def _events(self, response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        unfinished = b""
        async for chunk in self._chunks(response):
            *events, unfinished = _EVENT_END.split(unfinished + chunk)
            for event in events:
                yield event
        if unfinished:
            yield unfinished

    async def _chunks(self, response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in response.content.iter_any():
            size += len(chunk)
            if size > LARGEST_BODY:
                raise self._endpoint.garbled(b"", f"it is over {LARGEST_BODY >> 20} MiB")
            yield chunk

    def _parsed(self, content: bytes) -> Json:
        try:
            value = json.loads(self._without_key(content, is_error=False))
        except (ValueError, RecursionError) as error:
            raise self._endpoint.garbled(content, "it is not JSON") from error
        if not isinstance(value, dict):
            raise self._endpoint.garbled(content, "it is not an object")
        return value

    def _rejection_in(self, heard: Heard) -> str:
        if not heard.error:
            return ""
        status = _status_of(heard.error)
        fault = self._endpoint.failure(as_text(heard.error), is_passing=status not in _REJECTIONS)
        return _rejection(fault, status)

    def _without_key(self, content: bytes, *, is_error: bool) -> bytes:
        key = self._endpoint.key
        is_secret = len(key) >= (1 if is_error else _SHORTEST_SECRET)
        return content.replace(key.encode(), b"[key]") if is_secret else content


def _rejection(fault: ProviderFault, status: int) -> str:
    if status not in _REJECTIONS or isinstance(fault, Outage | Unusable):
        raise fault
    return str(fault)


def _status_of(error: Any) -> int:
    """The status that an error would have had, if it had come before the answer began."""
    if _BAD_REQUEST.search(f"{string(error, 'type')} {at(error, 'code')}"):
        return 400
    return count(error, "code") or 500
