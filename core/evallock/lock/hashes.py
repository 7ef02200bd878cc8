"""The hashes that a lock holds."""

from codecs import BOM_UTF8
from collections.abc import Callable

from evallock.project import Project, Settings, Snapshot
from evallock.project.loading import golden_files
from evallock.project.lockfile import Lock
from evallock.text import encode, sha256

EMPTY_SHA256 = sha256(b"")


def input_hashes(project: Project) -> dict[str, str]:
    digests = ((path, project.digest(path)) for path in sorted(project.inputs))
    return {path: digest for path, digest in digests if digest is not None}


def digest_as_locked(snapshot: Snapshot, lock: Lock, path: str) -> str | None:
    """A file's hash, taken in the way that this lock took it."""
    return snapshot.digest(path, exact=path in lock.byte_exact)


def golden_hash(snapshot: Snapshot, settings: Settings) -> str:
    return _golden_hash(snapshot, settings, lambda path: snapshot.peek(path) or b"")


def golden_matches(snapshot: Snapshot, settings: Settings, digest: str) -> bool:
    """Whether the golden set has this hash, which a script may have taken of the raw bytes."""
    readers: list[Callable[[str], bytes]] = [
        lambda path: snapshot.peek(path) or b"",
        lambda path: content.raw if (content := snapshot.content(path)) else b"",
        lambda path: (snapshot.peek(path) or b"").replace(b"\n", b"\r\n"),
    ]
    return any(_golden_hash(snapshot, settings, read) == digest.lower() for read in readers)


def content_matches(content: bytes, digest: str) -> bool:
    """Whether normalized content has this hash, as it is or as Windows would have saved it."""
    endings = (content, content.replace(b"\n", b"\r\n"))
    return any(sha256(bom + body) == digest.lower() for bom in (b"", BOM_UTF8) for body in endings)


def file_matches(snapshot: Snapshot, path: str, digest: str) -> bool:
    content = snapshot.peek(path)
    if content is None:
        return digest == EMPTY_SHA256
    return content_matches(content, digest) or snapshot.digest(path, exact=True) == digest.lower()


def _golden_hash(snapshot: Snapshot, settings: Settings, read: Callable[[str], bytes]) -> str:
    return sha256(b"".join(encode(path) + read(path) for path in golden_files(snapshot, settings)))
