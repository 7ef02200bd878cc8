"""evallock.preview"""

import asyncio
from pathlib import Path

from lsprotocol import types

from evallock.host.storage import cache_folder, write_atomically
from evallock.project import Project
from evallock.text import encode, sha256
from evallock_server.commands.arguments import OnCase
from evallock_server.commands.request import Request


async def preview(request: Request, arguments: OnCase) -> dict[str, str]:
    _, project = await request.fresh_project(arguments.uri)
    case_id = await request.case_id(project, arguments.case)
    system, user, file = await asyncio.to_thread(_write_preview, project, case_id)
    if request.server.editor.abilities.shows_documents:
        params = types.ShowDocumentParams(uri=file.as_uri(), take_focus=True)
        request.server.window_show_document(params)
    else:
        request.tell(f"What the model gets is in {file}.")
    return {"case": case_id, "system": system, "user": user, "uri": file.as_uri()}


def _write_preview(project: Project, case_id: str) -> tuple[str, str, Path]:
    """A file is the one thing that every editor can be asked to show."""
    from evallock.prompts import render_prompt

    prompt = render_prompt(project, project.case(case_id))
    folder = cache_folder() / "previews" / sha256(encode(str(project.root)))[:12]
    file = folder / f"{case_id}.prompt"
    write_atomically(file, encode(f"=== system ===\n{prompt.system}\n=== user ===\n{prompt.user}"))
    return prompt.system, prompt.user, file
