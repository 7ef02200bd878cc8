"""A slow compiler, ccache, and a machine that changes under a case."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from evallock import EvallockError
from tests.tiny_library import CMAKE, OVERRUN, RIGHT, WRONG, TinyLibrary, program, source

CCACHE = Path("/usr/lib/ccache")
COMMANDS = {
    "build_commands": ["cc -Isrc -c src/calc.c", "cc -Isrc calc.o tests/mid_test.c -o mid"],
    "test_commands": {"mid": "./mid"},
    "pass_to_pass": [],
}


@pytest.fixture
def slow_library(folder, tmp_path):
    """Its compiler sleeps as long as a comment in src/calc.c says."""
    sleeps = 'case "$*" in *" -c "*calc.c) sleep 0$(sed -n "s|// sleep ||p" src/calc.c);; esac'
    slow = tmp_path / "bin/g++"
    slow.parent.mkdir()
    slow.write_text(f'#!/bin/sh\n{sleeps}\nexec {shutil.which("g++", path=os.defpath)} "$@"\n')
    slow.chmod(0o755)
    slow.with_name("gcc").symlink_to(shutil.which("gcc", path=os.defpath))

    def make(**options):
        library = TinyLibrary(folder, {}, **options).with_case(**COMMANDS)
        return library.write({"evallock.toml": f'[toolchain]\ncc = "{slow}"\n'})

    return make


def test_a_slow_compile_is_the_patchs_fault_only_beyond_the_cases_own(slow_library, monkeypatch):
    monkeypatch.setattr("evallock.grading.tools.Tools.build_seconds", 1)
    library = slow_library(reference=source("return (high + low) / 2;", before="// sleep 2"))
    assert library.verdict(source(before="// sleep 2")) == "PASS"
    library = library.write({"oracles/reference.diff": library.patch(RIGHT)})
    grade = library.grade(source(before="// sleep 600"))
    assert (grade.verdict, grade.hidden.message) == (
        "FAIL_BOTH",
        "the build went over its time limit",
    )


def test_sigterm_ends_a_grade_and_its_compiler(slow_library):
    library = slow_library(reference=source(before="// sleep 600"))
    command = ["evallock", "grade", "oracles/reference.diff"]
    with subprocess.Popen(command, cwd=library.path, stdout=subprocess.PIPE) as grading:
        try:
            sleepers = []
            while not sleepers:
                assert grading.poll() is None
                time.sleep(0.1)
                with suppress(psutil.Error):
                    below = psutil.Process(grading.pid).children(recursive=True)
                    sleepers = [x for x in below if x.cmdline() == ["sleep", "0600"]]
            grading.send_signal(signal.SIGTERM)
            assert grading.communicate(timeout=60)[0] == b""
        finally:
            grading.kill()
    assert psutil.wait_procs(sleepers, timeout=30)[1] == []


@pytest.mark.skipif(not CCACHE.exists(), reason="not installed: ccache")
def test_ccache_may_be_first_on_the_path_and_a_build_may_call_it(folder, monkeypatch):
    monkeypatch.setenv("PATH", str(CCACHE), prepend=os.pathsep)
    launched = CMAKE.replace("add_library", "set(CMAKE_C_COMPILER_LAUNCHER ccache)\nadd_library")
    library = TinyLibrary(folder, {"CMakeLists.txt": launched}).with_case()
    assert library.verdict(RIGHT) == "PASS"
    assert library.grade(OVERRUN).hidden.reason == "asan"


def test_a_test_that_has_come_to_fail_with_the_reference_gives_no_verdict(folder):
    """The umask stands for whatever changes on a machine, unseen by the cache."""
    test = program("return mid(10, 20) != 15 || umask(0) != 022;", "#include <sys/stat.h>")
    library = TinyLibrary(folder, {}, {"tests/mid_test.c": test}).with_case(**COMMANDS)
    usual = os.umask(0o022)
    try:
        assert library.verdict(WRONG) == "UNFIXED"
        os.umask(0o027)
        with pytest.raises(EvallockError, match="even with its reference fix"):
            library.grade(RIGHT)
    finally:
        os.umask(usual)
