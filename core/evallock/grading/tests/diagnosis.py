"""Saying why a build or a test failed."""

import re
import signal
from collections.abc import Collection, Mapping

from evallock.grading.compiler.profiles import VALGRIND_STATUS
from evallock.grading.tests.frameworks import Framework
from evallock.grading.tests.transcripts import (
    MOST_READ,
    clipped,
    locations_in,
    without_scratch_paths,
)
from evallock.host.processes import Budget, Finished, Limit
from evallock.text.patterns import lazy_pattern
from evallock.verdicts import Outcome, Reason

_REPORTED: tuple[Reason, ...] = ("assert", "asan", "ubsan", "tsan", "leak")
_HEADLINES: dict[Reason, str] = {
    "assert": r"^.*?((?:Assertion [`'].*[`']|_LIBCPP_ASSERT '.*'|assertion .*) failed)",
    "asan": r"ERROR: (AddressSanitizer: .*?)(?: on (?:unknown )?(?:address )?0x.*|:? \(?\[?0x.*)?$",
    "ubsan": r"^.*?(runtime error: .*)",
    "tsan": r"(?:WARNING|ERROR): (ThreadSanitizer: .*?)(?: \(pid=\d+\))?$",
    "leak": r"ERROR: (LeakSanitizer: .*)",
    "uninit": r"(?:WARNING: |^==\d+== )(MemorySanitizer: .*|.* uninitialised .*)",
    "memory": r"ERROR: (\w+Sanitizer: (?:requested allocation|.*out.of.memory).*?)(?: \(0x.*)?$",
    "crash": r"(terminate called .*(?:\n +what\(\).*)?|Sanitizer: SEGV|(?<=== )Invalid .*)",
}
_LIMIT_REASONS: dict[Limit, Reason] = {
    "time": "timeout",
    "memory": "memory",
    "output": "output",
    "processes": "crash",
}
_ABOUT_CAPACITY = lazy_pattern(
    r"container-overflow|annotate_contiguous|CHECK failed.*asan_poisoning"
)
# What a test's own CHECK macro prints.
_FAILED_CHECK = lazy_pattern(r"^.*(?:\bFAIL|\b(?i:failed|failure)\b|\.[ch]\w*:\d+).*", re.MULTILINE)
_COMPILER_ERROR = lazy_pattern(
    r"^.*?(?:\b(?:fatal )?error: (?!ld returned|linker command)|Error: "
    r"|(?=undefined reference to|multiple definition of|cannot find ))(?P<what>.+)",
    re.MULTILINE,
)


def is_about_capacity(report: str) -> bool:
    """Whether ASan stopped at what it takes for a vector's spare capacity."""
    return _ABOUT_CAPACITY.search(report) is not None


def run_failure(
    finished: Finished,
    events: Mapping[str, int],
    framework: Framework | None,
    budget: Budget,
    paths: Collection[str],
) -> Outcome:
    """`events` are the witness's, and the output must be `readable`."""
    reason, message, report = _cause(finished, events, framework, budget)
    tests = framework.failed_tests(finished.stdout) if framework else ()
    if tests:
        message = f"{tests[0]}: {message}"
    return Outcome(
        "fail", reason, message[:500], clipped(report), locations_in(report, paths), tests
    )


def build_failure(finished: Finished, paths: Collection[str]) -> Outcome:
    output = without_scratch_paths(finished.stderr[:MOST_READ])
    if finished.exceeded:
        message = f"the build went over its {finished.exceeded} limit"
        return Outcome("fail", "build", message, clipped(output))
    error = _COMPILER_ERROR.search(output)
    if error is None:
        return Outcome("fail", "build", f"the build {_ending(finished.status)}", clipped(output))
    # The error's own place comes first, then its notes, then the places that led to it.
    following = _COMPILER_ERROR.search(output, error.end())
    context = (
        output[error.start() : following.start() if following else None] + output[: error.start()]
    )
    context = re.sub(r"(?m)^.*warning: .*$", "", context)
    return Outcome(
        "fail", "build", error["what"][:500], clipped(output), locations_in(context, paths)
    )


def _cause(
    finished: Finished, events: Mapping[str, int], framework: Framework | None, budget: Budget
) -> tuple[Reason, str, str]:
    """The reason, a line that sums it up, and the part of the output that shows it."""
    reported = next((reason for event in events for reason in _REPORTED if reason == event), None)
    if finished.exceeded and reported is None:
        return _LIMIT_REASONS[finished.exceeded], _over(finished.exceeded, budget), ""
    failure = framework.first_failure(finished.stdout) if framework else None
    if failure and events.get("returned") and reported in (None, "leak"):
        return "assert", " ".join(failure["what"].split()), finished.stdout[failure.start() :]
    for reason in _suspected(finished.status, events, reported):
        # The last match, since the code under test may print such words itself.
        if reports := list(re.finditer(_HEADLINES[reason], finished.stderr, re.MULTILINE)):
            start = finished.stderr.rfind("\n", 0, reports[-1].start()) + 1
            return reason, " ".join(reports[-1][1].split()), finished.stderr[start:]
    reason, message = (
        (reported, f"{reported} failure") if reported else _unexplained(finished, events)
    )
    return (
        reason,
        message,
        "".join(dict.fromkeys([finished.stdout[-2000:], finished.stderr[-2000:]])),
    )


def _suspected(status: int, events: Mapping[str, int], reported: Reason | None) -> list[Reason]:
    if reported:
        return ["memory", "asan"] if reported == "asan" else [reported]
    if "returned" in events and status != VALGRIND_STATUS and status < 128:
        return []
    return (
        ["uninit", "memory", "crash", "assert"] if status == VALGRIND_STATUS or status > 128 else []
    )


def _unexplained(finished: Finished, events: Mapping[str, int]) -> tuple[Reason, str]:
    status = finished.status
    check = _FAILED_CHECK.search(f"{finished.stderr[-2000:]}\n{finished.stdout[-2000:]}")
    if events.get("returned"):
        said = f": {check[0].strip()}" if check else ""
        ending = "the test's main returned" if "started" in events else "the test exited with"
        return "assert", f"{ending} {events['returned']}{said}"
    if check and "returned" not in events and (0 < status < 128 or status == 128 + signal.SIGABRT):
        return "assert", check[0].strip()
    if status == 128 + signal.SIGXFSZ:
        return "output", "wrote a file larger than the output limit"
    if status > 128:
        return "crash", f"the test {_ending(status)}"
    if "disarmed" in events:
        return "crash", "the sanitizers were no longer working when the test ended"
    if "finished" in events and status == 0:
        return "early-exit", "the framework ran no test"
    stage = "the leak check" if "returned" in events else "the end of the test's main"
    return "early-exit", f"the program {_ending(status)} before {stage}"


def _over(limit: Limit, budget: Budget) -> str:
    return {
        "time": f"still running after {budget.seconds:g} s",
        "memory": f"used more than {budget.memory_bytes >> 20} MB",
        "output": f"printed or wrote more than {budget.output_bytes >> 20} MB",
        "processes": "started more processes and threads than the limit allows",
    }[limit]


def _ending(status: int) -> str:
    if 128 < status < 128 + signal.NSIG:
        return f"was ended by signal {status - 128} ({signal.strsignal(status - 128)})"
    return f"exited with status {status}"
