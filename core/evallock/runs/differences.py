"""How the inputs of two runs differ, in words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct, structs

from evallock.project.schema import Model
from evallock.runs.records import CaseInputs, Inputs
from evallock.runs.wording import aligned
from evallock.text import some_of


class Differences(NamedTuple):
    prompt: list[str]
    model: list[str]
    box: list[str]
    cases: list[str]

    @property
    def everything(self) -> list[str]:
        return [*self.prompt, *self.model, *self.box, *self.cases]


def differences(a: Inputs, b: Inputs) -> Differences:
    shared = [case for case in b.cases if case in a.cases]
    old, new = aligned(a.wording, b.wording)
    resourced = [case for case in shared if not same_sources(a.cases[case], b.cases[case])]
    retested = [case for case in shared if not same_tests(a.cases[case], b.cases[case])]
    return Differences(
        prompt=[
            *_listed("the text of", _changed_keys(old.texts, new.texts)),
            *_listed("the decode parameter", _changed_keys(old.decode, new.decode)),
        ],
        model=[
            *_changed_fields(*_comparable(a.model, b.model), prefix="model."),
            *([f"the endpoint ({a.endpoint} to {b.endpoint})"] if a.endpoint != b.endpoint else []),
        ],
        box=[*_changed_fields(a.box, b.box), *_listed("the tests of", retested)],
        cases=[
            *_listed("the sources of", resourced),
            *_listed("the presence of", sorted(a.cases.keys() ^ b.cases.keys())),
        ],
    )


def same_sources(a: CaseInputs, b: CaseInputs) -> bool:
    """Whether a reply that was written for the one is a reply for the other."""
    a_start, b_start = (
        (side.sources, side.case.show, side.case.repository and side.case.repository.commit)
        for side in (a, b)
    )
    return a_start == b_start


def same_tests(a: CaseInputs, b: CaseInputs) -> bool:
    """Whether one reply is built and tested in the same way under both."""
    a_case, b_case = (
        structs.replace(
            side.case, prompt="", hint="", canaries=(), allow_overlap=(), show=None, repository=None
        )
        for side in (a, b)
    )
    return a.tests == b.tests and a_case == b_case


def _comparable(a: Model, b: Model) -> tuple[Model, Model]:
    """The name of another agent says it all, and its command would fill a screen."""
    if a.agent != b.agent:
        a = structs.replace(a, command=b.command, env=b.env)
    return a.without_prices(), b.without_prices()


def _listed(what: str, names: Sequence[str]) -> list[str]:
    return [f"{what} {some_of(names)}"] if names else []


def _changed_keys(a: Mapping[str, object], b: Mapping[str, object]) -> list[str]:
    return [key for key in sorted({*a, *b}) if a.get(key) != b.get(key)]


def _changed_fields(a: Struct, b: Struct, prefix: str = "") -> Iterator[str]:
    for name in a.__struct_fields__:
        old, new = getattr(a, name), getattr(b, name)
        if isinstance(old, Struct) and isinstance(new, Struct):
            yield from _changed_fields(old, new, f"{name}.")
        elif old != new:
            before, after = (msgspec.json.encode(value).decode() for value in (old, new))
            yield f"{prefix}{name} ({before} to {after})"
