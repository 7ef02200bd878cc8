"""What a file of a repository is for, as far as its path tells."""

import posixpath
import re
from collections.abc import Collection, Iterable

from evallock.cpp.lexer import is_header, is_unit
from evallock.project.globs import glob_pattern
from evallock.text.patterns import lazy_pattern

_TEST_FOLDER = lazy_pattern(
    r"(?:^|/)(?:(?:[^/]*[_.-]|unit|self|g|google)?test(?:s|ing|suite|data|cases)?(?:[_.-][^/]*)?"
    r"|[^/]*test_?(?:runner|driver)|fuzz(?:ing|ers?)?|catch2?|g(?:oogle)?mock)/",
    re.IGNORECASE,
)
# `xmltest` is a test, and `shortest` is an English word.
_TEST_FILE = lazy_pattern(
    r"(?i:(?:^|[_.-])tests?(?:[_.-]|$))|^[Tt]est(?!ing)|[a-z\d]Tests?$|^catch(?:_amalgamated)?$"
    r"|(?<!la)(?<!con)(?<!fas)(?<!shor)(?<!grea)(?<!pro)(?<!at)(?<!smar)(?<!gh)(?<!hot)tests?$"
)
_BUILD_FILE = lazy_pattern(
    r"(?:^|/)(?:CMakeLists\.txt|meson(?:\.build|_options\.txt|\.options)|configure(?:\.ac|\.in)?"
    r"|(?:GNUm|[Mm])akefile(?:\.(?![ch]$)[\w.-]+)?)$|\.(?:cmake|mk|mak|make|am|m4)$"
)
_PROSE = lazy_pattern(
    r"^(?:docs?|documentation|\.[^/]+)/|(?:^|/)\.[^/]+$|\.(?:md|rst|adoc|html|dox)$"
    r"|(?:^|/)(?:README|CHANGE|NEWS|AUTHORS|CONTRIBUT|LICEN[CS]E|COPYING|THANKS|TODO|HISTORY)"
    r"[^/.]*(?:\.txt)?$",
    re.IGNORECASE,
)


def is_code(path: str) -> bool:
    return is_unit(path) or is_header(path)


def is_build_file(path: str) -> bool:
    return _BUILD_FILE.search(path) is not None


def is_test_file(path: str) -> bool:
    stem = posixpath.basename(path).partition(".")[0]
    return bool(_TEST_FOLDER.search(path) or _TEST_FILE.search(stem))


def is_prose(path: str) -> bool:
    """Documentation, and the settings of tools that take no part in a build."""
    return bool(_PROSE.search(path)) and not is_code(path) and not is_build_file(path)


def is_within(path: str, places: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{place}/") for place in places)


class Sources:
    """The files that a patch may change or create. A glob never covers a test."""

    def __init__(
        self,
        globs: Iterable[str],
        tests: Collection[str] = (),
        fixed: Collection[str] = (),
        foreign: Collection[str] = (),
    ) -> None:
        """`tests` are written by the case's own patches, and `fixed` by its reference fix.

        What lies at or below `foreign` is a dependency's.
        """
        self._globs = [(_fixed_part(glob), glob_pattern([glob])) for glob in globs]
        self._tests, self._fixed, self._foreign = tests, fixed, foreign

    def is_foreign(self, path: str) -> bool:
        return is_within(path, self._foreign)

    def __contains__(self, path: str) -> bool:
        if self.is_foreign(path) or (path in self._tests and not is_build_file(path)):
            return False
        return any(
            pattern.match(path)
            and (path in self._fixed or not is_test_file(path.removeprefix(spelt_out)))
            for spelt_out, pattern in self._globs
        )


def _fixed_part(glob: str) -> str:
    """What the glob spells out was meant, even where it looks like a test's name."""
    fixed, *wild = re.split(r"[*?\[]", posixpath.normpath(glob))
    return fixed[: fixed.rfind("/") + 1] if wild else fixed
