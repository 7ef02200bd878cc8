"""What an agent is given, and what it can do with that."""

import pytest

from tests.agents.scripts import FIX
from tests.support import CASE, FILES, installed, needs

LIST = "git ls-files | tr '\\n' ' '"
GIVEN = "include/wrap.hpp src/wrap.cpp tests/visible.cpp "


def test_it_gets_the_prompt_its_case_and_one_commit(bench, each_sandbox):
    script = f"""
        cat; echo; cat "$EVALLOCK_PROMPT_FILE"; echo
        echo "$EVALLOCK_CASE $EVALLOCK_MODEL $FILLED"
        {LIST}; echo
        git rev-list --all --count; git status --short; git fsck --unreachable --no-reflogs
        """
    reply = bench.shell(script, name="m", env={"FILLED": "{{model}} {{other}}"}).sample()
    prompt = "Be brief.\n\nFix it.\n"
    assert reply.agent.output == f"{prompt}{prompt}wrap m m {{{{other}}}}\n{GIVEN}\n1\n"
    assert reply.reply == ""


def test_support_and_data_come_along_and_what_only_the_oracle_needs_does_not(bench):
    extras = {"support": ["tests/help.cpp"], "data": ["in.txt"], "hidden_data": ["out.txt"]}
    bench.project.write(
        {
            "golden/wrap.json": CASE | extras,
            "tests/help.cpp": '#include "help.hpp"\n',
            "oracles/hidden.cpp": '#include "../include/answers.hpp"\nint main() {}\n',
            **dict.fromkeys(["tests/help.hpp", "in.txt", "out.txt", "include/answers.hpp"], "\n"),
            **dict.fromkeys(["include/stray.hpp", "src/wrap_fixed.cpp"], "\n"),
        }
    )
    assert bench.shell(LIST).sample().agent.output.split() == sorted(
        [*GIVEN.split(), "in.txt", "tests/help.cpp", "tests/help.hpp"]
    )


def check_the_visible_test_fails_then_passes(bench):
    script = f"run-visible-tests; echo status $?; {FIX}; cd /; run-visible-tests; echo status $?"
    reply = bench.shell(script).sample()
    before, after, _ = reply.agent.output.split("status ")
    assert "wrap(9, 4) == 1" in before
    assert not after.startswith("0")
    assert reply.agent.output.endswith("The visible test passed.\nstatus 0\n")
    assert reply.reply.count("diff --git") == 1


def test_it_can_run_the_visible_test(bench, each_sandbox):
    check_the_visible_test_fails_then_passes(bench)


@needs("cmake")
def test_a_cmake_case_runs_without_the_files_that_its_oracle_is_built_from(bench):
    lists = """
        cmake_minimum_required(VERSION 3.16)
        project(wrap CXX)
        configure_file(size.hpp.in size.hpp)
        add_library(wrap STATIC src/wrap.cpp)
        target_include_directories(wrap PUBLIC include ${CMAKE_BINARY_DIR})
        add_library(model STATIC src/model_answer.cpp)
        add_executable(seen tests/visible.cpp)
        add_executable(unseen oracles/hidden.cpp)
        target_link_libraries(seen wrap)
        target_link_libraries(unseen wrap model)
        """
    bench.project.write(
        {
            "CMakeLists.txt": lists,
            "size.hpp.in": "#define SIZE 4\n",
            "src/model_answer.cpp": "int answer() { return 1; }\n",
            "tests/visible.cpp": '#include "size.hpp"\n' + FILES["tests/visible.cpp"],
            "golden/wrap.json": CASE | {"cmake": {"visible": "seen", "hidden": "unseen"}},
        }
    )
    check_the_visible_test_fails_then_passes(bench)
    assert "model_answer" not in bench.shell(LIST).sample().agent.output


@installed("doctest/doctest.h")
def test_a_framework_is_linked_as_the_grader_links_it(bench):
    test = '#include <doctest/doctest.h>\n#include "wrap.hpp"\n'
    test += 'TEST_CASE("wrap") { CHECK(wrap(9, 4) == 1); }'
    bench.project.write({"tests/visible.cpp": test + "\n"})
    output = bench.shell(f"{FIX}; run-visible-tests").sample().agent.output
    assert "1 passed" in output


@pytest.mark.parametrize("status", [0, 1, 127])
def test_the_diff_is_the_reply_whatever_the_exit_status(bench, status):
    reply = bench.shell(f"{FIX}; exit {status}").sample()
    assert (reply.agent.exit_status, reply.finish_reason) == (status, "exit")
    assert "+    return index % size;\n" in reply.reply


def test_its_own_commits_and_git_settings_change_nothing(bench):
    marker = bench.tools / "ran"
    script = f"""
        {FIX}; git commit -qam Fix
        git config core.fsmonitor "touch \\"{marker}\\""
        git config diff.external "touch \\"{marker}\\""
        echo '*' > .git/info/exclude; git log --oneline | wc -l
        """
    reply = bench.shell(script).sample()
    assert reply.agent.output == "2\n"
    assert "+    return index % size;\n" in reply.reply
    assert not marker.exists()


def test_of_a_test_that_is_also_the_oracle_it_gets_only_the_visible_part(bench):
    hidden = '#ifdef FULL\n#include "../oracles/more.hpp"\nint secret_size;\n#endif\n'
    shared = {"hidden": "tests/visible.cpp", "hidden_cxxflags": ["-DFULL"]}
    bench.project.write(
        {
            "golden/wrap.json": CASE | shared,
            "oracles/more.hpp": "int secret_lap;\n",
            "tests/visible.cpp": FILES["tests/visible.cpp"] + hidden,
        }
    )
    check_the_visible_test_fails_then_passes(bench)
    script = f'{LIST}; grep -rl secret_ . "$(dirname "$EVALLOCK_PROMPT_FILE")"'
    assert bench.shell(script).sample().agent.output == GIVEN


def test_a_program_of_the_project_can_be_named_from_the_root(bench):
    bench.project.write({"tools/agent.sh": 'cat "$1"', "tools/rules": "Be quick."})
    command = ["sh", "{{root}}/tools/agent.sh", "{{ root }}/tools/rules"]
    assert bench.use(command, readable=["tools/rules"]).sample().agent.output == "Be quick."
