"""no-lock: there is nothing to compare the project with."""

from evallock.project import Project
from evallock.project.findings import Finding
from evallock.project.root import SETTINGS_FILE


def check_missing_lock(project: Project) -> list[Finding]:
    lock_path = project.settings.paths.lock
    if project.lock is not None or any(problem.path == lock_path for problem in project.problems):
        return []
    has_settings = project.snapshot.peek(SETTINGS_FILE) is not None
    return [
        Finding(
            code="no-lock",
            path=SETTINGS_FILE if has_settings else lock_path,
            message=f"the lock {lock_path} is missing",
            advice="Restore it, or run `evallock lock` and commit the result.",
        )
    ]
