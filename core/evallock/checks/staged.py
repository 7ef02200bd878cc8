"""The projects in what is being committed."""

from evallock.lock.hashes import digest_as_locked
from evallock.lock.notes import KEEP_LINE_ENDS
from evallock.project import Overlay, Project, Settings, Snapshot, WorkingTree, load_project
from evallock.project.git import GitRepository, GitSnapshot
from evallock.project.loading import golden_files
from evallock.project.lockfile import Lock, read_lock
from evallock.project.paths import JSONL
from evallock.project.root import roots_among
from evallock.project.settings import read_settings
from evallock.text import some_of


class PendingCommit:
    """The index of a repository, seen from the top of its work tree, beside its HEAD."""

    def __init__(self, repository: GitRepository) -> None:
        self.index = repository.index()
        self.head: GitSnapshot | None = None
        if repository.resolve("HEAD"):
            self.head = repository.commit("HEAD")

    def snapshots(self) -> dict[str, GitSnapshot]:
        """By project folder. A root in HEAD counts, so that deleting a lock ends no check."""
        staged = roots_among(self.index.entries)
        unrooted = roots_among(self.head.entries if self.head else ()) - staged
        folders = staged.union(filter(self._leaves_inputs, unrooted))
        return {folder: self.index.below(folder) for folder in sorted(folders)}

    def projects(self) -> dict[str, Project]:
        return {folder: load_project(snapshot) for folder, snapshot in self.snapshots().items()}

    def changed_paths(self, folder: str) -> set[str]:
        """What the commit adds, changes or removes, relative to a project's folder."""
        return self.index.below(folder).changed_since(self.head and self.head.below(folder))

    def changes_to(self, project: Project, folder: str) -> set[str]:
        """`changed_paths`, and the files of cases that changed in a submodule or behind a link."""
        staged, before = self.index.below(folder), self.head and self.head.below(folder)
        named = {
            path
            for file in project.case_files.values()
            for path in (file.path, *file.public, *file.secret)
        }
        return self.changed_paths(folder) | {
            path
            for path in named
            if staged.object_id(path) is None
            and staged.digest(path, exact=True) != (before and before.digest(path, exact=True))
        }

    def _leaves_inputs(self, folder: str) -> bool:
        """A project that was moved or removed as a whole has left nothing to guard."""
        left = self.index.below(folder)
        before = load_project(self.head.below(folder)).inputs if self.head else frozenset()
        return not before.isdisjoint(left.entries) or bool(load_project(left).inputs)


def as_on_disk(staged: Snapshot) -> Snapshot:
    """The same project in the working tree, less the drafts that git and the lock do not know."""
    tree = WorkingTree(staged.root)
    settings = read_settings(tree)[0] or Settings()
    on_disk, in_git = (golden_files(side, settings, (".json", *JSONL)) for side in (tree, staged))
    drafts = set(on_disk).difference(in_git, _lock_in(tree).files or ())
    return Overlay(tree, dict.fromkeys(drafts)) if drafts else tree


def staging_advice(staged: Snapshot) -> str:
    """Why a commit has drift that the files on disk may not show."""
    tree, lock = WorkingTree(staged.root), _lock_in(staged)
    staged.prefetch(lock.files or ())
    left_out = [
        path
        for path, digest in (lock.files or {}).items()
        if digest_as_locked(staged, lock, path) != digest == digest_as_locked(tree, lock, path)
    ]
    if converted := [path for path in left_out if staged.digest(path) == tree.digest(path)]:
        return (
            f"This commit has {some_of(converted)} with other line ends than the lock. "
            f"{KEEP_LINE_ENDS} Then use `git add --renormalize`."
        )
    if not left_out:
        return "Stage the lock together with the files that it locks."
    return (
        f"As locked on disk, but not in this commit: {some_of(left_out)}. Use `git add`. "
        "A file that git ignores or filters (LFS) belongs in `exclude` under [lock]."
    )


def _lock_in(snapshot: Snapshot) -> Lock:
    settings = read_settings(snapshot)[0] or Settings()
    return read_lock(snapshot, settings.paths.lock)[0] or Lock()
