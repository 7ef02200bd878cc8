"""Confining a command to the system's tools and a few named folders."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct

from evallock.errors import MachineFault, UsageError
from evallock.host.processes import run_trusted

Kind = Literal["bubblewrap", "landlock", "none"]

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
_SYSTEM_SETTINGS = ("/etc/alternatives", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d")
_NAMES = ("hosts", "nsswitch.conf", "services", "protocols", "passwd", "group")
_PARTS_OF_A_PREFIX = ("bin", "lib", "lib64", "libexec", "include", "share", "*-linux-gnu")
# Sanitizers read /proc. Landlock itself keeps other processes' memory and environment closed.
_LANDLOCK_READS = ("/proc", "/sys/devices/system/cpu", "/dev/zero", "/dev/random", "/dev/urandom")
_LARGEST_FILE = 1 << 30


class Access(Struct, frozen=True):
    cwd: Path
    writable: Path
    readable: Sequence[Path] = ()
    largest_file: int = _LARGEST_FILE
    is_test: bool = False
    # Under Landlock it may make sockets, so the command must start with the agents' gate.
    is_agent: bool = False
    also_writable: Sequence[Path] = ()
    # A repository's own commands count on all the usual devices, and on the name `localhost`.
    is_script: bool = False


class Sandbox:
    def __init__(self, kind: Kind, warden: Path, system: Iterable[Path]) -> None:
        self.kind, self._warden = kind, warden
        self._system = [str(path) for path in system]
        # Tells the witness that it must make up for the lack.
        self.environment = {"EVALLOCK_NO_TMP": "1"} if kind == "landlock" else {}

    def reading(self, system: Iterable[Path]) -> "Sandbox":
        return Sandbox(self.kind, self._warden, system)

    def wrap(self, command: Sequence[str], access: Access) -> list[str]:
        warden = [str(self._warden), str(os.getpid()), str(access.largest_file)]
        if self.kind == "bubblewrap":
            return [*warden, "--", *self._bubblewrap(access), "--", *command]
        rules = self._landlock(access) if self.kind == "landlock" else []
        return [*warden, *rules, "--", *command]

    def _landlock(self, access: Access) -> list[str]:
        extras = filter(os.path.exists, _LANDLOCK_READS)
        readable = [*self._system, *map(str, access.readable), *extras, *_names_for(access)]
        writable = [*map(str, [access.writable, *access.also_writable]), os.devnull]
        return [
            "--test" if access.is_test else "--agent" if access.is_agent else "--tool",
            *(word for path in readable for word in ("--read", path)),
            *(word for path in writable for word in ("--write", path)),
        ]

    def _bubblewrap(self, access: Access) -> list[str]:
        writable = str(access.writable)
        own_tmp = access.writable / ".tmp"
        if own_tmp.is_symlink():  # An earlier command may have left a link to anywhere.
            own_tmp.unlink()
        own_tmp.mkdir(exist_ok=True)
        # A whole /dev is a third of bubblewrap's cost, and a build tool needs one device.
        devices = ["--dev-bind", os.devnull, os.devnull]
        if access.is_test or access.is_agent or access.is_script:
            is_shared = access.is_agent or access.is_script
            shared_memory = ["--bind", str(own_tmp), "/dev/shm"] if is_shared else []
            devices = ["--dev", "/dev", *shared_memory, "--remount-ro", "/dev"]
        readable = [*map(str, access.readable), *_names_for(access)]
        return [
            self._bwrap,
            *("--unshare-all", "--die-with-parent", "--cap-drop", "ALL"),
            *devices,
            *("--proc", "/proc", "--bind", str(own_tmp), "/tmp"),
            *self._system_mounts,
            *(word for path in readable for word in ("--ro-bind", path, path)),
            *(word for path in map(str, access.also_writable) for word in ("--bind", path, path)),
            *("--bind", writable, writable, "--remount-ro", "/", "--chdir", str(access.cwd)),
        ]

    @cached_property
    def _bwrap(self) -> str:
        return shutil.which("bwrap") or "bwrap"

    @cached_property
    def _system_mounts(self) -> list[str]:
        return [word for path in self._system for word in _mount(path)]


def working_kind(warden: Path, scratch: Path) -> Kind:
    """Bubblewrap where it works, else Landlock. EVALLOCK_SANDBOX insists on one."""
    kinds: list[Kind] = ["bubblewrap", "landlock"]
    if wanted := os.environ.get("EVALLOCK_SANDBOX"):
        kinds = [kind for kind in kinds if kind == wanted]
        if not kinds:
            raise UsageError(f"EVALLOCK_SANDBOX must be bubblewrap or landlock, not `{wanted}`.")
    complaints = []
    for kind in kinds:
        sandbox = Sandbox(kind, warden, readable_system([], [], []))
        command = sandbox.wrap(["true"], Access(scratch, scratch, is_test=True))
        trial = run_trusted(command, {"PATH": os.defpath})
        if trial.ok:
            return kind
        complaints.append(f"\n  {kind}: {trial.stderr.strip() or f'exit status {trial.status}'}")
    raise MachineFault(
        "no sandbox works on this machine. Install bubblewrap and allow user namespaces, or use "
        "Linux 5.13 or later with Landlock. To run patches without one, pass --no-sandbox."
        + "".join(complaints)
    )


def readable_system(
    tools: Iterable[str], folders: Iterable[str], private: Iterable[Path]
) -> list[Path]:
    """System folders, the installations of these tools and other folders, less `private` ones."""
    wanted = [Path(path) for path in (*_SYSTEM, *_SYSTEM_SETTINGS, *folders)]
    for tool in tools:
        for place in (Path(tool), Path(tool).resolve()):
            if not any(place.is_relative_to(folder) for folder in wanted):
                wanted.append(place)
                prefix = place.parent.parent
                if place.parent.name == "bin":
                    wanted += [path for part in _PARTS_OF_A_PREFIX for path in prefix.glob(part)]
    hidden = list(private)
    return [part for path in dict.fromkeys(wanted) for part in _without(path, hidden)]


def _without(path: Path, hidden: list[Path]) -> Iterator[Path]:
    """Neither sandbox can cut a hole in a folder, so list what lies around the hole."""
    if not path.exists():
        return
    real = path.resolve()
    if not any(secret.is_relative_to(real) for secret in hidden):
        yield path
    elif real not in hidden:
        for child in sorted(path.iterdir()):
            if not child.is_symlink():
                yield from _without(child, hidden)


def _names_for(access: Access) -> Iterable[str]:
    return filter(os.path.exists, (f"/etc/{name}" for name in _NAMES if access.is_script))


def _mount(path: str) -> tuple[str, str, str]:
    # Each mount adds to every start, and /bin and /lib are usually links into /usr.
    if path in _SYSTEM and os.path.islink(path) and os.path.realpath(path).startswith("/usr/"):
        return "--symlink", os.readlink(path), path
    return "--ro-bind", path, path
