"""What `add` and `import` print of each repository case that they try to make."""

from textwrap import indent

from evallock.console.output import Style, say
from evallock.importing.commits.drafts import Draft
from evallock.importing.commits.summary import notes_on

_DETAIL_LINES = 30


def print_draft(path: str, draft: Draft) -> None:
    print_row("added", "green", path)
    for note in notes_on(draft):
        print_row(note.label, "yellow" if note.is_warning else "dim", note.text)


def print_row(label: str, style: Style, text: str, detail: str = "") -> None:
    say((f"  {label:10}", style), text)
    if detail:
        say((indented(detail), "dim"))


def indented(text: str) -> str:
    return indent("\n".join(line[:400] for line in text.split("\n")[:_DETAIL_LINES]), " " * 12)
