"""A scenario is the few statements of a test that take some literal inputs to their assertions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from tree_sitter import Node

from evallock.cpp.syntax import parse
from evallock.strengthen.reading.assertions import AssertionReader
from evallock.strengthen.reading.claims import Claim, Equality, InnerClaim, sides_of
from evallock.strengthen.reading.flow import (
    assigned,
    declared_only,
    literal_parameters,
    names_in_use,
)
from evallock.strengthen.reading.literals import Spelling, Value, Verbatim, literal_in, value_of
from evallock.strengthen.reading.macros import Definitions
from evallock.strengthen.reading.nodes import (
    Splice,
    arguments,
    bare,
    callee,
    calls_in,
    descendants,
    field,
    is_conversion,
    is_within,
    operator_of,
    parts,
    text_of,
)
from evallock.strengthen.reading.tables import table_rows

_MOST_STATEMENTS, _MOST_BYTES, _MOST_ASSERTIONS = 16, 1500, 40
_BLOCK = "compound_statement"
_RELEASING = re.compile(r"(?i)free|delete|destroy|close|release|clean|dispose|unref|fini|_put\b")
# Their literals are no inputs of the code under test.
_INCIDENTAL = re.compile(
    r"f?printf|f?puts|memset|[mc]alloc|srand|at|sleep\w*|INFO|CAPTURE|SCOPED_TRACE|SECTION|SUBCASE"
    r"|GIVEN|(?:AND_)?(?:WHEN|THEN)|GENERATE\w*"
)


class Input(NamedTuple):
    literal: Node
    value: Value
    spelling: Spelling
    # Inputs with the same role, such as a function's second argument, share a domain.
    role: str
    has_fixed_length: bool


class Observation(NamedTuple):
    """One claim of an assertion, as a probe is to look at it."""

    statement: Node
    claim: Claim
    # The side whose value counts. With none, the claim must simply hold.
    actual: Node | None = None
    # The literal that says what that value should be.
    expected: Node | None = None
    # Whether the claim runs in a helper or a loop, and not once where it stands.
    is_indirect: bool = False

    @property
    def id(self) -> int:
        claim = self.claim
        return claim.id if isinstance(claim, InnerClaim) else sides_of(claim)[0].start_byte


@dataclass(frozen=True, eq=False)
class Scenario:
    file: "TestFile"
    # Where its first own assertion stands, and which row of a table it is for.
    anchor: tuple[str, int, tuple[Splice, ...]]
    statements: tuple[Node, ...]
    inputs: tuple[Input, ...]
    observations: tuple[Observation, ...]
    # What every variant leaves out, such as the other rows of a table.
    cuts: tuple[Splice, ...]
    # The block that new checks go into, and the outermost one around it.
    block: Node
    body: Node

    @property
    def values(self) -> tuple[Value, ...]:
        return tuple(each.value for each in self.inputs)

    @property
    def roles(self) -> tuple[str, ...]:
        return tuple(each.role for each in self.inputs)

    @property
    def settings(self) -> frozenset[str]:
        return frozenset(text_of(x) for x in self.statements if self.file.is_setting(x))


class TestFile:
    __test__ = False

    def __init__(self, path: str, content: bytes, headers: Sequence[bytes] = ()) -> None:
        self.path, self.content, self.root = path, content, parse(content)
        definitions = (x for x in descendants(self.root) if x.type == "function_definition")
        self.functions = {
            name: x
            for x in definitions
            if not (name := text_of(field(field(x, "declarator"), "declarator"))).isupper()
        }
        self.definitions = Definitions(content, headers)
        self._claims = cache(AssertionReader(self.functions, self.definitions).claims)
        self._names = cache(names_in_use)
        self._assertions, self._taken = cache(self._assertions_in), cache(self._taken_by)

    def scenarios(self) -> list[Scenario]:
        """Of those with the same `anchor`, the first has fewer statements, and may lack one."""
        called = {callee(call) for call in calls_in(self.root) if arguments(call)}
        helpers = [field(x, "body") for name, x in self.functions.items() if name in called]
        bodies = [body for body in _outermost_blocks(self.root) if body not in helpers]
        return [scenario for body in bodies for scenario in self._in_block(body, body, [])]

    def _in_block(self, block: Node, body: Node, before: list[Node]) -> Iterator[Scenario]:
        statements, earlier, taken = list(_statements_of(block)), [*before], set[Node]()
        for index, statement in enumerate(statements):
            if statement.type == _BLOCK:
                yield from self._in_block(statement, body, earlier)
                continue
            if self._claims(statement) == []:
                continue  # What it claims is unknown, so no variant could be held to it.
            if statement not in taken and self._assertions(statement):
                brief = [each for each in earlier if not self._may_only_look(each)]
                for start in dict.fromkeys(self._slice(statement, x) for x in (brief, earlier)):
                    chosen = [*start, *self._sequel(start, statements[index + 1 :])]
                    found = list(self._scenarios_of(statement, chosen, block, body))
                    taken.update(chosen if found else ())
                    yield from found
            earlier.append(statement)

    def _assertions_in(self, statement: Node, helpers: tuple[str, ...] = ()) -> list[Node]:
        """Those that it is, holds or calls."""
        if self._claims(statement):
            return [statement]
        found = []
        if (name := callee(statement)) in self.functions and name not in helpers:
            found += self._assertions_in(field(self.functions[name], "body"), (*helpers, name))
        if len(helpers) < 3 and self._claims(statement) is None:
            found += [x for part in parts(statement) for x in self._assertions_in(part, helpers)]
        return list(dict.fromkeys(found))

    def _slice(self, last: Node, earlier: Sequence[Node]) -> tuple[Node, ...]:
        """`last`, after the earlier statements that it may depend on."""
        chosen, settings = [last], set[str]()
        needed, overwritten = set(self._names(last)), set[str]()
        for statement in reversed(earlier):
            names, written = self._names(statement), assigned(statement)
            if self.is_setting(statement):
                if (name := callee(parts(statement)[0])) not in settings:
                    settings.add(name)
                    chosen.append(statement)
            elif statement.type == "declaration" and not written.keys().isdisjoint(overwritten):
                chosen.append(statement)
                needed |= names - overwritten
            elif not names.isdisjoint(needed):
                chosen.append(statement)
                needed |= names
                if statement.type != "declaration":
                    fresh = {x for x, to in written.items() if to and x not in self._names(to)}
                    needed, overwritten = needed - fresh, overwritten | fresh
        return tuple(reversed(chosen))

    def is_setting(self, statement: Node) -> bool:
        """A call such as `set_style(WINDOWS);`, which can only act on global state."""
        if statement.type != "expression_statement" or not parts(statement):
            return False
        name = callee(parts(statement)[0])
        is_free = not self._names(statement) and not self._assertions(statement)
        return bool(name) and is_free and not _INCIDENTAL.fullmatch(name)

    def _may_only_look(self, statement: Node) -> bool:
        """An earlier comparison seldom changes anything. A bare condition often guards a step."""
        claims = self._claims(statement)
        if claims is None:
            return statement.type == "expression_statement" and bool(self._assertions(statement))
        return all(isinstance(claim, Equality | InnerClaim) for claim in claims)

    def _sequel(self, chosen: Sequence[Node], later: Sequence[Node]) -> list[Node]:
        """The assertions on the same results that follow at once, and then what frees them."""
        names = {name for statement in chosen for name in self._names(statement)}
        sequel: list[Node] = []
        is_unbroken = True
        for statement in later:
            used = self._names(statement)
            if self._claims(statement) == []:
                continue
            is_unbroken &= bool(self._claims(statement) and used and used <= names)
            is_unbroken &= not any(isinstance(x, InnerClaim) for x in self._claims(statement) or ())
            is_unbroken &= len(chosen) + len(sequel) < _MOST_STATEMENTS - 2 and not any(
                literal_in(given)
                and callee(call) not in ("strcmp", "strncmp", "memcmp", *self.functions)
                for call in calls_in(statement)[statement.type != "if_statement" :]
                for given in arguments(call)
            )
            if is_unbroken:
                sequel.append(statement)
            elif used and used <= names and _releases(statement):
                sequel.append(statement)
                names -= used
        return sequel

    def _scenarios_of(
        self, anchor: Node, chosen: list[Node], block: Node, body: Node
    ) -> Iterator[Scenario]:
        if sum(x.end_byte - x.start_byte for x in chosen) > _MOST_BYTES:
            return
        if len(chosen) > _MOST_STATEMENTS or any(map(self._leaves_the_test, chosen)):
            return
        if sum(len(self._assertions(statement)) for statement in chosen) > _MOST_ASSERTIONS:
            return
        for row, cuts in table_rows(chosen):
            dead = list(declared_only(chosen))
            observations = tuple(self._observations(chosen, row))
            inputs = tuple(self._inputs(chosen, observations, [*cuts, *dead], row))
            if inputs and len({each.id for each in observations}) == len(observations):
                key = self.path, anchor.start_byte, cuts
                yield Scenario(self, key, tuple(chosen), inputs, observations, cuts, block, body)

    def _leaves_the_test(self, node: Node) -> bool:
        if self._claims(node) is not None:
            return not self._claims(node)
        if node.type in ("return_statement", "goto_statement") or node.has_error:
            return True
        return node.type != "lambda_expression" and any(map(self._leaves_the_test, parts(node)))

    def _observations(self, chosen: list[Node], row: dict[str, Node]) -> Iterator[Observation]:
        for index, statement in enumerate(chosen):
            known = dict(row)
            for earlier in chosen[:index]:
                known |= {name: to for name, to in assigned(earlier).items() if to}
            for assertion in self._assertions(statement):
                context, names = chosen, known
                if not is_within(assertion, statement):
                    context, names = self._in_helper(statement, assertion, known)
                expectations = self._expectations(context, names)
                for claim in self._claims(assertion) or ():
                    observation = _observation(assertion, claim, expectations)
                    yield observation._replace(is_indirect=assertion != statement)

    def _in_helper(
        self, statement: Node, assertion: Node, known: dict[str, Node]
    ) -> tuple[list[Node], dict[str, Node]]:
        for call in calls_in(statement):
            helper = self.functions.get(callee(call))
            if helper and is_within(assertion, helper):
                return parts(field(helper, "body")), literal_parameters(helper, call, known)
        return [], {}

    def _expectations(self, context: list[Node], known: dict[str, Node]) -> dict[str, Node]:
        """The names that stand for a literal, and that the code under test is never given."""
        taken = set[str]().union(*map(self._taken, context))
        literals = {name: literal_in(to) for name, to in known.items() if name not in taken}
        return {name: literal for name, literal in literals.items() if literal}

    def _taken_by(self, statement: Node) -> set[str]:
        """What it gives to the code under test, or changes."""
        calls = [call for call in calls_in(statement) if not self._compares(call)]
        changed = [
            parts(x)[-1]
            for x in descendants(statement)
            if x.type == "update_expression" or operator_of(x) == ">>"
        ]
        return {*map(text_of, changed), *(text_of(x) for call in calls for x in descendants(call))}

    def _compares(self, call: Node) -> bool:
        statement = call.parent
        while statement and not statement.type.endswith(("statement", "declaration")):
            statement = statement.parent
        claims = (self._claims(statement) if statement else None) or []
        sides = [side for claim in claims for side in sides_of(claim)]
        is_plumbing = callee(call) in ("strlen", "size", "length") or _INCIDENTAL.fullmatch(
            callee(call)
        )
        return bool(is_plumbing or (sides and not any(is_within(call, side) for side in sides)))

    def _inputs(
        self,
        chosen: list[Node],
        observations: Sequence[Observation],
        cuts: Sequence[Splice],
        row: dict[str, Node],
    ) -> Iterator[Input]:
        expected = {each.expected for each in observations}
        places = [(name, node, True) for name, node in row.items()]
        for statement in chosen:
            places += [
                (_role_of(name, chosen), to, _has_size(to))
                for name, to in assigned(statement).items()
                if to and not row
            ]
            places += [(role, node, False) for role, node in self._arguments(statement)]
        seen = set(expected)
        for role, node, has_size in places:
            literal = literal_in(node)
            if literal is None or literal in seen or (value := value_of(literal)) is None:
                continue
            seen.add(literal)
            is_cut = any(start <= literal.start_byte < end for start, end, _ in cuts)
            if not is_cut and not isinstance(value, Verbatim) and not _clears(literal, value):
                yield Input(literal, value, Spelling.of(literal), role, has_size and not row)

    def _arguments(self, node: Node) -> Iterator[tuple[str, Node]]:
        claims = self._claims(node)
        for claim in claims or ():
            for side in sides_of(claim):
                if not literal_in(side):
                    yield from self._arguments(side)
                elif isinstance(claim, InnerClaim):
                    yield f"{callee(parts(node)[0])}#{claim.arguments.index(side)}", side
        if claims:
            return
        name, given = callee(node), arguments(node)
        if node.type == "init_declarator" and field(node, "value").type == "argument_list":
            name, given = text_of(field(node.parent or node, "type")), parts(field(node, "value"))
        if _INCIDENTAL.fullmatch(name) or node.type in ("lambda_expression", "sizeof_expression"):
            return
        if name and not is_conversion(node):
            yield from ((f"{name}#{index}", each) for index, each in enumerate(given))
        for part in parts(node):
            yield from self._arguments(part)


def _observation(statement: Node, claim: Claim, expectations: dict[str, Node]) -> Observation:
    if isinstance(claim, InnerClaim) and (given := claim.expected):
        literal = literal_in(given) or expectations.get(text_of(bare(given)))
        return Observation(statement, claim, expected=literal)
    if isinstance(claim, Equality):
        pairs = (claim.left, claim.right), (claim.right, claim.left)
        for actual, other in pairs:
            if (literal := literal_in(other)) and not literal_in(actual):
                return Observation(statement, claim, actual, literal)
        for actual, other in pairs:
            if literal := expectations.get(text_of(bare(other))):
                return Observation(statement, claim, actual, literal)
        for actual, other in pairs:  # Such as `strlen(expected)`.
            if any(text_of(inner) in expectations for inner in descendants(other)):
                return Observation(statement, claim, actual)
    return Observation(statement, claim)


def _role_of(variable: str, statements: Sequence[Node]) -> str:
    calls = [call for statement in statements for call in calls_in(statement)]
    uses = (
        f"{callee(call)}#{index}"
        for call in calls
        for index, given in enumerate(arguments(call))
        if re.match(rf"&?{re.escape(variable)}(?:$|\.c_str|\.data)", text_of(given))
    )
    return next(uses, variable)


def _has_size(value: Node) -> bool:
    """Whether it fills a struct, or an array whose length is written out."""
    declaration = value.parent.parent if value.parent else None
    head = text_of(declaration).partition(text_of(value))[0] if declaration else ""
    is_open = re.search(r"\[\s*\]|vector|list|deque|set|map|string|char\s*(?:const)?\s*\*", head)
    return value.type == "initializer_list" and not is_open


def _clears(literal: Node, value: Value) -> bool:
    """As in `int result = 0;` or `char buffer[9] = {0};`, which only make room for an output."""
    declarator = literal.parent
    if declarator is None or declarator.type != "init_declarator" or value not in (0, "", (), (0,)):
        return False
    return value != "" or "[" in text_of(field(declarator, "declarator"))


def _releases(statement: Node) -> bool:
    head = text_of(statement).partition("(")[0]
    return (
        statement.type == "expression_statement"
        and "=" not in head
        and bool(_RELEASING.search(head))
    )


def _outermost_blocks(node: Node) -> Iterator[Node]:
    for child in node.children:
        yield from [child] if child.type == _BLOCK else _outermost_blocks(child)


def _statements_of(block: Node) -> Iterator[Node]:
    """With a section's block, and without its heading. Code under `#if` may not be built."""
    for statement in parts(block):
        is_heading = statement.children and statement.children[-1].is_missing
        if statement.type == "function_definition":  # How `SECTION(name) { }` may be read.
            yield field(statement, "body")
        elif not is_heading and not statement.type.startswith("preproc"):
            yield statement
