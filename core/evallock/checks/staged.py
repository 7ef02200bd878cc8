"""The projects in what is being committed."""

from evallock.project import Overlay, Project, WorkingTree, load_project
from evallock.project.git import GitSnapshot, Repository
from evallock.project.root import roots_among


class PendingCommit:
    """The index of a repository, seen from the top of its work tree, beside its HEAD."""

    def __init__(self, repository: Repository) -> None:
        self.index = repository.index()
        self.head: GitSnapshot | None = None
        if repository.resolve("HEAD"):
            self.head = repository.commit("HEAD")

    def projects(self) -> dict[str, Project]:
        """By folder. A root in HEAD counts, so that deleting a lock does not end the checks."""
        staged = roots_among(self.index.entries)
        committed = roots_among(self.head.entries if self.head else ())
        projects = {
            folder: load_project(self.index.below(folder)) for folder in sorted(staged | committed)
        }
        # A project that was moved or removed as a whole has left nothing to guard.
        return {
            folder: project
            for folder, project in projects.items()
            if folder in staged or project.inputs or self._leaves_inputs(folder)
        }

    def changed_paths(self, folder: str) -> set[str]:
        """What the commit adds, changes or removes, relative to a project's folder."""
        return self.index.below(folder).changed_since(self.head and self.head.below(folder))

    def _leaves_inputs(self, folder: str) -> bool:
        if self.head is None:
            return False
        before = load_project(self.head.below(folder))
        return not before.inputs.isdisjoint(self.index.below(folder).entries)


def as_on_disk(staged: Project) -> Project:
    """The same project from the working tree, less the drafts that git and the lock do not know."""
    tree = WorkingTree(staged.root)
    saved = load_project(tree)
    locked = saved.lock.files or {} if saved.lock else {}
    drafts = saved.case_files.keys() - staged.case_files.keys() - locked.keys()
    return load_project(Overlay(tree, dict.fromkeys(drafts))) if drafts else saved
