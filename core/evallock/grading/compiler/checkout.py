"""The files of a repository on disk, as the compiler sees them.

Once anything has run there, evallock writes there only through the sandbox, since a link could lead
anywhere. What is cached holds a checkout's path, so `moved` fits it to another.
"""

import os
import posixpath
import re
import stat
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from pathlib import Path

from msgspec import structs

from evallock.grading.compiler.dependencies import dependency_flags
from evallock.grading.compiler.objects import (
    SLOWDOWN_ALLOWED,
    Compilation,
    CompilerRun,
    FileFacts,
    Product,
    run_of,
)
from evallock.grading.compiler.profiles import Profile
from evallock.grading.compiler.units import Unit
from evallock.grading.tools import TRUSTED_SECONDS, Tools
from evallock.host.build_cache import file_stamp
from evallock.host.processes import Finished
from evallock.text import decode, encode

# Stands for a checkout's home in keys and in stored text.
ANYWHERE = "/<workspace>"
_LARGEST_READ = 256 << 20
# A unit that the case's own version compiles sooner has no need of much memory.
_LARGE_SECONDS = 30
# With these, the compiler reads files that it does not list.
_UNLISTED_INPUT = re.compile(r"-f(?:plugin|module)|--?specs|-B|-wrapper|-Wa,.*-I|-include-pch")


class Checkout:
    def __init__(
        self,
        tools: Tools,
        profile: Profile,
        cxxflags: Iterable[str],
        paths: Collection[str],
        namespace: str,
    ) -> None:
        """`paths` are the repository's own files. `namespace` is empty if all are trusted."""
        self.tools, self.profile, self.cxxflags = tools, profile, tuple(cxxflags)
        self.paths, self.namespace = paths, namespace
        self.home = tools.scratch / os.urandom(8).hex()
        self.writable = self.home / "work"
        self.tree = self.writable / "tree"
        # How long each source takes to compile in the case's own version.
        self.usual_seconds: dict[str, float] = {}
        self._facts: dict[tuple[str, object], FileFacts] = {}

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        by_name: dict[str, list[str]] = {}
        for path in self.paths:
            by_name.setdefault(path.rpartition("/")[2], []).append(path)
        return by_name

    def portable(self, text: str) -> str:
        return text.replace(str(self.home), ANYWHERE)

    def local(self, text: str) -> str:
        return text.replace(ANYWHERE, str(self.home))

    def moved(self, content: bytes, home: str) -> bytes:
        """What was made in the checkout `home`, whose path is as long as this one's."""
        return content.replace(encode(home), bytes(self.home))

    def is_movable(self, content: bytes) -> bool:
        """A compiler may cut a string into pieces, or widen it, and then no search finds it."""
        name, rest = self.home.name, content.replace(bytes(self.home), b"")
        pieces = [name[start : start + 8].encode() for start in range(len(name) - 7)]
        pieces += [name[:8].encode(wide) for wide in ("utf-16-le", "utf-32-le")]
        return not any(piece in rest for piece in pieces)

    def path_in_tree(self, path: str) -> str | None:
        """Where an absolute path lies, from the top of the repository. It may start with `../`."""
        normal = posixpath.normpath(self.local(path))
        if normal.startswith(f"{self.tree}/"):
            return normal.removeprefix(f"{self.tree}/")
        return posixpath.relpath(normal, self.tree) if normal.startswith(f"{self.home}/") else None

    def plain(self, finished: Finished) -> Finished:
        """With the repository's own paths."""
        stdout, stderr = (
            re.sub(r"(?m)^g?make.*\*\*\*.*Error.*\n", "", text.replace(f"{self.tree}/", ""))
            for text in (finished.stdout, finished.stderr)
        )
        return structs.replace(finished, stdout=stdout, stderr=stderr)

    def read(self, path: Path) -> bytes | None:
        """None for what is missing, huge, no plain file, or behind a link that leads outside."""
        try:
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
                status = os.fstat(file.fileno())
                is_inside = os.readlink(f"/proc/self/fd/{file.fileno()}").startswith(str(self.home))
                is_fit = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_READ
                return file.read() if is_inside and is_fit else None
        except OSError:
            return None

    def text(self, path: Path) -> str:
        return decode(self.read(path) or b"")

    def portable_content(self, path: str) -> bytes | None:
        """Of a file in the tree."""
        content = self.read(self.tree / path)
        return content and content.replace(bytes(self.home), encode(ANYWHERE))

    def facts(self, path: str) -> FileFacts | None:
        """Of a file in the tree, as it is now."""
        key = path, file_stamp(f"{self.tree}/{path}")
        if key not in self._facts and (content := self.portable_content(path)) is not None:
            self._facts[key] = FileFacts.of(content)
        return self._facts.get(key)

    def has_changed(self, path: str, since: int) -> bool:
        """Whether a file was written, replaced or removed after that time."""
        try:
            return (self.tree / path).lstat().st_ctime_ns > since
        except OSError:
            return True


