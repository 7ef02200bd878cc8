"""Writes `spans`, a small library with a git history, for the tour, the tutorial and the tests.

Usage: python demo/spans.py FOLDER
"""

import os
import subprocess
import sys
from pathlib import Path

FIRST = {
    "README.md": "# spans\n\nHalf-open ranges of whole numbers.\n",
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.16)
project(spans VERSION 1.0 LANGUAGES C CXX)
option(SPANS_BUILD_TESTS "Build the tests" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

configure_file(src/version.h.in spans/version.h)
add_library(spans src/span.cpp src/parse.c)
target_include_directories(spans PUBLIC include ${PROJECT_BINARY_DIR})

if(SPANS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
""",
    "src/version.h.in": '#define SPANS_VERSION "@PROJECT_VERSION@"\n',
    "include/spans/span.hpp": """\
#pragma once

namespace spans {

// The numbers from `begin` up to, and without, `end`.
struct Span {
    int begin;
    int end;
};

inline int length(Span span) { return span.end - span.begin; }
bool overlap(Span left, Span right);

}  // namespace spans
""",
    "src/span.cpp": """\
#include "spans/span.hpp"

namespace spans {

bool overlap(Span left, Span right) {
    return left.begin <= right.end && right.begin <= left.end;
}

}  // namespace spans
""",
    "include/spans/parse.h": """\
#pragma once

#ifdef __cplusplus
extern "C"
#endif
// Reads text such as "3..8", and returns whether it could.
int spans_parse(const char* text, int* begin, int* end);
""",
    "src/parse.c": """\
#include "spans/parse.h"

#include <stdio.h>

int spans_parse(const char* text, int* begin, int* end) {
    return sscanf(text, "%d..%d", begin, end) == 2;
}
""",
    "tests/CMakeLists.txt": """\
add_executable(span_test span_test.cpp)
target_link_libraries(span_test spans)
add_test(NAME span COMMAND span_test)

add_executable(parse_test parse_test.cpp)
target_link_libraries(parse_test spans)
add_test(NAME parse COMMAND parse_test texts.txt WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/data)
set_tests_properties(parse PROPERTIES ENVIRONMENT WANTED_VERSION=1.0)
""",
    "tests/span_test.cpp": """\
#include <assert.h>

#include "spans/span.hpp"

int main() {
    assert(spans::length({3, 8}) == 5);
    assert(spans::overlap({0, 5}, {4, 9}));
    assert(!spans::overlap({0, 2}, {7, 9}));
}
""",
    "tests/parse_test.cpp": """\
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spans/parse.h"
#include "spans/version.h"

int main(int, char** arguments) {
    assert(strcmp(getenv("WANTED_VERSION"), SPANS_VERSION) == 0);
    FILE* texts = fopen(arguments[1], "r");
    char text[32];
    int is_valid = 0, begin = 0, end = 0;
    while (fscanf(texts, "%31s %d", text, &is_valid) == 2) {
        assert(spans_parse(text, &begin, &end) == is_valid);
    }
    fclose(texts);
}
""",
    "tests/data/texts.txt": "3..8 1\n3-8 0\n",
}
# Each commit has a tag, a message, and changes. A change is a new file, or (old text, new text).
HISTORY = [
    ("start", "Start the library", FIRST),
    (
        "touching",
        "Spans that only touch, such as 0..5 and 5..9, are wrongly said to overlap",
        {
            "src/span.cpp": (
                "left.begin <= right.end && right.begin <= left.end",
                "left.begin < right.end && right.begin < left.end",
            ),
            "tests/span_test.cpp": (
                "{7, 9}));\n",
                "{7, 9}));\n"
                "    for (int seam = -3; seam < 4; ++seam) {\n"
                "        assert(!spans::overlap({seam - 2, seam}, {seam, seam + 6}));\n"
                "        assert(!spans::overlap({seam, seam + 6}, {seam - 2, seam}));\n"
                "    }\n",
            ),
        },
    ),
    ("readme", "Say how to build", {"README.md": ("numbers.\n", "numbers. CMake builds it.\n")}),
    (
        "tidy",
        "Let the compiler work a length out",
        {
            "include/spans/span.hpp": ("inline int", "constexpr int"),
            "tests/span_test.cpp": (
                "== 5);\n",
                "== 5);\n    assert(spans::length({2, 2}) == 0);\n",
            ),
        },
    ),
    (
        "backwards",
        "A span that ends before it begins must not parse",
        {
            "src/parse.c": ("== 2;", "== 2 && *begin <= *end;"),
            "tests/data/texts.txt": ("3-8 0\n", "3-8 0\n8..3 0\n4..4 1\n"),
        },
    ),
    (
        "hull",
        "Add spans::hull(left, right), the shortest span that covers both",
        {
            "CMakeLists.txt": ("src/parse.c", "src/parse.c src/hull.cpp"),
            "include/spans/span.hpp": (
                "bool overlap",
                "Span hull(Span left, Span right);\nbool overlap",
            ),
            "src/hull.cpp": """\
#include "spans/span.hpp"

spans::Span spans::hull(Span left, Span right) {
    return {left.begin < right.begin ? left.begin : right.begin,
            left.end > right.end ? left.end : right.end};
}
""",
            "tests/hull_test.cpp": """\
#include <assert.h>

#include "spans/span.hpp"

int main() {
    assert(spans::length(spans::hull({1, 4}, {6, 11})) == 10);
    assert(spans::hull({6, 11}, {1, 4}).begin == 1);
}
""",
            "tests/CMakeLists.txt": (
                "add_executable(parse_test",
                "add_executable(hull_test hull_test.cpp)\n"
                "target_link_libraries(hull_test spans)\n"
                "add_test(NAME hull COMMAND hull_test)\n\n"
                "add_executable(parse_test",
            ),
        },
    ),
]


def write_history(folder, history=HISTORY):
    folder.mkdir(parents=True)
    # A fixed author and date give the commits the same hashes everywhere.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        variables |= {f"GIT_{role}_NAME": "spans", f"GIT_{role}_EMAIL": "spans@example.invalid"}
        variables[f"GIT_{role}_DATE"] = "2026-01-01T00:00:00Z"

    def git(*arguments):
        subprocess.run(["git", *arguments], cwd=folder, env=variables, check=True)

    git("init", "--quiet", "--initial-branch=main")
    for tag, message, changes in history:
        for name, change in changes.items():
            _change(folder / name, change)
        git("add", "--all")
        git("commit", "--quiet", "--message", message)
        git("tag", tag)


def _change(path, change):
    if isinstance(change, tuple):
        text = path.read_bytes().decode()
        assert change[0] in text, f"{path} does not have {change[0]!r}"
        change = text.replace(*change, 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(change.encode())


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit("Usage: python demo/spans.py FOLDER, where the folder is not there yet")
    write_history(Path(sys.argv[1]))
