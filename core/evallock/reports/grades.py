"""Grades for a terminal. Verdicts go to standard output, and explanations to standard error."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent

from evallock.console.output import Style, explain, say
from evallock.grading.batch import Ungraded
from evallock.text import plural, some_of
from evallock.verdicts import Grade, Outcome, Verdict

Result = Grade | Ungraded

_DETAIL_LINES = 14
_GROUPS_SHOWN = 10
_NAMES_SHOWN = 3
_TESTS_SHOWN = 40


def exit_code(result: Result) -> int:
    return result.verdict.exit_code if isinstance(result, Grade) else result.error.exit_code


def as_json(result: Result) -> object:
    if isinstance(result, Grade):
        return result
    return {"patch": result.patch, "case": None, "verdict": None, "error": str(result.error)}


def first_failure(grade: Grade) -> str:
    """One line on why the verdict is not PASS."""
    failed = next((test for test in (grade.visible, grade.hidden) if test.status == "fail"), None)
    return f"{failed.reason}: {failed.message}" if failed else grade.message.partition("\n")[0]


def with_progress(results: Iterable[Result], total: int) -> Iterator[Result]:
    if total < 2 or not sys.stderr.isatty():
        yield from results
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    # The bar steps aside while a row is printed, since rows may go to a pipe.
    progress = Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    bar = progress.add_task("Grading", total=total)
    with progress:
        for result in results:
            progress.advance(bar)
            progress.stop()
            yield result
            progress.start()


def print_verdict(grade: Grade) -> None:
    say((grade.verdict, _style(grade)))


def print_row(result: Result) -> None:
    label = result.verdict if isinstance(result, Grade) else "ERROR"
    say((f"{label:12}", _style(result)), " ", result.patch.replace("\n", "\\n"))


def explain_result(result: Result) -> None:
    if isinstance(result, Ungraded):
        explain(("evallock: ", "red"), str(result.error))
        return
    for repair in result.repairs:
        explain(("repaired  ", "dim"), repair)
    for path in result.dropped:
        explain(("dropped   ", "dim"), path.replace("\n", "\\n"), ": not one of the case's sources")
    if result.message:
        explain(result.message)
    else:
        _explain_test("visible", result.visible)
        if result.hidden.status == "fail" and result.hidden == result.visible:
            explain(("hidden    ", "dim"), ("failed", "red"), " in the same way")
        else:
            _explain_test("hidden", result.hidden)
    explain(result.verdict.meaning)


def explain_batch(results: Sequence[Result]) -> None:
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for result in results:
        if isinstance(result, Ungraded):
            groups[f"not graded: {result.error}"].append(result.patch)
        elif result.verdict is not Verdict.PASS:
            groups[_without_particulars(first_failure(result))].append(result.patch)
    if groups:
        explain("\nFailures, by their first message:")
    ranked = sorted(groups.items(), key=lambda group: -len(group[1]))
    for message, names in ranked[:_GROUPS_SHOWN]:
        explain((f"{len(names):5}  ", "bold"), message)
        explain(
            (
                f"       {', '.join(names[:_NAMES_SHOWN])}{', …' * (len(names) > _NAMES_SHOWN)}",
                "dim",
            )
        )
    if len(ranked) > _GROUPS_SHOWN:
        explain(f"       … and {plural(len(ranked) - _GROUPS_SHOWN, 'rarer message')}")
    counts = Counter(r.verdict if isinstance(r, Grade) else "not graded" for r in results)
    explain("\n" + ", ".join(f"{count} {label}" for label, count in counts.most_common()))
    for verdict in (Verdict.FAIL_VISIBLE, Verdict.PASS):
        if verdict in counts:
            explain(f"{verdict}: {verdict.meaning}")


def _explain_test(name: str, outcome: Outcome) -> None:
    label: tuple[str, Style] = (f"{name:10}", "dim")
    if outcome.status != "fail":
        explain(label, ("passed", "green") if outcome.status == "pass" else "none")
        return
    explain(label, (f"failed ({outcome.reason})", "red"), f": {outcome.message}")
    lines = outcome.detail.split("\n")
    shown = [line[:240] for line in lines[:_DETAIL_LINES]] + ["…"] * (len(lines) > _DETAIL_LINES)
    if outcome.detail:
        explain((indent("\n".join(shown), " " * 10), "dim"))
    if len(outcome.tests) > 1:
        explain(" " * 10, f"Failed tests: {some_of(outcome.tests, _TESTS_SHOWN)}")


def _without_particulars(message: str) -> str:
    """So that one mistake made in many places falls into one group."""
    return re.sub(r"^[^\s:]+:\d+ |\b0x[0-9a-f]+\b ?", "", message)[:200]


def _style(result: Result) -> Style:
    if isinstance(result, Ungraded) or result.verdict is Verdict.OVERFIT:
        return "yellow"
    return "green" if result.verdict is Verdict.PASS else "red"
