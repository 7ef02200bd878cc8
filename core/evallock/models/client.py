"""A provider with patience and a budget: retries with backoff, and a cap on requests."""

import random
from collections.abc import Callable
from threading import Event, Lock

from msgspec import Struct, structs

from evallock.errors import Cancelled
from evallock.models.exchange import Outage, Provider, Reply, Request, Unusable

LONGEST_WAIT = 120.0
_LONGEST_BACKOFF = 30.0


class Traffic(Struct, frozen=True, kw_only=True):
    """How hard a provider is driven. None of this can change a reply, so none of it is locked."""

    concurrency: int = 4
    timeout: float = 600.0
    retries: int = 5
    first_wait: float = 0.5
    # Retries count.
    max_requests: int | None = None

    def pause(self, attempt: int, outage: Outage) -> float:
        backoff = min(self.first_wait * 2 ** min(attempt, 20), _LONGEST_BACKOFF)
        # Jitter keeps the threads that one rate limit stopped from coming back together.
        return max(backoff * random.uniform(0.5, 1), min(outage.retry_after or 0, LONGEST_WAIT))


class CapReached(Unusable):
    """The user's cap on requests is spent."""


class RequestCap:
    """The clients of one job share it."""

    def __init__(self, most: int | None) -> None:
        self._most, self._sent, self._lock = most, 0, Lock()

    def count_one(self) -> None:
        with self._lock:
            if self._sent == self._most:
                raise CapReached(f"reached the cap of {self._most} on requests.")
            self._sent += 1


class Client:
    def __init__(
        self, connect: Callable[[], Provider], traffic: Traffic, cap: RequestCap | None = None
    ) -> None:
        self.traffic = traffic
        self._cap = cap or RequestCap(traffic.max_requests)
        self._connect = connect
        self._provider: Provider | None = None
        self._lock = Lock()

    def ask(self, request: Request, stop: Event) -> Reply:
        """A fresh sample. Setting `stop` ends the wait between tries."""
        attempt = 0
        while True:
            provider = self._admitted()
            try:
                return structs.replace(provider.complete(request), retries=attempt)
            except Outage as outage:
                if attempt == self.traffic.retries:
                    if attempt:
                        outage.args = (f"{outage} (the last of {attempt + 1} tries)",)
                    raise
                if stop.wait(self.traffic.pause(attempt, outage)):
                    raise Cancelled("stopped.") from outage
            attempt += 1

    def close(self) -> None:
        if self._provider:
            self._provider.close()

    def _admitted(self) -> Provider:
        """Count one request against the cap. The first one connects."""
        with self._lock:
            self._cap.count_one()
            self._provider = self._provider or self._connect()
            return self._provider
