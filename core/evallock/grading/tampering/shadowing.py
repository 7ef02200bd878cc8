"""Under a glob a patch names its own new files, and may name one after a header of the tests."""

import posixpath
from collections.abc import Collection

from evallock.grading.building.compiling import Compilation
from evallock.grading.building.profiles import Profile
from evallock.grading.building.source_tree import SourceTree
from evallock.grading.building.tools import Tools
from evallock.grading.tampering.rules import Tampering
from evallock.project.paths import folder_of


def shadowing(
    tools: Tools, tree: SourceTree, created: Collection[str], profile: Profile
) -> Tampering | None:
    """A new file that the compiler reads, while it no longer reads a closed one of that name."""
    if not created:
        return None
    for unit in dict.fromkeys(x for program in tree.plan.programs for x in program.units):
        if not unit.is_test:
            continue
        patched = Compilation(tools, tree, unit, profile)
        read = patched.files_read()
        if read.isdisjoint(created):
            continue
        versions = (patched.of(x).files_read() for x in (tree.with_changes({}), tree.trusted()))
        lost = next(filter(None, versions), set()) - read - tree.editable
        folders = {*unit.folders, *(folder_of(path) for path in read - tree.editable)}
        for path in sorted(read.intersection(created)):
            names = tuple(f"/{posixpath.relpath(f'/{path}', f'/{folder}')}" for folder in folders)
            if any(f"/{other}".endswith(names) for other in lost):
                return Tampering("takes the place of a header that the tests rely on", path)
    return None
