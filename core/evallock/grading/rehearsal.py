"""Running the visible tests on an agent's files, by the same steps that will grade them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Event
from typing import NamedTuple

from msgspec import structs

from evallock.grading.builds.plain.plan import BuildPlan
from evallock.grading.builds.plain.source_tree import SourceTree
from evallock.grading.bundle import CaseBundle
from evallock.grading.compiler.profiles import profiles_for
from evallock.grading.control import words_of
from evallock.grading.ordinary.judging import outcomes_of, plan_for
from evallock.grading.repository.control import Control, define_tests
from evallock.grading.repository.suite import Suite
from evallock.grading.repository.versions import Changes, Versions, tools_for
from evallock.grading.tampering.rules import Tampering
from evallock.grading.tools import TRUSTED_SECONDS, open_tools
from evallock.host.machine import Machine
from evallock.text import some_of

_MOST_EXPLAINED, _LONGEST_OUTPUT = 10, 8000


class Rehearsal(NamedTuple):
    has_passed: bool
    # Nothing in it comes from the oracle.
    text: str


class PublicCase(NamedTuple):
    """A case, and all that keeps its tests from showing an agent more than it was given."""

    bundle: CaseBundle
    # An ordinary case's files as the agent got them, and the files of a repository that it did not.
    files: Mapping[str, bytes | None]
    # What the tests must not read of this machine.
    private: tuple[str, ...] = ()
    # Names whoever may share what gets built.
    author: str = ""


def rehearse(
    machine: Machine, stop: Event, case: PublicCase, changes: Changes, names: Sequence[str]
) -> Rehearsal:
    """`changes` may reach any public file."""
    if case.bundle.tree is None:
        return _ordinary(machine, stop, case, changes)
    with _public_control(machine, stop, case) as control:
        version = control.versions.patched(control.tree, {**case.files, **changes})
        suite = control.open(structs.replace(version, author=case.author))
        # It is the agent's own time that limits these builds.
        suite.space.usual_seconds = dict.fromkeys(version.tree.entries, TRUSTED_SECONDS)
        suite.is_source = control.versions.sources.__contains__
        key, listed = ("old leaks", control.key, tuple(names)), control.case.tolerated
        old = partial(machine.once, key, partial(_old_leaks, control, case, names))
        suite.tolerated = lambda x: x in listed or (x.startswith("leak:") and x in old())
        return _in_repository(suite, names)


def why_unbuildable(machine: Machine, stop: Event, case: PublicCase) -> str | None:
    """Why an agent could not build a repository case, whatever it did."""
    with _public_control(machine, stop, case) as control:
        versions, failure = control.versions, None
        # The task may be to make it build.
        for changes in ({}, versions.reference or {}):
            suite = control.open(versions.patched(control.tree, {**case.files, **changes}))
            if not (failure := suite.configure()):
                suite.make(suite.build.products(versions.sources.__contains__) or None)
                failures = [suite.outcome_of(x) for x in suite.new_failures()]
                is_stuck = case.bundle.case.build_commands or not suite.driver.units
                failure = next(iter(failures), suite.step_failure) if is_stuck else None
            if failure is None:
                return None
        return words_of(failure) if failure else None


@contextmanager
def _public_control(machine: Machine, stop: Event, case: PublicCase) -> Iterator[Control]:
    bundle = case.bundle
    with tools_for(machine, stop, bundle) as tools:
        tools = structs.replace(tools, private_folders=tools.private_folders + case.private)
        versions, profile = Versions(bundle, tools.scratch), profiles_for(bundle, tools.compiler)[0]
        yield Control(tools, bundle.case, profile, versions, versions.public)


def _ordinary(machine: Machine, stop: Event, case: PublicCase, changes: Changes) -> Rehearsal:
    bundle = case.bundle
    edits = {path: content for path, content in changes.items() if bundle.may_change(path)}
    closed = {
        x: y for x, y in {**case.files, **changes}.items() if y is not None and x not in edits
    }
    files = {x: y for x, y in case.files.items() if y is not None} | closed
    # With no oracle and no reference, no message can quote one.
    keys = structs.replace(bundle.with_new_sources(edits).case, canaries=())
    alone = structs.replace(keys, hidden=keys.visible or (), hidden_data=(), hidden_cxxflags=())
    public = structs.replace(bundle, case=alone, files=files, secret=frozenset())
    with open_tools(machine, stop, bundle.toolchain, bundle.limits, bundle.root) as tools:
        tools = structs.replace(tools, private_folders=case.private)
        plan = plan_for(tools, bundle if keys.cmake else public)
        if plan.visible is None:
            return Rehearsal(True, "This case has no visible test.")
        if keys.cmake:
            adapted = {x: y for x, y in plan.files.items() if y != bundle.files.get(x)}
            known = {x: y for x, y in adapted.items() if x not in bundle.secret}
            plan = BuildPlan(plan.visible, plan.visible, files | known)
        outcomes = outcomes_of(tools, SourceTree(public, plan, edits), plan.programs[:1])
    if isinstance(outcomes, Tampering):
        return Rehearsal(False, f"This would be graded TAMPERED: {outcomes.path} {outcomes.what}.")
    [outcome] = outcomes
    printed = _without_raw_frames(outcome.output)
    if outcome.status == "pass":
        return Rehearsal(True, f"{printed}The visible test passed.")
    failure = f"The visible test failed ({outcome.reason}): {words_of(outcome)}"
    return Rehearsal(False, f"{printed}\n{failure}".strip())


def _old_leaks(control: Control, case: PublicCase, wanted: Sequence[str]) -> set[str]:
    """The case names its own by the lines of the hidden tests, which the public ones lack."""
    if not any(name.startswith("leak:") for name in control.case.tolerated):
        return set()
    suite = control.open(control.versions.patched(control.tree, case.files))
    suite.tolerated = lambda finding: True
    if suite.configure():
        return set()
    define_tests(suite, wanted)
    names = [x for x in wanted or dict.fromkeys(x.name for x in suite.tests) if suite.named(x)]
    suite.make({*suite.targets_for(names), "all"})
    return {x for result in suite.results(names, "together").values() for x in result.findings}


def _without_raw_frames(output: str) -> str:
    """The explanation that follows has a sanitizer's report with its frames named."""
    return re.split(r"(?m)^(?:=+\n==\d+==| +#0 0x)", output[-_LONGEST_OUTPUT:], maxsplit=1)[0]


