"""The decisions of replay and blame, against simulated models."""

from random import Random

import pytest

from bench import blame_simulation, gate_simulation
from bench.simulated_model import RATES, SimulatedModel, broken, collapsed, simulated_run
from evallock.experiments.decisions.causes import Baseline, find_causes
from evallock.experiments.decisions.culprits import find_culprits
from evallock.experiments.decisions.draws import Arm
from evallock.experiments.decisions.paired import Design, Levels, run_paired, run_shuffled
from evallock.runs.scores import Score

CASES = tuple("abcdefgh")
DESIGN = Design(cases=CASES, repeats=5)
A, B = Arm("a"), Arm("b", frozenset(range(8)))


class Scripted(SimulatedModel):
    """`passes` decides each draw, and may look at the draws so far."""

    def __init__(self, passes, **options):
        super().__init__(Random(0), None, **options)
        self.passes, self.draws = passes, []

    def sample(self, draws):
        scores = {}
        for draw in draws:
            scores[draw] = Score(self.passes(draw))
            self.draws.append(draw)
        return scores


ALONE = [frozenset({i}) for i in range(8)]


def search(fails, budget=1000, reach=None, parts=ALONE, **options):
    model = Scripted(lambda draw: not fails(draw.arm.edits, draw.case), **options)
    paired, _ = run_paired(model, A, B, DESIGN, Levels())
    found = find_culprits(model, paired, reach or [CASES] * len(parts), parts, budget, seed=0)
    assert all(model.renderable(draw.arm.edits) for draw in model.draws)
    assert len(set(model.draws)) == len(model.draws)
    return found


def guilty(found):
    return {(tuple(sorted(edits)), "".join(cases)) for edits, cases in found.guilty}


def test_the_order_is_interleaved_and_follows_the_seed():
    def order(seed):
        model = Scripted(lambda draw: True)
        run_paired(model, A, B, Design(cases=CASES, repeats=5, seed=seed), Levels())
        return model.draws

    assert order(1) == order(1) != order(2)
    assert 10 < sum(draw.arm == A for draw in order(1)[:40]) < 30


def test_extra_repeats_stay_out_of_the_overall_test():
    model = Scripted(lambda draw: (draw.arm, draw.case) != (B, "c"))
    paired, _ = run_paired(model, A, B, DESIGN, Levels())
    assert [(s.case, s.b_tally) for s in paired.suspects] == [("c", (10, 10))]
    assert (paired.confirmed, paired.difference) == ((), -1 / 8)


def test_the_count_up_front_is_a_true_bound():
    design = Design(cases=tuple(RATES), repeats=5)
    model = Scripted(lambda draw: not draw.arm.edits)
    paired, _ = run_paired(model, A, B, design, Levels())
    assert len(model.draws) == design.requests + design.most_extra_requests
    assert "Of 50 suspect cases, the 20 largest" in paired.warnings[-1]


def test_two_orders_expose_state_that_leaks_between_cases():
    model = Scripted(lambda draw: not model.draws or model.draws[-1].case != "c")
    paired = run_shuffled(model, A, Arm("b"), DESIGN, Levels())
    assert len(paired.confirmed) == 2
    assert len(model.draws) <= DESIGN.requests + DESIGN.most_shuffled_requests


@pytest.mark.parametrize("edit", range(8))
def test_one_guilty_edit_is_found_on_the_affected_cases(edit):
    found = search(lambda edits, case: edit in edits and case in "bc")
    assert (guilty(found), found.inconclusive) == ({((edit,), "bc")}, ())
    assert found.samples <= 24


@pytest.mark.parametrize("group", [(0, 1), (2, 7), (1, 4, 6)])
def test_edits_that_harm_only_together(group):
    assert guilty(search(lambda edits, case: edits >= set(group) and case == "a")) == {(group, "a")}


def test_edits_that_each_suffice():
    found = search(lambda edits, case: bool(edits & {2, 5}) and case == "a")
    assert guilty(found) == {((2,), "a"), ((5,), "a")}


def test_edits_that_harm_different_cases():
    found = search(lambda edits, case: {"a": 6, "b": 1, "c": 6}.get(case) in edits)
    assert guilty(found) == {((6,), "ac"), ((1,), "b")}


