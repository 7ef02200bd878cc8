"""The compiler and the tools around it, as installed on this machine."""

import os
import re
import shutil
from functools import cache
from pathlib import Path

from msgspec import Struct

from evallock.errors import MachineFault
from evallock.host.build_cache import cache_key, file_stamp
from evallock.host.compilers import banner, find_compiler
from evallock.host.processes import ask

_FAST_LINKERS = ("mold", "lld", "gold")
_HELPERS = ("as", "ld", "ar", "addr2line", "valgrind", "cmake", "make", "meson", "ninja")
_C_DRIVERS = {"clang++": "clang", "g++": "gcc", "c++": "cc"}
# A compiler reads these, so a user's libraries may be found through them alone.
_SEARCH_PATHS: tuple[str, ...] = (
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "CMAKE_PREFIX_PATH",
)
_SEARCH_PATHS += ("C_INCLUDE_PATH", "PKG_CONFIG_PATH")


class Compiler(Struct, frozen=True):
    path: str
    banner: str
    # The value of -fuse-ld, where there is a faster linker than the default.
    linker: str | None
    tools: dict[str, str]
    search_paths: dict[str, str]
    identity: str

    @property
    def is_clang(self) -> bool:
        return "clang" in self.banner

    @property
    def c_path(self) -> str:
        folder, _, name = self.path.rpartition("/")
        path = f"{folder}/" + re.sub(r"(?:clang|g|c)\+\+", lambda x: _C_DRIVERS[x[0]], name)
        return path if os.path.exists(path) else self.path

    @property
    def can_fill_stack(self) -> bool:
        """Whether it knows -ftrivial-auto-var-init."""
        major = re.search(r"\) (\d+)\.", self.banner)
        return self.is_clang or major is None or int(major[1]) >= 12

    @property
    def environment(self) -> dict[str, str]:
        """All that a build inherits. Keys and other secrets stay behind."""
        folders = [os.path.dirname(tool) for tool in (self.path, *self.tools.values())]
        path = os.pathsep.join(dict.fromkeys([*folders, "/usr/bin", "/bin"]))
        return {"PATH": path, "LC_ALL": "C", "CCACHE_DISABLE": "1", **self.search_paths}

    @property
    def search_folders(self) -> list[str]:
        folders = os.pathsep.join(self.search_paths.values()).split(os.pathsep)
        return [folder for folder in folders if os.path.isabs(folder)]

    @property
    def runtime_folders(self) -> list[str]:
        """A compiler that is not the system's keeps its sanitizers and libstdc++ beside itself."""
        prefix = Path(self.path).resolve().parent.parent
        own = [] if prefix == Path("/usr") else [str(prefix / "lib64"), str(prefix / "lib")]
        return own + list(filter(None, self.search_paths.get("LIBRARY_PATH", "").split(os.pathsep)))

    def tool(self, name: str) -> str:
        if name not in self.tools:
            raise MachineFault(f"this case needs `{name}`, which is not on PATH. Install it.")
        return self.tools[name]


@cache
def libcxx_version(compiler: str) -> int | None:
    """The major version of the libc++ that -stdlib=libc++ gives, which need not be clang's own."""
    options = ["-stdlib=libc++", "-E", "-dM", "-include", "cstddef", "-x", "c++", os.devnull]
    found = re.search(r"#define _LIBCPP_VERSION (\d\d)", ask([compiler, *options]) or "")
    return None if found is None else int(found[1])


def find_toolchain(driver: str) -> Compiler:
    path = find_compiler(driver, Path())
    version = None if path is None else banner(path, Path())
    if path is None or version is None:
        raise MachineFault(
            f"the compiler `{driver}` {'does not run' if path else 'is not on PATH'}. "
            "Install it, or name another as `cc` under [toolchain] in evallock.toml."
        )
    linker = next((name for name in _FAST_LINKERS if shutil.which(f"ld.{name}")), None)
    names = (*_HELPERS, f"ld.{linker}")
    tools = {name: os.path.abspath(found) for name in names if (found := shutil.which(name))}
    search_paths = {name: os.environ[name] for name in _SEARCH_PATHS if name in os.environ}
    identity = cache_key(path, version, file_stamp(path), search_paths)
    return Compiler(path, version, linker, tools, search_paths, identity)
