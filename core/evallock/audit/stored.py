"""What the last audit found of a case's mutants, kept for the editor until the case changes."""

from contextlib import suppress
from pathlib import Path

import msgspec

from evallock.audit.results import Mutation
from evallock.host.build_cache import cache_key
from evallock.host.storage import cache_folder, write_atomically
from evallock.project import Case, Project


def stored_mutation(project: Project, case: Case) -> Mutation | None:
    """It reads no repository and builds nothing."""
    with suppress(OSError, msgspec.DecodeError):
        key, found = msgspec.json.decode(
            _path(project, case).read_bytes(), type=tuple[str, Mutation]
        )
        return found if key == _key(project, case) else None
    return None


def store_mutation(project: Project, case: Case, mutation: Mutation) -> None:
    with suppress(OSError, UnicodeError):
        write_atomically(_path(project, case), msgspec.json.encode([_key(project, case), mutation]))


def _path(project: Project, case: Case) -> Path:
    return cache_folder() / "mutants" / cache_key(str(project.root.resolve()), case.id)


def _key(project: Project, case: Case) -> str:
    """Neither the task nor another canary bears on a mutant."""
    file, reference = project.case_file(case), case.reference
    others = {x.patch for x in case.canaries if x != reference}
    paths = sorted((file.public | file.secret) - others - {case.prompt})
    bare = msgspec.structs.replace(case, canaries=(), needs=(), raw_task=None, hint="")
    settings = project.settings.toolchain, project.settings.limits
    return cache_key(bare, settings, [(path, project.snapshot.digest(path)) for path in paths])
