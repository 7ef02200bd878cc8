"""Reading what a build wants from its tool's own account, and pinning it."""

import configparser
import hashlib
import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from msgspec import structs

from evallock.project.schema import Dependency
from evallock.repositories.addresses import archived_commit, is_remote, is_url, steps_of
from evallock.repositories.asked import Want
from evallock.repositories.downloads import Checksum, fetch_file, file_at_hand
from evallock.repositories.finding import clone_with, commit_named, nearby_clones
from evallock.repositories.git import RepositoryError
from evallock.repositories.trees import submodule_paths, tree_at

_KEYWORD = re.compile(r"[A-Z][A-Z0-9]*_[A-Z0-9_]+|URL|COMMAND|SYSTEM|PREFIX|TIMEOUT|DEPENDS")
_ARCHIVE_NAME = re.compile(r".*\.(?:7z|tar|tar\.(?:bz2|gz|xz|zst)|tbz2|tgz|txz|tzst|zip)")


def cmake_want(words: Sequence[str]) -> tuple[Want, str]:
    """From the arguments of `file(DOWNLOAD)` or of ExternalProject. With where it should go."""

    def after(key: str) -> Sequence[str]:
        return words[words.index(key) + 1 :] if key in words else []

    def values(key: str) -> list[str]:
        return list(takewhile(lambda word: not _KEYWORD.fullmatch(word), after(key)))

    def value(*keys: str) -> str:
        return next((word for key in keys for word in after(key)), "")

    md5 = value("URL_MD5", "EXPECTED_MD5")
    expected = value("URL_HASH", "EXPECTED_HASH") or (md5 and f"MD5={md5}")
    if words[0] == "DOWNLOAD":
        return Want(Dependency(value("DOWNLOAD")), expected=expected), "".join(words[2:3])
    ref, place = value("GIT_TAG"), value("SOURCE_DIR")
    if url := value("GIT_REPOSITORY"):
        chosen = tuple(values("GIT_SUBMODULES")) if "GIT_SUBMODULES" in words else None
        return Want(Dependency(url, ref), ref, chosen), place
    url, *mirrors = values("URL") or [""]
    name = posixpath.basename(value("DOWNLOAD_NAME")) or (steps_of(url) or ["archive"])[-1]
    is_kept_whole = value("DOWNLOAD_NO_EXTRACT").upper() in ("1", "ON", "YES", "TRUE", "Y")
    # CMake wants the name of an archive, and then goes by its content.
    name += "" if is_kept_whole or _ARCHIVE_NAME.fullmatch(name) else ".tar"
    dependency = Dependency(url, ref, filename=name)
    return Want(dependency, expected=expected, mirrors=tuple(mirrors)), place


def wrap_wants(name: str, text: str, subprojects: str) -> list[Want]:
    """What the file NAME.wrap needs. `subprojects` is the top project's folder of them."""
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_file(text.removeprefix("\ufeff").splitlines())
    except configparser.Error:
        return []  # Meson will say what is wrong with it.
    kind = next(iter(parser.sections()), "")
    keys = dict(parser[kind]) if kind else {}
    into = posixpath.join(subprojects, (steps_of(keys.get("directory", "")) or [name])[-1])
    wants = list(_wrap_files(name, keys, into))
    if kind == "wrap-git" and keys.get("url"):
        revision = keys.get("revision", "HEAD")
        submodules = None if keys.get("clone-recursive", "").lower() == "true" else ()
        dependency = Dependency(keys["url"], into=into, wrap=name)
        wants.append(Want(dependency, re.sub(r"(?i)^head$", "HEAD", revision), submodules))
    return wants


def pinned(want: Want, *, may_be_local: bool, refresh: bool = False) -> Dependency:
    """Fetches it. With `refresh`, a file with no expected hash is downloaded anew."""
    failures = []
    for url in (want.dependency.url, *want.mirrors):
        try:
            if not is_remote(url) and not may_be_local:
                raise RepositoryError(
                    f"{url} is on this machine, and a repository from elsewhere may not read it."
                )
            if not is_url(url) and not posixpath.isabs(url):
                raise RepositoryError(f"{url} is neither a URL nor a full path.")
            if want.revision is not None:
                return _pinned_commit(want, url, want.revision)
            return _pinned_file(want, url, refresh)
        except RepositoryError as error:
            failures.append(error)
    raise failures[0]


def _wrap_files(wrap: str, keys: dict[str, str], into: str) -> Iterator[Want]:
    for what in ("source", "patch"):
        url, name = keys.get(f"{what}_url"), steps_of(keys.get(f"{what}_filename", ""))
        if url and name:
            yield Want(
                Dependency(url, filename=name[-1], into=into, wrap=wrap),
                expected=f"SHA256={keys.get(f'{what}_hash', '')}",
                mirrors=tuple(filter(None, [keys.get(f"{what}_fallback_url")])),
            )


def _pinned_commit(want: Want, url: str, revision: str) -> Dependency:
    commit = commit_named(url, revision)
    clone = clone_with(url, commit)
    paths = submodule_paths(clone, commit)
    unwanted = [] if want.submodules is None else [x for x in paths if x not in want.submodules]
    # Many have a submodule for their own tests or documents, which the build never reads.
    without = (*unwanted, *tree_at(clone, commit, unwanted).missing)
    return structs.replace(want.dependency, commit=commit, filename="", without=without)


def _pinned_file(want: Want, url: str, refresh: bool) -> Dependency:
    algorithm, _, digest = want.expected.lower().partition("=")
    is_known = algorithm in hashlib.algorithms_guaranteed and re.fullmatch(r"[0-9a-f]+", digest)
    checksum, dependency = Checksum(algorithm, digest) if is_known else None, want.dependency
    dependency = structs.replace(dependency, mirror=url * (url != dependency.url))
    if found := file_at_hand(url, checksum, dependency.filename, trust_url=not refresh):
        return structs.replace(dependency, sha256=found)
    # Meson checks the very file, whereas CMake can be given what it would unpack.
    archived = archived_commit(dependency.url) if dependency.filename else None
    if archived and not dependency.wrap:
        repository, revision = archived
        if any(x.commit_id(revision) for x in nearby_clones(repository, revision)):
            return _pinned_commit(structs.replace(want, submodules=()), repository, revision)
    try:
        return structs.replace(dependency, sha256=fetch_file(url, checksum))
    except RepositoryError as error:
        if not archived or dependency.wrap:
            raise
        first, _, rest = str(error).partition("\n")
        words = f"{first} A clone of {archived[0]} there will do too.\n{rest}"
        raise RepositoryError(words.strip()) from error
