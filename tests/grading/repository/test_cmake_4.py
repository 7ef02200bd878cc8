"""Grading with the CMake that scripts/setup-toolchain installs."""

import os

import pytest

from tests.support import CHECKOUT
from tests.tiny_library import CMAKE, HARMFUL, RIGHT, TinyLibrary, program

PROGRAMS = CHECKOUT / ".tools/toolchain/bin"
LISTER = """\
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include "calc.h"
int main(int count, char** words) {
    if (!strcmp(words[1], "--names")) return !puts("double\\nzero");
    if (!strcmp(words[1], "--gtest_list_tests")) return sleep(6), !puts("Twice.\\n  doubles");
    return strcmp(words[1], "zero") ? twice(5) != 10 : twice(0);
}
"""
BUILDS_LISTER = "add_executable(lister tests/lister.c)\ntarget_link_libraries(lister calc)\n"

pytestmark = pytest.mark.skipif(
    not (PROGRAMS / "cmake").exists(), reason="not installed: run scripts/setup-toolchain"
)


@pytest.fixture(autouse=True)
def cmake_4(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/cmake").symlink_to(PROGRAMS.resolve() / "cmake")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)


def with_lister(folder, lines, names):
    files = {"CMakeLists.txt": CMAKE + BUILDS_LISTER + lines, "tests/lister.c": LISTER}
    return TinyLibrary(folder, files).with_case(pass_to_pass=names)


def test_tests_that_discover_tests_finds(folder):
    lines = """discover_tests(COMMAND lister DISCOVERY_ARGS --names DISCOVERY_MATCH "^(.+)$"
        TEST_NAME "by.\\\\1" TEST_ARGS "\\\\1")\n"""
    library = with_lister(folder, lines, ["by.double", "by.zero"])
    assert library.verdict(RIGHT) == "PASS"
    assert library.grade(HARMFUL).hidden.tests == ("by.double",)


def test_a_program_may_be_slow_to_list_its_tests(folder):
    lines = "include(GoogleTest)\ngtest_discover_tests(lister)\n"
    assert with_lister(folder, lines, ["Twice.doubles"]).verdict(RIGHT) == "PASS"


def test_an_old_project_may_bundle_another(folder):
    lines = """include(ExternalProject)
        ExternalProject_Add(old SOURCE_DIR ${PROJECT_SOURCE_DIR}/old BINARY_DIR made
            INSTALL_COMMAND "")
        add_dependencies(twice_test old)
        target_include_directories(twice_test PRIVATE ${PROJECT_BINARY_DIR}/made)\n"""
    files = {
        "CMakeLists.txt": CMAKE.replace("3.16", "3.1") + lines,
        "old/CMakeLists.txt": "cmake_minimum_required(VERSION 2.6)\nproject(old NONE)\n"
        'file(WRITE ${PROJECT_BINARY_DIR}/old.h "enum { EIGHT = 8 };")\n',
        "tests/twice_test.c": program("return twice(4) != EIGHT;", '#include "old.h"'),
    }
    assert TinyLibrary(folder, files).with_case().verdict(RIGHT) == "PASS"
