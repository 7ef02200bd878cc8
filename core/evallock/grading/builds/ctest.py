"""Handing CTest the tests that the case's own tree defines, and reading its report.

So no patch can redefine a test, and two tests with one name stay two.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

from msgspec import structs

from evallock.grading.builds.commands import DefinedTest, Pace, TestCall
from evallock.grading.tests.launcher import Execution
from evallock.host.processes import Finished

# The limits are the case's, and the rest only steers CTest's own choice and order.
_LEFT_OUT = re.compile(r"TIMEOUT.*|LABELS|COST|MEASUREMENT|RESOURCE_GROUPS|ATTACHED_FILES.*|_.*")
# How CTest's report spells a control character, such as that of a colour.
_ESCAPED = re.compile(r"\[NON-XML-CHAR-0x([0-9A-F]{1,2})\]")
_SIGNALS = {"SEGFAULT": 11, "ILLEGAL": 4, "NUMERICAL": 8, "Subprocess killed": 9, "Bus error": 7}
_COMPLAINTS = {
    "Required regular expression not found": "its output is not what CTest expects",
    "Error regular expression found": "its output is not what CTest expects",
    "SKIP_": "the test was skipped",
    "Disabled": "it is disabled",
    "Fixture dependency failed": "a test that it needs has failed",
    "Unable to find executable": "its command is not found",
}


class Script:
    """A CTestTestfile. Each call is named by its number, and any other test comes after them."""

    def __init__(
        self,
        tests: list[DefinedTest],
        calls: Sequence[TestCall],
        pace: Pace,
        journal: str,
        variables: Mapping[str, str],
        seconds: float,
    ) -> None:
        called = {call.number for call in calls}
        needed = set(range(max(called))) if pace == "in order" else _helpers(tests, called)
        others = [n for n in sorted(needed - called) if tests[n].runner == "ctest"]
        entries = list(enumerate([*calls, *map(TestCall, others)]))
        self.chosen = [tests[call.number] for _, call in entries]
        names: dict[str, list[str]] = {}
        for name, call in entries:
            names.setdefault(tests[call.number].name, []).append(str(name))
        self.text = ""
        for name, call in sorted(entries, key=lambda entry: entry[1].number):
            test = tests[call.number]
            own = {key: x for key, x in test.properties.items() if not _LEFT_OUT.fullmatch(key)}
            ours = {**variables, "EVALLOCK_JOURNAL": f"{journal}/{name}"}
            own["ENVIRONMENT"] = [*own.get("ENVIRONMENT", []), *map("=".join, ours.items())]
            own["DEPENDS"] = [x for other in own.get("DEPENDS", []) for x in names.get(other, [])]
            own["TIMEOUT"] = 10**7 if pace == "alone" else seconds
            words = " ".join(map(_quoted, (*(test.command or ["not-found"]), *call.arguments)))
            settings = " ".join(f"{key} {_quoted(value)}" for key, value in own.items())
            self.text += (
                f"add_test({name} {words})\nset_tests_properties({name} PROPERTIES {settings})\n"
            )


def options(pace: Pace, jobs: int, output_bytes: int) -> list[str]:
    sizes = (f"--test-output-size-{kind}={output_bytes + 1}" for kind in ("passed", "failed"))
    words = [word for size in sizes for word in size.split("=")]
    # Only with its output passing through can a test be stopped at the limit.
    return [
        "-T",
        "Test",
        "--no-compress-output",
        f"-j{jobs}",
        *words,
        "-V" if pace == "alone" else "-Q",
    ]


def read_report(report: bytes, seconds: float, pace: Pace) -> dict[str, Execution]:
    """`seconds` is the time of the whole run, less any wait for a processor."""
    try:
        tests = ElementTree.fromstring(report).findall("Testing/Test")
    except ElementTree.ParseError:
        return {}
    return {
        x.findtext("Name", ""): _execution(x, seconds if pace == "alone" else None) for x in tests
    }


def with_helpers_targets(tests: list[DefinedTest]) -> list[DefinedTest]:
    def targets(number: int) -> tuple[str, ...]:
        helpers = sorted(_helpers(tests, {number}))
        return tuple(dict.fromkeys(x for n in helpers for x in tests[n].targets or ()))

    return [structs.replace(test, targets=targets(n)) for n, test in enumerate(tests)]


def _helpers(tests: list[DefinedTest], called: set[int]) -> set[int]:
    """These, the tests that they come after, and those of their fixtures."""
    found = list(called)
    for number in found:
        own = tests[number].properties
        fixtures = {*own.get("FIXTURES_REQUIRED", []), *own.get("FIXTURES_CLEANUP", [])}
        if fixtures or "DEPENDS" in own:
            found += [n for n in _needed(tests, fixtures, own.get("DEPENDS", [])) if n not in found]
    return set(found)


def _needed(tests: list[DefinedTest], fixtures: set[str], names: list[str]) -> Iterator[int]:
    for number, test in enumerate(tests):
        serves = (
            x for role in ("SETUP", "CLEANUP") for x in test.properties.get(f"FIXTURES_{role}", [])
        )
        if test.name in names or not fixtures.isdisjoint(serves):
            yield number


def _quoted(value: Any) -> str:
    if isinstance(value, list):
        value = ";".join(str(item).replace(";", "\\;") for item in value)
    fence = "=" * (1 + max(map(len, re.findall("=+", str(value))), default=0))
    return f"[{fence}[\n{value}]{fence}]"  # CMake drops a line end right after the bracket.


def _execution(test: ElementTree.Element, seconds: float | None) -> Execution:
    facts = {x.get("name"): x.findtext("Value", "") for x in test.iter("NamedMeasurement")}
    output, ending = (
        test.findtext("Results/Measurement/Value", ""),
        facts.get("Exit Code", "Failed"),
    )
    output = _ESCAPED.sub(lambda code: chr(int(code[1], 16)), output)
    status = int(facts.get("Exit Value") or 0)
    if ending not in ("Failed", "Timeout", "Completed", "Not Run"):
        status = 128 + _SIGNALS.get(ending, 6)
    took = float(facts.get("Execution Time") or 0)
    took = took if seconds is None else min(took, seconds)
    finished = Finished(status, output, output, "time" if ending == "Timeout" else None, took)
    if test.get("Status") == "passed":
        return Execution(finished, [], None)
    said = f"{facts.get('Completion Status')} {facts.get('Fail Reason')}"
    complaint = next((text for sign, text in _COMPLAINTS.items() if sign in said), "")
    if not complaint and not status:
        is_run = test.get("Status") == "failed"
        complaint = (
            "it succeeded, and CTest expects it to fail" if is_run else "CTest did not run it"
        )
    return Execution(finished, [], complaint)
