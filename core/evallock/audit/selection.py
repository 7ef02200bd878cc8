"""Which cases an audit is about."""

from collections.abc import Sequence, Set

from evallock.errors import EvallockError
from evallock.project import BrokenProject, Project
from evallock.project.root import SETTINGS_FILE


def named_cases(project: Project, names: Sequence[str]) -> list[str]:
    """These, or else all. A case too broken to read must not drop out of "all" unnoticed."""
    if problems := project.settings_problems or ([] if names else project.unreadable_cases()):
        raise BrokenProject(problems)
    if not project.cases and not names:
        raise EvallockError("this project has no case: no golden file has a `sources` key.")
    return list(dict.fromkeys(names or project.cases))


def touched_cases(project: Project, changed: Set[str]) -> list[str]:
    """The cases with canaries whose verdicts these paths could move."""
    has_settings = project.snapshot.peek(SETTINGS_FILE) is not None
    # The settings hold the toolchain and the limits. Without that file, the lock does.
    moves_all = (SETTINGS_FILE if has_settings else project.settings.paths.lock) in changed
    return [
        file.case.id
        for path, file in project.case_files.items()
        if file.case and file.case.canaries
        if moves_all
        or not changed.isdisjoint({path, *file.public, *file.secret} - {file.case.prompt})
    ]
