"""What opens behind a cell of the grid: the task, the tests' results, the reply and its steps."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from evallock.models.steps import AgentWork
from evallock.reports.html.agent_steps import told_steps
from evallock.reports.html.columns import Cell
from evallock.reports.html.terminal_codes import without_codes, without_colours
from evallock.runs.records import Fault, Sample
from evallock.text import first_words, plural, printable, some_of
from evallock.verdicts import Outcome

MAX_TEXT_CHARACTERS = 40_000
# A patch comes at the end of a reply, so most of what is kept is the end.
_KEPT_AT_START = 8_000

# What the hidden test said when a reply was graded again, by case and reply.
OracleTexts = Mapping[tuple[str, str], str]


class Section(NamedTuple):
    heading: str
    text: str
    # Folded code opens on a click of its heading. The reply and the steps each start a part.
    form: Literal["prose", "code", "folded", "reply", "steps"] = "prose"
    trouble: str = ""


class Details:
    """Replies and failures repeat, so each distinct section is stored once."""

    def __init__(self, oracle_texts: OracleTexts) -> None:
        self._oracle_texts = oracle_texts
        self._sections: dict[Section, int] = {}
        self._samples: dict[tuple[int, ...], int] = {}

    def add(self, cell: Cell, task: str) -> int:
        sections = [Section("Task", task, "folded"), *self._sections_of(cell.record)]
        key = tuple(self._position(section) for section in sections if section.text)
        return self._samples.setdefault(key, len(self._samples))

    def add_task(self, task: str) -> int:
        return self._position(Section("Task", task, "folded"))

    def as_json(self) -> dict[str, object]:
        sections = [
            (printable(x.heading), _shown(x.text), x.form, printable(x.trouble))
            for x in self._sections
        ]
        return {"sections": sections, "samples": list(self._samples)}

    def _position(self, section: Section) -> int:
        return self._sections.setdefault(section, len(self._sections))

    def _sections_of(self, record: Sample | Fault | None) -> Iterator[Section]:
        if record is None:
            yield Section("Reply", "evallock did not make this run, so only the verdict is shown.")
            return
        if isinstance(record, Fault):
            yield Section(f"Error in {record.stage}", without_codes(record.message), "code")
            return
        grade = record.grade
        if record.quotation:
            quoted = (
                f"The reply quotes {some_of(record.quotation.files)}. Those lines are withheld."
            )
            yield Section("The model may have seen the answer", quoted)
        yield Section("Why", grade.message)
        if grade.visible.status != "skipped":
            yield Section("Visible test", _summary(grade.visible))
            yield Section("", failure_text(grade.visible), "code")
        if grade.hidden.status != "skipped":
            yield Section("Hidden oracle", _summary(grade.hidden))
            yield Section("", self._oracle_texts.get((record.case, record.reply), ""), "code")
        yield Section("Repairs", "; ".join(grade.repairs))
        yield Section("Edits that were left out", _dropped(grade.dropped))
        yield Section(_reply_heading(record), record.shown_reply or "(empty)", "reply")
        if record.agent:
            yield from _agent_sections(record.agent)


def failure_text(outcome: Outcome) -> str:
    headline = "" if outcome.message in outcome.detail else outcome.message
    return without_codes("\n".join(filter(None, [*outcome.tests, headline, outcome.detail])))


def _summary(outcome: Outcome) -> str:
    if outcome.status == "pass":
        return "Passed."
    places = ", ".join(f"{place.path}:{place.line}" for place in outcome.locations[:3])
    who = f"{some_of(outcome.tests, 20)} failed" if outcome.tests else "Failed"
    return f"{who}: {outcome.reason}{f', at {places}' if places else ''}."


def _dropped(paths: Sequence[str]) -> str:
    return f"These are not among the case's sources: {some_of(paths, 50)}." if paths else ""


def _reply_heading(sample: Sample) -> str:
    if sample.agent:
        return "The agent's diff"
    return "Reply, cut off by the token limit" if sample.truncated else "Reply"


def _agent_sections(work: AgentWork) -> Iterator[Section]:
    steps = list(told_steps(work.steps))
    failed = sum(bool(step.trouble) for step in steps)
    ending = f"{work.ending}, after {plural(len(work.steps), 'step')}."
    yield Section("The agent's steps", ending + f" {failed} went wrong." * bool(failed), "steps")
    for heading, text, trouble in steps:
        yield Section(first_words(heading), text, "folded", trouble)
    yield Section("What it printed", without_codes(work.output), "folded")


def _shown(text: str) -> str:
    text = without_colours(text).replace("\r\n", "\n")
    if (extra := len(text) - MAX_TEXT_CHARACTERS) > 0:
        gap = f"\n\n… {extra:,} characters are left out here. They are in the run. …\n\n"
        text = text[:_KEPT_AT_START] + gap + text[_KEPT_AT_START + extra :]
    return printable(text)
