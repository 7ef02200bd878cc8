"""A ranking of runs, as people read it."""

from collections.abc import Iterator, Sequence

from evallock.comparison.ranking import RankedRun, Ranking
from evallock.comparison.words import dollars, effect_words, p_words, percent, points
from evallock.reports.outline import Block, Bullets, Paragraph, Table, Warnings
from evallock.text import plural, some_of

BEATS = "shown to beat"
_UNKNOWN = "n/a"


def ranking_report(ranking: Ranking) -> Iterator[Block]:
    yield ranking_table(ranking)
    yield Bullets([*_supported(ranking), *_cheaper_rival(ranking), *_scope(ranking)])
    yield Warnings(ranking.warnings)
    yield Paragraph(f"{best_buy_words(ranking)} {ranking_headline(ranking)}".strip(), "bold")


def best_buy_words(ranking: Ranking) -> str:
    """Empty where there is none."""
    best = next((row for row in ranking.rows if row.run == ranking.best_buy), None)
    if best is None:
        return ""
    is_all_priced = all(row.cost is not None for row in ranking.rows)
    opening = "The best buy" if is_all_priced else "Of the runs with a price, the best buy"
    price, first = dollars(best.cost_per_sample or 0), ranking.rows[0]
    rival = f", where {first.run} costs {dollars(first.cost_per_sample or 0)}" * (best is not first)
    return f"{opening} is {best.run}: {percent(best.pass_rate)} for {price} a sample{rival}."


def ranking_headline(ranking: Ranking) -> str:
    first, *others = ranking.rows
    score = f"{percent(first.pass_rate)} over {plural(len(ranking.cases), 'case')}"
    if not others:
        return f"{first.run} passes {score}."
    close = [row.run for row in others if row.run not in first.better_than]
    if close:
        risks = (
            f" {lead.against} may still be worse by up to {_size(lead.interval[1])} points."
            for lead in ranking.differences
            if (lead.run, lead.against) == (first.run, ranking.best_buy)
        )
        doubt = f"is not shown to be better than {_any_of(close)}"
        return f"{first.run} passes {score}, and {doubt}.{''.join(risks)}"
    beaten = "every other run" if others[1:] else others[0].run
    return f"{first.run} passes {score}, and is better than {beaten}."


def ranking_table(ranking: Ranking) -> Table:
    """A column that is known of no run is left out."""
    cells = [_cells(row, ranking) for row in ranking.rows]
    header = [name for name in cells[0] if any(row[name] is not None for row in cells)]
    if all(row["model"] == row["run"] for row in cells):
        header.remove("model")
    return Table(header, [[row[name] or _UNKNOWN for name in header] for row in cells])


def _cells(row: RankedRun, ranking: Ranking) -> dict[str, str | None]:
    places = {each.run: place for place, each in enumerate(ranking.rows, 1)}
    cells = {"": str(places[row.run]), "run": row.run, "model": ", ".join(row.models) or None}
    if any(each.lacks for each in ranking.rows):
        cells["cases"] = f"{len(ranking.cases) - len(row.lacks)} of {len(ranking.cases)}"
    for k, rate in row.pass_at.items():
        ends = " to ".join(f"{100 * end:.1f}" for end in row.intervals[k] or ())
        cells[f"pass@{k}"] = None if rate is None else f"{percent(rate)} ({ends})"
    if ranking.differences:
        cells[BEATS] = ", ".join(f"#{places[name]}" for name in row.better_than) or "none"
    cells["OVERFIT"] = None if row.overfit_rate is None else percent(row.overfit_rate)
    tokens = {"tokens in": row.input_tokens, "tokens out": row.output_tokens}
    cells |= {name: None if count is None else f"{count:,}" for name, count in tokens.items()}
    costs = {"cost": row.cost, "a sample": row.cost_per_sample}
    return cells | {name: None if cost is None else dollars(cost) for name, cost in costs.items()}


def _supported(ranking: Ranking) -> Iterator[str]:
    for row in ranking.rows:
        if row.better_than:
            gap = next(x for x in ranking.differences if x.run == row.run and x.outcome == "better")
            rest = f", and also than {some_of(row.better_than[1:])}" if row.better_than[1:] else ""
            effect = f"{effect_words(gap)}, {p_words(gap.p_value)}"
            yield f"{row.run} is better than {gap.against} by {effect}{rest}."
    pairs = len(ranking.differences)
    if pairs == 1 and (gap := ranking.differences[0]).outcome != "better":
        yield f"No difference is shown: {effect_words(gap)}, {p_words(gap.p_value)}."
    open_pairs = sum(gap.outcome != "better" for gap in ranking.differences)
    if open_pairs and pairs > 1:
        yield f"No difference is shown in {open_pairs} of {plural(pairs, 'pair')} of runs."
    if pairs > 1:
        yield f"The tests are corrected for making {pairs} comparisons."


def _cheaper_rival(ranking: Ranking) -> Iterator[str]:
    """The cheapest run that the first is not shown to beat, with how much worse it may be."""
    first = ranking.rows[0]
    costs = {row.run: row.cost_per_sample for row in ranking.rows}
    rivals = [
        (cost, gap.against, gap.interval[1])
        for gap in ranking.differences
        if gap.run == first.run and gap.outcome != "better" and gap.against != ranking.best_buy
        if (cost := costs[gap.against]) is not None
    ]
    if rivals and first.cost_per_sample and min(rivals)[0] < 0.9 * first.cost_per_sample:
        cost, name, most = min(rivals)
        yield (
            f"{name} costs {dollars(cost)} a sample where {first.run} costs "
            f"{dollars(first.cost_per_sample)}. It is not shown to be worse, though it may be by "
            f"up to {_size(most)} points."
        )


def _scope(ranking: Ranking) -> Iterator[str]:
    if leads := ranking.differences:
        lead = next((x for x in leads if x.outcome != "better"), leads[0])
        (size, fewest), *rest = lead.cases_needed.items()
        more = " and ".join(f"{cases:,} for {size}" for size, cases in rest)
        yield (
            f"To show a lead four times in five takes about {fewest:,} cases for {size} points, "
            f"{more}, going by how {lead.run} and {lead.against} differ from case to case."
        )
    yield "The figures allow for the choice of cases, so they hold for other tasks like these."
    if aside := ranking.set_aside:
        yield f"{len(aside)} set aside ({some_of(aside)}): left out of every figure."


def _size(gap: float) -> str:
    return points(gap).lstrip("+")


def _any_of(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} or {names[-1]}" if 1 < len(names) < 4 else some_of(names)
