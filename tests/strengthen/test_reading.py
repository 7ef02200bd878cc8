"""Which statements, inputs and expected values are read from a test. Nothing is built."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evallock.cpp.syntax import parse
from evallock.strengthen.candidates import Expectations
from evallock.strengthen.inputs.variants import Variant
from evallock.strengthen.probing.readings import Reading, SingleFloat, readings_in
from evallock.strengthen.probing.source import WITH_REFERENCE, probe_sources
from evallock.strengthen.reading.literals import Char, Spelling, value_of
from evallock.strengthen.reading.nodes import descendants
from evallock.strengthen.reading.scenarios import TestFile


def scenarios(body, before=""):
    return TestFile("test.cpp", f"{before}\nint main() {{\n{body}\n}}\n".encode()).scenarios()


def check_for(body, values, results, before="", which=0):
    """The check that a scenario gives for new inputs, where the reference has these results."""
    found = scenarios(body, before)
    ids = [each.id for each in found[which].observations]
    reading = Reading({id_: x for id_, x in zip(ids, results, strict=True) if x is not None})
    candidate = Expectations(found).candidate(Variant(found[which], values), reading)
    return candidate and " ".join(candidate.check("").code.split())


SAME = "bool issame(vector<int> a, vector<int> b) { return a == b; }"


@pytest.mark.parametrize(
    ("old", "values", "result", "new"),
    [
        ("assert(f(1, 'a') == 2);", (-5, Char("'")), 7, r"assert(f(-5, '\'') == 7);"),
        ('assert("x" == f(0x10u));', (255,), 'a"\n', r'assert("a\"\n" == f(0xffu));'),
        ("assert(f(1) == true);", (2,), 0, "assert(f(2) == false);"),
        ('assert(f(1) == 2 && "why");', (3,), 4, 'assert(f(3) == 4 && "why");'),
        ("assert(is_odd(1));", (2,), 0, "assert(!is_odd(2));"),
        ("assert(!is_odd(2));", (3,), 0, "assert(is_odd(3));"),
        ('assert(!strcmp(f("a"), "b"));', ("c",), "d", 'assert(!strcmp(f("c"), "d"));'),
        ("assert(issame(f({1}), {2}));", ((3, 4),), (), "assert(issame(f({3, 4}), {}));"),
        (
            "assert(abs(f(1.5) - 1.0/3) < 1e-4);",
            (2.0,),
            2 / 3,
            "assert(abs(f(2.0) - 0.666667) < 1e-4);",
        ),
        ('EXPECT_EQ(size_t(1), f(2)) << "why";', (3,), 4, 'EXPECT_EQ(size_t(4), f(3)) << "why";'),
        ('ASSERT_STREQ(f(1), "a");', (2,), "b", 'ASSERT_STREQ(f(2), "b");'),
        ("EXPECT_TRUE(f(1));", (2,), 0, "EXPECT_FALSE(f(2));"),
        ("EXPECT_NEAR(f(1), 0.5, 0.1);", (2,), 0.123456, "EXPECT_NEAR(f(2), 0.123, 0.1);"),
        ("CHECK_FALSE(f(1));", (2,), 0, "CHECK(f(2));"),
        (
            'REQUIRE(f("a"s) == std::vector<int>{1});',
            ("b",),
            (2, 3),
            'REQUIRE(f("b"s) == std::vector<int>{2, 3});',
        ),
        ("CHECK(f(1) == Approx(0.5));", (2,), 0.25, "CHECK(f(2) == Approx(0.25));"),
        (
            "CHECK_THROWS_AS(f(-1), const std::range_error&);",
            (-2,),
            None,
            "CHECK_THROWS_AS(f(-2), const std::range_error&);",
        ),
        ('assert(!strncmp(f(1), "a", n));', (2,), "bc", 'assert(!strncmp(f(2), "bc", n));'),
        ("TEST_ASSERT_EQUAL_INT(1, f(2));", (3,), 4, "TEST_ASSERT_EQUAL_INT(4, f(3));"),
        ("TEST_ASSERT_EQUAL_HEX8(0x1, f(2));", (3,), 16, "TEST_ASSERT_EQUAL_HEX8(0x10, f(3));"),
        ("ASSERT_FLOAT_WITHIN(0.1, 1.0, f(2));", (3,), 4.0, "ASSERT_FLOAT_WITHIN(0.1, 4.0, f(3));"),
        ('CHECK(f(STR("a")) == STR("b"));', ("c",), "d", 'CHECK(f(STR("c")) == STR("d"));'),
        ("if (f(1) != 2) return EXIT_FAILURE;", (3,), 4, "if (f(3) != 4) return EXIT_FAILURE;"),
    ],
)
def test_a_new_check_is_in_the_style_of_the_old_one(old, values, result, new):
    assert check_for(old, values, [result], SAME) == new


@pytest.mark.parametrize(
    ("old", "result"),
    [
        ("assert(f(1) == 0.5);", 0.1),
        ("assert(abs(f(1) - 0.5) < 1e-4);", SingleFloat(54321.1)),
        ('assert(f(1) == "a");', "a\0b"),
        ('assert(f(1) == "a");', "long" * 50),
        ("assert(is_sorted(sort(1)));", 0),
    ],
)
def test_a_result_that_no_check_could_state_fairly_gives_none(old, result):
    assert check_for(old, (2,), [result]) is None


def test_what_follows_a_status_is_checked_only_while_the_status_holds():
    body = 'int n; assert(parse("12", &n) == 0); assert(n == 12);'
    assert (
        check_for(body, ("3",), [0, 3]) == '{ int n; assert(parse("3", &n) == 0); assert(n == 3); }'
    )
    assert check_for(body, ("x",), [-1, 99]) is None


def test_a_scenario_has_its_settings_its_variables_and_its_clean_up_and_nothing_else():
    body = """char *input, *expected, *result; int unrelated = 5;
        set_style(WINDOWS); input = "a/b"; expected = "a"; printf("%d", 1); result = up(input);
        if (strlen(result) != strlen(expected) || strcmp(result, expected)) { return 1; }
        use(unrelated); free(result); return 0;"""
    assert check_for(body, ("x/y/z",), [3, "x/y"]) == (
        '{ char *input, *expected, *result; set_style(WINDOWS); input = "x/y/z"; expected = "x/y"; '
        "result = up(input); if (strlen(result) != strlen(expected) || strcmp(result, expected)) "
        "{ return 1; } free(result); }"
    )


def test_an_expected_value_is_followed_into_a_helper():
    helper = "static void check(int n, const char* wanted) { assert(name(n) == wanted); }"
    assert check_for('check(1, "one");', (2,), ["two"], helper) == 'check(2, "two");'


@pytest.mark.parametrize(
    ("table", "rows", "new_row"),
    [
        (
            "struct { int in, out; } t[] = {ROWS}; for (auto r : t) assert(f(r.in) == r.out);",
            "{1, 2}, {3, 4}",
            "{5, 6}",
        ),
        (
            "Row t[SIZE] = {ROWS}; for (i = 0; i < COUNT(t); i++) assert(f(t[i].in) == t[i].out);",
            "{1, 7}, {3, 4}",
            "{5, 6}",
        ),
        (
            "std::array<std::pair<int, Row>, SIZE> t = {{ROWS}}; "
            "for (auto [n, r] : t) CHECK(f(n) == r.in);",
            "{1, {7}}, {3, {4}}",
            "{5, {6}}",
        ),
    ],
)
def test_a_table_gets_a_check_with_one_row(table, rows, new_row):
    old, new = (
        table.replace("ROWS", x).replace("SIZE", n) for x, n in ((rows, "2"), (new_row, "1"))
    )
    assert check_for(old, (5,), [6], "typedef struct { int in, out; } Row;", 1) == f"{{ {new} }}"


def test_a_macro_of_the_test_that_stands_for_an_assertion_takes_inputs():
    macros = "#define BAD(x) \\\n REQUIRE_THROWS_AS(f(x), error)\n#define WORSE(x, y) BAD(x + y)\n"
    macros += "#define LOOP(x) LOOP(x)\n#define TWO(x) CHECK(f(x)); CHECK(g(x))\n"
    assert check_for('BAD("a");', ("b",), [None], macros) == 'BAD("b");'
    scenario, two = scenarios("WORSE(1, 2); LOOP(3); TWO(4);", macros)
    assert len(two.observations) == 2
    probe = probe_sources([Variant(scenario, (5, 6))], WITH_REFERENCE)["test.cpp"]
    assert b"try { f(5 + 6); } catch (error const&) { return true; }" in probe


def test_a_scenario_has_the_variables_that_a_constructor_is_given():
    (scenario,) = scenarios('const char* name = "a"; Parser p(name); CHECK(p.size() == 1);')
    assert scenario.values == ("a",)


def test_a_variable_that_a_stream_fills_is_no_expected_value():
    body = "int n = 0; CHECK((text(7) >> n)); CHECK(twice(7) == n);"
    assert [each.expected for each in scenarios(body)[-1].observations] == [None, None]


def test_a_section_starts_from_the_statements_of_its_test_case():
    code = b"""TEST_CASE("stack") { Stack s; s.push(1);
        SECTION("other") { s.clear(); }
        SECTION("top") { s.push(2); CHECK(s.top() == 2); } }"""
    (scenario,) = TestFile("test.cpp", code).scenarios()
    assert [x.text for x in scenario.statements] == [
        b"Stack s;",
        b"s.push(1);",
        b"s.push(2);",
        b"CHECK(s.top() == 2);",
    ]


@pytest.mark.parametrize(
    "body",
    [
        "for (int n = 0; n < 9; ++n) assert(f(n) == n);",
        "EXPECT_THAT(f(1), Contains(2));",
        "#ifdef _WIN32\nassert(f(1) == 2);\n#endif",
        "static_assert(f(1) == 2);",
    ],
)
def test_these_give_no_scenario(body):
    assert scenarios(body) == []


TEXT = st.text(st.characters(max_codepoint=255))
VALUES = st.recursive(
    st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXT
    | st.characters(max_codepoint=255).map(Char),
    lambda inner: st.lists(inner, max_size=4).map(tuple),
)


@given(VALUES)
def test_a_value_that_is_spelt_reads_back_the_same(value):
    root = parse(f"auto x = {Spelling().spell(value)};".encode())
    declarator = next(node for node in descendants(root) if node.type == "init_declarator")
    assert value_of(declarator.child_by_field_name("value")) == value


@given(
    st.lists(
        st.sampled_from(
            ["@evallock 1 ", "7 ", "end ", "branches ", "[ ", "] ", "s6", "i", "fnan ", "0", "\n"]
        )
    )
)
def test_whatever_the_code_under_test_prints_can_be_read(pieces):
    assert set(readings_in("".join(pieces))) <= {1}
