"""Single commits with no history, kept in the cache by their hashes."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from evallock.host.storage import cache_folder, write_atomically
from evallock.repositories.git import git
from evallock.text import decode, encode, sha256


class StoredFile(NamedTuple):
    source: Path
    sha256: str
    is_executable: bool = False


def home_of(commit: str) -> Path:
    """A bare repository, which exists only if the commit is kept."""
    return cache_folder() / "trees" / commit


def packed(repository: Path, commit: str) -> bytes:
    """The commit and its files, as git sends them."""
    objects = git(repository, "rev-list", "--objects", "--no-walk", commit)
    return git(repository, "pack-objects", "--stdout", "-q", stdin=objects)


def keep(commit: str, pack: bytes) -> None:
    with _new_repository(like=commit) as draft:
        git(draft, "--git-dir=.", "index-pack", "--stdin", stdin=pack)
        _move_home(draft, commit)


def commit_of(files: Mapping[str, StoredFile], like: str) -> str:
    """A kept commit of these files, the same on every machine. It is hashed as `like` is."""
    listing = sorted((path, file.sha256, file.is_executable) for path, file in files.items())
    note = home_of("made") / sha256(ascii((listing, len(like))).encode())
    with suppress(OSError):
        if home_of(commit := note.read_text("ascii")).exists():
            return commit
    with _new_repository(like) as draft, tempfile.TemporaryFile(dir=draft) as stream:
        stream.write(b"commit refs/heads/main\ncommitter evallock <> 0 +0000\ndata 0\n")
        for path, file in files.items():
            quoted = "".join(f"\\{byte:03o}" for byte in encode(path))
            mode, size = "755" if file.is_executable else "644", file.source.stat().st_size
            stream.write(f'M {mode} inline "{quoted}"\ndata {size}\n'.encode())
            with file.source.open("rb") as content:
                shutil.copyfileobj(content, stream)
        stream.seek(0)
        git(draft, "--git-dir=.", "-c", "pack.compression=1", "fast-import", stdin=stream)
        commit = decode(git(draft, "--git-dir=.", "rev-parse", "main")).strip()
        stream.close()
        _move_home(draft, commit)
    write_atomically(note, commit.encode())
    return commit


@contextmanager
def _new_repository(like: str) -> Iterator[Path]:
    folder = home_of(like).parent
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix="draft-", dir=folder))
    try:
        hashing = f"--object-format={'sha256' if len(like) == 64 else 'sha1'}"
        git(draft, "init", "--bare", "--quiet", "--template=", hashing)
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _move_home(draft: Path, commit: str) -> None:
    (draft / "shallow").write_bytes(encode(f"{commit}\n"))
    try:
        draft.rename(home_of(commit))
    except OSError:
        if not home_of(commit).exists():  # Otherwise another job got there first.
            raise
