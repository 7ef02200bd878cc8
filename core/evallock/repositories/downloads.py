"""Single files that a build needs, kept in the cache by their SHA-256."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from evallock.host.network import clone_folders, is_offline
from evallock.host.storage import cache_folder, write_atomically
from evallock.repositories.addresses import is_remote, local_path, steps_of
from evallock.repositories.connecting import announce, connection_to
from evallock.repositories.git import RepositoryError
from evallock.text import encode, sha256

LARGEST_BYTES = 1 << 30
_SILENT_SECONDS = 60


class Checksum(NamedTuple):
    # As hashlib names it.
    algorithm: str
    digest: str

    def fits(self, file: Path) -> bool:
        with suppress(OSError), file.open("rb") as opened:
            return hashlib.file_digest(opened, self.algorithm).hexdigest() == self.digest
        return False


def downloaded(digest: str) -> Path:
    """It exists only if the file with this SHA-256 is kept."""
    return cache_folder() / "downloads" / digest


def file_at_hand(
    url: str, checksum: Checksum | None, filename: str = "", *, trust_url: bool = False
) -> str | None:
    """The SHA-256 of the file, if it is under --clones or was fetched before.

    With `trust_url`, what the URL gave before will do even where no checksum proves it.
    """
    if checksum and checksum.algorithm == "sha256" and downloaded(checksum.digest).is_file():
        return checksum.digest
    for file in _nearby_files(url, checksum, filename):
        if file.is_file() and (checksum is None or checksum.fits(file)):
            announce(f"Taking {file} for {url}")
            return _remembered(url, keep_file(file))
    with suppress(OSError):
        file = downloaded(_note_on(url).read_text("ascii"))
        if file.is_file() and (checksum.fits(file) if checksum else trust_url or is_offline()):
            return file.name
    return None


def fetch_file(url: str, checksum: Checksum | None) -> str:
    """Its SHA-256."""
    name = (steps_of(url) or ["the file"])[-1]
    with connection_to(url, "download", f"Put it at FOLDER/{name}, and pass --clones FOLDER."):
        digest = _download(url) if is_remote(url) else keep_file(local_path(url))
        if checksum and not checksum.fits(downloaded(digest)):
            raise RepositoryError(
                f"What is there now does not have the {checksum.algorithm} {checksum.digest}."
            )
    return _remembered(url, digest)


def keep_file(file: Path) -> str:
    try:
        if not file.is_file():
            raise RepositoryError(f"There is no file {file}.")
        with file.open("rb") as opened:
            return _keep(opened)
    except OSError as error:
        raise RepositoryError(str(error)) from error


def _nearby_files(url: str, checksum: Checksum | None, filename: str) -> Iterator[Path]:
    steps = steps_of(url)
    # Many projects have a v1.0.tar.gz, so the folders of the URL may be spelt out.
    names = ["/".join(steps), "/".join(steps[:2] + steps[-1:]), *steps[-1:], filename]
    for folder in filter(Path.is_dir, clone_folders()):
        yield from (folder / name for name in dict.fromkeys(names))
        if checksum:
            yield from sorted(folder.iterdir(), key=lambda file: file.name != checksum.digest)


def _download(url: str) -> str:
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    if not url.lower().startswith(("http://", "https://")):
        raise RepositoryError("evallock downloads by HTTP and HTTPS only.")
    try:
        request = Request(url.replace(" ", "%20"), headers={"User-Agent": "evallock"})
        with urlopen(request, timeout=_SILENT_SECONDS) as response:
            digest = _keep(response)
            if response.length:
                raise RepositoryError("The connection ended before the file did.")
            return digest
    except (OSError, HTTPException, ValueError) as error:
        raise RepositoryError(str(error)) from error


def _keep(source: IO[bytes]) -> str:
    home, hasher = downloaded(""), hashlib.sha256()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="draft-", dir=home) as folder:
        with Path(folder, "file").open("wb") as draft:
            while block := source.read(1 << 20):
                hasher.update(block)
                draft.write(block)
                if draft.tell() > LARGEST_BYTES:
                    raise RepositoryError(f"It has more than {LARGEST_BYTES >> 20} MB.")
        os.replace(draft.name, downloaded(hasher.hexdigest()))
    return hasher.hexdigest()


def _note_on(url: str) -> Path:
    return downloaded("by-url") / sha256(encode(url))


def _remembered(url: str, digest: str) -> str:
    write_atomically(_note_on(url), digest.encode())
    return digest
