"""GoogleTest, Catch2 and doctest: how to link each, and how to read what it prints."""

import re
from collections.abc import Iterable

from msgspec import Struct

from evallock.cpp.lexer import Include, includes


class Framework(Struct, frozen=True):
    name: str
    header: str
    namespace: str
    # The macro that makes a header-only framework emit its implementation and a main.
    main_macro: str | None
    libraries: tuple[str, ...]
    arguments: tuple[str, ...]
    # Patterns in standard output. The last match of `passed` counts the tests that passed.
    passed: str
    failed_test: str
    running_test: str | None
    failure: str
    package: str

    def tests_passed(self, output: str) -> int:
        counts = re.findall(self.passed, output, re.MULTILINE)
        return int(counts[-1]) if counts else 0

    def failed_tests(self, output: str) -> tuple[str, ...]:
        names = re.findall(self.failed_test, output, re.MULTILINE)
        if self.running_test:
            names += re.findall(self.running_test, output)
        return tuple(dict.fromkeys(name.strip() for name in names))

    def first_failure(self, output: str) -> re.Match[str] | None:
        """A match with the groups `path`, `line` and `what`."""
        return re.search(self.failure, output, re.MULTILINE)


def _google_test(name: str, header: str, *libraries: str) -> Framework:
    return Framework(
        name=name,
        header=header,
        namespace="testing",
        main_macro=None,
        libraries=libraries,
        arguments=("--gtest_filter=*", "--gtest_color=no"),
        passed=r"^\[  PASSED  \] (\d+) test",
        failed_test=r"\[  FAILED  \] ([\w/]+\.[\w/]+)",
        running_test=r"\[ RUN      \] (\S+)\n(?![\s\S]*\[ +(?:OK|FAILED|SKIPPED) +\])",
        failure=r"^(?P<path>.+?)(?::(?P<line>\d+))?: Failure\n(?P<what>(?:[^\[\n].*\n)*)",
        package="libgtest-dev" if name == "GoogleTest" else "libgmock-dev",
    )


def _catch(header: str, main_macro: str | None, *libraries: str) -> Framework:
    # Version 3 shuffles the tests, and seeds its generators anew in each run.
    repeatable = () if main_macro else ("--order", "decl", "--rng-seed", "1")
    return Framework(
        name="Catch2",
        header=header,
        namespace="Catch",
        main_macro=main_macro,
        libraries=libraries,
        arguments=repeatable,
        passed=r"^(?:All tests passed \(\d+ \w+ in|test cases: +\d+ \|) +(\d+) (?:test|pass)",
        failed_test=r"^-{20,}\n(.+)\n(?:.*\n)*?-{20,}\n.*:\d+\n\.{20,}",
        running_test=None,
        failure=r"^(?P<path>.+):(?P<line>\d+): FAILED:\n(?P<what>(?:.+\n)*)",
        package="catch2",
    )


_FRAMEWORKS = (
    _google_test("GoogleMock", r"gmock/gmock\.h", "gmock_main", "gmock", "gtest"),
    _google_test("GoogleTest", r"gtest/gtest\.h", "gtest_main", "gtest"),
    _catch(r"(?:.*/)?catch\.hpp", "CATCH_CONFIG_MAIN"),
    _catch(r"catch2/(?:\w+/)*catch_\w+\.hpp", None, "Catch2Main", "Catch2"),
    Framework(
        name="doctest",
        header=r"(?:.*/)?doctest\.h",
        namespace="doctest",
        main_macro="DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN",
        libraries=(),
        arguments=(),
        passed=r"^\[doctest\] test cases: +\d+ \| +(\d+) passed",
        failed_test=r"^TEST CASE: +(.+)",
        running_test=None,
        failure=r"^(?P<path>.+):(?P<line>\d+): (?:FATAL )?ERROR: (?P<what>(?:.+\n)*)",
        package="doctest-dev",
    ),
)


class Use(Struct, frozen=True):
    """A framework, and the line by which a test first asks for it."""

    framework: Framework
    include: Include
    includer: str


def find_framework(files: Iterable[tuple[str, bytes]]) -> Use | None:
    found = [(path, include) for path, content in files for include in includes(content)]
    uses = (
        Use(framework, include, path)
        for framework in _FRAMEWORKS
        for path, include in found
        if re.fullmatch(framework.header, include.name)
    )
    return next(uses, None)


def package_with(header: str) -> str | None:
    return next((f.package for f in _FRAMEWORKS if re.fullmatch(f.header, header)), None)
