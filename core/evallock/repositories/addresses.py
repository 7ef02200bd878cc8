"""What a repository's or a file's address says: a URL, or a path on this machine."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from evallock.text.patterns import lazy_pattern

# As git reads it: a scheme, or a host before the first slash. One letter is a Windows drive.
_URL = lazy_pattern(r"[^/\\:]{2,}:")
_HOST = lazy_pattern(r"[^/\\:]{2,}:(?://[^/]*)?")
_ARCHIVE = lazy_pattern(
    r"(https?://[^/]+/[^/]+/[^/]+)/archive/(?:refs/(?:tags|heads)/)?(.+)\.(?:zip|tar\.gz)"
)


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def is_remote(location: str) -> bool:
    """Whether it takes a connection."""
    return is_url(location) and not location.lower().startswith("file:")


def local_path(location: str) -> Path:
    return Path(unquote(urlsplit(location).path) if is_url(location) else location)


def steps_of(location: str) -> list[str]:
    """The folders and the last name in its path. None of them can lead out of a folder."""
    host = _HOST.match(location)
    path = unquote(re.sub(r"[?#].*", "", location[host.end() :])) if host else location
    return [step for step in re.split(r"[/\\:\0]", path) if step not in ("", ".", "..")]


def owner_and_name(location: str) -> list[str]:
    """The last two steps of a repository's address, or the only one."""
    steps = [step.removesuffix(".git") for step in steps_of(location)]
    return [step for step in steps if step.strip(".")][-2:]


def name_of(location: str) -> str:
    last = re.split(r"[/\\:]", re.sub(r"[/\\]*(\.git)?[/\\]*$", "", location))[-1]
    return re.sub(r"[^A-Za-z0-9_-]+", "-", last).strip("-") or "repository"


def without_password(location: str) -> str:
    return re.sub(r"(?<=://)[^/]*:[^/]*@", "", location, count=1)


def relative_to(base: str, url: str) -> str:
    """A submodule's `../x.git`, as git resolves it. In `host:org/x`, the colon ends a step too."""
    base, joint = base.rstrip("/"), "/"
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        if step == "..":
            base, joint, _ = base.rpartition("/" if "/" in base else ":")
    return f"{base}{joint}{url}"


def archived_commit(url: str) -> tuple[str, str] | None:
    """The repository and the revision, for an archive that GitHub or the like makes of one."""
    found = _ARCHIVE.fullmatch(url)
    return (found[1], found[2]) if found else None
