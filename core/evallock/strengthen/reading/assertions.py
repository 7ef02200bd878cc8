"""What a statement of a test claims, with `assert`, a framework's macro or a plain `if`."""

import re
from collections.abc import Mapping

from tree_sitter import Node

from evallock.strengthen.reading.claims import Claim, Equality, Truth
from evallock.strengthen.reading.expansions import Expansion
from evallock.strengthen.reading.literals import literal_in, value_of
from evallock.strengthen.reading.macros import Definitions
from evallock.strengthen.reading.nodes import (
    arguments,
    bare,
    callee,
    calls_in,
    descendants,
    field,
    operator_of,
    parts,
    text_of,
)

_ASSERTING = re.compile(r"(?i)(?:^|_)(?:assert|check|require|expect|verify|ensure|test)(?:$|_)")
_EQUAL = re.compile(
    r"(?<!_NOT)_(?:STR)?EQ(?:UALS?)?(?:_(?:STR(?:ING)?|(?:U?INT|HEX)\d*|CHAR|SIZE_T|FLOAT|DOUBLE))?$"
)
_TRUTH = re.compile(r"(?:ASSERT|CHECK|REQUIRE|EXPECT|VERIFY|ENSURE|TEST|_TRUE|_FALSE|_UNARY)$")
_ORDERS = {"NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}
_FAILING = re.compile(
    r"return\s*\(?(?:EXIT_FAILURE|-?[1-9]\d*|false|\w*FAIL\w*)\b|abort\s*\(|exit\s*\((?!0)"
    r"|(?i:\w*(?:fail|error)\w*\s*(?:\+\+|\+=|\()|\+\+\s*\w*(?:fail|error)|goto\s+\w*(?:fail|err))"
)
# In a macro, the branch that fails is the one that gives up, or else the one that reports.
_SIGNS_OF_FAILURE = r"(?i)\b(?:return|goto|throw|exit|abort)\b|longjmp|fail|error", r"printf|puts"
_SAME = re.compile(r"(?i)(?:is_?)?(?:same|equals?)|\w*str(?:ing)?s?_?eq(?:uals?)?")
_TOLERANCE = re.compile(r"\b1(?:\.0*)?[eE]-\d+|\b0\.00+1")


class AssertionReader:
    """`functions` are those that the test file defines."""

    def __init__(self, functions: Mapping[str, Node], definitions: Definitions) -> None:
        self._functions, self._definitions = functions, definitions
        self._expansions: dict[tuple[str, int], Expansion | None] = {}

    def claims(self, statement: Node) -> list[Claim] | None:
        """None for a statement that is no assertion, and no claims for one of an unknown form."""
        if statement.type == "if_statement":
            return self._of_if(statement)
        if statement.type != "expression_statement" or not parts(statement):
            return None
        call = parts(statement)[0]
        while operator_of(call) == "<<":  # GoogleTest's messages.
            call = field(call, "left")
        claims, given = self._of_call(call), arguments(call)
        # A name that accounts for every argument is surer than a framework's inner workings.
        is_plain = len(given) == 1 + bool(_EQUAL.search(callee(call).upper()))
        if claims and is_plain and not all(map(literal_in, given)):
            return claims
        return self._of_definition(call) or claims

    def _of_definition(self, call: Node) -> list[Claim] | None:
        given = arguments(call)
        if not given or field(call, "function").type != "identifier":
            return None
        if (key := (callee(call), len(given))) not in self._expansions:
            self._expansions[key] = None  # It may call itself.
            if steps := self._definitions.steps(*key):
                self._expansions[key] = Expansion(steps, self._of_step)
        if (expansion := self._expansions[key]) is None:
            return None
        if places := expansion.subtracted():
            bound = _TOLERANCE.search(self._definitions.with_macros(expansion.text))
            left, right = (given[place] for place in places)
            return [_near(left, right, float(bound[0])) if bound else Equality(left, right)]
        return expansion.claims(call, self._of_condition)

    def _of_step(self, step: Node) -> list[Claim] | None:
        if step.type != "if_statement":
            return self.claims(step)
        branches = map(step.child_by_field_name, ("consequence", "alternative"))
        texts = [self._definitions.with_macros(text_of(x)) if x else "" for x in branches]
        for sign in _SIGNS_OF_FAILURE:
            fails, else_fails = (bool(re.search(sign, text)) for text in texts)
            if fails != else_fails:
                return self._of_condition(field(step, "condition"), else_fails)
        return None

    def _of_call(self, call: Node) -> list[Claim] | None:
        name, given = callee(call), arguments(call)
        if not _ASSERTING.search(name) or not given:
            return None
        is_macro = name.isupper() or "assert" in name.lower()
        if operator_of(bare(given[0])) in ("==", "!=") or (
            is_macro and name not in self._functions
        ):
            return self._of_macro(call, name.upper().removesuffix("_MESSAGE"), given)
        if name in self._functions and _takes_a_condition(self._functions[name]):
            return self._of_condition(given[0], True)
        return None

    def _of_if(self, statement: Node) -> list[Claim] | None:
        body = field(statement, "consequence")
        steps = parts(body) if body.type == "compound_statement" else [body]
        is_failure = any(_FAILING.match(text_of(step)) for step in steps)
        if not is_failure or statement.child_by_field_name("alternative"):
            return None
        return self._of_condition(field(statement, "condition"), False)

    def _of_macro(self, call: Node, name: str, given: list[Node]) -> list[Claim]:
        first, last_word = given[0], name.rpartition("_")[2]
        if "THROW" in name:
            return _of_throwing(call, name)
        if last_word in ("NULL", "NOTNULL", "NONNULL"):
            return [Truth((first,), wanted=bool(re.search("NO[NT]_?NULL", name)))]
        if _TRUTH.search(name):
            if first.type in ("string_literal", "raw_string_literal"):  # A message comes first.
                first = given[-1]
            claims = self._of_condition(first, last_word != "FALSE")
            return [_by_other_macro(claim, call, first) for claim in claims]
        return _of_comparing(name, given) if given[1:] else []

    def _of_condition(self, node: Node, wanted: bool) -> list[Claim]:
        written, node = node, bare(node)
        operator, sides = operator_of(node), parts(node)
        if operator in ("!", "not"):
            claims = self._of_condition(sides[0], not wanted)
            if isinstance(only := claims[0], Truth) and only.operands == (bare(sides[0]),):
                return [only._replace(opposite=(node.start_byte, sides[0].start_byte, ""))]
            return claims
        if operator in (("&&", "and") if wanted else ("||", "or")):
            sides = [side for side in sides if side.type != "string_literal"] or sides
            return [claim for side in sides for claim in self._of_condition(side, wanted)]
        if equality := self._equality(node, wanted):
            return [equality]
        is_simple = node.type in ("call_expression", "identifier", "field_expression")
        negation = (node.start_byte, node.start_byte, "!") if is_simple else None
        return [Truth((node if is_simple else bare(written),), wanted=wanted, opposite=negation)]

    def _equality(self, node: Node, wanted: bool) -> Equality | None:
        operator, sides, name = operator_of(node), parts(node), callee(node)
        if operator == ("==" if wanted else "!=") and len(sides) == 2:
            for one, other in (sides, sides[::-1]):
                if value_of(other) == 0 and (texts := self._equality(bare(one), False)):
                    return texts
                if value_of(other) is True and callee(bare(one)):
                    return self._equality(bare(one), True) or Equality(sides[0], sides[1])
            return Equality(sides[0], sides[1], tolerance=1e-6 * ("Approx" in text_of(node)))
        if operator in (("<", "<=") if wanted else (">", ">=")) and len(sides) == 2:
            return _within_tolerance(*sides)
        given = arguments(node)
        if name in ("strncmp", "memcmp") and len(given) == 3 and not wanted:
            # A length that is written out must change with the text, as any other input does.
            is_measured = not literal_in(given[2]) and "sizeof" not in text_of(given[2])
            test = f"!{name}({{0}}, {{1}}, {text_of(given[2])})"
            return Equality(given[0], given[1], test, length=given[2]) if is_measured else None
        if len(given) != 2:
            return None
        if name == "strcmp" and not wanted:
            return Equality(given[0], given[1], "!__builtin_strcmp({0}, {1})")
        is_comparer = name in self._functions or _SAME.fullmatch(name)
        if wanted and is_comparer and not all(map(literal_in, given)):
            bound = _TOLERANCE.search(text_of(self._functions.get(name, field(node, "function"))))
            test = text_of(field(node, "function")) + "({0}, {1})"
            return Equality(given[0], given[1], test, float(bound[0]) if bound else 0.0)
        return None


def _of_comparing(name: str, given: list[Node]) -> list[Claim]:
    first, last_word = given[0], name.rpartition("_")[2]
    if _EQUAL.search(name):
        test = "!__builtin_strcmp({0}, {1})" if "STR" in name else "({0}) == ({1})"
        return [Equality(first, given[1], test)]
    if last_word == "NEAR" and isinstance(bound := value_of(given[-1]), int | float):
        return [_near(first, given[1], bound)]
    if last_word == "WITHIN" and isinstance(bound := value_of(first), float):
        return [_near(given[1], given[2], bound)] if given[2:] else []
    if name.endswith("_EQUAL_STRING_LEN") and given[2:] and not literal_in(given[2]):
        test = f"!__builtin_strncmp({{0}}, {{1}}, {text_of(given[2])})"
        return [Equality(first, given[1], test, length=given[2])]
    if last_word == "THAT" and callee(given[1]) in ("Eq", "StrEq", "Equals"):
        return [Equality(first, only) for only in arguments(given[1])[:1]]
    if last_word in _ORDERS:
        return [Truth((first, given[1]), f"({{0}}) {_ORDERS[last_word]} ({{1}})")]
    return []


def _near(left: Node, right: Node, bound: float) -> Equality:
    return Equality(left, right, f"__builtin_fabs(({{0}}) - ({{1}})) < {bound!r}", bound)


def _within_tolerance(distance: Node, bound: Node) -> Equality | None:
    most, inside = value_of(bound), arguments(bare(distance))
    if callee(bare(distance)) not in ("abs", "fabs", "fabsf") or not isinstance(most, float):
        return None
    if len(inside) != 1 or operator_of(difference := bare(inside[0])) != "-":
        return None
    return _near(field(difference, "left"), field(difference, "right"), most)


def _of_throwing(call: Node, name: str) -> list[Claim]:
    """The exception's type is seldom an expression, so it is taken as text."""
    action = arguments(call)[0]
    if action.has_error or not calls_in(action) or name.endswith(("_WITH", "_MATCHES", "_WITH_AS")):
        return []
    kind = text_of(call)[len(text_of(call).partition(text_of(action))[0] + text_of(action)) : -1]
    kind = kind.strip(", \t\r\n").removeprefix("const ").removesuffix("&").removesuffix("const")
    caught = f"{kind} const&" if kind else "..."
    test = "[&] {{ try {{ {0}; }} catch (" + caught + ") {{ return true; }} return false; }}()"
    return [Truth((action,), test, wanted="NOTHROW" not in name.replace("_", ""))]


def _by_other_macro(claim: Claim, call: Node, condition: Node) -> Claim:
    """The opposite of EXPECT_TRUE is EXPECT_FALSE."""
    macro = field(call, "function")
    name = text_of(macro)
    if not isinstance(claim, Truth) or not claim.opposite or claim.operands != (bare(condition),):
        return claim
    if re.fullmatch(r"(?:ASSERT|EXPECT|TEST_ASSERT)_(?:TRUE|FALSE)", name):
        other = name.replace("TRUE", "FALSE") if claim.wanted else name.replace("FALSE", "TRUE")
    elif name in ("CHECK_FALSE", "REQUIRE_FALSE"):
        other = name.removesuffix("_FALSE")
    else:
        return claim
    return claim._replace(opposite=(macro.start_byte, macro.end_byte, other))


def _takes_a_condition(function: Node) -> bool:
    parameters = (x for x in descendants(function) if x.type == "parameter_declaration")
    return any(text_of(field(first, "type")) == "bool" for first in [*parameters][:1])
