"""What a run stores. Runs are shared, so only a reply that is flagged may hold oracle text."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct, structs

from evallock.models.exchange import Reply
from evallock.project.repository_cases import SINGLE_TEST
from evallock.project.schema import Case, Limits, Model, Toolchain
from evallock.runs.wording import Wording
from evallock.verdicts import Grade, Outcome, Verdict

WITHHELD = "[withheld: this quotes a hidden file]"


class Answer(Reply, frozen=True, kw_only=True):
    """A reply with its provenance. It waits in `<case>/<k>.reply` until it is graded."""

    format_version: Literal[1] = 1
    case: str
    repeat: int
    # Of the system prompt and the messages, as sent.
    prompt_sha256: str


class Quotation(Struct, frozen=True, kw_only=True):
    """The oracles or the reference fix that a reply quotes, and the reply's lines that do."""

    files: tuple[str, ...]
    lines: tuple[int, ...]


class Sample(Answer, frozen=True, kw_only=True):
    """`<case>/<k>.json`."""

    verdict: Literal["pass", "fail"]
    label: Verdict
    grade: Grade
    quotation: Quotation | None = None

    @classmethod
    def of(cls, answer: Answer, grade: Grade, case: Case | None = None) -> "Sample":
        hidden = Outcome(
            grade.hidden.status,
            grade.hidden.reason,
            locations=grade.hidden.locations,
            tests=_listed(grade.hidden.tests, case) if case else (),
        )
        return cls(
            **structs.asdict(answer),
            verdict="pass" if grade.verdict is Verdict.PASS else "fail",
            label=grade.verdict,
            grade=structs.replace(grade, hidden=hidden),
        )

    @property
    def answer(self) -> Answer:
        return Answer(**{name: getattr(self, name) for name in Answer.__struct_fields__})

    @property
    def shown_reply(self) -> str:
        """For a report. One mark stands for each stretch of lines that quote a hidden file."""
        withheld = set(self.quotation.lines if self.quotation else ())
        return "\n".join(
            WITHHELD if number in withheld else line
            for number, line in enumerate(self.reply.split("\n"), 1)
            if not {number - 1, number} <= withheld
        )


def _listed(failed: Sequence[str], case: Case) -> tuple[str, ...]:
    """As much of each name as the case's own lists have. Any other may give the oracle away."""
    listed = {x for name in (*case.fail_to_pass, *case.pass_to_pass) for x in _and_parents(name)}
    names = (next(filter(listed.__contains__, _and_parents(name)), "") for name in failed)
    return tuple(filter(None, dict.fromkeys(names)))


def _and_parents(test: str) -> Iterator[str]:
    while test:
        yield test
        test = test.rpartition(SINGLE_TEST)[0]


class Fault(Struct, frozen=True, kw_only=True):
    """`<case>/<k>.error`: why there is no sample. A resumed run tries again."""

    format_version: Literal[1] = 1
    stage: Literal["sampling", "grading"]
    message: str


class Box(Struct, frozen=True, kw_only=True):
    """What turns a reply into a verdict, apart from each case's own files."""

    toolchain: Toolchain
    cc_banner: str
    limits: Limits
    grader_version: str


class CaseInputs(Struct, frozen=True, kw_only=True):
    case: Case
    # Path to SHA-256: the files that a patch may change, and the others that grading reads.
    sources: dict[str, str]
    tests: dict[str, str]


class Inputs(Struct, frozen=True, kw_only=True):
    """Everything that a run's samples depend on."""

    model: Model
    endpoint: str | None
    wording: Wording
    box: Box
    cases: dict[str, CaseInputs]
    # Path to text, for the sources and visible tests that the template can show.
    shown: dict[str, str]
    # The `[models]` table that `model` came from. None for `[model]`.
    model_table: str | None = None

    def graded_by(self, today: "Inputs") -> "Inputs":
        """The inputs of these replies once they are graded again."""
        return structs.replace(self, box=today.box, cases=today.cases)


class Drift(Struct, frozen=True, omit_defaults=True):
    """The inputs that were not as the lock had them."""

    # Path to SHA-256, which is empty for a file that was gone.
    files: dict[str, str] = {}
    settings: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [*self.files, *self.settings]

    def __or__(self, other: "Drift") -> "Drift":
        return Drift(self.files | other.files, tuple(dict.fromkeys(self.settings + other.settings)))


class Status(Struct, frozen=True, kw_only=True):
    """`run.status`: what the run set out to do. The first release did not write it."""

    format_version: Literal[1] = 1
    # How many samples each case is to get.
    planned: dict[str, int] = {}
    # A replay with a margin has no such plan, and says whether it came to its end.
    decided: bool | None = None
    drift: Drift = Drift()
    # For a file of another harness's samples: hashes of its replies, and of how they are graded.
    replies_sha256: str | None = None
    grading_sha256: str | None = None
    strict: bool = False
    # The cases that such a file had no line for. Each is stored as failed.
    unanswered: tuple[str, ...] = ()


class RunInfo(Struct, frozen=True, kw_only=True):
    """`run.json`."""

    format_version: Literal[1] = 1
    # UTC, in ISO 8601.
    started: str
    inputs: Inputs
    # The run whose replies these are, when they were only graded again.
    regraded_from: str | None = None
