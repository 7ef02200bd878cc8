"""What an agent is given of one case: files, and a way to run the visible tests."""

import glob
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from threading import Event

from evallock.agents.installed_copies import installed_copies
from evallock.cpp.lexer import is_header, is_unit
from evallock.grading import bundle_for
from evallock.grading.builds.plain.source_tree import SourceTree
from evallock.grading.builds.workspace import named_folders
from evallock.grading.ordinary.judging import plan_for
from evallock.grading.rehearsal import PublicCase, why_unbuildable
from evallock.grading.tools import open_tools, write_files
from evallock.host.machine import Machine
from evallock.host.toolchain import Compiler
from evallock.models.exchange import Unusable
from evallock.project import Case, Project
from evallock.project.globs import glob_pattern
from evallock.project.includes import include_folders, reachable
from evallock.project.shared_tests import shown_text
from evallock.project.shown import shown_code
from evallock.repositories.dependencies import foreign_paths
from evallock.repositories.public import write_public_tree
from evallock.repositories.roles import is_within
from evallock.text import encode, normalize


@dataclass(frozen=True)
class Assignment:
    write_files: Callable[[Path], object]
    is_editable: Callable[[str], bool]
    compiler: Compiler
    rehearsal: PublicCase
    # Where the case keeps libraries outside the project.
    folders: list[str]
    # Other versions of a repository's headers, which the agent must not read.
    installed_copies: frozenset[Path] = frozenset()
    # Where the case's dependencies lie. Nothing there is the agent's work.
    foreign: tuple[str, ...] = ()


def assignment_for(
    machine: Machine, stop: Event, project: Project, case: Case, hidden: Iterable[Path]
) -> Assignment:
    """`hidden` is what no agent may read. Raises `Unusable` if it could not build the case."""
    bundle, private = bundle_for(project, case), tuple(map(str, hidden))
    if case.repository:
        return _in_repository(machine, stop, project, PublicCase(bundle, {}, private))
    with open_tools(machine, stop, bundle.toolchain, bundle.limits, bundle.root) as tools:
        plan = plan_for(tools, bundle)
    tree, visible = SourceTree(bundle, plan, {}), plan.visible
    built = {path for unit in visible.units for path in tree.inputs_of(unit)} if visible else set()
    paths = (built | _needed_files(project, case)) - project.secrets - set(case.shared_tests)
    files = {path: bundle.files[path] for path in paths & bundle.files.keys()}
    files |= {path: encode(shown_text(project.snapshot, case, path)) for path in case.shared_tests}
    return Assignment(
        write_files=partial(write_files, files=files),
        is_editable=bundle.may_change,
        compiler=tools.compiler,
        rehearsal=PublicCase(bundle, files, private),
        folders=plan.library_folders,
    )


def _in_repository(
    machine: Machine, stop: Event, project: Project, public: PublicCase
) -> Assignment:
    case, compiler = public.bundle.case, machine.compiler(public.bundle.toolchain.driver)
    sources, folders = glob_pattern(case.sources), named_folders(case)

    def is_editable(path: str) -> bool:
        return sources.match(path) is not None and not is_within(path, foreign_paths(case))

    with tempfile.TemporaryDirectory(dir=machine.scratch) as tree:
        withheld = _write_tree(project, case, Path(tree))
        searched = [*folders, *compiler.search_folders]
        copies = frozenset(installed_copies(Path(tree), is_editable, compiler.path, searched))
    public = public._replace(
        files=dict.fromkeys(withheld), private=(*public.private, *map(str, copies))
    )
    if words := why_unbuildable(machine, stop, public):
        raise Unusable(
            f"an agent could not build the case `{case.id}`, so none is started.\n{words}"
        )
    return Assignment(
        write_files=partial(_write_tree, project, case),
        is_editable=is_editable,
        compiler=compiler,
        rehearsal=public,
        folders=folders,
        installed_copies=copies,
        foreign=foreign_paths(case),
    )


def _write_tree(project: Project, case: Case, folder: Path) -> list[str]:
    """Gives the files that it leaves out."""
    write_public_tree(project, case, folder)
    withheld = []
    # A project that lives in the repository may have committed the oracle before the case.
    for secret in project.case_file(case).secret:
        for copy in folder.rglob(glob.escape(PurePosixPath(secret).name)):
            is_file = copy.is_file() and not copy.is_symlink()
            if is_file and normalize(copy.read_bytes()) == project.snapshot.peek(secret):
                copy.unlink()
                withheld.append(copy.relative_to(folder).as_posix())
    return withheld


def _needed_files(project: Project, case: Case) -> set[str]:
    """Code comes along only if shown code needs it, since a folder may hold a stray solution.

    The task stays out: it is part of the prompt, of which an experiment has two versions.
    """
    public = project.case_file(case).public - {case.prompt}
    code = reachable(
        [*shown_code(case), *case.support], include_folders(case), project.snapshot.peek
    )
    if case.cmake is None:
        return code | public
    return code | {*case.data, *(p for p in public if not is_unit(p) and not is_header(p))}
