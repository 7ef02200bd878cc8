"""evallock.preview"""

from evallock.editing.previews import preview_file, write_preview
from evallock_server.commands.arguments import OnCase
from evallock_server.commands.invocation import Invocation
from evallock_server.showing import show_file


async def preview(request: Invocation, arguments: OnCase) -> dict[str, str]:
    session, project = await request.fresh_project(arguments.uri)
    case_id = await request.case_id(project, arguments.case)
    prompt = await request.run(
        f"Previewing {case_id}", lambda job: write_preview(project, case_id, job.cancelled)
    )
    session.previews.follow(case_id, project)
    file = preview_file(project.root, case_id)
    show_file(request.server.editor, file, f"What the model gets is in {file}.")
    return {"case": case_id, "system": prompt.system, "user": prompt.user, "uri": file.as_uri()}
