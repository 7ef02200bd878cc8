"""evallock solve"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from evallock.cli.grading_options import add_grading_options, open_grader
from evallock.cli.sampling_options import add_traffic_options, traffic_from
from evallock.console.arguments import positive
from evallock.console.output import explain, say
from evallock.errors import UsageError
from evallock.experiments.sampling.sampler import Controls
from evallock.experiments.solve import patch_of, solve
from evallock.host.storage import write_atomically
from evallock.project import open_project
from evallock.reports.outline import Warnings, print_blocks
from evallock.runs.folder import RunsFolder
from evallock.runs.provenance import quotation_warning
from evallock.runs.records import Sample
from evallock.text import encode, plural
from evallock.verdicts import Verdict


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("case", metavar="CASE", help="the id of a case")
    parser.add_argument(
        "--attempts", type=positive, default=5, metavar="N", help="at most (default: %(default)s)"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="for the patch (default: runs/CASE.diff)"
    )
    add_traffic_options(parser)
    add_grading_options(parser)


def run(arguments: Namespace) -> int:
    project = open_project(Path.cwd())
    case = project.case(arguments.case)
    output = arguments.output or RunsFolder.of(project).path / f"{case.id}.diff"
    if any(
        output.resolve() == (project.root / path).resolve()
        for path in {*project.inputs, *project.parts}
    ):
        raise UsageError(f"{output} is an input of the project. Write the patch elsewhere.")
    explain(f"Solving {case.id} in at most {plural(arguments.attempts, 'request')}.")
    with open_grader(arguments) as grader:
        controls = Controls(traffic_from(arguments))
        last = solve(project, case, arguments.attempts, grader, controls, _show_attempt)
    say(last.label)
    explain(last.label.meaning)
    print_blocks([Warnings(quotation_warning("the attempts", [last]))], sys.stderr)
    if last.label is Verdict.PASS:
        patch = patch_of(project, case, last.reply, by_agent=last.agent is not None)
        write_atomically(output, encode(patch))
        explain(f"Wrote {output}. It is not applied.")
    return last.label.exit_code


def _show_attempt(sample: Sample) -> None:
    why = sample.grade.message or sample.grade.visible.message
    explain(f"  attempt {sample.repeat}: {sample.label}", (f"  {why}" if why else "", "dim"))
