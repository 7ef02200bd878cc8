"""What the terminal and the editor say of a new repository case."""

from collections.abc import Iterator
from typing import NamedTuple

from evallock.importing.commits.drafts import Draft
from evallock.importing.commits.recipes import build_name
from evallock.project.mentions import gives
from evallock.text import decode, one_line, plural, some_of


class DraftNote(NamedTuple):
    label: str
    text: str
    is_warning: bool = False


def notes_on(draft: Draft) -> Iterator[DraftNote]:
    case = draft.case
    if case.meson or case.build_commands:
        yield DraftNote("builds", f"with {one_line(build_name(case))}")
    for command in case.test_commands.values():
        yield DraftNote("tests", f"with `{one_line(command)}`")
    yield DraftNote("fixes", some_of(case.fail_to_pass))
    is_one_command = bool(case.test_commands) and not case.pass_to_pass
    kept = "its other checks" if is_one_command else plural(len(case.pass_to_pass), "other test")
    yield DraftNote("keeps", f"{kept} passing")
    yield DraftNote("sources", some_of(case.sources, 10))
    if case.needs:
        yield DraftNote("needs", one_line(some_of(case.needs, 10)))
    if lacking := [x for x in case.needs if not gives(decode(draft.files[case.prompt]), x)]:
        yield DraftNote("unfair", f"the task lacks {one_line(some_of(lacking, 10))}", True)
    if case.tolerated:
        yield DraftNote("tolerates", some_of(case.tolerated, 3), True)
    for name, why in draft.left_out.items():
        yield DraftNote("left out", one_line(f"{name}: {why}"), True)
    for warning in draft.warnings:
        yield DraftNote("warning", one_line(warning), True)
