"""Which of the candidates become checks. Nothing is built."""

from evallock.strengthen.candidates import Expectations
from evallock.strengthen.choosing import Selection
from evallock.strengthen.inputs.constants import Constants
from evallock.strengthen.inputs.variants import Variant, Variation
from evallock.strengthen.probing.branches import with_counted_branches
from evallock.strengthen.probing.readings import Reading
from evallock.strengthen.reading.scenarios import TestFile


def choices(tested, offered, killed=("a mutant",)):
    """Each maps the two inputs of a call to its result. All that is offered fails `killed`."""
    body = "".join(f"assert(f({a}, {b}) == {result});" for (a, b), result in tested.items())
    found = TestFile("test.cpp", f"int main() {{ {body} }}".encode()).scenarios()
    id_, expectations = found[0].observations[0].id, Expectations(found)
    seeds = {Variant(x, x.values): Reading({id_: tested[x.values]}) for x in found}
    candidates = [
        expectations.candidate(Variant(found[0], values), Reading({id_: result}))
        for values, result in offered.items()
    ]
    selection = Selection(candidates, seeds, Variation(found, Constants()))
    chosen = selection.choose({x: set(killed) for x in candidates}, [], [])
    return [candidate.variant.values for candidate in chosen]


def test_an_input_within_the_range_of_the_tests_comes_before_one_above_it():
    assert choices({(20, 60): 1, (40, 80): 1}, {(30, 90): 0, (30, 70): 0})[0] == (30, 70)


def test_an_input_that_changes_the_result_in_one_step_comes_first():
    assert choices({(20, 60): 1, (40, 80): 1}, {(30, 70): 0, (20, 70): 0})[0] == (20, 70)


def test_there_are_a_few_checks_even_where_no_input_is_of_a_new_kind():
    offered = {(n, 70): 1 for n in range(22, 40, 2)}
    assert len(choices({(20, 60): 1, (40, 80): 1}, offered, killed=())) == 3


def test_the_first_value_past_a_bound_is_counted_as_a_branch():
    fixed = "bool f(int month, int day) { return month > 12 || day < 5; }"
    counted = with_counted_branches({}, {"f.cpp": fixed})["f.cpp"]
    assert "+= (month) == (12) + 1," in counted
    assert "+= (day) == (5) - 1," in counted
