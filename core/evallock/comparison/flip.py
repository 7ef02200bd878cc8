"""The table of cases that flipped between two runs, and the test over all of them."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from msgspec import Struct, structs

from evallock.comparison.statistics import Effect, Stratum, Tally, detectable_drop, estimate
from evallock.errors import EvallockError
from evallock.runs.scores import Score, Scores
from evallock.text import plural
from evallock.verdicts import Verdict

Kind = Literal["missing", "stable", "regressed", "fixed", "unstable"]

ALPHA = 0.05
ENOUGH_REPEATS = 5
ENOUGH_CASES = 20


class CaseRow(Struct, frozen=True, kw_only=True):
    case: str
    # Pass rates. None on the side that lacks the case.
    a: float | None
    b: float | None
    kind: Kind
    flaky: bool
    set_aside: bool
    a_tally: Tally
    b_tally: Tally

    @property
    def tested(self) -> bool:
        return self.kind != "missing" and not self.set_aside

    @property
    def stratum(self) -> Stratum:
        return Stratum(self.a_tally, self.b_tally)


class Shift(Struct, frozen=True):
    """Cases where most samples got one verdict under A, and most got another under B."""

    before: Verdict
    after: Verdict
    cases: tuple[str, ...]


class Comparison(Effect, frozen=True, kw_only=True):
    rows: tuple[CaseRow, ...]
    # Those to or from PASS first, then by size.
    shifts: tuple[Shift, ...]
    # None when not even the loss of every pass would show.
    detectable_drop: float | None
    warnings: tuple[str, ...]
    # Whether B is the replies of A, graded again.
    same_replies: bool = False

    @property
    def tested(self) -> list[CaseRow]:
        return [row for row in self.rows if row.tested]


class NothingToCompare(EvallockError):
    """No case has a graded sample on both sides."""


def compare(
    a: Scores,
    b: Scores,
    *,
    set_aside: Collection[str] = (),
    alpha: float = ALPHA,
    same_replies: bool = False,
) -> Comparison:
    """With `same_replies`, B is A graded again, and each reply is compared with itself."""
    if same_replies:
        a, b = _shared(a, b), _shared(b, a)
    rows = rows_of(a, b, set_aside)
    tested = [row for row in rows if row.tested]
    cases = [row.case for row in tested]
    strata = _reply_strata(a, b, cases) if same_replies else [row.stratum for row in tested]
    return Comparison(
        **structs.asdict(estimate(strata, alpha, matched=same_replies)),
        rows=rows,
        shifts=verdict_shifts(a, b, cases),
        detectable_drop=detectable_drop(strata, alpha),
        warnings=size_warnings(rows, repeats_matter=not same_replies),
        same_replies=same_replies,
    )


def rows_of(a: Scores, b: Scores, set_aside: Collection[str]) -> tuple[CaseRow, ...]:
    rows = tuple(
        _row(case, a.get(case, {}), b.get(case, {}), case in set_aside) for case in sorted({*a, *b})
    )
    if not any(row.tested for row in rows):
        raise NothingToCompare(
            "no case has a graded sample on both sides, apart from any that are set aside. "
            "Compare runs of the same golden set."
        )
    return rows


def tally(scores: Mapping[str, Score]) -> Tally:
    return Tally(sum(score.passed for score in scores.values()), len(scores))


def _row(case: str, a: Mapping[str, Score], b: Mapping[str, Score], set_aside: bool) -> CaseRow:
    a_tally, b_tally = tally(a), tally(b)
    a_rate, b_rate = (side.rate if side.total else None for side in (a_tally, b_tally))
    return CaseRow(
        case=case,
        a=a_rate,
        b=b_rate,
        kind=_kind(a_rate, b_rate),
        flaky=0 < a_tally.passes < a_tally.total,
        set_aside=set_aside,
        a_tally=a_tally,
        b_tally=b_tally,
    )


def _kind(a: float | None, b: float | None) -> Kind:
    if a is None or b is None:
        return "missing"
    if a == b:
        return "stable"
    if a == 1:
        return "regressed"
    return "fixed" if b == 1 else "unstable"


def _shared(own: Scores, other: Scores) -> Scores:
    """Without the replies that the other side has no grade for, unless it lacks the whole case."""
    return {
        case: {k: score for k, score in scores.items() if k in other.get(case, scores)}
        for case, scores in own.items()
    }


def _reply_strata(a: Scores, b: Scores, cases: Sequence[str]) -> list[Stratum]:
    return [
        Stratum(Tally(int(a[case][name].passed), 1), Tally(int(score.passed), 1))
        for case in cases
        for name, score in b[case].items()
    ]


def verdict_shifts(a: Scores, b: Scores, cases: Sequence[str]) -> tuple[Shift, ...]:
    moved: dict[tuple[Verdict, Verdict], list[str]] = {}
    for case in cases:
        before, after = _usual_verdict(a[case]), _usual_verdict(b[case])
        if before and after and before != after:
            moved.setdefault((before, after), []).append(case)
    shifts = (Shift(before, after, tuple(names)) for (before, after), names in moved.items())
    return tuple(
        sorted(shifts, key=lambda s: (Verdict.PASS not in (s.before, s.after), -len(s.cases)))
    )


def _usual_verdict(scores: Mapping[str, Score]) -> Verdict | None:
    [(label, count)] = Counter(score.label for score in scores.values()).most_common(1)
    return label if 2 * count > len(scores) else None


def size_warnings(rows: Sequence[CaseRow], *, repeats_matter: bool) -> tuple[str, ...]:
    tested = [row for row in rows if row.tested]
    warnings = []
    if missing := sum(row.kind == "missing" for row in rows):
        warnings.append(f"The test leaves out {plural(missing, 'case')} that one side lacks.")
    fewest = min(min(row.a_tally.total, row.b_tally.total) for row in tested)
    if repeats_matter and fewest < ENOUGH_REPEATS:
        warnings.append(
            f"Some cases have only {plural(fewest, 'repeat')}. With fewer than {ENOUGH_REPEATS}, "
            "a flaky case looks like a flipped one."
        )
    if len(tested) < ENOUGH_CASES:
        warnings.append(
            f"The test rests on {plural(len(tested), 'case')}. With fewer than {ENOUGH_CASES}, "
            "it says little about other tasks."
        )
    return tuple(warnings)
