"""Where evallock keeps files, and how it writes them without ever leaving half of one."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

_TRIES_ON_WINDOWS = 40


def write_atomically(path: Path, content: bytes) -> None:
    if path.is_char_device() or path.is_fifo():
        path.write_bytes(content)  # A rename would put a file in place of /dev/null.
        return
    target = path.resolve()  # Keep a symbolic link, and replace what it points at.
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            partial.chmod(target.stat().st_mode)
        _replace(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _replace(partial: Path, target: Path) -> None:
    """Windows refuses while anything reads the target, as an editor or a virus scanner may."""
    for _ in range(_TRIES_ON_WINDOWS if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            return os.replace(partial, target)
        time.sleep(0.05)
    return os.replace(partial, target)


def cache_folder() -> Path:
    if chosen := os.environ.get("EVALLOCK_CACHE_DIR"):
        return Path(chosen).resolve()
    from platformdirs import user_cache_path

    return user_cache_path("evallock").resolve()
