"""What `add` and `import` print of each repository case that they try to make."""

from textwrap import indent

from evallock.console.output import Style, say
from evallock.importing.commits.drafts import Draft
from evallock.importing.commits.recipes import build_name
from evallock.project.mentions import gives
from evallock.text import decode, one_line, plural, some_of

_DETAIL_LINES = 30


def print_draft(path: str, draft: Draft) -> None:
    case = draft.case
    print_row("added", "green", path)
    if case.meson or case.build_commands:
        print_row("builds", "dim", f"with {one_line(build_name(case))}")
    for command in case.test_commands.values():
        print_row("tests", "dim", f"with `{one_line(command)}`")
    print_row("fixes", "dim", some_of(case.fail_to_pass))
    is_one_command = bool(case.test_commands) and not case.pass_to_pass
    kept = "its other checks" if is_one_command else plural(len(case.pass_to_pass), "other test")
    print_row("keeps", "dim", f"{kept} passing")
    print_row("sources", "dim", some_of(case.sources, 10))
    if case.needs:
        print_row("needs", "dim", one_line(some_of(case.needs, 10)))
    if lacking := [x for x in case.needs if not gives(decode(draft.files[case.prompt]), x)]:
        print_row("unfair", "yellow", f"the task lacks {one_line(some_of(lacking, 10))}")
    if case.tolerated:
        print_row("tolerates", "yellow", some_of(case.tolerated, 3))
    for name, why in draft.left_out.items():
        print_row("left out", "yellow", one_line(f"{name}: {why}"))
    for warning in draft.warnings:
        print_row("warning", "yellow", one_line(warning))


def print_row(label: str, style: Style, text: str, detail: str = "") -> None:
    say((f"  {label:10}", style), text)
    if detail:
        say((indented(detail), "dim"))


def indented(text: str) -> str:
    return indent("\n".join(line[:400] for line in text.split("\n")[:_DETAIL_LINES]), " " * 12)
