"""Names for the sanitizers' reports, which stay the same while a patch changes other code."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator

from evallock.grading.tests.launcher import Account
from evallock.text import printable
from evallock.verdicts import Reason

_FRAME = re.compile(r"^    at ([^/\n].*?):(\d+) in (.*)", re.MULTILINE)
_LEAK = re.compile(r"^(Direct|Indirect) leak of \d+ byte\(s\) in (\d+).*\n((?: .*\n?)*)", re.M)
_ERROR = re.compile(r"ERROR: AddressSanitizer: ([\w-]+).*\n(?:\S.*\n)*((?: .*\n?)*)")
_REASONS: dict[str, Reason] = {"leak": "leak", "asan": "asan", "ubsan": "ubsan", "tsan": "tsan"}


def findings_in(
    account: Account, is_test: Callable[[str], bool], line_of: Callable[[str, int], tuple[str, str]]
) -> Counter[str]:
    """The report must have named frames. `line_of` gives a file's path in the tree, and a line."""
    found = Counter(map(printable, _named(account, is_test, line_of)))
    # One that cannot be named must not go missing.
    kinds = {name.partition(":")[0] for name in found}
    found.update(x for x in (*_REASONS, "disarmed") if x in account.events and x not in kinds)
    return found


def essence(report: str) -> str:
    """A program that frees nothing reports megabytes, and the end alone would miss some faults."""
    blocks = report.split("\n\n")
    has_direct = any(block.startswith("Direct leak") for block in blocks)
    return "\n\n".join(x for x in blocks if not (has_direct and x.startswith("Indirect leak")))


def reason_for(finding: str) -> Reason:
    return _REASONS.get(finding.partition(":")[0], "crash")


def _named(
    account: Account, is_test: Callable[[str], bool], line_of: Callable[[str, int], tuple[str, str]]
) -> Iterator[str]:
    for kind, file, number in account.undefined:
        path, line = line_of(file, number)
        yield f"ubsan: {kind} in {path}: {' '.join(line.split())}"
    for error, stack in _ERROR.findall(account.report):
        yield f"asan: {error} {_place(stack, lambda path: False)}"
    leaks = _LEAK.findall(account.report)
    # What only a leaked block points to is part of that leak, unless the blocks form a ring.
    for _, count, stack in [leak for leak in leaks if leak[0] == "Direct"] or leaks:
        yield from [f"leak: {_place(stack, is_test)}"] * min(int(count), 100_000)


def _place(stack: str, is_test: Callable[[str], bool]) -> str:
    """No patch moves a line of a test. Elsewhere a function's name has to do."""
    frames = [(posixpath.normpath(path), *rest) for path, *rest in _FRAME.findall(stack)]
    if in_test := next((f"at {path}:{line}" for path, line, _ in frames if is_test(path)), None):
        return in_test
    names = dict.fromkeys(function.partition("(")[0] for _, _, function in frames)
    return f"in {' from '.join(list(names)[:3])}" if names else "in a library"
