"""GoogleTest, Catch2 and doctest: how to link each, and how to read what it prints."""

import re
from collections.abc import Iterable, Sequence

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
    # Patterns in standard output.
    failed_test: str
    running_test: str | None
    failure: str
    package: str

    def failed_tests(self, output: str) -> tuple[str, ...]:
        names = re.findall(self.failed_test, output, re.MULTILINE)
        if self.running_test:
            names += re.findall(self.running_test, output)
        return tuple(dict.fromkeys(name.strip() for name in names))

    def choosing(self, given: Sequence[str], single: str | None, skipped: list[str]) -> list[str]:
        """The arguments that choose its tests, and keep their order the same in every run."""
        if self.namespace == "testing":
            own = [x.partition("=")[2] for x in given if x.startswith("--gtest_filter=")]
            wanted, _, unwanted = (single or (own[-1] if own else "*")).partition("-")
            unwanted = ":".join(filter(None, [unwanted, *skipped]))
            return [f"--gtest_filter={wanted}-{unwanted}"] if single or skipped else []
        if self.namespace == "doctest":
            choices = (("-tc", [single] if single else []), ("-tce", skipped))
            escaped = ((key, [x.replace(",", r"\,") for x in names]) for key, names in choices)
            return [f"{key}={','.join(names)}" for key, names in escaped if names]
        names = [re.sub(r'[\\,\[\]"]', r"\\\g<0>", x) for x in ([single] if single else skipped)]
        choice = ["".join(f'{"" if single else "~"}"{name}"' for name in names)] if names else []
        is_ordered = any(word.startswith(("--order", "--rng-seed")) for word in given)
        return [*choice, *(() if is_ordered else self.arguments)]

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


def framework_among(paths: Iterable[str]) -> Framework | None:
    """By the headers that a compiler read."""
    listed = "\n".join(path for path in paths if re.search("gtest|gmock|catch|doctest", path))
    return next((x for x in _FRAMEWORKS if re.search(rf"(?m)(?:^|/){x.header}$", listed)), None)


def package_with(header: str) -> str | None:
    return next((f.package for f in _FRAMEWORKS if re.fullmatch(f.header, header)), None)
