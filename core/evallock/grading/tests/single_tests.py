"""The single tests inside a test, as its framework or runner reports them."""

import re
from collections import Counter

from evallock.text.patterns import lazy_pattern

_COLOUR = lazy_pattern(r"\x1b\[[\d;]*m")
_ADDRESS = lazy_pattern(r"\b0x[0-9a-fA-F]{6,}\b|\b\d+-byte object <[^>]*>")
_PASSED = lazy_pattern(
    r"""
      \[\ {7}OK\ \]\ (\S+)                                      # GoogleTest, cmocka
    | ^ok(?:\ \d+)?(?:\ -)?\ (?!.*\#\ *(?i:skip|todo))(.+)      # TAP
    | ^PASS:\ (\S+)                                             # Automake
    | ^PASS\ (\w+):                                             # greatest
    | ^\S+:\d+:(\w+):PASS                                       # Unity
    | Test\ +\#\d+:\ (.+?)\ \.+\ +Passed                        # CTest
    | ^\[ok\]:\ (.+?)(?:\ \(\d+\ ms\))?$                        # Tcl suites
    """,
    re.VERBOSE | re.MULTILINE,
)
# These name only the tests that fail, so the number of the others has to do.
_COUNTED = lazy_pattern(
    r"""
      ^All\ tests\ passed\ \(\d+\ \w+\ in\ (\d+)\ test              # Catch2
    | ^(?:\[doctest\]\ )?test\ cases:\ +\d+\ \|\ +(\d+)\ passed     # Catch2, doctest
    | ^\[\ \ PASSED\ \ \]\ (\d+)\ test                              # GoogleTest, when it is brief
    """,
    re.VERBOSE | re.MULTILINE,
)
_SKIPPED = lazy_pattern(r"\[  SKIPPED \]|\| +[1-9]\d* skipped")
# Stands for all the tests that are only counted.
UNNAMED = ""


def stable_name(name: str) -> str:
    """GoogleTest puts addresses into the names of some parameterised tests."""
    return _ADDRESS.sub("…", name)


def passed_in(output: str) -> dict[str, int]:
    """How often each passed."""
    output = _COLOUR.sub("", output)
    names = Counter(stable_name(x[x.lastindex or 0].strip()) for x in _PASSED.finditer(output))
    if counted := sum(int(found[found.lastindex or 0]) for found in _COUNTED.finditer(output)):
        names[UNNAMED] = counted
    return dict(names)


def skips_some(output: str) -> bool:
    return _SKIPPED.search(output) is not None
