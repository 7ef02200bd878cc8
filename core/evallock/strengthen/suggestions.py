"""Inputs that a model suggests. It is shown what any model is shown, and nothing of the oracle."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from threading import Event

from msgspec import structs

from evallock.errors import UsageError
from evallock.experiments.sampling.requests import Requests, required_model, using_model
from evallock.models import open_provider
from evallock.models.client import Client, Traffic
from evallock.models.exchange import Message
from evallock.project import Case, Project
from evallock.strengthen.inputs.variants import Variant
from evallock.strengthen.reading.scenarios import Scenario, TestFile
from evallock.text import encode

_SYSTEM = "You write tests for C and C++ code."
_REQUEST = """Another programmer was given the task below.

<task>
{task}
</task>

Do not solve it. Write about 20 assertions that a subtly wrong solution would fail, with inputs that
the task clearly covers. Give every input as a literal, as in `assert(f(1, "a") == 2);`. Put them in
one block of code."""
_CODE = re.compile(r"```[^\n]*\n(.*?)(?:```|\Z)", re.DOTALL)


class Adviser:
    """`name` is that of a `[models]` table, or the name of `[model]`."""

    def __init__(self, project: Project, name: str) -> None:
        own = project.settings.model
        is_own = own is not None and own.name == name and name not in project.settings.models
        self._project = project if is_own else using_model(project, name)
        self._model = required_model(self._project)
        if self._model.provider == "agent":
            raise UsageError(f"`{name}` is an agent. Name a model that answers in text.")
        self._requests = Requests(self._project)

    def variants(self, case: Case, seeds: Sequence[Scenario], stop: Event) -> list[Variant]:
        """Only its inputs are used. Its code never runs, and the reference gives the results."""
        request, traffic = self._requests.for_case(case), Traffic()
        question = Message("user", _REQUEST.format(task=request.messages[0].content))
        request = structs.replace(request, system=_SYSTEM, messages=(question,))
        root = self._project.root
        with closing(
            Client(lambda: open_provider(self._model, root, traffic.timeout), traffic)
        ) as client:
            reply = client.ask(request, stop).reply
        found = (_fitted(theirs, seeds) for theirs in _scenarios_in(reply))
        return list(dict.fromkeys(variant for variant in found if variant))


def _scenarios_in(reply: str) -> Iterator[Scenario]:
    for code in _CODE.findall(reply) or [reply]:
        whole = TestFile("", encode(code)).scenarios()
        yield from whole or TestFile("", encode(f"void test() {{\n{code}\n}}")).scenarios()


def _fitted(theirs: Scenario, seeds: Sequence[Scenario]) -> Variant | None:
    """Their inputs, in the scenario of ours that has a place for the most of them."""
    seed = max(seeds, key=lambda x: (len({*x.roles} & {*theirs.roles}), -len(x.roles)))
    if {*seed.roles}.isdisjoint(theirs.roles):
        return None
    given = {role: [x.value for x in theirs.inputs if x.role == role] for role in seed.roles}
    values = (given[x.role].pop(0) if given[x.role] else x.value for x in seed.inputs)
    return Variant(seed, tuple(values))
