"""A baseline made from an editor, where the prompt on the screen may have drifted already."""

from dataclasses import replace

from msgspec import structs

from evallock.experiments.sampling.versions import locked_wording
from evallock.lock.history import History
from evallock.project import Overlay, Project
from evallock.runs.folder import RunsFolder
from evallock.text import encode


def has_baseline(project: Project) -> bool:
    name = project.lock and project.lock.baseline_run_id
    return bool(name) and RunsFolder.of(project).run(str(name)).folder.is_dir()


def with_locked_prompt(project: Project, history: History) -> Project:
    """A run of the drifted prompt would leave a blame nothing to compare."""
    locked = locked_wording(project, history, project.cases)
    tasks = {project.cases[case].prompt: path for case, path in locked.tasks.items()}
    names = tasks | {path: path for path in (locked.template, locked.system)}
    texts = {name: locked.texts[path] for name, path in names.items()}
    changes = {x: encode(text) for x, text in texts.items() if text != project.snapshot.text(x)}
    settings = structs.replace(project.settings, decode=locked.decode)
    return replace(project, snapshot=Overlay(project.snapshot, changes), settings=settings)
