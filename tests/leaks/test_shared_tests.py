"""One file as both tests: a model sees none of what `hidden_cxxflags` switches on."""

import pytest

from evallock.prompts import render_prompt
from tests.support import CASE, FILES

SUITE = "tests/suite.cpp"
SHARED = CASE | {"visible": SUITE, "hidden": SUITE, "hidden_cxxflags": ["-DALL", "-DLEVEL=2"]}
SECRET = FILES["oracles/hidden.cpp"].partition("int main() {\n")[2].removesuffix("}\n")
SETUP = {
    "evallock.toml": '[model]\nprovider = "command"\ncommand = "cat"\n',
    "harness/prompt.tmpl": "{{ task }}{{ visible.text }}",
    "tests/switches.hpp": "#ifdef ALL\n#define MORE\n#endif\n"
    "#ifndef LEVEL\n#define LEVEL 1\n#endif\n",
    "tests/answers.hpp": "\n",
}


def with_suite(project, opening, closing="#endif", **keys):
    suite = (
        '#include "wrap.hpp"\n#include "switches.hpp"\n#include <cassert>\nint main() {\n'
        f'    assert(wrap(9, 4) == 1);\n{opening}\n#include "answers.hpp"\n{SECRET}{closing}\n'
        "    assert(wrap(8, 4) == 0);\n}\n"
    )
    project.write(SETUP | {SUITE: suite, "golden/wrap.json": SHARED | keys})
    return project


@pytest.mark.parametrize(
    "opening",
    [
        "#if defined(ALL)",
        "#  ifdef ALL // the rest",
        "#ifndef ALL\n#else",
        "#if defined ALL || __cplusplus > 299999",
        "#if LEVEL != 1",
        "#ifdef MORE",
        "#ifdef ALL\n#define EVEN_MORE\n#endif\n#ifdef EVEN_MORE",
    ],
)
def test_the_prompt_has_only_the_visible_part(project, opening):
    with_suite(project, opening).lock()
    assert project.findings() == []
    loaded = project.load()
    prompt = render_prompt(loaded, loaded.case("wrap")).user
    assert "wrap(9, 4)" in prompt
    assert "wrap(8, 4)" in prompt
    assert "secret_" not in prompt
    assert loaded.secrets == {SUITE, "tests/answers.hpp"}


def test_the_secret_part_leaks_like_any_oracle(project):
    with_suite(project, "#ifdef ALL").write({"tasks/wrap.md": f"Mend it.\n{SECRET}"}).lock()
    [found] = project.findings()
    assert (found["code"], found["path"], found["line"]) == ("oracle-leak", "tasks/wrap.md", 2)


@pytest.mark.parametrize(
    ("opening", "closing", "keys"),
    [
        ("if (ALL) {", "}", {}),
        ("#ifdef ALL", "#endif", {"cxxflags": ["-DALL"]}),
        ("#ifdef ALL", "#endif", {"hidden_cxxflags": []}),
    ],
)
def test_a_file_that_hides_nothing_is_a_leak(project, opening, closing, keys):
    with_suite(project, opening, closing, **keys).lock()
    [found] = project.findings()
    assert (found["code"], found["path"]) == ("oracle-leak", "golden/wrap.json")


def test_a_folder_that_only_the_oracle_searches_is_locked_and_secret(project):
    project.edit("oracles/hidden.cpp", "<cassert>", "<table.hpp>")
    project.write({"golden/wrap.json": CASE | {"hidden_cxxflags": ["-I", "oracles/include"]}})
    assert (
        "oracles/include/table.hpp"
        in project.write({"oracles/include/table.hpp": "\n"}).load().secrets
    )


@pytest.mark.parametrize("flag", ["-fno-sanitize=all", "-fsanitize=thread", "-includex.h"])
def test_a_flag_that_both_tests_need_is_refused(project, flag):
    [problem] = (
        project.write({"golden/wrap.json": CASE | {"hidden_cxxflags": [flag]}}).load().problems
    )
    assert problem.message == f"{flag} cannot be given to the oracle alone"