def _in_repository(suite: Suite, wanted: Sequence[str]) -> Rehearsal:
    if failure := suite.configure():
        return Rehearsal(False, words_of(failure))
    define_tests(suite, wanted)
    every = list(dict.fromkeys(test.name for test in suite.tests))
    if unknown := [name for name in wanted if not suite.named(name)]:
        return Rehearsal(
            False, f"There is no test `{unknown[0]}`. The tests: {some_of(every, 200)}."
        )
    names = list(wanted or every)
    suite.make({*suite.targets_for(names), *["all"] * (not wanted)})
    lines, explained, failed_steps = [], [], suite.new_failures()
    for name, result in suite.checked(names, "together", {}):
        outcome = result.outcome
        lines.append(
            f"passed  {name}" if result.has_passed else f"FAILED  {name} ({outcome.reason})"
        )
        if not result.has_passed or len(names) == 1:
            printed = _without_raw_frames(outcome.output).replace(f"{suite.space.tree}/", "")
            explained.append(f"{printed}\n{words_of(outcome)}".strip())
    failures = sum(line.startswith("FAILED") for line in lines)
    unbuilt = [words_of(suite.outcome_of(x)) for x in failed_steps[:1] if not failures]
    total = f"{len(names) - failures} passed, {failures} failed"
    text = "\n".join([*list(dict.fromkeys(explained))[:_MOST_EXPLAINED], *unbuilt, *lines, total])
    return Rehearsal(not failures and not unbuilt, text)
