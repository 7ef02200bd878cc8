"""Starting a project from an editor."""

from pathlib import Path

from evallock.host.storage import write_atomically
from evallock.lock.writing import relock
from evallock.project import WorkingTree, load_project
from evallock.scaffold import missing_files
from evallock.scaffold.discovery import own_prompts


def start_project(root: Path) -> list[str]:
    """Gives the files that it created. An existing lock gains those, and accepts nothing else."""
    project = load_project(WorkingTree(root))
    files = missing_files(project, own_prompts(project))
    for path, content in files.items():
        write_atomically(root / path, content)
    if project.snapshot.peek(project.settings.paths.lock) is None:
        relock(WorkingTree(root))
    elif inputs := load_project(WorkingTree(root)).inputs.intersection(files):
        relock(WorkingTree(root), inputs)
    return list(files)
