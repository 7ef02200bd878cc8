"""The map names only what exists, and leaves no package out."""

import re
from collections import Counter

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


def test_no_two_classes_share_a_name():
    files = (path for top in ("core", "server", "hooks") for path in (CHECKOUT / top).rglob("*.py"))
    names = Counter(x for path in files for x in re.findall(r"(?m)^class (\w+)", path.read_text()))
    assert [name for name, count in names.items() if count > 1] == []
