"""evallock add"""

import re
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from evallock.cli.grading_options import add_grading_options, open_grader
from evallock.console.output import explain, say
from evallock.console.progress import progress_line
from evallock.errors import Cancelled, EvallockError, MachineFault, UsageError
from evallock.grading import Grader
from evallock.importing.commits.drafts import Rejected, case_path
from evallock.importing.commits.history import Commit, commits_named
from evallock.importing.commits.mining import Miner, MiningOptions
from evallock.importing.commits.recipe_options import add_recipe_options, recipe_from
from evallock.importing.commits.wording import TaskWriter
from evallock.project import BrokenProject, Project, WorkingTree, find_root, load_project
from evallock.project.schema import ID_PATTERN
from evallock.reports.drafts import indented, print_draft, print_row
from evallock.text import one_line, plural

_ADDED, _KEPT, _UNBUILT = "added", "a case already", "it cannot be built"
_LONGEST_ID = 190


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("repository", metavar="REPOSITORY", help="a git URL, or a clone's folder")
    parser.add_argument(
        "commits", nargs="+", metavar="COMMIT", help="a fixing commit, or a range A..B"
    )
    parser.add_argument("--id", help="the case's id; for several commits, how their ids start")
    parser.add_argument(
        "--tests",
        action="append",
        default=[],
        metavar="GLOB",
        help="files that are tests, though their paths do not say so",
    )
    parser.add_argument("--model", metavar="NAME", help="have this model word each task")
    add_recipe_options(parser)
    parser.add_argument(
        "--force", action="store_true", help="replace cases, and try rejected commits again"
    )
    add_grading_options(parser)


def run(arguments: Namespace) -> int:
    if arguments.id is not None and not re.match(ID_PATTERN, arguments.id[:_LONGEST_ID]):
        raise UsageError("an --id has only letters, digits, `-`, `_` and `.`.")
    if len(arguments.id or "") > _LONGEST_ID:
        raise UsageError(f"an --id has at most {_LONGEST_ID} characters.")
    project = load_project(WorkingTree(find_root(Path.cwd()) or Path.cwd()))
    if project.settings_problems:
        raise BrokenProject(project.settings_problems)
    writer = TaskWriter(project, arguments.model) if arguments.model else None
    options = MiningOptions(tuple(arguments.tests), recipe_from(arguments), arguments.force, writer)
    miner = Miner(project, arguments.repository, arguments.commits, options)
    commits = commits_named(miner.clone, arguments.commits)
    is_single = len(commits) == 1 and commits[0].is_named
    results: dict[Commit, str] = {}
    with open_grader(arguments) as grader:
        for number, commit in enumerate(commits, 1):
            case_id = f"{arguments.id or miner.name}-{commit.hash[:8]}"
            case_id = arguments.id if is_single and arguments.id else case_id
            count = "" if is_single else f"[{number}/{len(commits)}] "
            say((f"{count}{commit.hash[:8]} ", "dim"), one_line(commit.subject)[:100])
            results[commit] = _mine(project, miner, grader, commit, case_id)
    _sum_up(Counter(results.values()))
    return _exit_code(results)


def _mine(project: Project, miner: Miner, grader: Grader, commit: Commit, case_id: str) -> str:
    try:
        miner.screen(commit)
        if miner.existing(commit, case_id):
            print_row("kept", "green", f"{case_path(project, case_id)} was made of it before")
            return _KEPT
        with progress_line() as progress:
            draft = miner.add(grader, commit, case_id, progress)
        print_draft(case_path(project, case_id), draft)
    except Rejected as rejection:
        print_row("rejected", "yellow", rejection.reason, rejection.detail)
        return rejection.reason
    except (Cancelled, MachineFault, UsageError):
        raise
    except EvallockError as error:
        print_row("rejected", "red", _UNBUILT)
        explain(indented(str(error)))
        return _UNBUILT
    return _ADDED


def _sum_up(counts: Counter[str]) -> None:
    if counts.total() > 1:
        cases = counts[_ADDED] + counts[_KEPT]
        say(f"\n{cases} of {plural(counts.total(), 'commit')} made a case.")
        for reason, count in counts.most_common():
            if reason not in (_ADDED, _KEPT):
                say(f"{count:6} rejected: {reason}")
    if counts[_ADDED]:
        say("Read each new task, and reword it to say what is wrong. Then run `evallock lock`.")


def _exit_code(results: dict[Commit, str]) -> int:
    """Most commits of a range make no case, and that is no failure."""
    named = {result for commit, result in results.items() if commit.is_named}
    has_case = not {_ADDED, _KEPT}.isdisjoint(results.values())
    if _UNBUILT in named or (not has_case and _UNBUILT in results.values()):
        return EvallockError.exit_code
    return Rejected.exit_code if named - {_ADDED, _KEPT} else 0
