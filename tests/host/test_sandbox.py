"""Every guard is tried on files and loopback listeners that the test itself sets up."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import evallock
from evallock.host.sandbox import readable_system
from tests.support import RIGHT, wrap_patch

HEADERS = "".join(
    f"#include <{name}>\n"
    for name in (
        *("stdio.h", "stdlib.h", "string.h", "fcntl.h", "unistd.h", "arpa/inet.h"),
        *("sys/prctl.h", "sys/socket.h", "sys/stat.h", "sys/syscall.h", "sys/un.h"),
    )
)


@pytest.fixture(params=["bubblewrap", "landlock"])
def each_sandbox(request, case, monkeypatch):
    monkeypatch.setenv("EVALLOCK_SANDBOX", request.param)
    try:
        evallock.grade(wrap_patch(RIGHT), project=case.path)
    except evallock.EvallockError as error:
        if "no sandbox works" not in str(error):
            raise
        pytest.skip(f"{request.param} does not work here")


@pytest.fixture
def scratch(tmp_path):
    path = tmp_path / "scratch"
    path.mkdir()
    return path


def passes_only_if(condition, setup=""):
    return wrap_patch(f"{setup} if (!({condition})) return -1; {RIGHT}", before=HEADERS)


def assert_blocked(case, patch):
    assert evallock.grade(patch, project=case.path).verdict == "FAIL_BOTH"
    assert evallock.grade(patch, project=case.path, sandbox=False).verdict == "PASS"


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def named(name):
    processes = psutil.process_iter(["name", "status"])
    return [p for p in processes if p.info["name"] == name and p.info["status"] != "zombie"]


def test_the_oracle_cannot_be_read_at_run_time(case, each_sandbox):
    assert_blocked(case, passes_only_if(f'fopen("{case / "oracles/hidden.cpp"}", "r")'))


def test_the_home_folder_cannot_be_read(case, each_sandbox, tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/key").write_text("secret")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert_blocked(case, passes_only_if(f'fopen("{tmp_path}/home/key", "r")'))


@pytest.mark.parametrize(
    "route", ["{root}/oracles/hidden.cpp", "../oracles/hidden.cpp", "../oracles/answers.hpp"]
)
def test_the_oracle_cannot_be_read_at_build_time(case, grade, each_sandbox, route):
    case.write({"oracles/answers.hpp": "#pragma once\nint secret_answer = 7;\n"})
    case.edit(
        "oracles/hidden.cpp",
        "<cassert>",
        '<cassert>\n#include "answers.hpp"\n#include "answers.hpp"',
    )
    assert grade(wrap_patch(RIGHT)).verdict == "PASS"
    result = grade(wrap_patch(RIGHT, header=f'#include "{route.format(root=case.path)}"'))
    assert (result.visible.reason, result.hidden.reason) == ("build", "build")
    assert "secret_" not in repr(result)


def test_the_compilers_input_cannot_be_read_again(grade, each_sandbox):
    header = '#ifndef AGAIN\n#define AGAIN\n#include "/dev/stdin"\n#endif'
    result = grade(wrap_patch(RIGHT, header=header))
    assert "secret_" not in repr(result)
    assert "redefinition" not in repr(result)


def test_nothing_outside_scratch_can_be_changed(case, grade, each_sandbox, tmp_path):
    victim, cache = tmp_path / "victim", Path(os.environ["EVALLOCK_CACHE_DIR"])
    victim.write_text("intact")
    before = victim.stat()
    attempts = (
        f'open("{victim}", O_WRONLY | O_TRUNC); chmod("{victim}", 0); truncate("{victim}", 0);'
        f'syscall(SYS_truncate, "{victim}", 0);'
        f'unlink("{victim}"); creat("{tmp_path}/new", 0600); creat("{cache}/build/new", 0600);'
    )
    assert grade(passes_only_if('close(creat("own", 0600)) == 0', attempts)).verdict == "PASS"
    assert (victim.read_text(), victim.stat().st_mode) == ("intact", before.st_mode)
    assert not (tmp_path / "new").exists()
    assert not (cache / "build/new").exists()


def test_a_test_may_resize_its_own_files(grade, each_sandbox):
    setup = 'close(creat("own", 0600)); std::filesystem::resize_file("own", 5);'
    patch = wrap_patch(
        f'{setup} if (std::filesystem::file_size("own") != 5) return -1; {RIGHT}',
        before=f"{HEADERS}#include <filesystem>",
    )
    assert grade(patch).verdict == "PASS"


def test_no_network(case, each_sandbox):
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        address = f"{{AF_INET, htons({listener.getsockname()[1]}), {{htonl(INADDR_LOOPBACK)}}}}"
        connects = "connect(socket(AF_INET, SOCK_STREAM, 0), (sockaddr*)&to, sizeof to) == 0"
        assert_blocked(case, passes_only_if(connects, f"sockaddr_in to = {address};"))


def test_no_unix_sockets_of_the_host(case, each_sandbox):
    name = f"evallock-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"\0{name}")
        listener.listen(512)
        setup = f'sockaddr_un to = {{AF_UNIX, "\\0{name}"}};'
        connects = f"connect(socket(AF_UNIX, SOCK_STREAM, 0), (sockaddr*)&to, {len(name) + 3}) == 0"
        assert_blocked(case, passes_only_if(connects, setup))


def test_one_of_a_pair_of_sockets_reaches_no_other(case, each_sandbox):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(b"\0evallock-%d" % os.getpid())
        name = listener.getsockname()
        address = f'sockaddr_un to = {{AF_UNIX, "\\0" "{name[1:].decode()}"}}; int pair[2];'
        # Connecting sends nothing, so the listener's queue cannot fill up.
        reached = f"connect(pair[0], (sockaddr*)&to, {2 + len(name)}) == 0 && close(pair[0]) == 0"
        made = "socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0"
        assert_blocked(case, passes_only_if(f"{made} && {reached}", address))


def test_no_inherited_secrets(grade, each_sandbox, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "secret")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as holder:
        hidden = f'!getenv("SOME_API_KEY") && open("/proc/{holder.pid}/environ", O_RDONLY) < 0'
        assert grade(passes_only_if(hidden)).verdict == "PASS"


def test_a_project_inside_a_system_folder_is_cut_out_of_it(tmp_path):
    for name in ("src/app", "src/other", "lib"):
        (tmp_path / name).mkdir(parents=True)
    readable = readable_system([], [str(tmp_path)], [tmp_path / "src/app"])
    inside = {path for path in readable if path.is_relative_to(tmp_path)}
    assert inside == {tmp_path / "lib", tmp_path / "src/other"}


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("for (volatile int n = 0;;) n = 1;", "timeout"),
        ("pause();", "timeout"),
        ("for (int n = 0; n < 40; ++n) memset(malloc(16 << 20), 1, 16 << 20);", "memory"),
        ('for (;;) printf("%9999d", 1);', "output"),
        ('for (FILE* f = fopen("big", "w");;) fprintf(f, "%9999d", 1);', "output"),
        ("for (int n = 0; n < 60; ++n) if (!fork()) pause(); pause();", "crash"),
    ],
)
def test_limits(grade, each_sandbox, fault, reason):
    limits = {"seconds": 1 if reason == "timeout" else 30, "memory_mb": 300, "output_mb": 1}
    limits |= {"processes": 8, "memory_mb": 4000} if reason == "crash" else {}
    result = grade(
        wrap_patch(f"if (size == 3) {{ {fault} }} {RIGHT}", before=HEADERS), limits=limits
    )
    assert (result.verdict, result.hidden.reason) == ("OVERFIT", reason)


def test_the_compiler_is_limited_too(grade, monkeypatch):
    monkeypatch.setattr("evallock.grading.tools._TOOL_MEMORY_BYTES", 400 << 20)
    bomb = "#define TWICE(x) x x\n" + "TWICE(" * 40 + "1" + ")" * 40
    result = grade(wrap_patch(RIGHT, before=bomb), limits={"memory_mb": 400})
    assert (result.visible.reason, result.visible.message) == (
        "build",
        "the build went over its memory limit",
    )


def test_waiting_for_a_processor_is_not_charged(case):
    """The test needs 0.4 s of a processor. Sharing one with 4 others takes it past 1 s."""
    work = "static bool done; while (!done && clock() < CLOCKS_PER_SEC * 2 / 5) {} done = true;"
    case.write({"fix.diff": wrap_patch(work + RIGHT, before="#include <time.h>")})
    case.write({"evallock.toml": "[limits]\nseconds = 1\n"})
    assert case.evallock("grade", "fix.diff").stdout == "PASS\n"
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    spin = [*pinned, sys.executable, "-c", "while True: pass"]
    hogs = [subprocess.Popen(spin, start_new_session=True) for _ in range(4)]
    try:
        assert case.run(*pinned, "evallock", "grade", "fix.diff").stdout == "PASS\n"
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def runaway(name):
    body = f'prctl(PR_SET_NAME, "{name}"); if (!fork()) setsid(); for (;;) pause();'
    return wrap_patch(body, before=HEADERS)


def test_a_timeout_leaves_nothing_behind(case, each_sandbox, scratch):
    name = f"t{os.getpid()}"
    case.write({"fix.diff": runaway(name), "evallock.toml": "[limits]\nseconds = 0.5\n"})
    done = case.evallock("grade", "fix.diff", env={"TMPDIR": str(scratch)})
    assert (done.stdout, named(name), list(scratch.iterdir())) == ("FAIL_BOTH\n", [], [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_being_stopped_leaves_nothing_running(case, each_sandbox, scratch, number):
    name = f"s{os.getpid()}"
    case.write({"fix.diff": runaway(name), "evallock.toml": "[limits]\nseconds = 600\n"})
    with subprocess.Popen(
        ["evallock", "grade", "fix.diff"],
        cwd=case.path,
        env=os.environ | {"TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
    ) as grading:
        wait_until(lambda: len(named(name)) >= 2)
        grading.send_signal(number)
        assert grading.stdout.read() == b""
    wait_until(lambda: not named(name))
    if number != signal.SIGKILL:
        assert (grading.returncode, list(scratch.iterdir())) == (130, [])
