"""What `evallock init` adds to a folder."""

import json
import os
import re
from importlib.metadata import distribution
from pathlib import Path
from string import Template

import tomli_w
from msgspec import structs

from evallock.errors import EvallockError
from evallock.lock.changes import without_nulls
from evallock.project import BrokenProject, Project
from evallock.project.root import SETTINGS_FILE

_HERE = Path(__file__).parent


def missing_files(project: Project) -> dict[str, bytes]:
    """The files to create. None of them exists yet, and none makes an existing lock drift."""
    if project.settings_problems:
        raise BrokenProject(project.settings_problems)
    paths = project.settings.paths
    files = {} if _exists(project, SETTINGS_FILE) else {SETTINGS_FILE: _settings(project).encode()}
    if project.snapshot.peek(paths.lock) is None:
        files[paths.template] = (_HERE / "prompt.tmpl").read_bytes()
        files[paths.system] = (_HERE / "system.txt").read_bytes()
        files |= _starter_case(project)
    return {path: content for path, content in files.items() if not _exists(project, path)}


def snippets(project: Project) -> str:
    url, revision = _origin()
    paths = project.settings.paths
    locked = "|".join(
        re.escape(path) for path in (paths.template, paths.system, f"{paths.golden}/", "oracles/")
    )
    template = Template((_HERE / "snippets.txt").read_text())
    return template.substitute(url=url, revision=revision, locked=locked).rstrip()


def _settings(project: Project) -> str:
    """A hand-written lock's `decode` and `toolchain` move here as they are."""
    try:
        decode = tomli_w.dumps({"decode": without_nulls(project.settings.decode)})
    except TypeError as error:
        raise EvallockError(
            f"a list in the `decode` of {project.settings.paths.lock} holds null, "
            f"which {SETTINGS_FILE} cannot express. Remove it, then run `evallock init` again."
        ) from error
    return Template((_HERE / "settings.txt").read_text()).substitute(
        decode=decode,
        toolchain=tomli_w.dumps({"toolchain": structs.asdict(project.settings.toolchain)}),
        limits=tomli_w.dumps({"limits": structs.asdict(project.settings.limits)}),
    )


def _starter_case(project: Project) -> dict[str, bytes]:
    starter = _HERE / "starter"
    files = {
        path.relative_to(starter).as_posix(): path.read_bytes()
        for path in sorted(starter.rglob("*"))
        if path.is_file()
    }
    files[f"{project.settings.paths.golden}/midpoint.json"] = files.pop("golden/midpoint.json")
    is_wanted = not project.case_files and not any(_exists(project, path) for path in files)
    return files if is_wanted else {}


def _exists(project: Project, path: str) -> bool:
    return os.path.lexists(project.root / path)


def _origin() -> tuple[str, str]:
    """Where pip got this copy of evallock, so that the snippets work as printed."""
    record = json.loads(distribution("evallock").read_text("direct_url.json") or "{}")
    if commit := record.get("vcs_info", {}).get("commit_id"):
        return record["url"], commit
    if "dir_info" in record:
        from urllib.parse import unquote, urlsplit

        from evallock.project.git import Repository

        repository = Repository.around(Path(unquote(urlsplit(record["url"]).path)))
        if commit := repository and repository.resolve("HEAD"):
            return record["url"], commit
    return "GIT_URL_OF_EVALLOCK", "COMMIT_OR_TAG"
