"""A provider's address and key, and whose fault each of its errors is."""

import math
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from evallock.models.apis.heard import storable
from evallock.models.apis.loose_json import as_text, at, count
from evallock.models.exchange import Outage, ProviderFault, Rejection, Request, Unusable
from evallock.project.schema import Model

_HOSTED = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
# These would change what is asked, or the shape of the answer, behind the lock's back.
_RESERVED = ("model", "messages", "system", "stream", "input", "instructions", "background")
# These come with 400, 403 or 429, and no wait cures them.
_OUT_OF_CREDIT = re.compile(
    "insufficient_quota|enforced_spend_limit_reached|billing_error|billing_hard_limit_reached"
    "|credit balance is too low|reached your specified (?:workspace )?API usage limits"
)
_FILTERED = re.compile(
    r"content[_ ]filter|invalid_prompt|bio_policy|policy_violation|data_inspection_failed", re.I
)
_BUSY = re.compile(r"overloaded_error|is_overloaded|rate_limit_e|slow_down")
_TOO_LONG = re.compile(
    r"context[_ ](?:length|window|size|limit)|too long|request_too_large|maximum number of tokens"
    r"|maximum prompt length|model token limit",
    re.IGNORECASE,
)
# The status that an error would have had, if it had come before the answer began.
_STATUSES = (
    (re.compile("authentication|invalid_api_key"), 401),
    (re.compile("permission"), 403),
    (re.compile("server_error"), 500),
    (re.compile("invalid_|image|context|too_large|mismatch"), 400),
)
# People paste the address of the call itself.
_ROUTE = re.compile(r"(/chat/completions|/responses|/v1/messages)/?$")
_QUOTED_CHARACTERS = 400


@dataclass(frozen=True)
class Endpoint:
    protocol: str
    # Without the route and the query that `base_url` may end in.
    url: str
    key_variable: str
    key: str = field(repr=False)
    route: str = ""
    query: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @classmethod
    def of(cls, model: Model) -> "Endpoint":
        url, protocol = _address(model), str(model.protocol)
        _public(url)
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
        return cls(protocol, url, variable, key, route[1] if route else "", query)

    def unreachable(self, error: Exception) -> Outage:
        cause = self._quote(str(error.__cause__ or error))
        return Outage(f"no answer from {_public(self.url)}: {cause}")

    def fault(self, status: int, headers: Mapping[str, str], body: str) -> ProviderFault:
        return self._fault(status, headers, body, f"answered HTTP {status}")

    def failure(self, error: object) -> ProviderFault:
        """An error that came in the body, after a status that said all was well."""
        kind, status = f"{at(error, 'type')} {at(error, 'code')}", count(error, "code") or 0
        if not 400 <= status < 600:
            status = next((status for words, status in _STATUSES if words.search(kind)), 500)
        return self._fault(status, {}, as_text(error), "reported an error")

    def _fault(self, status: int, headers: Mapping[str, str], body: str, how: str) -> ProviderFault:
        message = f"{_public(self.url)} {how}: {self._quote(body)}"
        if advice := self._advice(status, body):
            return Unusable(f"{message}\n{advice}")
        if _FILTERED.search(body):
            return ProviderFault(f"{message}\nThe provider's filter withheld the reply.")
        if status == 403:
            # A moderator or a firewall may object to this one prompt.
            advice = f"If every request gets this, check the key in {self.key_variable}."
            return ProviderFault(f"{message}\n{advice}")
        is_passing = status in (408, 409, 429) or status >= 500 or _BUSY.search(body)
        if {"true": True, "false": False}.get(headers.get("x-should-retry", ""), is_passing):
            return Outage(message, _retry_after(headers))
        if status in (400, 413, 422):
            return Rejection(message, is_too_long=status == 413 or bool(_TOO_LONG.search(body)))
        return ProviderFault(message)

    def _advice(self, status: int, body: str) -> str | None:
        """For an error that every request would get."""
        if status == 402 or _OUT_OF_CREDIT.search(body):
            return "The account is out of credit."
        if status == 401:
            return f"Check the key in {self.key_variable}."
        if status in (404, 405):
            is_doubled = self.protocol == "anthropic" and self.url.endswith("/v1")
            hint = " This provider adds `/v1` to the address itself." if is_doubled else ""
            return f"Check `name` and `base_url` under [model].{hint}"
        return "evallock follows no redirect. Fix `base_url`." if status < 400 else None

    def garbled(self, body: bytes, why: str) -> Outage:
        quoted = self._quote(body.decode(errors="replace"))
        return Outage(f"{_public(self.url)} sent no usable reply ({why}): {quoted}")

    def _quote(self, text: str) -> str:
        # Errors are stored in the run, and some servers echo the key.
        text = text.replace(self.key, "[key]") if self.key else text
        return storable(" ".join(text.split())[:_QUOTED_CHARACTERS])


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
