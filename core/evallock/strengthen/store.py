"""Proposals wait in the cache, which no sandbox, agent, run or report reads."""

import json
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from evallock.host.storage import cache_folder, write_atomically
from evallock.project import Case, Project
from evallock.strengthen.proposals import CaseProposal
from evallock.text import encode, sha256


class StoredProposal(Struct, frozen=True):
    # Of the case and its files, as they were when the proposal was made.
    digest: str
    proposal: CaseProposal
    # By the id of a dispute, the patches that dissent.
    dissenters: dict[str, tuple[str, ...]] = {}
    # The patches of dismissed disputes. They may be right, so no later check may fail them.
    excused: tuple[str, ...] = ()


def stored_proposal(project: Project, case_id: str) -> CaseProposal | None:
    """The last one, unless the case has changed since. This builds and clones nothing."""
    stored = load(project, case_id)
    is_current = stored and stored.digest == digest_of(project, project.cases[case_id])
    return stored.proposal if stored and is_current else None


def load(project: Project, case_id: str) -> StoredProposal | None:
    with suppress(FileNotFoundError, ValueError, msgspec.ValidationError):
        if case_id in project.cases:
            return msgspec.convert(json.loads(_path(project, case_id).read_bytes()), StoredProposal)
    return None


def save(project: Project, stored: StoredProposal) -> None:
    path = _path(project, stored.proposal.case)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(path, json.dumps(msgspec.to_builtins(stored)).encode())


def digest_of(project: Project, case: Case) -> str:
    file = project.case_file(case)
    paths = sorted((file.public | file.secret) - {case.prompt})
    inputs = case, project.settings.toolchain, [project.digest(path) for path in paths]
    return sha256(encode(repr(inputs)))


def proposals_folder(project: Project) -> Path:
    return cache_folder() / "proposals" / sha256(encode(str(project.root.resolve())))[:16]


def _path(project: Project, case_id: str) -> Path:
    return proposals_folder(project) / f"{case_id}.json"
