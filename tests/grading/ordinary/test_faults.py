"""A fault of the machine or the case is exit 70 with a remedy, and never a verdict."""

import os
import shutil

import pytest

from evallock import EvallockError
from tests.support import CASE, FILES, MASKED, RIGHT, diff, needs, wrap_patch

# Not a link of ccache's, which would call the stand-in again.
REAL_COMPILER = shutil.which("g++", path=os.defpath)


def complaint(case, *command, **options):
    done = case.run(*command, "evallock", "grade", "-", stdin=wrap_patch(RIGHT), **options)
    assert (done.returncode, done.stdout) == (70, ""), done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def test_no_compiler(case):
    case.write({"evallock.toml": '[toolchain]\ncc = "g++-0"\n'})
    assert "`g++-0` is not on PATH. Install it" in complaint(case)


def test_a_sanitizer_that_cannot_start(case):
    assert "ulimit -v" in complaint(case, "prlimit", f"--as={8 << 30}")


def test_no_sandbox(case, tmp_path):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho no namespaces >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert case.evallock("grade", "-", stdin=wrap_patch(RIGHT), env=env).stdout == "PASS\n"
    env["EVALLOCK_SANDBOX"] = "bubblewrap"
    assert "--no-sandbox" in complaint(case, env=env)
    unconfined = case.evallock("grade", "--no-sandbox", "-", stdin=wrap_patch(RIGHT), env=env)
    assert unconfined.stdout == "PASS\n"


@needs("bwrap")
def test_a_full_disk(case, tmp_path):
    small = tmp_path / "small"
    small.mkdir()
    within = ["bwrap", "--dev-bind", "/", "/", "--size", str(24 << 10), "--tmpfs", small]
    assert "space" in complaint(case, *within, env={"TMPDIR": str(small)})


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"libraries": ["no_such_library"]}, "Install the library"),
        ({"cxxflags": ["-fno-such-flag"]}, "cxxflags"),
        ({"sanitizers": ["memory"]}, "needs clang"),
        ({"limits": {"memory_mb": 1}}, "Raise the limit"),
        ({"hidden": "oracles/gone.cpp"}, "oracles/gone.cpp does not exist"),
        ({"sources": [*CASE["sources"], CASE["hidden"]]}, "its oracle"),
    ],
)
def test_a_broken_case(case, keys, words):
    case.write({"manifest.json": CASE | keys})
    assert words in complaint(case)


@pytest.mark.parametrize("path", ["src/wrap.cpp", CASE["hidden"]])
@pytest.mark.parametrize(
    ("resave", "words"),
    [
        (lambda text: text.encode("utf-16"), "is UTF-16"),
        (lambda text: text.replace("\n", "\r").encode(), "ends its lines with a bare CR"),
    ],
)
def test_code_saved_in_a_form_that_is_not_read(case, path, resave, words):
    (case / path).write_bytes(resave((case / path).read_text()))
    assert f"{path} of case `wrap` {words}" in complaint(case)


def test_a_missing_header_is_the_machines_fault_unless_the_patch_invented_it(case, grade):
    assert grade(wrap_patch(RIGHT, before="#include <invented.h>")).verdict == "FAIL_BOTH"
    case.edit("oracles/hidden.cpp", "<cassert>", "<cassert>\n#include <not/installed.h>")
    assert "not/installed.h, which cannot be found" in complaint(case)


@pytest.mark.parametrize("canaries", [[], [{"patch": "oracles/fix.diff", "expect": "PASS"}]])
def test_an_oracle_that_does_not_compile(case, canaries):
    case.write(
        {"oracles/fix.diff": wrap_patch(RIGHT), "manifest.json": CASE | {"canaries": canaries}}
    )
    case.edit("oracles/hidden.cpp", "++secret_lap", "++secret_typo")
    headline, _, words = complaint(case).partition("\n")
    assert "oracles/hidden.cpp:6" in headline
    assert "secret_typo" not in headline
    assert "'secret_typo' was not declared" in words


def test_an_oracle_that_does_not_link(case):
    canaries = [{"patch": "oracles/fix.diff", "expect": "PASS"}]
    case.write(
        {"oracles/fix.diff": wrap_patch(RIGHT), "manifest.json": CASE | {"canaries": canaries}}
    )
    case.edit("oracles/hidden.cpp", "int main() {", "int seed();\nint main() {\n    seed();")
    assert "undefined reference to `seed()'" in complaint(case)


@pytest.fixture
def slow_compiler(case, tmp_path, monkeypatch):
    """It sleeps as long as a comment in src/wrap.cpp says, and builds get one second."""
    slow = tmp_path / "bin/g++"
    slow.parent.mkdir()
    sleeps = 'case "$*" in *" -c "*wrap.cpp) sleep 0$(sed -n "s|// sleep ||p" src/wrap.cpp);; esac'
    slow.write_text(f'#!/bin/sh\n{sleeps}\nexec {REAL_COMPILER} "$@"\n')
    slow.chmod(0o755)
    case.write({"evallock.toml": f'[toolchain]\ncc = "{slow}"\n[limits]\nseconds = 0.4\n'})
    monkeypatch.setattr("evallock.grading.tools._LEAST_PATCHED_SECONDS", 1)


def test_a_slow_build_is_the_patchs_fault_only_if_the_case_builds_quickly(
    case, grade, slow_compiler
):
    slowed = grade(wrap_patch(RIGHT, before="// sleep 600"))
    assert (slowed.verdict, slowed.hidden.message) == (
        "FAIL_BOTH",
        "the build went over its time limit",
    )
    source = FILES["src/wrap.cpp"] + "// sleep 3\n"
    case.write({"src/wrap.cpp": source})
    fix = diff("src/wrap.cpp", source, source.replace("return index;", RIGHT))
    assert grade(fix).verdict == "PASS"


def test_a_task_may_be_to_make_the_tests_compile(case, grade):
    for test in ("tests/visible.cpp", "oracles/hidden.cpp"):
        case.edit(test, "main() {", "main() {\n    added();")
    assert grade(wrap_patch(RIGHT)).verdict == "FAIL_BOTH"
    assert grade(wrap_patch(MASKED, header="inline void added() {}")).verdict == "OVERFIT"


def test_a_patch_cannot_pass_its_failure_off_as_a_fault(grade):
    excuses = "#error No space left on device. cannot find -lasan"
    assert grade(wrap_patch(RIGHT, before=excuses)).verdict == "FAIL_BOTH"


def test_a_compiler_that_the_kernel_kills(case, tmp_path):
    killer = tmp_path / "bin/g++"
    killer.parent.mkdir()
    dies = 'case "$*" in *wrap.cpp*) kill -9 $$;; esac'
    killer.write_text(f'#!/bin/sh\n{dies}\nexec {REAL_COMPILER} "$@"\n')
    killer.chmod(0o755)
    case.write({"evallock.toml": f'[toolchain]\ncc = "{killer}"\n'})
    assert "Lower --jobs" in complaint(case)


def test_a_missing_valgrind_is_named(grade, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda x, **y: None if x == "valgrind" else which(x, **y))
    with pytest.raises(EvallockError, match="needs `valgrind`"):
        grade(wrap_patch(RIGHT), sanitizers=["valgrind"])
