"""What `add` and `import` find, build and say, whichever build a repository has."""

import json
import re

import pytest

from evallock.cli import main
from evallock.grading import Grader
from evallock.grading.job import Measurement
from evallock.project.schema import CaseLimits
from tests.support import needs
from tests.tiny_library import CMAKE, FILES, HIDDEN, REFERENCE, TinyLibrary, program

MAKEFILE = "all:\n\t{}\ntest: all\n\tcc -Isrc src/calc.c tests/mid_test.c {} && ./a.out\n"
MESON = "project('calc', 'c')\n{}\n"
LACKING = {
    "a build": ({}, "--build-command and --test-command"),
    "a test target": ({"Makefile": "all:\n"}, "--build-command and --test-command"),
    "tests": ({"CMakeLists.txt": "project(calc NONE)\n"}, "--test-command"),
    "a program": ({"Makefile": MAKEFILE.format("lexgen x", "")}, "program lexgen is missing"),
    "a program for the tests": (
        {"Makefile": "all:\ntest:\n\tlexcheck x\n"},
        "(?s)program lexcheck is missing.*make: lexcheck",
    ),
    "a test script": ({"Makefile": "all:\ntest:\n\tcd . && qa/run\n"}, "qa/run is not there"),
    "a library": ({"Makefile": MAKEFILE.format("", "-lzeta")}, "zeta is missing"),
    "a header": (
        {"Makefile": MAKEFILE.format("", "-include zeta/zeta.h")},
        "zeta/zeta.h is missing",
    ),
    "a package": (
        {"CMakeLists.txt": "project(calc NONE)\nfind_package(Zeta REQUIRED)\n"},
        "Zeta is missing.*--cmake-option",
    ),
    "a newer CMake": ({"CMakeLists.txt": "cmake_minimum_required(VERSION 99.1)\n"}, "CMake 99.1"),
    "a dependency": (
        {"meson.build": MESON.format("dependency('zeta', method: 'pkg-config')")},
        "is missing.*--meson-option",
    ),
}


@needs("meson", "ninja")
@pytest.mark.parametrize("lack", LACKING)
def test_a_rejection_names_what_is_missing(folder, lack):
    files, words = LACKING[lack]
    library = TinyLibrary(folder, files)
    done = library.add()
    assert re.search(words, done.stdout + done.stderr), done.stdout + done.stderr
    assert done.returncode
    assert not (library / "golden").exists()


def test_add_finds_test_programs_that_ctest_does_not_have_and_shows_its_steps(folder):
    unlisted = "".join(x for x in CMAKE.splitlines(True) if "add_test" not in x)
    library = TinyLibrary(folder, {"CMakeLists.txt": unlisted})
    done = library.add()
    assert done.returncode == 0, done.stdout + done.stderr
    case = library.json("golden/mid.json")
    assert (case["fail_to_pass"], case.get("pass_to_pass")) == (["mid_test"], ["twice_test"])
    assert re.search(r"(?s)Building.*Testing with the fix: 0 of 2.*Grading", done.stderr)


def test_add_joins_a_program_that_ctest_lacks_to_the_tests_that_it_has(folder):
    one = CMAKE.replace("  add_test(NAME ${name} COMMAND ${name}_test)\n", "")
    library = TinyLibrary(folder, {"CMakeLists.txt": f"{one}add_test(twice twice_test)\n"})
    case = library.added()
    assert (case["fail_to_pass"], case["pass_to_pass"]) == (["mid_test"], ["twice"])


def test_add_says_that_the_commits_test_does_not_compile_though_no_list_has_it(folder):
    one = CMAKE.replace("  add_test(NAME ${name} COMMAND ${name}_test)\n", "")
    files = {"CMakeLists.txt": f"{one}add_test(twice twice_test)\n"}
    hidden = {"tests/mid_test.c": program("return 0;", "#include <zeta.h>")}
    done = TinyLibrary(folder, files, hidden).add()
    assert "zeta.h is missing" in done.stderr, done.stdout + done.stderr


def test_add_keeps_test_programs_that_each_have_a_folder_and_one_name(folder):
    base = {x.replace("_test.c", "/check.c"): y for x, y in FILES.items()}
    hidden = {x.replace("_test.c", "/check.c"): y for x, y in HIDDEN.items()}
    steps = "".join(f"\tcc -Isrc src/calc.c {x} -o {x[:-2]}\n" for x in base if "check" in x)
    library = TinyLibrary(folder, {"Makefile": f"all:\n{steps}test:\n\tfalse\n"}, hidden, base=base)
    case = library.added()
    assert case["fail_to_pass"] == ["tests/mid/check"]
    assert case["pass_to_pass"] == ["tests/twice/check"]


def test_a_test_that_fails_only_when_the_new_case_is_graded_is_left_out(folder, monkeypatch):
    """The measurement stands for one in which a slow and flaky test happened to pass."""
    library = TinyLibrary(
        folder, {"CMakeLists.txt": CMAKE, "tests/twice_test.c": program("return 1;")}
    )
    lucky = Measurement(("mid",), ("twice",), (), CaseLimits(), {}, needs_new_interface=False)
    monkeypatch.setattr(Grader, "measure", lambda *arguments: lucky)
    monkeypatch.chdir(library.path)
    assert main(["add", "../calc", "fix", "--id", "mid"]) == 0
    case = library.json("golden/mid.json")
    assert (case["fail_to_pass"], case.get("pass_to_pass")) == (["mid"], None)


def test_import_builds_only_the_listed_tests(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("EVALLOCK_CACHE_DIR", str(tmp_path / "cache"))
    names = "mid twice a b c"
    files = {
        f"tests/{x}_test.c": program(f"return !unlisted_{x};", f"int unlisted_{x} = 1;")
        for x in "abc"
    }
    library = TinyLibrary(folder, files | {"CMakeLists.txt": CMAKE.replace("mid twice", names)})
    instance = {
        "repo": f"acme/{library.clone.path.name}",
        "instance_id": "mid",
        "base_commit": library.clone.git("rev-parse", "main").strip(),
        "patch": library.patch(REFERENCE),
        "test_patch": library.patch(HIDDEN),
        "problem_statement": "The middle is too large.",
        "FAIL_TO_PASS": ["mid"],
        "PASS_TO_PASS": ["twice"],
    }
    library.write({"in.jsonl": json.dumps(instance)})
    done = library.evallock("import", "in.jsonl", "--clones", folder.path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert library.json("golden/mid.json")["pass_to_pass"] == ["twice"]
    kept = (x.read_bytes() for x in (tmp_path / "cache").rglob("*") if x.is_file())
    objects = b"".join(x for x in kept if x.startswith(b"\x7fELF"))
    assert b"twice_test.c" in objects
    assert b"unlisted_" not in objects
