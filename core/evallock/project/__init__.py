"""A user's project: its settings, cases and lock, read from a snapshot."""

from evallock.project.loading import BrokenProject, Project, load_project, open_project
from evallock.project.root import find_root
from evallock.project.schema import Case, Settings
from evallock.project.snapshot import Overlay, Snapshot
from evallock.project.working_tree import WorkingTree

__all__ = [
    "BrokenProject",
    "Case",
    "Overlay",
    "Project",
    "Settings",
    "Snapshot",
    "WorkingTree",
    "find_root",
    "load_project",
    "open_project",
]
