"""What the two HTTP providers share: an address, a key, and the meaning of a status code."""

import math
import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import msgspec

from evallock.models.exchange import Outage, ProviderFault, Request, Unusable
from evallock.project.schema import Model

T = TypeVar("T")

_HOSTED = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
# These would change what is asked, or the shape of the answer, behind the lock's back.
_RESERVED = ("model", "messages", "system", "stream", "input", "instructions", "background")
# These come with 400, 403 or 429, and no wait cures them.
_OUT_OF_CREDIT = re.compile(
    "insufficient_quota|enforced_spend_limit_reached|billing_error|billing_hard_limit_reached"
    "|credit balance is too low|reached your specified (?:workspace )?API usage limits"
)
# People paste the address of the call itself, and the SDKs add this part again.
_ROUTE = re.compile(r"(/chat/completions|/responses|/v1/messages)/?$")
_MAX_BODY_BYTES = 256 << 20
_QUOTED_CHARACTERS = 400


@dataclass(frozen=True)
class Endpoint:
    # Without the route and the query that `base_url` may end in.
    url: str
    key_variable: str
    key: str = field(repr=False)
    route: str = ""
    query: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @classmethod
    def of(cls, model: Model) -> "Endpoint":
        url, protocol = _address(model), str(model.protocol)
        if not url.lower().startswith(("http://", "https://")):
            raise Unusable(f"the model's address must start with http:// or https://: {url}")
        url, _, parameters = url.partition("#")[0].partition("?")
        query = tuple(parse_qsl(parameters, keep_blank_values=True))
        route = _ROUTE.search(url)
        url = (url[: route.start()] if route else url).rstrip("/")
        variable = model.api_key_env or f"{protocol.upper()}_API_KEY"
        key = os.environ.get(variable, "").strip()
        if not key and (model.api_key_env or url == _HOSTED[protocol]):
            raise Unusable(f"set {variable} to your key. A local server needs only `base_url`.")
        if not (key.isascii() and key.isprintable()):
            raise Unusable(f"{variable} holds characters that no key has. Set it again.")
        return cls(url, variable, key, route[1] if route else "", query)

    @property
    def sdk_key(self) -> str:
        """Given no key, an SDK would fail, or look for other credentials on this machine."""
        return self.key or "none"

    def unreachable(self, error: Exception) -> Outage:
        cause = self._quote(str(error.__cause__ or error))
        return Outage(f"no answer from {_public(self.url)}: {cause}")

    def fault(self, status: int, headers: Mapping[str, str], body: str) -> ProviderFault:
        message = f"{_public(self.url)} answered HTTP {status}: {self._quote(body)}"
        if status == 402 or _OUT_OF_CREDIT.search(body):
            return Unusable(f"{message}\nThe account is out of credit.")
        if status == 401:
            return Unusable(f"{message}\nCheck the key in {self.key_variable}.")
        if status == 403:
            # A moderator or a firewall may object to this one prompt.
            advice = f"If every request gets this, check the key in {self.key_variable}."
            return ProviderFault(f"{message}\n{advice}")
        if status in (404, 405):
            return Unusable(f"{message}\nCheck `name` and `base_url` under [model].")
        is_passing = status in (408, 409, 429) or status >= 500
        if {"true": True, "false": False}.get(headers.get("x-should-retry", ""), is_passing):
            return Outage(message, _retry_after(headers))
        return ProviderFault(message)

    def failure(self, words: str, *, is_passing: bool) -> ProviderFault:
        """An error that came in the body, after a status that said all was well."""
        message = f"{_public(self.url)} reported an error: {self._quote(words)}"
        if _OUT_OF_CREDIT.search(words):
            return Unusable(f"{message}\nThe account is out of credit.")
        return Outage(message) if is_passing else ProviderFault(message)

    def read(
        self, chunks: Iterable[bytes], deadline: float, progress: tuple[bytes, float] | None = None
    ) -> bytes:
        """The SDKs time each read alone, so a server that sends padding could stall for ever.

        `progress` is what marks new text in a stream, and the seconds that it then has again.
        """
        body = bytearray()
        for chunk in chunks:
            if time.monotonic() > deadline:
                raise self.unreachable(TimeoutError("timed out"))
            if progress and progress[0] in body[-len(progress[0]) + 1 :] + chunk:
                deadline = time.monotonic() + progress[1]
            body += chunk
            if len(body) > _MAX_BODY_BYTES:
                raise self.garbled(bytes(body[:_QUOTED_CHARACTERS]), "it has no end")
        return bytes(body)

    def parse(self, body: bytes, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(body, type=shape, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise self.garbled(body, str(error)) from error

    def garbled(self, body: bytes, why: str) -> Outage:
        quoted = self._quote(body.decode(errors="replace"))
        return Outage(f"{_public(self.url)} sent no usable reply ({why}): {quoted}")

    def _quote(self, text: str) -> str:
        # Errors are stored in the run, and some servers echo the key.
        text = text.replace(self.key, "[key]") if self.key else text
        return " ".join(text.split())[:_QUOTED_CHARACTERS]


def public_address(model: Model) -> str | None:
    """Where requests go, fit to be stored."""
    return _public(_address(model)) if model.protocol else None


def decode_parameters(request: Request) -> dict[str, Any]:
    for name in _RESERVED:
        if request.decode.get(name):
            raise Unusable(f"evallock sets `{name}` itself. Remove it from [decode].")
    return dict(request.decode)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            if math.isfinite(seconds := float(headers.get(name, "")) / per_second):
                return seconds
    # The server's own date, so that a clock that is off makes no difference.
    until, now = (parsedate_tz(headers.get(name, "")) for name in ("retry-after", "date"))
    with suppress(ValueError, OverflowError):
        return until and mktime_tz(until) - (mktime_tz(now) if now else time.time())
    return None


def _address(model: Model) -> str:
    protocol = str(model.protocol)
    from_environment = os.environ.get(f"{protocol.upper()}_BASE_URL")
    return model.base_url or from_environment or _HOSTED[protocol]


def _public(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise Unusable(f"the model's address is not a URL ({error}). Fix `base_url`.") from error
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
