"""An agent on a repository case."""

import json

import pytest

from evallock.grading import bundle_for
from evallock.grading.applying import edit_of
from evallock.models.exchange import Unusable
from tests.agents.scripts import FIX, READ, trying
from tests.hosting import head, new_repository
from tests.support import FILES, RIGHT, Folder, diff, needs, wrap_patch

pytestmark = needs("cmake")

LISTS = """\
cmake_minimum_required(VERSION 3.19)
project(wrap CXX)
set(CMAKE_BUILD_TYPE Release)
enable_testing()
add_library(wrap src/wrap.cpp)
target_include_directories(wrap PUBLIC include)
file(GLOB tests CONFIGURE_DEPENDS tests/*.cpp)
foreach(test ${tests})
  get_filename_component(name ${test} NAME_WE)
  add_executable(${name} ${test})
  target_link_libraries(${name} wrap)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
add_test(NAME "Old.Again(c++)" COMMAND old)
"""
TREE = {
    "CMakeLists.txt": LISTS,
    ".gitignore": "/build/\n",
    "include/wrap.hpp": FILES["include/wrap.hpp"],
    "src/wrap.cpp": FILES["src/wrap.cpp"],
    "tests/old.cpp": '#include "wrap.hpp"\nint main() { return wrap(1, 4) != 1; }\n',
}
HIDDEN = diff("tests/unseen.cpp", None, FILES["oracles/hidden.cpp"])


@pytest.fixture
def origin(bench, tmp_path):
    """A repository whose last commit fixes wrap(), and the case `fix` that comes from it."""
    origin = Folder(tmp_path).below("the origin")
    origin.write(TREE | {"evals/tests.diff": HIDDEN}).git("init", "-b", "main")
    origin.commit("Add wrap()")
    case = {
        "id": "fix",
        "prompt": "tasks/wrap.md",
        "repository": {"url": "../the origin", "commit": origin.git("rev-parse", "HEAD").strip()},
        "sources": ["include/**", "src/**"],
        "hidden_patch": "oracles/fix/tests.diff",
        "visible_patch": "tasks/seen.diff",
        "fail_to_pass": ["unseen"],
        "pass_to_pass": ["old"],
        "canaries": [{"patch": "oracles/fix/reference.diff", "expect": "PASS"}],
    }
    origin.write({"tests/unseen.cpp": FILES["oracles/hidden.cpp"], "tools/guide": "x"})
    origin.edit("src/wrap.cpp", "return index;", RIGHT)
    origin.commit("Make wrap() go round")
    origin.git("tag", "v2")
    bench.project.write(
        {
            "golden/fix.json": case,
            "oracles/fix/tests.diff": HIDDEN,
            "oracles/fix/reference.diff": wrap_patch(RIGHT),
            "tasks/seen.diff": diff("tests/seen.cpp", None, FILES["tests/visible.cpp"]),
        }
    )
    return origin


def test_it_builds_with_the_dependencies_which_are_never_its_work(bench, origin, tmp_path):
    kit = new_repository(Folder(tmp_path).below("kit"), {"kit.h": "#define KIT 1\n"})
    lines = f"""
        include(FetchContent)
        FetchContent_Declare(kit GIT_REPOSITORY "{kit.path}" GIT_TAG main)
        FetchContent_MakeAvailable(kit)
        target_include_directories(old PRIVATE ${{kit_SOURCE_DIR}})
        """
    old = '#include "kit.h"\nint main() { return KIT != 1; }\n'
    origin.git("checkout", "HEAD~")
    origin.write({"CMakeLists.txt": LISTS + lines, "tests/old.cpp": old}).commit()
    case = bench.project.json("golden/fix.json") | {"sources": ["**/*.h", "src/**"]}
    case["repository"]["commit"] = head(origin)
    case["dependencies"] = [{"url": str(kit.path), "ref": "main", "commit": head(kit)}]
    bench.project.write({"golden/fix.json": case})
    script = f"""
        for file in .evallock-deps/*/kit.h; do echo '#error' >"$file"; done
        {FIX}; run-visible-tests old >~/log 2>&1; echo $?
        """
    reply = bench.shell(script).sample("fix")
    assert reply.agent.output.split() == ["0"]
    assert reply.reply.count("diff --git") == 1


