"""What an audit found. Only `Proof.detail` and a survivor's diff can give an oracle away."""

from typing import Literal

from msgspec import Struct

Check = Literal[
    "case", "unpatched", "reference", "uninit", "canary", "repeats", "oracle", "sanitizer", "fair"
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
    is_on_fix: bool = False
    is_reached: bool = True
    # The line of the reference's diff that has this one, if it shows it.
    patch_line: int | None = None


class UnreachedLine(Struct, frozen=True):
    """A line of the fix with a statement that no test runs. It is counted as a survivor's is."""

    path: str
    line: int
    patch_line: int | None = None


class Mutation(Struct, frozen=True):
    killed: int
    survivors: tuple[Survivor, ...]
    # Those that did not build or could not be graded, and those beyond the limit.
    invalid: int
    untried: int
    # Of `killed`, those on the fix's own lines.
    killed_on_fix: int = 0
    # The fix's lines that have a statement. It is None if what the tests reach is unknown.
    fix_lines: int | None = None
    unreached: tuple[UnreachedLine, ...] = ()

    @property
    def tried_on_fix(self) -> int:
        return self.killed_on_fix + sum(survivor.is_on_fix for survivor in self.survivors)


class CaseAudit(Struct, frozen=True):
    case: str
    # The case's JSON.
    path: str
    proofs: tuple[Proof, ...]
    mutation: Mutation | None = None

    @property
    def sound(self) -> bool:
        return all(proof.status not in ("failed", "error") for proof in self.proofs)
