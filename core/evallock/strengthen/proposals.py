"""What `strengthen` found for a case. The code, inputs, results and diffs are oracle text."""

from typing import Literal

from msgspec import Struct


class NewCheck(Struct, frozen=True):
    id: str
    # A test file: of the project, or for a repository case, of the repository.
    path: str
    # Where the code goes, in that file's bytes with LF line ends, and the line that it follows.
    offset: int
    line: int
    code: str
    reason: str


class Dissent(Struct, frozen=True):
    result: str
    # Each is RUN/CASE/REPEAT, or the path of a canary. Replies that are alike count once.
    replies: tuple[str, ...]


class Dispute(Struct, frozen=True):
    """A check that the reference passes, and that a reply which passes today fails."""

    id: str
    input: str
    reference: str
    others: tuple[Dissent, ...]
    with_reference: int
    against_reference: int
    check: NewCheck


class MutantCount(Struct, frozen=True):
    """Of those that build."""

    total: int = 0
    killed_before: int = 0
    killed_after: int = 0


class SurvivingMutant(Struct, frozen=True):
    """One that today's oracle passes. `line` counts after the reference."""

    path: str
    line: int
    change: str
    # Against the unpatched sources, like any canary.
    diff: str
    is_killed_by_new_checks: bool = False


class Suspicion(Struct, frozen=True):
    """Its `message` quotes no oracle, and its `detail` may."""

    kind: Literal["same-check", "recited"]
    message: str
    replies: tuple[str, ...]
    detail: str = ""


class CaseProposal(Struct, frozen=True):
    case: str
    checks: tuple[NewCheck, ...] = ()
    disputes: tuple[Dispute, ...] = ()
    mutants: MutantCount = MutantCount()
    survivors: tuple[SurvivingMutant, ...] = ()
    suspicions: tuple[Suspicion, ...] = ()
    # How many new inputs were tried.
    inputs: int = 0
    # What could not be done. These quote no oracle.
    notes: tuple[str, ...] = ()
    # Why the case could not be graded at all. Only its first line is sure to quote no oracle.
    error: str = ""
    seconds: float = 0.0