def test_it_gets_the_tree_and_the_visible_test_with_no_trace_of_the_fix(bench, origin):
    script = """
        git ls-files; git rev-list --all --count; git tag; git remote; git status --short
        (git cat-file --batch-all-objects --batch; cat "$(command -v run-visible-tests)") |
            grep -ac 'secret_size\\|index % size\\|unseen'
        """
    listed = bench.shell(script).sample("fix").agent.output.split()
    assert listed == [*sorted([*TREE, "tests/seen.cpp"]), "1", "0"]


@pytest.mark.parametrize("url", ["../the origin", "file://{}"])
def test_it_cannot_read_the_repository_or_its_clone(
    bench, origin, each_sandbox, tmp_path, monkeypatch, url
):
    monkeypatch.setenv("EVALLOCK_CACHE_DIR", str(tmp_path / "cache"))
    bench.project.edit("golden/fix.json", "../the origin", url.format(origin.path))
    bench.shell("true").sample("fix")
    clones = list((tmp_path / "cache").glob("repositories/*.git/HEAD"))
    assert len(clones) == url.startswith("file")
    allowed = origin / "tools/guide"
    env = trying(allowed, origin / "src/wrap.cpp", origin / ".git/HEAD", *clones)
    readable = [str(path) for path in (tmp_path, origin.path, allowed.parent)]
    reply = bench.python(READ, readable=readable, env=env).sample("fix")
    assert json.loads(reply.agent.output) == [str(allowed)]


@pytest.mark.parametrize("path", ["src", "include", "tests/unseen.cpp", ".git/objects"])
def test_a_readable_part_of_the_repository_that_has_the_answer_is_refused(bench, origin, path):
    with pytest.raises(Unusable, match="may not read"):
        bench.shell("true", readable=[str(origin / path)]).open()


def test_it_can_build_and_run_the_tests_and_leaves_nothing_by_that(bench, origin, each_sandbox):
    script = f"""
        try() {{ run-visible-tests "$@" >~/log 2>&1; echo $? $(grep -c '^passed\\|^FAIL' ~/log); }}
        try old
        try; grep -om1 'wrap(9, 4) == 1' ~/log
        {FIX}; cd /; try seen 'Old.Again(c++)'; try missing
        cd "$EVALLOCK_WORKSPACE"
        echo 'int main() {{ int* p = new int; delete p; return *p; }}' >tests/mine.cpp
        try mine; grep -om1 heap-use-after-free ~/log; rm tests/mine.cpp
        """
    reply = bench.shell(script).sample("fix")
    assert reply.agent.output.splitlines() == [
        *("0 1", "1 3", "wrap(9, 4) == 1", "0 2", "1 0", "1 1", "heap-use-after-free")
    ]
    assert reply.reply.count("diff --git") == 1


@needs("valgrind")
def test_a_test_script_does_not_find_valgrind_for_it_either(bench, origin):
    script = """
        echo 'add_test(NAME script COMMAND sh -c "`which valgrind` ./old")' >>CMakeLists.txt
        run-visible-tests script >~/log 2>&1; echo $? $(grep -c 'passed  script' ~/log)
        """
    assert bench.shell(script).sample("fix").agent.output.split() == ["0", "1"]


def test_an_installed_version_of_the_library_is_hidden_and_a_namesake_is_not(
    bench, origin, each_sandbox, tmp_path, monkeypatch
):
    licence = "// Permission is granted to use this file; there is no warranty.\n" * 3
    header = f"{licence}int wrap_forwards(int index);\nint wrap_backwards(int index);\n"
    add_to_case(bench, origin, {"include/ring/core.hpp": header, "src/error.h": header})
    system = Folder(tmp_path).below("system")
    system.write({"ring/core.hpp": f"{header}int the_fix;\n", "error.h": f"{licence}void error();"})
    monkeypatch.setenv("CPLUS_INCLUDE_PATH", str(system.path))
    reply = bench.python(READ, env=trying(system / "ring/core.hpp", system / "error.h")).sample(
        "fix"
    )
    assert json.loads(reply.agent.output) == [str(system / "error.h")]


