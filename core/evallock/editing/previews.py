"""What the model gets for a case, as a file, which every editor can be asked to show."""

from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from evallock.editing.wording import error_for_editor
from evallock.errors import Cancelled, EvallockError
from evallock.host.storage import cache_folder, write_atomically
from evallock.project import Project
from evallock.text import encode, sha256

if TYPE_CHECKING:
    from evallock.prompts import Prompt

SUFFIX = ".prompt"


def preview_folder(root: Path) -> Path:
    return cache_folder() / "previews" / sha256(encode(str(root)))[:12]


def preview_file(root: Path, case_id: str) -> Path:
    return preview_folder(root) / f"{case_id}{SUFFIX}"


def write_preview(project: Project, case_id: str, cancel: Event) -> "Prompt":
    """Where it fails, the reason takes the place of any earlier preview."""
    from evallock.prompts import render_prompt

    file = preview_file(project.root, case_id)
    try:
        prompt = render_prompt(project, project.case(case_id), cancel=cancel)
    except EvallockError as error:
        if not isinstance(error, Cancelled) and file in file.parent.glob("*"):
            _update(file, f"=== no preview ===\n{error_for_editor(error)}\n")
        raise
    _update(file, f"=== system ===\n{prompt.system}\n=== user ===\n{prompt.user}")
    return prompt


def _update(file: Path, text: str) -> None:
    if not file.exists() or file.read_bytes() != encode(text):
        write_atomically(file, encode(text))
