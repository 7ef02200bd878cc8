"""Results in, verdict out."""

from typing import Literal, NamedTuple

from evallock.verdicts import Outcome, Verdict

# What failed on the hidden side: an ordinary case's oracle, a repository's own build, a test that
# the fix must repair, or one that passed before.
FailedPart = Literal["oracle", "build", "fail_to_pass", "pass_to_pass"]

_WITHOUT_VISIBLE_PASS: dict[FailedPart, Verdict] = {
    "oracle": Verdict.FAIL_BOTH,
    "build": Verdict.FAIL_BOTH,
    "fail_to_pass": Verdict.UNFIXED,
    "pass_to_pass": Verdict.BROKE_TESTS,
}


class Judgement(NamedTuple):
    visible: Outcome
    hidden: Outcome
    part: FailedPart = "oracle"
    # Where the build decided whether an edit counts, and not the case's `sources`.
    used: dict[str, bool] = {}  # noqa: RUF012

    @property
    def verdict(self) -> Verdict:
        if self.hidden.status == "pass":
            return Verdict.FAIL_VISIBLE if self.visible.status == "fail" else Verdict.PASS
        if self.visible.status == "pass" and self.part in ("oracle", "fail_to_pass"):
            return Verdict.OVERFIT
        return _WITHOUT_VISIBLE_PASS[self.part]