class CheckoutCompilation(Compilation):
    """The unit's folder and flags are portable."""

    def __init__(self, checkout: Checkout, unit: Unit, tools: Tools | None = None) -> None:
        super().__init__(tools or checkout.tools, unit)
        self._checkout = checkout
        self.home, self.namespace = str(checkout.home), checkout.namespace
        self._cwd = checkout.local(unit.cwd)
        self._flags = checkout.profile.over_build_flags(
            self.tools.compiler, unit.flags, checkout.cxxflags, unit.language
        )

    @property
    def recipe(self) -> object:
        unit = self.unit
        return self._flags, unit.cwd, unit.spelling, unit.language, len(encode(self.home))

    def content_of(self, path: str) -> bytes | None:
        return self._checkout.read(self._checkout.tree / path)

    def facts_of(self, path: str) -> FileFacts | None:
        return self._checkout.facts(path)

    def files_named(self, name: str) -> Iterable[str]:
        return self._checkout.by_name.get(name, ())

    def path_in_tree(self, spelt: str) -> str | None:
        return self._checkout.path_in_tree(posixpath.join(self._cwd, spelt))

    def portable(self, text: str) -> str:
        return self._checkout.portable(text)

    def once(self, name: object, make: Callable[[], Product | Finished]) -> Product | Finished:
        return make()  # The build may have changed the files since.

    def may_keep(self, content: bytes, read: Iterable[str], started: int) -> bool:
        checkout = self._checkout
        # The clock of files is coarse, so one that a generator has only just written is left out.
        is_still = not any(
            checkout.has_changed(path, started - (path not in checkout.paths) * 10**7)
            for path in read
        )
        is_listed = not any(map(_UNLISTED_INPUT.match, self._flags))
        return is_still and is_listed and checkout.is_movable(content)

    def invoke(self, mode: list[str], product: Path) -> CompilerRun:
        checkout, unit, tools = self._checkout, self.unit, self.tools
        usual = checkout.usual_seconds.get(unit.path, tools.build_seconds)
        seconds = max(tools.build_seconds, SLOWDOWN_ALLOWED * usual)
        command = [tools.compiler.path, *map(checkout.local, self._flags), *mode]
        command += ["-pipe", "-fdiagnostics-color=never", *dependency_flags(product)]
        command += ["-o", str(product), "-x", unit.language, checkout.local(unit.spelling)]
        done = tools.run_tool(
            in_folder(self._cwd, command),
            product.parent,
            readable=[checkout.writable],
            seconds=seconds if checkout.namespace else TRUSTED_SECONDS,
            is_large=not checkout.namespace or usual > _LARGE_SECONDS,
        )
        return run_of(done, product)


def in_folder(folder: Path | str, command: Iterable[str]) -> list[str]:
    """A command that enters the folder only once it is in the sandbox."""
    return ["env", "-C", str(folder), *command]
