"""The map names only what exists, and leaves no package out."""

import re

from tests.support import CHECKOUT

CORE = CHECKOUT / "core/evallock"
NAMED = set(
    re.findall(r"`([\w/-]+(?:/|\.py))`", (CHECKOUT / "docs/internals/architecture.md").read_text())
)


def test_every_path_exists():
    assert [
        path for path in NAMED if not (CORE / path).exists() and not (CHECKOUT / path).exists()
    ] == []


def test_every_package_is_named():
    assert {f"{path.parent.name}/" for path in CORE.glob("*/__init__.py")} <= NAMED
