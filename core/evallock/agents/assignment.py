"""What an agent is given of one case: files, and a script that runs the visible test."""

import glob
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from threading import Event

from evallock.agents.installed_copies import installed_copies
from evallock.agents.visible_test import script_for_plan, script_for_repository
from evallock.cpp.lexer import is_header, is_unit
from evallock.grading import bundle_for
from evallock.grading.building.cmake import plan_from_cmake
from evallock.grading.building.plan import outside_folders, plan_from_case
from evallock.grading.building.source_tree import SourceTree
from evallock.grading.building.tools import open_tools, write_files
from evallock.grading.bundle import CaseBundle
from evallock.host.machine import Machine
from evallock.host.toolchain import Compiler
from evallock.project import Case, Project
from evallock.project.globs import glob_pattern
from evallock.project.includes import include_folders, reachable
from evallock.project.shared_tests import shown_text
from evallock.project.shown import shown_code
from evallock.repositories.public import write_public_tree
from evallock.text import encode, normalize


@dataclass(frozen=True)
class Assignment:
    write_files: Callable[[Path], None]
    is_editable: Callable[[str], bool]
    compiler: Compiler
    test_script: str
    # What the script lays over a copy of the workspace, such as headers that CMake generates.
    test_files: dict[str, bytes]
    # Where the case keeps libraries outside the project.
    folders: list[str]
    # Other versions of a repository's headers, which the agent must not read.
    installed_copies: frozenset[Path] = frozenset()


def assignment_for(machine: Machine, stop: Event, project: Project, case: Case) -> Assignment:
    bundle = bundle_for(project, case)
    if case.repository:
        return _in_repository(machine, project, bundle)
    with open_tools(machine, stop, bundle.toolchain, bundle.limits, bundle.root) as tools:
        plan = plan_from_cmake(tools, bundle, case.cmake) if case.cmake else plan_from_case(bundle)
    tree, visible = SourceTree(bundle, plan, {}), plan.visible
    built = {path for unit in visible.units for path in tree.inputs_of(unit)} if visible else set()
    paths = (built | _needed_files(project, case)) - project.secrets - set(case.shared_tests)
    files = {path: bundle.files[path] for path in paths & bundle.files.keys()}
    test_files = {p: tree.files[p] for p in built & paths if tree.files[p] != files.get(p)}
    files |= {path: encode(shown_text(project.snapshot, case, path)) for path in case.shared_tests}
    return Assignment(
        write_files=partial(write_files, files=files),
        is_editable=bundle.may_change,
        compiler=tools.compiler,
        test_script=script_for_plan(tools.compiler, bundle, plan),
        test_files=test_files,
        folders=plan.library_folders,
    )


def _in_repository(machine: Machine, project: Project, bundle: CaseBundle) -> Assignment:
    compiler = machine.compiler(bundle.toolchain.driver)
    sources = glob_pattern(bundle.case.sources)
    folders = outside_folders(bundle.case.cxxflags)

    def is_editable(path: str) -> bool:
        return sources.match(path) is not None

    with tempfile.TemporaryDirectory(dir=machine.scratch) as tree:
        write_public_tree(project, bundle.case, Path(tree))
        searched = [*folders, *compiler.search_folders]
        copies = frozenset(installed_copies(Path(tree), is_editable, compiler.path, searched))
    return Assignment(
        write_files=partial(_write_tree, project, bundle.case),
        is_editable=is_editable,
        compiler=compiler,
        test_script=script_for_repository(compiler, bundle, folders),
        test_files={},
        folders=folders,
        installed_copies=copies,
    )


def _write_tree(project: Project, case: Case, folder: Path) -> None:
    write_public_tree(project, case, folder)
    # A project that lives in the repository may have committed the oracle before the case.
    for secret in project.case_file(case).secret:
        for copy in folder.rglob(glob.escape(PurePosixPath(secret).name)):
            is_file = copy.is_file() and not copy.is_symlink()
            if is_file and normalize(copy.read_bytes()) == project.snapshot.peek(secret):
                copy.unlink()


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
