"""A repository that makes a case only with options, and whose fix adds a function."""

from tests.tiny_library import HEADER, TinyLibrary, program, source

OWN_BUILD = '--build-command "cc -Isrc src/calc.c tests/mid_test.c -o t" --test-command mid=./t'


def library_without_a_build(folder):
    thrice = "\nint thrice(int value) {\n    return 3 * value;\n}\n"
    return TinyLibrary(
        folder,
        {},
        {"tests/mid_test.c": program("return mid(10, 20) != 15 || thrice(1) != 3;")},
        source(before=thrice) | {"src/calc.h": f"{HEADER}int thrice(int value);\n"},
    )
