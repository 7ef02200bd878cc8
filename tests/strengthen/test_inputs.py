"""New inputs keep what a test's own have in common. Nothing is built."""

import re
from itertools import accumulate
from random import Random

import pytest

from evallock.strengthen.inputs.constants import constants_of
from evallock.strengthen.inputs.variants import Variant, Variation
from evallock.strengthen.reading.scenarios import TestFile


def variants(calls, fix=""):
    body = "".join(f"assert(f({given}) == 0);" for given in calls)
    found = TestFile("test.cpp", f"int main() {{ {body} }}".encode()).scenarios()
    variation = Variation(found, constants_of({}, {"fix.cpp": f"void f() {{ {fix} }}"}))
    made = variation.variants([Variant(x, x.values) for x in found], 150, Random(1))
    assert not {x.values for x in made} & {x.values for x in found}
    return [x.values for x in made]


def is_balanced(text):
    depths = list(accumulate(1 if c == "(" else -1 for c in text))
    return min(depths) == 0 == depths[-1]


@pytest.mark.parametrize(
    ("calls", "holds"),
    [
        (["3", "10", "25"], lambda n: 1 < n < 60),
        (["-3", "-40"], lambda n: n < 0),
        (["2", "8", "30", "44"], lambda n: n % 2 == 0),
        (["1, 5", "-4, 2", "0, 9"], lambda low, high: low < high),
        (
            ["{1, 5, 9}, 5", "{2, 4, 6, 8, 11}, 11"],
            lambda x, key: [*x] == sorted({*x}) and key in x,
        ),
        (["{3, 1}, 0", "{4, 4, 2, 7}, 3"], lambda x, at: len(x) > 1 and 0 <= at < len(x)),
        (['"hello", 5', '"hi", 2'], lambda text, size: len(text) == size and text.islower()),
        (
            ['"0110", "1010"', '"1", "0"', '"001", "111"'],
            lambda a, b: len(a) == len(b) and {*a, *b} <= {*"01"},
        ),
        (['"(())"', '"()(()())"'], is_balanced),
        (['"1/5"', '"22/7"', '"3/10"'], lambda text: re.fullmatch(r"[1-9]\d?/[1-9]\d?", text)),
        (['"to be"', '"or not so"'], lambda text: re.fullmatch(r"[a-z]+( [a-z]+)*", text)),
        (
            ["{{1, 2}, {3, 4}}", "{{4, 1}, {2, 3}}", "{{1, 9, 2}, {8, 3, 7}, {4, 6, 5}}"],
            lambda grid: sorted(sum(grid, ())) == [*range(1, len(grid) ** 2 + 1)],
        ),
    ],
)
def test_what_holds_of_every_input_of_the_test_holds_of_the_new_ones(calls, holds):
    made = variants(calls)
    assert len(made) >= 15
    assert [values for values in made if not holds(*values)] == []


def test_inputs_move_towards_the_constants_of_the_fix():
    years = {year for (year,) in variants(["1996", "2023"], "leap = y % 100 != 0 || y % 400 == 0;")}
    assert {0} < {year % 400 for year in years if year % 100 == 0}
    assert (101,) in variants(["1", "4", "7"], "if (n > 100) n = 0;")
    assert any("\t" in text for (text,) in variants(['"a b"'], r"if (c == ' ' || c == '\t') n++;"))


def test_negative_numbers_reach_as_far_as_positive_ones_unless_they_may_be_codes():
    assert min(variants(["-2", "-5", "-9", *map(str, range(100, 900, 50))])) < (-400,)
    assert min(variants(["-1", *map(str, range(100, 900, 25))])) > (-100,)


def test_the_size_of_an_array_is_no_limit_to_move_towards():
    assert max(variants(["1", "10", "12"], "int table[1000];")) < (30,)


def test_words_that_the_fix_lists_are_the_only_ones():
    made = variants(['"one two"', '"two"'], 'const char* names[] = {"one", "two", "six"};')
    assert {word for (text,) in made for word in text.split()} == {"one", "two", "six"}


def test_three_even_lengths_may_be_chance_and_four_are_not():
    def parities(*lengths):
        calls = ["{" + ", ".join("3827"[n % 4] for n in range(size)) + "}" for size in lengths]
        return {len(row) % 2 for (row,) in variants(calls)}

    assert (parities(2, 4, 6), parities(2, 4, 6, 8)) == ({0, 1}, {0})


def test_a_character_just_past_a_bound_is_tried_only_where_the_tests_have_punctuation():
    def signs(call):
        made = variants([call], "if (c >= 65 && c <= 'Z') n++;")
        return {c for (text,) in made for c in text if not c.isalpha()}

    assert signs('"Is it So?"') == {*" ?@["}
    assert signs('"It is So"') == {" "}
