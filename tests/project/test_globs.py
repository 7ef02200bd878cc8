"""Globs in an ordinary case's `sources`, and `show`."""

import pytest

from tests.support import CASE, FILES

WRAP = ("include/wrap.hpp", "src/wrap.cpp")
QUOTING = {
    "evallock.toml": '[model]\nprovider = "command"\ncommand = "true"\n',
    "harness/prompt.tmpl": "{% for source in sources %}<{{ source.path }}>{% endfor %}",
}


def with_keys(project, **keys):
    return project.write({"golden/wrap.json": CASE | keys})


def problems(project):
    return [(found["severity"], found["message"]) for found in project.findings()]


@pytest.mark.parametrize(
    "sources",
    [["include/**", "src/*.cpp"], ["include", "./src/"], ["*/wrap.?pp", "src/wrap.cpp"]],
)
def test_a_glob_stands_for_its_files(project, sources):
    litter = ["src/.wrap.cpp.swp", "src/wrap.cpp~", "src/CMakeLists.txt", "src/fix.diff"]
    project.write(dict.fromkeys(litter, "x\n") | {"src/wrap.o": b"\x7fELF\0"})
    assert with_keys(project, sources=sources).load().case("wrap").sources == WRAP


def test_a_real_name_with_brackets_means_that_file(project):
    project.write({"src/a[1].cpp": "\n", "src/a1.cpp": "\n"})
    case = with_keys(project, sources=["src/a[1].cpp"]).load().case("wrap")
    assert case.sources == ("src/a[1].cpp",)


def test_a_glob_never_covers_the_cases_own_tests(project):
    case = with_keys(project, sources=["**/*.?pp"]).load().case("wrap")
    assert case.sources == WRAP


def test_a_header_that_only_the_tests_beside_it_include_must_be_named(project):
    project.write({"tests/check.hpp": "\n"}).edit("tests/visible.cpp", "<cassert>", '"check.hpp"')
    [problem] = with_keys(project, sources=["**/*.?pp"]).load().problems
    assert "tests/check.hpp, which only they include" in problem.message
    with_keys(project, sources=["**/*.?pp"], support=["tests/check.hpp"])
    assert project.load().case("wrap").sources == WRAP


def test_a_glob_that_covers_another_cases_oracle_is_a_leak(project):
    other = CASE | {"id": "other", "hidden": "src/other.cpp"}
    project.write({"golden/other.json": other, "src/other.cpp": "int main() {}\n"})
    with_keys(project, sources=["src/*"]).lock()
    [found] = project.findings()
    assert (found["code"], found["path"], found["line"]) == ("oracle-leak", "golden/wrap.json", 5)


def test_a_file_that_comes_or_goes_under_a_glob_is_drift(repo):
    with_keys(repo, sources=["include/*", "src/*"]).lock()
    assert repo.findings() == []
    repo.write({"src/more.cpp": "int more;\n"}).git("add", "-A")
    for options in ([], ["--staged"]):
        assert [found["path"] for found in repo.findings(*options)] == ["src/more.cpp"]
    repo.lock()
    (repo / "src/more.cpp").unlink()
    assert problems(repo) == [("error", "src/more.cpp was removed since it was locked")]


@pytest.mark.parametrize(
    ("keys", "severity", "message"),
    [
        ({"sources": [*WRAP, "scr/*"]}, "warning", "scr/* covers no file"),
        ({"sources": ["scr/*"]}, "error", "a patch could change no file"),
        ({"show": ["oracles/hidden.cpp"]}, "error", "oracles/hidden.cpp is none of the sources"),
        ({"show": ["../wrap.cpp"]}, "error", "../wrap.cpp leaves the project"),
        ({"new_sources": ["src/*"]}, "error", "src/* is a glob, so it belongs in `sources`"),
    ],
)
def test_what_names_nothing_is_reported(project, keys, severity, message):
    assert (severity, message) in problems(with_keys(project, **keys))


@pytest.mark.parametrize(
    ("show", "quoted"),
    [(None, WRAP), ([], ()), (["./src/wrap.cpp"], WRAP[1:]), (["src/*", "**"], WRAP[::-1])],
)
def test_show_chooses_what_the_prompt_quotes(project, show, quoted):
    with_keys(project.write(QUOTING), sources=["include/*", "src/*"], show=show)
    printed = project.evallock("render", "wrap").stdout
    assert printed.count("<") == len(quoted)
    assert "".join(f"<{path}>" for path in quoted) in printed


def test_a_source_that_is_not_shown_may_be_latin_1(project):
    project.write(QUOTING | {WRAP[0]: FILES[WRAP[0]].encode() + b"// caf\xe9\n"}).lock()
    assert [found["code"] for found in project.findings()] == ["bad-file"]
    with_keys(project, show=[WRAP[1]]).lock()
    assert project.findings() == []