def test_an_edit_that_alone_reaches_a_case_needs_no_search():
    found = search(lambda edits, case: 3 in edits and case == "d", reach=list(CASES))
    assert (guilty(found), found.samples) == ({((3,), "d")}, 0)


@pytest.mark.parametrize(("edit", "named"), [(4, (4,)), (6, (1, 6))])
def test_edits_that_render_only_together_are_tried_together(edit, named):
    found = search(
        lambda edits, case: edit in edits and case == "a",
        renderable=lambda edits: (1 in edits) == (6 in edits),
    )
    assert guilty(found) == {(named, "a")}


def test_an_improvement_is_found_and_is_not_guilty():
    found = search(lambda edits, case: 5 not in edits)
    assert (found.guilty, found.helpful) == ((), (({5}, CASES),))


def test_a_helpful_edit_beside_a_harmful_one():
    found = search(lambda edits, case: 2 in edits if case == "a" else 5 not in edits)
    assert (guilty(found), found.helpful) == ({((2,), "a")}, (({5}, CASES[1:]),))


@pytest.mark.parametrize("sentence", range(8))
@pytest.mark.parametrize("size", [2, 8])
def test_the_search_goes_on_inside_an_edit(sentence, size):
    parts = [frozenset(range(i, i + size)) for i in range(0, 8, size)]
    found = search(lambda edits, case: sentence in edits and case == "a", parts=parts)
    assert (guilty(found), found.inconclusive) == ({((sentence,), "a")}, ())


def test_an_edit_is_named_whole_if_no_budget_is_left_for_its_sentences():
    found = search(lambda edits, case: 3 in edits and case == "a", budget=0, parts=[B.edits])
    assert guilty(found) == {(tuple(range(8)), "a")}
    assert found.inconclusive


def test_cases_that_did_not_move_are_not_named():
    assert search(lambda edits, case: 5 not in edits and case in "abc").helpful == (
        ({5}, ("a", "b", "c")),
    )


def test_a_search_that_runs_out_says_so():
    found = search(lambda edits, case: 3 in edits and case == "a", budget=10)
    assert (found.guilty, found.samples) == ((), 8)
    assert found.inconclusive == ("The budget of 10 requests ran out (a).",)


def box_causes(regrades, reboxed):
    passing = simulated_run(Random(0), dict.fromkeys(CASES, 1))
    graded = (passing | {"a": passing["a"] | {"1": Score(passed)}} for passed in regrades)
    model = Scripted(lambda draw: True, regraded=lambda: next(graded))
    baseline = Baseline(scores=passing, regradable=CASES, reboxed=frozenset(reboxed))
    return find_causes(model, baseline, 0, DESIGN).causes


def test_one_flip_blames_the_box_only_if_it_changed_and_the_flip_holds():
    assert box_causes([False] * 5, reboxed="a") == ("box",)
    assert box_causes([False, False, True], reboxed="a") == ()
    assert box_causes([False] * 5, reboxed="b") == ()


@pytest.mark.parametrize(("failures", "causes"), [(1, ()), (2, ()), (5, ("box",))])
def test_a_flake_in_the_baseline_is_not_the_box(failures, causes):
    passing = simulated_run(Random(0), dict.fromkeys(CASES, 1))
    flaked = passing | {"a": {str(k): Score(k > failures) for k in range(1, 6)}}
    model = Scripted(lambda draw: True, regraded=lambda: passing)
    baseline = Baseline(scores=flaked, regradable=CASES, reboxed=frozenset(CASES))
    assert find_causes(model, baseline, 0, DESIGN).causes == causes


def test_the_gate_is_quiet_on_noise_and_loud_on_harm():
    unchanged = gate_simulation.simulate(lambda random: RATES, trials=60, seed=3)
    assert unchanged.regressed_row > 0.9
    assert unchanged.replay_gate <= 0.1
    assert gate_simulation.simulate(broken, trials=20, seed=3).flip_gate == 1
    assert gate_simulation.simulate(collapsed, trials=30, seed=3).named_every_fallen_case >= 0.9


@pytest.mark.parametrize("truth", blame_simulation.TRUTHS)
def test_blame_names_the_cause_and_the_sentence_through_noise(truth):
    shares = blame_simulation.simulate(blame_simulation.TRUTHS[truth], trials=10, seed=3)
    assert min(shares.exactly_the_cause, shares.exactly_the_sentences) >= 0.8
    assert shares.the_box_wrongly == 0
