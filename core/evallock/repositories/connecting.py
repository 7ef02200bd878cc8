"""Every connection that fetches code is made in `connection_to`, so none is made unsaid."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from evallock.console.output import explain
from evallock.host.network import is_offline
from evallock.repositories.addresses import is_remote, without_password
from evallock.repositories.git import RepositoryError
from evallock.text import one_line

# A host that does not answer may take minutes each time, and a range of commits asks often.
_SLOW_SECONDS, _PAUSE_SECONDS = 5, 600
_slow_failures: dict[str, tuple[float, str]] = {}


def announce(words: str) -> None:
    explain((f"  {one_line(words)}", "dim"))


@contextmanager
def connection_to(url: str, verb: str, supply: str) -> Iterator[None]:
    """`supply` tells the user how else to provide it."""
    shown, started = without_password(url), time.monotonic()
    if is_offline() and is_remote(url):
        raise RepositoryError(f"cannot {verb} {shown} offline. {supply}")
    until, message = _slow_failures.get(url, (0, ""))
    if started < until:
        raise RepositoryError(message)
    announce(f"Fetching {shown}")
    try:
        yield
    except RepositoryError as error:
        message = f"cannot {verb} {shown}. {supply}\n{error}"
        if time.monotonic() - started > _SLOW_SECONDS:
            _slow_failures[url] = time.monotonic() + _PAUSE_SECONDS, message
        raise RepositoryError(message) from error
