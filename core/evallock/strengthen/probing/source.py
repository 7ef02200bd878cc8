"""A copy of a test file that tries candidates, and prints what its assertions would look at."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from tree_sitter import Node

from evallock.strengthen.inputs.variants import Variant
from evallock.strengthen.probing.branches import MOST_BRANCHES
from evallock.strengthen.reading.claims import Equality, InnerClaim, Truth, condition_of
from evallock.strengthen.reading.flow import assigned
from evallock.strengthen.reading.nodes import (
    Splice,
    descendants,
    is_within,
    parts,
    spliced,
    text_of,
)
from evallock.strengthen.reading.scenarios import Observation, Scenario, TestFile
from evallock.text import encode

_TYPE_STATEMENTS = (
    *("struct_specifier", "class_specifier", "enum_specifier"),
    *("type_definition", "alias_declaration", "using_declaration"),
)


class Patience(NamedTuple):
    """A candidate's processor time, and how many may run out of it before the rest are skipped."""

    microseconds: int
    timeouts: int


# A new check must be quick with the reference, so that a slower right fix still passes in time.
WITH_REFERENCE, WITH_OTHERS = Patience(60_000, 40), Patience(900_000, 4)


def probe_sources(
    variants: Sequence[Variant], patience: Patience, *, early: bool = False
) -> dict[str, bytes]:
    """Each variant is known by its position. It runs where its check would stand, or if `early`
    before the test's own statements, which the unpatched code may not survive.
    """
    by_file: defaultdict[TestFile, dict[int, Variant]] = defaultdict(dict)
    for number, variant in enumerate(variants):
        by_file[variant.scenario.file][number] = variant
    return {
        file.path: encode(_probe_source(file, numbered, patience, early))
        for file, numbered in by_file.items()
    }


def end_of(scenario: Scenario) -> int:
    """Where new statements go: after the block's last one, unless that leaves it."""
    steps = [x for x in parts(scenario.block) if not x.type.startswith("preproc")]
    leaving = ("return_statement", "labeled_statement")
    for index, step in enumerate(steps):
        word = re.split(r"\W", text_of(step), maxsplit=1)[0]
        is_an_end = word in ("exit", "PASS", "TEST_PASS") or scenario.file.definitions.returns(word)
        if index and (step.type in leaving or is_an_end):
            steps = steps[:index]
            break
    after = steps[-1].next_sibling
    has_remark = (
        after and after.type == "comment" and after.start_point[0] == steps[-1].end_point[0]
    )
    return (after if after and has_remark else steps[-1]).end_byte


def input_splices(variant: Variant) -> list[Splice]:
    scenario, values = variant
    changed = (x for x in zip(scenario.inputs, values, strict=True) if x[0].value != x[1])
    new = [(x.literal.start_byte, x.literal.end_byte, x.spelling.spell(to)) for x, to in changed]
    return [*scenario.cuts, *new]


def _probe_source(
    file: TestFile, variants: Mapping[int, Variant], patience: Patience, early: bool
) -> str:
    blocks: defaultdict[int, list[str]] = defaultdict(list)
    helpers: dict[Node, Splice] = {}
    for number, variant in variants.items():
        scenario = variant.scenario
        place = scenario.body.start_byte + 1 if early else end_of(scenario)
        types = "".join(_local_declarations(scenario)) if early else ""
        run = "EVALLOCK_CALL" if len(scenario.statements) == 1 else "EVALLOCK_RUN"
        blocks[place].append(
            f"\nif (evallock_begin({number})) {{ {run}({{ {types}{_probed(variant)} }}) "
            "evallock_end(0); }"
        )
        for statement, observations in _by_statement(scenario).items():
            if not any(is_within(statement, own) for own in scenario.statements):
                seen = _observing(file, observations, [])
                either = (
                    f"{{ if (evallock_candidate >= 0) {seen} else {{ {text_of(statement)} }} }}"
                )
                helpers.setdefault(statement, (statement.start_byte, statement.end_byte, either))
    splices = [(at, at, "".join(texts) + "\n") for at, texts in blocks.items()]
    splices += helpers.values()
    first = min(start for start, _, _ in splices)
    # The heading of a TEST_CASE is read as a statement of its own, which must stay with its block.
    top = next(node for node in file.root.children if node.end_byte > first)
    if top.type == "compound_statement":
        top = top.prev_named_sibling or top
    settings = {
        "MICROSECONDS": patience.microseconds,
        "MOST_TIMEOUTS": patience.timeouts,
        "BRANCHES": MOST_BRANCHES,
    }
    prelude = "".join(f"\n#define EVALLOCK_{name} {value}" for name, value in settings.items())
    splices.append((top.start_byte, top.start_byte, f"{prelude}\n{_prelude()}"))
    return spliced(file.content, 0, len(file.content), splices)


def _local_declarations(scenario: Scenario) -> Iterator[str]:
    """The types, and the variables that a macro uses, which the start of the test lacks."""
    inner = [x.claim for x in scenario.observations if isinstance(x.claim, InnerClaim)]
    used = {word for x in inner for word in re.findall(r"\w+", f"{x.before} {x.test} {x.after}")}
    blocks = [x for x in descendants(scenario.body) if is_within(scenario.block, x)]
    for statement in (x for block in blocks for x in parts(block)):
        is_used = statement.type == "declaration" and not used.isdisjoint(assigned(statement))
        is_lacking = is_used and statement not in scenario.statements
        is_earlier = statement.start_byte < scenario.anchor[1]
        if is_earlier and (is_lacking or statement.type in _TYPE_STATEMENTS):
            yield f"{text_of(statement)}; "


def _probed(variant: Variant) -> str:
    scenario, inputs = variant.scenario, input_splices(variant)
    claims = [
        (statement.start_byte, statement.end_byte, _observing(scenario.file, observations, inputs))
        for statement, observations in _by_statement(scenario).items()
    ]
    content, splices = scenario.file.content, [*claims, *inputs]
    return " ".join(
        spliced(content, x.start_byte, x.end_byte, splices) for x in scenario.statements
    )


def _by_statement(scenario: Scenario) -> dict[Node, list[Observation]]:
    grouped: defaultdict[Node, list[Observation]] = defaultdict(list)
    for observation in scenario.observations:
        grouped[observation.statement].append(observation)
    return grouped


def _observing(
    file: TestFile, observations: Sequence[Observation], inputs: Sequence[Splice]
) -> str:
    def code(node: Node) -> str:
        return spliced(file.content, node.start_byte, node.end_byte, inputs)

    steps = []
    for each in observations:
        claim = each.claim
        if isinstance(claim, InnerClaim):
            seen = f"EVALLOCK_VALUE({each.id}, {claim.subject});"
            seen = seen if each.expected else f"EVALLOCK_HOLDS({claim.test});"
            steps.append(claim.code(f"{claim.before} {seen} {claim.after}", code))
        elif each.actual is not None and isinstance(claim, Equality) and claim.length:
            steps.append(f"EVALLOCK_BYTES({each.id}, {code(each.actual)}, {code(claim.length)});")
        elif each.actual is not None:
            steps.append(f"EVALLOCK_VALUE({each.id}, {code(each.actual)});")
        elif isinstance(claim, Truth) and claim.opposite and not each.is_indirect:
            steps.append(f"EVALLOCK_TRUTH({each.id}, {condition_of(claim, code)})")
        else:
            steps.append(f"EVALLOCK_HOLDS({condition_of(claim, code)});")
    return f"{{ {' '.join(steps)} }}"


@cache
def _prelude() -> str:
    return (files("evallock.strengthen.probing") / "native/probe.h").read_text()
