"""What a reply does to a case's sources, for those who need the text and no grade."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from evallock.grading.bundle import CaseBundle
from evallock.text import decode


class Edit(NamedTuple):
    """None is no file. `before` has at least the files that `after` changes."""

    before: dict[str, str | None]
    after: dict[str, str | None]


def edit_of(bundle: CaseBundle, reply: str) -> Edit:
    """Raises `BadPatch` or `OutsideSources`."""
    if bundle.tree is None:
        changed = bundle.apply(reply).files
        return Edit(bundle.with_new_sources(changed).sources, changed)
    from evallock.grading.repository.versions import Versions

    with tempfile.TemporaryDirectory(prefix="evallock-") as scratch:
        versions = Versions(bundle, Path(scratch))
        after = versions.apply(reply).files
        before = {path: versions.public.read(path) for path in after}
    return Edit({path: None if old is None else decode(old) for path, old in before.items()}, after)


def origins_of(bundle: CaseBundle, reply: str) -> Mapping[str, Mapping[int, int]]:
    """For each file, the line of the reply that each of its new lines comes from."""
    if bundle.tree is None:
        return bundle.apply(reply).origins
    from evallock.grading.repository.versions import Versions

    with tempfile.TemporaryDirectory(prefix="evallock-") as scratch:
        return Versions(bundle, Path(scratch)).apply(reply).origins
