"""Splitting an edit of a CMake file between the library and its tests."""

from hypothesis import given
from hypothesis import strategies as st

from evallock.repositories.cmake_edits import commands, split_edit

FOR_LIBRARY = ["add_library(lib a.c)\n", 'set(TEXT "(")\n', "target_sources(lib\n  PRIVATE b.c)\n"]
FOR_TESTS = [
    "add_executable(probe tests/probe.c)\n",
    "add_test(one probe) # )\n",
    "enable_testing()\n",
]


@given(st.text('ab ()"#[]=\\\n\r'))
def test_the_commands_are_the_whole_text(text):
    assert "".join(command.text for command in commands(text)) == text


@given(st.permutations(FOR_LIBRARY + FOR_TESTS), st.sets(st.integers(0, 5)))
def test_each_new_command_goes_to_its_own_half(lines, new):
    def text(kinds):
        return "".join(x for place, x in enumerate(lines) if place not in new or x in kinds)

    halves = split_edit(text([]), text(lines), ["tests/probe.c"])
    assert halves == (text(FOR_LIBRARY), text(FOR_TESTS))
