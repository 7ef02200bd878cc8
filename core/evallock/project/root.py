"""Finding the folder that every path of a project is relative to."""

import os
from collections.abc import Iterable
from pathlib import Path

SETTINGS_FILE = "evallock.toml"
MANIFEST_FILE = "manifest.json"
ROOT_MARKERS = (SETTINGS_FILE, "harness/harness.lock.json")


def find_root(start: Path) -> Path | None:
    """The nearest folder upward that has settings or a lock."""
    start = Path(os.path.abspath(start))
    for folder in (start, *start.parents):
        if any(os.path.isfile(folder / marker) for marker in ROOT_MARKERS):
            return folder
    return None


def roots_among(paths: Iterable[str]) -> set[str]:
    """The project folders that a list of relative file paths reveals."""
    return {
        path.removesuffix(marker).rstrip("/") or "."
        for path in paths
        if path.endswith(ROOT_MARKERS)
        for marker in ROOT_MARKERS
        if f"/{path}".endswith(f"/{marker}")
    }
