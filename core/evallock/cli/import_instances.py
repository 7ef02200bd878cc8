"""evallock import INSTANCES.jsonl: the instances of SWE-bench or Multi-SWE-bench."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache

from evallock.cli.grading_options import open_grader
from evallock.console.output import explain, say
from evallock.console.progress import progress_line
from evallock.errors import Cancelled, EvallockError, MachineFault, UsageError
from evallock.grading import Grader
from evallock.importing.commits.drafts import Rejected, case_path
from evallock.importing.commits.recipe_options import recipe_from
from evallock.importing.instance_drafts import changes_c_or_cpp
from evallock.importing.instance_import import Importer, ImportOptions
from evallock.importing.instances import Instance
from evallock.project import Project
from evallock.reports.drafts import indented, print_draft, print_row
from evallock.text import one_line, plural, some_of

_MEASURED, _UNMEASURED, _KEPT = "measured", "unmeasured", "kept"
_UNBUILT = "it cannot be built"


def import_instances(project: Project, instances: Sequence[Instance], arguments: Namespace) -> int:
    wanted = _in_c_or_cpp(instances)
    options = ImportOptions(
        recipe=recipe_from(arguments),
        may_clone=not arguments.no_build,
        force=arguments.force,
    )
    importer = Importer(project, options)
    importer.refuse_to_replace(wanted)
    results: Counter[str] = Counter()
    with ExitStack() as stack:
        # No compiler is needed until there is something to measure.
        grader = cache(lambda: stack.enter_context(open_grader(arguments)))
        for number, instance in enumerate(wanted, 1):
            say((f"[{number}/{len(wanted)}] ", "dim"), instance.id)
            results[_try(project, importer, instance, None if arguments.no_build else grader)] += 1
    return _sum_up(results)


def _in_c_or_cpp(instances: Sequence[Instance]) -> list[Instance]:
    wanted = list(filter(changes_c_or_cpp, instances))
    if not wanted:
        raise EvallockError("no instance's fix changes C or C++, so nothing was imported.")
    if others := sorted({x.id for x in instances} - {x.id for x in wanted}):
        count = plural(len(others), "instance")
        _warn(f"Left out {count} whose fix changes no C or C++: {some_of(others)}.")
    return wanted


def _try(
    project: Project, importer: Importer, instance: Instance, grader: Callable[[], Grader] | None
) -> str:
    try:
        return _import(project, importer, instance, grader)
    except Rejected as rejection:
        print_row("rejected", "yellow", rejection.reason, rejection.detail)
        result = rejection.reason
    except (Cancelled, MachineFault, UsageError):
        raise
    except EvallockError as error:
        print_row("rejected", "red", _UNBUILT)
        explain(indented(str(error)))
        result = _UNBUILT
    if instance.id in project.cases:
        print_row("warning", "yellow", f"{case_path(project, instance.id)} is left as it was")
    return result


def _import(
    project: Project, importer: Importer, instance: Instance, grader: Callable[[], Grader] | None
) -> str:
    path, prepared = case_path(project, instance.id), importer.prepare(instance)
    if prepared is None:
        print_row("kept", "green", f"{path} was measured or edited before")
        return _KEPT
    if grader and not prepared.unreachable:
        with progress_line() as progress:
            draft = importer.write_measured(prepared, grader(), progress)
        print_draft(path, draft)
        return _MEASURED
    importer.write_unmeasured(prepared)
    print_row("added", "yellow", f"{path}, unmeasured", prepared.unreachable or "")
    for warning in prepared.draft.warnings:
        print_row("warning", "yellow", one_line(warning))
    return _UNMEASURED


def _sum_up(results: Counter[str]) -> int:
    imported = results[_MEASURED] + results[_UNMEASURED] + results[_KEPT]
    say(f"\nImported {imported} of {plural(results.total(), 'instance')}.")
    for reason, count in results.most_common():
        if reason not in (_MEASURED, _UNMEASURED, _KEPT):
            say(f"{count:6} rejected: {reason}")
    if count := results[_UNMEASURED]:
        _warn(
            f"Left {plural(count, 'case')} unmeasured, with the instance's own names for the "
            "tests, which its build may not know. To measure them, import the file again without "
            "--no-build, and with --clones FOLDER if a repository cannot be reached."
        )
    if imported:
        say("Run `evallock lock`, and then `evallock check` to see if a task quotes its tests.")
    return 0 if imported else EvallockError.exit_code


def _warn(text: str) -> None:
    explain(("warning: ", "yellow"), text)
