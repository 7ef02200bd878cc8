"""evallock import"""

from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from evallock.cli.grading_options import add_grading_options, open_grader
from evallock.console.output import explain, say
from evallock.errors import EvallockError, UsageError
from evallock.grading import Grader
from evallock.host.storage import write_atomically
from evallock.importing.canaries import buggy_verdicts
from evallock.importing.commits.recipe_options import add_recipe_options, recipe_from
from evallock.importing.commits.recipes import Recipe
from evallock.importing.instances import is_instance, read_instances
from evallock.importing.problems import Problem, case_files, problems_in
from evallock.importing.records import read_records
from evallock.project import BrokenProject, Project, WorkingTree, find_root, load_project
from evallock.text import plural
from evallock.verdicts import Verdict


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="problems of HumanEval-X or HumanEvalPack, or instances of (Multi-)SWE-bench",
    )
    parser.add_argument(
        "--no-build",
        action="store_true",
        help="expect FAIL_BOTH of each buggy solution, and leave instances unmeasured",
    )
    add_recipe_options(parser)
    parser.add_argument("--force", action="store_true", help="replace files that differ")
    add_grading_options(parser)


def run(arguments: Namespace) -> int:
    records = read_records(arguments.file)
    project = load_project(WorkingTree(find_root(Path.cwd()) or Path.cwd()))
    if project.settings_problems:
        raise BrokenProject(project.settings_problems)
    if records and is_instance(records[0]):
        from evallock.cli.import_instances import import_instances

        return import_instances(project, read_instances(records), arguments)
    if arguments.clones or recipe_from(arguments) != Recipe():
        raise UsageError("--clones and a build's options are for instances of (Multi-)SWE-bench.")
    return _import_problems(project, problems_in(arguments.file, records), arguments)


def _import_problems(project: Project, problems: Sequence[Problem], arguments: Namespace) -> int:
    files = _files(project, problems, {})
    if not arguments.force:
        # A case's JSON is not final until its buggy solution has been graded.
        golden = f"{project.settings.paths.golden}/"
        _refuse_to_replace(project, {p: c for p, c in files.items() if not p.startswith(golden)})
    buggy = [x for x in problems if x.buggy_solution and x.has_visible_test]
    if buggy and not arguments.no_build:
        with open_grader(arguments) as grader:
            files = _files(project, problems, _measure(project, files, buggy, grader))
    if not arguments.force:
        _refuse_to_replace(project, files)
    changed = {path: new for path, new in files.items() if project.snapshot.peek(path) != new}
    for path, content in changed.items():
        write_atomically(project.root / path, content)
    written = plural(len(changed), "file")
    say((f"Imported {plural(len(problems), 'case')}, writing {written}.", "green"))
    say("Run `evallock audit` to prove them, and `evallock lock` to lock them.")
    return 0


def _files(
    project: Project, problems: Sequence[Problem], verdicts: Mapping[str, Verdict]
) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for problem in problems:
        verdict = verdicts.get(problem.id, Verdict.FAIL_BOTH)
        files |= case_files(problem, project.settings.paths.golden, verdict)
    return files


def _refuse_to_replace(project: Project, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        if project.snapshot.read(path) not in (None, content):
            raise EvallockError(
                f"{path} exists with other content, so nothing was imported. "
                "Use --force to replace it."
            )


def _measure(
    project: Project, files: Mapping[str, bytes], buggy: Sequence[Problem], grader: Grader
) -> dict[str, Verdict]:
    explain(f"Grading {plural(len(buggy), 'buggy solution')}, to learn what each should expect.")
    verdicts: dict[str, Verdict] = {}
    faults: defaultdict[str, list[str]] = defaultdict(list)
    for problem, result in buggy_verdicts(project.snapshot, files, buggy, grader):
        if isinstance(result, Verdict):
            verdicts[problem.id] = result
        else:
            faults[str(result)].append(problem.id)
    for fault, ids in faults.items():
        subject = ids[0] if len(ids) == 1 else f"{ids[0]} and {len(ids) - 1} more"
        explain(("warning: ", "yellow"), f"assumed FAIL_BOTH for {subject}: {fault}")
    return verdicts
