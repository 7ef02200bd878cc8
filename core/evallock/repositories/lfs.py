"""The data of files that a commit keeps in Git LFS, where it has only pointers."""

import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from evallock.host.network import is_offline
from evallock.patches import named_paths
from evallock.repositories.addresses import is_url
from evallock.repositories.clones import Clone
from evallock.repositories.connecting import connection_to
from evallock.repositories.downloads import Checksum, downloaded, keep_file
from evallock.repositories.git import RepositoryError, git
from evallock.repositories.store import StoredFile
from evallock.text import decode, encode

_POINTER = re.compile(
    rb"^(\w+) blob \d+\nversion https://git-lfs\.\S+\r?\noid sha256:([0-9a-f]{64})\r?$", re.M
)
_POINTER_BYTES = range(100, 1024)


class Pointer(NamedTuple):
    sha256: str
    is_executable: bool


def pointers_of(clone: Clone, commit: str) -> dict[str, Pointer]:
    search = "grep", "-qF", "filter=lfs", commit, "--", "*.gitattributes"
    try:
        git(clone.folder, *search, variables={"GIT_LITERAL_PATHSPECS": "0"})
    except RepositoryError:
        return {}
    entries = (x.partition("\t") for x in clone.ask("ls-tree", "-rlz", commit).split("\0")[:-1])
    files = {path: about.split() for about, _, path in entries if about.startswith("100")}
    small = {path: about for path, about in files.items() if int(about[3]) in _POINTER_BYTES}
    asked = encode("".join(f"{about[2]}\n" for about in small.values()))
    found = dict(_POINTER.findall(git(clone.folder, "cat-file", "--batch", stdin=asked)))
    return {
        path: Pointer(decode(found[encode(blob)]), mode == "100755")
        for path, (mode, _, blob, _) in small.items()
        if encode(blob) in found
    }


def data_for(clone: Clone, commit: str, pointers: Mapping[str, Pointer]) -> dict[str, StoredFile]:
    """Of those that are to be had. Nothing is fetched into a clone of the user's."""
    found = _at_hand(clone, pointers)
    # Even a repository at a file: URL may name a host for its data.
    may_fetch = clone.is_cached and not is_offline() and shutil.which("git-lfs")
    if len(found) < len(pointers) and may_fetch:
        with suppress(RepositoryError), connection_to(clone.origin, "fetch LFS data from", ""):
            clone.ask("lfs", "fetch", "origin", commit)
        found = _at_hand(clone, pointers)
    return found


def pointers_edited_by(diffs: Iterable[str]) -> frozenset[str]:
    """A diff that git made has the pointer's lines, and would not fit the data."""
    files = (part for diff in diffs for part in re.split(r"(?m)^(?=diff --git )", diff))
    return frozenset(x for part in files if "\n-oid sha256:" in part for x in named_paths(part))


def _at_hand(clone: Clone, pointers: Mapping[str, Pointer]) -> dict[str, StoredFile]:
    common = clone.folder / clone.ask("rev-parse", "--git-common-dir").removesuffix("\n")
    objects = common / clone.ask("config", "--default=lfs", "lfs.storage").strip() / "objects"
    found = {}
    for path, (digest, is_executable) in pointers.items():
        file = objects / digest[:2] / digest[2:4] / digest
        if downloaded(digest).is_file():
            file = downloaded(digest)
        elif not Checksum("sha256", digest).fits(file):
            continue
        elif is_url(clone.origin) and not clone.is_cached:  # A later command may lack --clones.
            keep_file(file)
        found[path] = StoredFile(file, digest, is_executable)
    return found
