"""A person's decisions on a stored proposal: accepting checks, and settling disputes."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import structs

from evallock.errors import UsageError
from evallock.host.storage import write_atomically
from evallock.project import Project, WorkingTree
from evallock.strengthen import store
from evallock.strengthen.oracle import open_oracle
from evallock.strengthen.proposals import NewCheck
from evallock.text import encode


class Acceptance(NamedTuple):
    checks: tuple[NewCheck, ...]
    # The project's files that were written.
    paths: tuple[str, ...]


def accept_checks(project: Project, case_id: str, ids: Collection[str] | None = None) -> Acceptance:
    """Write these checks and disputes into the oracle: by default, every undisputed check.

    This builds nothing. Raises `UsageError` if the files on disk have changed since the proposal.
    """
    project = _as_on_disk(project)
    stored = _current(project, case_id, ids or ())
    proposal, case = stored.proposal, project.cases[case_id]
    offered = (*proposal.checks, *(dispute.check for dispute in proposal.disputes))
    chosen = proposal.checks if ids is None else tuple(x for x in offered if x.id in ids)
    if not chosen:
        return Acceptance((), ())
    with open_oracle(project, case) as oracle:
        files = oracle.project_files(oracle.with_checks(chosen))
    for path, content in files.items():
        write_atomically(project.root / path, content)
    proposal = structs.replace(
        proposal,
        checks=tuple(_moved(x, chosen) for x in proposal.checks if x not in chosen),
        disputes=tuple(
            structs.replace(x, check=_moved(x.check, chosen))
            for x in proposal.disputes
            if x.check not in chosen
        ),
    )
    if not proposal.checks:
        proposal = structs.replace(
            proposal,
            survivors=tuple(x for x in proposal.survivors if not x.is_killed_by_new_checks),
            mutants=structs.replace(proposal.mutants, killed_before=proposal.mutants.killed_after),
        )
    digest = store.digest_of(_as_on_disk(project), case)
    store.save(project, structs.replace(stored, digest=digest, proposal=proposal))
    return Acceptance(chosen, tuple(files))


def dismiss(project: Project, case_id: str, ids: Collection[str]) -> None:
    """Drop these checks and disputes. No later check will fail a dismissed dispute's replies."""
    stored = _current(_as_on_disk(project), case_id, ids)
    proposal = structs.replace(
        stored.proposal,
        checks=tuple(x for x in stored.proposal.checks if x.id not in ids),
        disputes=tuple(x for x in stored.proposal.disputes if x.id not in ids),
    )
    excused = (*stored.excused, *(x for id_ in ids for x in stored.dissenters.get(id_, ())))
    store.save(project, structs.replace(stored, proposal=proposal, excused=excused))


def case_with(project: Project, case_ids: Sequence[str], id_: str) -> str:
    """The case whose stored proposal has this check or dispute."""
    for case_id in case_ids:
        if (stored := store.load(project, case_id)) and id_ in _ids_in(stored):
            return case_id
    raise _unknown(id_)


def _as_on_disk(project: Project) -> Project:
    return project.with_snapshot(WorkingTree(project.root))


def _current(project: Project, case_id: str, ids: Collection[str]) -> store.StoredProposal:
    case, stored = project.case(case_id), store.load(project, case_id)
    if stored is None or stored.digest != store.digest_of(project, case):
        state = "has changed since its checks were proposed" if stored else "has no proposal"
        raise UsageError(f"case `{case_id}` {state}. Run `evallock strengthen {case_id}`.")
    for id_ in set(ids) - _ids_in(stored):
        raise _unknown(id_)
    return stored


def _ids_in(stored: store.StoredProposal) -> set[str]:
    return {x.id for x in stored.proposal.checks} | {x.id for x in stored.proposal.disputes}


def _unknown(id_: str) -> UsageError:
    return UsageError(
        f"no open dispute or check is called `{id_}`. `evallock strengthen` lists them."
    )


def _moved(check: NewCheck, written: Sequence[NewCheck]) -> NewCheck:
    above = "".join(
        f"\n{x.code}" for x in written if x.path == check.path and x.offset <= check.offset
    )
    return structs.replace(
        check, offset=check.offset + len(encode(above)), line=check.line + above.count("\n")
    )
