"""Whether evallock may clone and download, and where it looks on this machine first."""

import os
from pathlib import Path

OFFLINE_VARIABLE, CLONES_VARIABLE = "EVALLOCK_OFFLINE", "EVALLOCK_CLONES"


def is_offline() -> bool:
    return os.environ.get(OFFLINE_VARIABLE, "").strip().lower() not in ("", "0", "false", "no")


def go_offline() -> None:
    """For the rest of this process."""
    os.environ[OFFLINE_VARIABLE] = "1"


def clone_folders() -> list[Path]:
    """Each is a clone, or has clones and downloaded files in it."""
    named = os.environ.get(CLONES_VARIABLE, "").split(os.pathsep)
    return [Path(folder).expanduser() for folder in named if folder]


def add_clone_folder(folder: Path) -> None:
    """For the rest of this process."""
    folders = dict.fromkeys([*clone_folders(), folder])
    os.environ[CLONES_VARIABLE] = os.pathsep.join(map(str, folders))
