"""evallock.init and evallock.add"""

import asyncio
from typing import TYPE_CHECKING

from evallock.errors import UsageError
from evallock.project import find_root
from evallock.text import plural
from evallock_server.commands.arguments import NewCases, OnProject
from evallock_server.commands.invocation import Invocation
from evallock_server.documents import path_of
from evallock_server.jobs import BackgroundJob

if TYPE_CHECKING:
    from evallock.editing.adding import MinedCommit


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


async def add(request: Invocation, arguments: NewCases) -> "list[MinedCommit]":
    from evallock.editing.adding import add_cases, mining_view

    session, project = await request.fresh_project(arguments.uri)

    def work(job: BackgroundJob) -> "list[MinedCommit]":
        wanted = arguments.repository, arguments.commit, arguments.options
        with job.grader() as grader:
            return list(add_cases(project, grader, *wanted, job.report_step))

    mined = await request.run("Adding a case", work, "The cases that were made so far stay.")
    await session.refresh()
    if tasks := [each.task for each in mined if each.task]:
        advice = "Reword each task to say what is wrong, and then re-lock."
        request.tell(f"Added {plural(len(tasks), 'case')}. {advice}")
    else:
        why = next((x.notes[0] for x in mined if x.notes), "it is a case already")
        request.tell(f"No case was added: {why}.", warning=True)
    await request.go_to(session, (tasks[0], 1) if tasks else None, mining_view(mined))
    return mined
