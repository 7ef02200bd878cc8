"""What the two HTTP providers share: an address, a key, and the meaning of a status code."""

import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from evallock.models.exchange import Outage, ProviderFault, Request, Unusable
from evallock.project.schema import Model

T = TypeVar("T")

_HOSTED = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
# These would change what is asked, or the shape of the answer, behind the lock's back.
_RESERVED = ("model", "messages", "system", "stream")
# Both providers send these with 429, and no wait cures them.
_OUT_OF_CREDIT = ("insufficient_quota", "enforced_spend_limit_reached")
_QUOTED_CHARACTERS = 400


@dataclass(frozen=True)
class Endpoint:
    url: str
    key_variable: str
    key: str = field(repr=False)

    @classmethod
    def of(cls, model: Model) -> "Endpoint":
        url = _address(model)
        if not url.lower().startswith(("http://", "https://")):
            raise Unusable(f"the model's address must start with http:// or https://: {url}")
        variable = model.api_key_env or f"{model.provider.upper()}_API_KEY"
        key = os.environ.get(variable, "").strip()
        if not key and (model.api_key_env or url == _HOSTED[model.provider]):
            raise Unusable(f"set {variable} to your key. A local server needs only `base_url`.")
        if not (key.isascii() and key.isprintable()):
            raise Unusable(f"{variable} holds characters that no key has. Set it again.")
        return cls(url, variable, key)

    @property
    def sdk_key(self) -> str:
        """Given no key, an SDK would fail, or look for other credentials on this machine."""
        return self.key or "none"

    def unreachable(self, error: Exception) -> Outage:
        cause = self._quote(str(error.__cause__ or error))
        return Outage(f"no answer from {_public(self.url)}: {cause}")

    def fault(self, status: int, headers: Mapping[str, str], body: str) -> ProviderFault:
        message = f"{_public(self.url)} answered HTTP {status}: {self._quote(body)}"
        if status in (401, 403):
            return Unusable(f"{message}\nCheck the key in {self.key_variable}.")
        if status == 402 or any(code in body for code in _OUT_OF_CREDIT):
            return Unusable(f"{message}\nThe account is out of credit.")
        if status in (404, 405):
            return Unusable(f"{message}\nCheck `name` and `base_url` under [model].")
        if status in (408, 409, 429) or status >= 500:
            wait = headers.get("retry-after", "")
            return Outage(message, float(wait) if wait.replace(".", "", 1).isdecimal() else None)
        return ProviderFault(message)

    def read(self, chunks: Iterable[bytes], deadline: float) -> bytes:
        """The SDKs time each read alone, so a server that sends padding could stall for ever."""
        body = bytearray()
        for chunk in chunks:
            if time.monotonic() > deadline:
                raise self.unreachable(TimeoutError("timed out"))
            body += chunk
        return bytes(body)

    def parse(self, body: bytes, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(body, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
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
    return None if model.provider == "command" else _public(_address(model))


def decode_parameters(request: Request) -> dict[str, Any]:
    for name in _RESERVED:
        if request.decode.get(name):
            raise Unusable(f"evallock sets `{name}` itself. Remove it from [decode].")
    return dict(request.decode)


def _address(model: Model) -> str:
    from_environment = os.environ.get(f"{model.provider.upper()}_BASE_URL")
    return model.base_url or from_environment or _HOSTED[model.provider]


def _public(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise Unusable(f"the model's address is not a URL ({error}). Fix `base_url`.") from error
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
