"""What an audit found. Only `Proof.detail` and a survivor's diff can give an oracle away."""

from typing import Literal

from msgspec import Struct

Check = Literal[
    "case", "unpatched", "reference", "uninit", "canary", "repeats", "oracle", "sanitizer"
]
# "error" means that this machine could not tell.
Status = Literal["ok", "skipped", "warning", "failed", "error"]


class Proof(Struct, frozen=True):
    check: Check
    status: Status
    message: str
    advice: str = ""
    # Where in the case's JSON to look.
    line: int = 1
    # A test's or a compiler's own words, for people only.
    detail: str = ""


class Survivor(Struct, frozen=True):
    """A variant of the reference that the oracle passes. `line` counts after the reference."""

    path: str
    line: int
    change: str
    # Against the unpatched sources, like any canary.
    diff: str


class Mutation(Struct, frozen=True):
    killed: int
    survivors: tuple[Survivor, ...]
    # Those that did not build or could not be graded, and those beyond the limit.
    invalid: int
    untried: int


class CaseAudit(Struct, frozen=True):
    case: str
    # The case's JSON.
    path: str
    proofs: tuple[Proof, ...]
    mutation: Mutation | None = None

    @property
    def sound(self) -> bool:
        return all(proof.status not in ("failed", "error") for proof in self.proofs)
