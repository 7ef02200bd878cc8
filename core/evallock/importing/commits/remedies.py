"""One line on what a failed build lacks, going by its tool's words."""

import re

from evallock.project.schema import Case

_PROGRAM = "The program {} is missing. Install it (Debian: {package})."
_LIBRARY = "{} is missing. Install its development package, or switch its use off with {option}."
_LACKS = {
    r"this case needs `([\w-]+)`|Program '?([\w.+-]+)'? not found": _PROGRAM,
    r"sh: (?:\d+: )?([^/\s]\S*/[\w.+-]+): not found$": (
        "{} is not there. A command starts at the top of the repository."
    ),
    r"([\w.+-]+): (?:command )?not found$|Can't exec \"(\w+)\"": _PROGRAM,
    r"^g?make\S*: ([\w.+-]+): No such file": _PROGRAM,
    r"(?:macro|used but '?)\W*((?:AC_PROG_)?LIBTOOL|LT_INIT|PKG_\w+|AX_\w+)": _PROGRAM,
    r"Could NOT find (\w+)|provided by\s+\"([\w-]+)\"": _LIBRARY,
    r"[Dd]ependency \"([\w.+-]+)\" not found": _LIBRARY,
    r"(?:No package|Package) '([\w.+-]+)'.* found|cannot find -l([\w+-]+)": _LIBRARY,
    r"error: '?([\w/.+-]+\.h\w*)'?:? (?:No such file|file not found)": _LIBRARY,
    r"No module named '(\w+)'": "The system's python3 lacks the module {}. Install it.",
    r"CMake ([\d.]+)\S* or higher is required": "It needs CMake {} or later. Put one on PATH.",
    r"does not (link) .* with the compiler": (
        "The build calls a compiler by its full path. Have it use `cc` and `c++`, with {option}."
    ),
    r"SIGSTKSZ|altStackMem": (
        "Its copy of Catch2 or doctest is too old for this C library. Define "
        "CATCH_CONFIG_NO_POSIX_SIGNALS or DOCTEST_CONFIG_NO_POSIX_SIGNALS, with {option}."
    ),
    r"(no network)": "The build downloads something. Install that, or name a copy with {option}.",
}
_PACKAGES = {
    **dict.fromkeys(("autoreconf", "autoheader"), "autoconf"),
    **dict.fromkeys(("libtoolize", "LIBTOOL", "AC_PROG_LIBTOOL", "LT_INIT"), "libtool"),
    "aclocal": "automake",
    "ninja": "ninja-build",
    "yacc": "bison",
    "tclsh": "tcl",
    "PKG": "pkg-config",
    "AX": "autoconf-archive",
    "python": "python-is-python3",
}


def remedy_for(words: str, case: Case) -> str:
    usual = f"If a part that the tests do not need fails, switch it off with {_option(case)}."
    return lack_in(words, case) or usual


def lack_in(words: str, case: Case) -> str | None:
    for sign, remedy in _LACKS.items():
        if found := re.search(sign, words, re.MULTILINE):
            name = found[found.lastindex or 0]
            package = _PACKAGES.get(name) or _PACKAGES.get(name.partition("_")[0], name)
            return remedy.format(name, package=package, option=_option(case))
    return None


def _option(case: Case) -> str:
    if case.build_commands:
        return "--build-command"
    return "--meson-option" if case.meson else "--cmake-option"
