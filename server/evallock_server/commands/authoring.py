"""evallock.init"""

import asyncio

from evallock.errors import UsageError
from evallock.project import find_root
from evallock.text import plural
from evallock_server.commands.arguments import OnProject
from evallock_server.commands.invocation import Invocation
from evallock_server.documents import path_of


async def init(request: Invocation, arguments: OnProject) -> dict[str, list[str]]:
    from evallock.editing.starting import start_project

    projects = request.server.projects
    if arguments.uri is None:
        folders = {str(folder): folder for folder in sorted(projects.folders)}
        folder = await request.pick("folder", folders, "Open one first.")
    elif (named := path_of(arguments.uri)) and named.is_dir():
        folder = named
    else:
        raise UsageError(f"{arguments.uri} is no folder.")
    root = find_root(folder) or folder
    created = await asyncio.to_thread(start_project, root)
    projects.search_again()
    await (await request.session(root.as_uri())).refresh()
    if created:
        request.tell(f"Created {plural(len(created), 'file')} in {root}, and locked the inputs.")
    else:
        request.tell(f"{root} is a project already.")
    return {"created": created}
