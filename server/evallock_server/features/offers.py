"""The commands that apply to a file as a whole. Each is both a code lens and a code action."""

from lsprotocol import types

from evallock.editing.references import may_be_case
from evallock.project.cases import read_case_file
from evallock.project.root import SETTINGS_FILE
from evallock_server.commands.arguments import OnCase, OnFile, OnProject, command
from evallock_server.documents import canonical
from evallock_server.server import Server
from evallock_server.workspace import Place


def offers_for(place: Place) -> list[types.Command]:
    session, project, path = place
    root, paths = session.root.as_uri(), project.settings.paths
    file = read_case_file(project.snapshot, path) if may_be_case(project, path) else None
    offers = []
    if file is not None and file.case is not None:
        on_case = OnCase(root, file.case.id)
        offers.append(command("Audit this case", "audit", on_case))
        if file.case.reference:
            offers.append(command("Strengthen this case", "strengthen", on_case))
        if project.snapshot.peek(paths.template) is not None:
            offers.append(command("Preview what the model gets", "preview", on_case))
    elif project.cases and path in map(project.snapshot.file_of, (paths.template, paths.system)):
        offers.append(command("Preview what the model gets", "preview", OnCase(root)))
    if path == SETTINGS_FILE and project.settings.asks_a_model:
        offers.append(command("Run the model…", "run", OnProject(root)))
        offers.append(command("Set the baseline…", "baseline", OnProject(root)))
    if path == SETTINGS_FILE and project.snapshot.listing(paths.runs).folders:
        offers.append(command("Open a report…", "report", OnProject(root)))
        offers.append(command("Open a sample…", "sample", OnProject(root)))
    return offers


def explaining(server: Server, uri: str) -> list[types.Command]:
    explanation = server.projects.explanation(canonical(uri))
    return [command(explanation.title, "details", OnFile(uri))] if explanation else []
