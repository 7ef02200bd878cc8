"""evallock grade"""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from evallock.cli.grading_options import add_grading_options, open_grader
from evallock.console.output import explain, say_json
from evallock.errors import UsageError
from evallock.grading.batch import Submission, Ungraded, grade_in_order, read_submission
from evallock.patches import MAX_DIFF_BYTES
from evallock.project import Project, open_project
from evallock.reports import grades
from evallock.text import decode, plural
from evallock.verdicts import Grade


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "patches",
        nargs="+",
        metavar="PATCH",
        help="a diff, a model's reply, or a .jsonl of samples or predictions; - is standard input",
    )
    parser.add_argument("--case", metavar="ID", help="the case, where the patch leaves a doubt")
    parser.add_argument("--strict", action="store_true", help="accept only a well-formed diff")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each patch")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    parser.add_argument("--id", metavar="RUN", help="name or resume the run of a samples file")
    parser.add_argument(
        "--only-predicted",
        action="store_true",
        help="leave out the cases that a samples file has no line for, instead of failing them",
    )
    add_grading_options(parser)


def run(arguments: Namespace) -> int:
    has_samples = _names_samples(arguments.patches, arguments.id)
    results = _grade_samples(arguments) if has_samples else _grade_patches(arguments)
    if arguments.junit:
        from evallock.reports.junit import write_junit

        write_junit(arguments.junit, results)
    return max(map(grades.exit_code, results))


def _grade_patches(arguments: Namespace) -> list[Grade | Ungraded]:
    submissions = _submissions(arguments.patches, arguments.case)
    project = _project_with(arguments.case)
    with open_grader(arguments) as grader:
        graded = grade_in_order(grader, project, submissions, strict=arguments.strict)
        return _show(graded, len(submissions), arguments.json, is_batch=len(submissions) > 1)


def _grade_samples(arguments: Namespace) -> list[Grade | Ungraded]:
    from evallock.experiments.samples_file import SamplesRun, samples_of_file
    from evallock.reports.outline import Warnings, print_blocks

    project, path = _project_with(arguments.case), Path(arguments.patches[0])
    options = {"strict": arguments.strict, "only_predicted": arguments.only_predicted}
    samples = SamplesRun(
        project, samples_of_file(project, path, arguments.case, **options), arguments.id
    )
    if done := samples.already_graded():
        explain(f"Resuming {samples.run.id}, with {plural(done, 'sample')} graded.")
    try:
        with open_grader(arguments) as grader:
            return _show(samples.graded(grader), len(samples), arguments.json, is_batch=True)
    finally:
        # Also where grading stops short, since the warnings say how to go on.
        if samples.run.folder.exists():
            print_blocks([Warnings(samples.warnings())], sys.stderr)
            explain(f"Wrote the run {os.path.relpath(samples.run.folder)}.")


def _project_with(case_id: str | None) -> Project:
    project = open_project(Path.cwd())
    if case_id is not None:
        project.case(case_id)
    return project


def _show(
    graded: Iterator[Grade | Ungraded], total: int, as_json: bool, *, is_batch: bool
) -> list[Grade | Ungraded]:
    results = []
    for result in grades.with_progress(graded, total):
        results.append(result)
        _print(result, as_json=as_json, is_batch=is_batch)
    if is_batch:
        grades.explain_batch(results)
    return results


def _names_samples(names: list[str], run_id: str | None) -> bool:
    has_samples = any(map(_is_samples_file, names))
    if has_samples and len(names) > 1:
        raise UsageError("a samples file becomes one run, so grade it on its own.")
    if run_id is not None and not has_samples:
        raise UsageError("--id names the run of a samples file (.jsonl). Patches make no run.")
    return has_samples


def _is_samples_file(name: str) -> bool:
    if name.lower().endswith((".json", ".json.gz")):
        from evallock.importing.samples import holds_predictions

        return holds_predictions(Path(name))
    return name.lower().endswith((".jsonl", ".jsonl.gz"))


def _submissions(names: list[str], case_id: str | None) -> list[Submission]:
    if names.count("-") > 1:
        raise UsageError("standard input can give only one patch.")
    return [
        Submission("-", decode(sys.stdin.buffer.read(MAX_DIFF_BYTES + 1)), case_id)
        if name == "-"
        else read_submission(name, case_id)
        for name in names
    ]


def _print(result: Grade | Ungraded, *, as_json: bool, is_batch: bool) -> None:
    if as_json and (is_batch or isinstance(result, Grade)):
        say_json(grades.as_json(result))
    elif is_batch:
        grades.print_row(result)
    elif isinstance(result, Grade):
        grades.print_verdict(result)
    if not is_batch:
        grades.explain_result(result)
