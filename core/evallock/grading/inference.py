"""Which case a patch is meant for."""

from pathlib import Path

from evallock.errors import EvallockError, UsageError
from evallock.grading.applying import edit_of
from evallock.grading.bundle import bundle_for
from evallock.patches import BadPatch, OutsideSources, apply_reply, may_mean, named_paths
from evallock.project import BrokenProject, Case, Project
from evallock.repositories.roles import Sources

_LISTED = 10
# Trying a patch on every case of a large set would take seconds, and prove little.
_MOST_TRIED = 200


class UnclearCase(UsageError):
    def __init__(self, candidates: list[str], *, fits_none: bool = False) -> None:
        super().__init__(candidates)
        self.candidates, self.fits_none = candidates, fits_none

    def __str__(self) -> str:
        listed = ", ".join(self.candidates[:_LISTED]) + ", …" * (len(self.candidates) > _LISTED)
        doubt = "names no case's sources" if self.fits_none else "may be for several cases"
        return f"the patch {doubt}. Choose one with --case: {listed}."


def infer_case(project: Project, reply: str, patch_path: Path | None = None) -> Case:
    """The one case that the patch leaves no doubt about. Raises `UnclearCase` otherwise."""
    if project.settings_problems:
        raise BrokenProject(project.settings_problems)
    cases = list(project.cases.values())
    unreadable = project.unreadable_cases()
    if len(cases) == 1 and not unreadable:
        return project.case(cases[0].id)
    candidates = _with_canary(project, cases, patch_path) or cases_named_by(project, reply)
    is_tried = len(candidates) != 1 and len(candidates or cases) <= _MOST_TRIED
    if is_tried:
        fitting = [case for case in candidates or cases if _fits(project, case, reply)]
        candidates = fitting or candidates
    if len(candidates) == 1:
        return project.case(candidates[0].id)
    if unreadable and not candidates:
        raise BrokenProject(unreadable)
    if not cases:
        raise EvallockError("this project has no case: no golden file has a `sources` key.")
    ids = sorted(case.id for case in candidates or cases)
    raise UnclearCase(ids, fits_none=is_tried and not candidates)


def cases_named_by(project: Project, reply: str) -> list[Case]:
    """The cases whose sources it names exactly, or else loosely, or else whose tests it names."""
    named, cases = set(named_paths(reply)), project.cases.values()
    return (
        [case for case in cases if _may_change(project, case, named)]
        or [case for case in cases if any(may_mean(n, s) for n in named for s in case.editable)]
        or [case for case in cases if not named.isdisjoint(case.visible_files + case.hidden_files)]
    )


def _may_change(project: Project, case: Case, paths: set[str]) -> bool:
    globs = _globs(project, case)
    return not paths.isdisjoint(case.editable) or any(map(Sources(globs).__contains__, paths))


def _globs(project: Project, case: Case) -> tuple[str, ...]:
    return case.sources if case.repository else project.case_file(case).source_globs


def _with_canary(project: Project, cases: list[Case], patch_path: Path | None) -> list[Case]:
    if patch_path is None or not patch_path.resolve().is_relative_to(project.root.resolve()):
        return []
    path = patch_path.resolve().relative_to(project.root.resolve()).as_posix()
    return [case for case in cases if any(canary.patch == path for canary in case.canaries)]


def _fits(project: Project, case: Case, reply: str) -> bool:
    try:
        if _globs(project, case) or case.outside == "drop":
            return bool(edit_of(bundle_for(project, case), reply).after)
        sources: dict[str, str | None] = {p: project.snapshot.text(p) for p in case.sources}
        apply_reply(reply, sources | dict.fromkeys(case.new_sources))
    except (BadPatch, OutsideSources):
        return False
    return True
