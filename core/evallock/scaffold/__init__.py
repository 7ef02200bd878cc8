"""What `evallock init` adds to a folder."""

import json
import os
import re
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from string import Template
from textwrap import indent

import tomli_w
from msgspec import structs

from evallock.errors import EvallockError
from evallock.lock.changes import without_nulls
from evallock.project import BrokenProject, Project
from evallock.project.globs import is_glob
from evallock.project.root import SETTINGS_FILE
from evallock.scaffold.discovery import Proposal

_HERE = Path(__file__).parent


def missing_files(
    project: Project, proposals: Sequence[Proposal] = (), *, starter: bool = False
) -> dict[str, bytes]:
    """The files to create, none of which exists yet.

    A harness that has prompts or a lock gets the starter files only if `starter` asks for them.
    """
    if project.settings_problems:
        raise BrokenProject(project.settings_problems)
    paths, files = project.settings.paths, {}
    is_locked = project.snapshot.peek(paths.lock) is not None
    if not _exists(project, SETTINGS_FILE):
        # Covering more would make an existing lock drift.
        added = f"\n{proposed_settings(proposals)}" if proposals and not is_locked else ""
        files[SETTINGS_FILE] = (_settings(project) + added).encode()
    prompts = {paths.template: "prompt.tmpl", paths.system: "system.txt"}
    has_own = proposals or project.parts or any(_exists(project, path) for path in prompts)
    if starter or not (is_locked or has_own or project.settings.lock.include):
        plain = (path for path in prompts if project.snapshot.file_of(path) == path)
        files |= {path: (_HERE / prompts[path]).read_bytes() for path in plain}
        files |= _starter_case(project)
    return {path: content for path, content in files.items() if not _exists(project, path)}


def proposed_settings(proposals: Sequence[Proposal]) -> str:
    text = "# Found in this folder by `evallock init`. Remove what is no input of yours.\n"
    text += tomli_w.dumps({"lock": {"include": [proposal.name for proposal in proposals]}})
    first = {proposal.role: proposal.name for proposal in reversed(proposals)}
    if places := {role: first[role] for role in ("system", "template") if role in first}:
        text += "\n# `run`, `replay` and `blame` send these two. The template must be Jinja.\n"
        text += indent(tomli_w.dumps({"paths": places}), "# ")
    return text


def snippets(project: Project) -> str:
    url, revision = _origin()
    paths, file_of = project.settings.paths, project.snapshot.file_of
    prompts = [name for name in (paths.template, paths.system) if name in project.inputs]
    prompts += (name for name in project.settings.lock.include if not is_glob(name))
    places = dict.fromkeys([*map(file_of, prompts), f"{paths.golden}/", "oracles/"])
    locked = "|".join(map(re.escape, places)).replace("'", "''")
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

        from evallock.project.git import GitRepository

        repository = GitRepository.around(Path(unquote(urlsplit(record["url"]).path)))
        if commit := repository and repository.resolve("HEAD"):
            return record["url"], commit
    return "GIT_URL_OF_EVALLOCK", "COMMIT_OR_TAG"
