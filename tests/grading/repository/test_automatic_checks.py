"""Valgrind and TSan judge a patch that could have their faults, and no other."""

import pytest

from evallock.grading import Grader, bundle_for
from evallock.grading.repository import judging
from tests.support import needs
from tests.tiny_library import CMAKE, MENDED, RIGHT, TinyLibrary, program, source

THREADED = program(
    "pthread_t other; pthread_create(&other, 0, work, 0); work(0); pthread_join(other, 0);",
    "#include <assert.h>\n#include <pthread.h>\n"
    "static void* work(void* none) { assert(twice(4) == 8); return none; }",
)
MAKEFILE = """\
all: mid twice
mid twice: %: tests/%_test.c src/calc.c
\t$(CC) -Isrc -pthread $^ -o $@
"""
BUILDS = {
    "cmake": ({"CMakeLists.txt": CMAKE}, {}),
    "make": (
        {"Makefile": MAKEFILE},
        {"build_commands": ["make"], "test_commands": {"mid": "./mid", "twice": "./twice"}},
    ),
}


@pytest.fixture(params=BUILDS)
def make_library(request, folder):
    files, keys = BUILDS[request.param]
    return lambda more: TinyLibrary(folder, files | more).with_case(**keys)


@pytest.fixture
def checks(monkeypatch):
    """The automatic checks that were run."""
    run, try_version = [], judging.try_version

    def noting(control, *others):
        run.extend(control.profile.sanitizers * control.profile.is_automatic)
        return try_version(control, *others)

    monkeypatch.setattr(judging, "try_version", noting)
    return run


@needs("valgrind")
def test_a_result_may_not_depend_on_a_variable_that_is_never_set(make_library, checks):
    library = make_library({})
    assert (library.verdict(RIGHT), checks) == ("PASS", [])
    body = f"int odd; if (low {{}} high) odd = 0; return odd == 12345 ? 0 : {MENDED};"
    assert (library.verdict(source(body.format("<"))), checks) == ("PASS", ["valgrind"])
    grade = library.grade(source(body.format(">")))
    assert (grade.verdict, grade.hidden.reason) == ("UNFIXED", "uninit")
    grade = library.grade(source(twice="int odd; return odd == 12345 ? 0 : 2 * value;"))
    assert (grade.verdict, grade.hidden.reason) == ("BROKE_TESTS", "uninit")


def test_a_question_about_the_oracle_pays_for_no_such_check(folder, checks):
    library = TinyLibrary(folder, {"CMakeLists.txt": CMAKE}).with_case()
    project = library.load()
    patch = library.patch(source(f"int odd; if (low < high) odd = 0; return odd + {MENDED};"))
    with Grader() as grader:
        grade = grader.submit(bundle_for(project, project.case("mid")), patch, adds_checks=False)
        assert (grade.result().verdict, checks) == ("PASS", [])


def test_a_test_that_starts_threads_may_not_race(make_library, checks):
    library = make_library({"tests/twice_test.c": THREADED})
    counting = "static {} int calls; ++calls; return 2 * value;"
    assert library.verdict(source(twice=counting.format("_Atomic"))) == "PASS"
    assert checks == ["thread"]
    grade = library.grade(source(twice=counting.format("")))
    assert (grade.verdict, grade.hidden.reason) == ("BROKE_TESTS", "tsan")