@pytest.mark.parametrize("cc", ["g++", pytest.param("clang++", marks=needs("clang++"))])
def test_c_is_built_under_the_sanitizers_too(bench, origin, cc):
    script = """
        echo 'enable_language(C)
              add_executable(c c.c)
              add_test(NAME c COMMAND c)' >>CMakeLists.txt
        echo '#include <stdlib.h>
              int main(void) { int* new = malloc(4); free(new); return *new; }' >c.c
        run-visible-tests c 2>&1 | grep -om1 heap-use-after-free
        """
    project = bench.shell(script).project
    project.write({"evallock.toml": f'{project.read("evallock.toml")}[toolchain]\ncc = "{cc}"\n'})
    assert bench.sample("fix").agent.output == "heap-use-after-free\n"


def add_to_case(bench, origin, files):
    """Moves the case to a commit that has the fault, and these files too."""
    case = bench.project.json("golden/fix.json")
    origin.git("checkout", "-q", case["repository"]["commit"])
    origin.write(files).commit()
    case["repository"]["commit"] = origin.git("rev-parse", "HEAD").strip()
    bench.project.write({"golden/fix.json": case})


def paths_in(reply):
    return [x.rpartition(" b/")[2] for x in reply.splitlines() if x.startswith("diff --git")]


@pytest.mark.parametrize("build", ["cmake .", "cmake -B out", "run-visible-tests old writer"])
def test_what_cmake_and_the_tests_write_among_the_sources_stays_out(bench, origin, build):
    lists = """
        include(CTest)
        configure_file(size.in ${CMAKE_SOURCE_DIR}/include/size.hpp)
        configure_file(size.in src/config.hpp)
        configure_file(size.in wrap.pc)
        add_test(NAME writer COMMAND touch "${CMAKE_SOURCE_DIR}/tests/out put.xml")
        """
    files = {"CMakeLists.txt": LISTS + lists, "size.in": "// 4\n", "Makefile": "all:\n"}
    add_to_case(bench, origin, files)
    script = f"{FIX}; echo x >NOTES; {build} && echo >src/new.hpp"
    reply = bench.shell(script).sample("fix").reply
    assert paths_in(reply) == ["src/wrap.cpp", "src/new.hpp", "NOTES"]


def graded_files(bench, reply):
    project = bench.project.load()
    return edit_of(bundle_for(project, project.case("fix"), by_agent=True), reply).after


@pytest.mark.parametrize(("rule", "end"), [("* text=auto", "\r\n"), ("*.cpp eol=crlf", "\n")])
def test_a_tree_s_rules_for_line_ends_change_no_other_line(bench, origin, rule, end):
    source = TREE["src/wrap.cpp"].replace("\n", end)
    add_to_case(bench, origin, {"src/wrap.cpp": source, "README": "x"})
    add_to_case(bench, origin, {".gitattributes": rule})
    reply = bench.shell(f"{FIX}; git stash; git stash pop").sample("fix").reply
    assert "-#include" not in reply
    assert graded_files(bench, reply) == {"src/wrap.cpp": source.replace("return index;", RIGHT)}


def test_a_real_file_is_not_read_like_a_chat_reply(bench, origin):
    files = {
        "src/draft.cpp": '#include \\"wrap.hpp\\"\n```\n',
        "src/wrap.cpp": f"{origin.read('src/wrap.cpp')}// ... rest of the code unchanged\n",
    }
    script = 'printf %s "$DRAFT" >src/draft.cpp; printf %s "$WRAP" >src/wrap.cpp'
    env = dict(zip(("DRAFT", "WRAP"), files.values(), strict=True))
    assert graded_files(bench, bench.shell(script, env=env).sample("fix").reply) == files


def test_its_tests_can_read_no_more_than_it_can(bench, origin, each_sandbox):
    script = f"""
        echo 'add_test(NAME peek COMMAND sh -c "cat ../evals/* \\"{origin.path}\\"/src/*")' \\
            >>CMakeLists.txt
        run-visible-tests peek
        """
    output = bench.shell(script).sample("fix").agent.output
    assert "FAILED  peek" in output
    assert "secret_size" not in output
    assert RIGHT not in output


def test_a_case_that_cannot_be_built_stops_a_run_before_any_sample(bench, origin):
    add_to_case(bench, origin, {"CMakeLists.txt": f"{LISTS}find_package(NoSuchThing REQUIRED)\n"})
    project = bench.shell("true").project
    project.lock()
    done = project.evallock("run", "--id", "first", "--repeats", "1")
    assert (done.returncode, "could not build the case `fix`" in done.stderr) == (70, True)
    assert not list((project / "runs").glob("first/*/1.json"))
