"""What the guide says is different under Landlock. Each target is one that the test made."""

import ctypes
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.agents.conftest import request_for
from tests.agents.scripts import CLIENT, online
from tests.support import Folder

# Python with `works`, which prints whether a call succeeds.
WORKS = """
import os, socket, tempfile
def works(call):
    try:
        print(call() is not False)
    except OSError:
        print(False)
"""


def results(bench, script):
    return [word == "True" for word in bench.python(WORKS, script).sample().agent.output.split()]


@pytest.fixture
def is_landlock(each_sandbox):
    return each_sandbox == "landlock"


@pytest.fixture
def neighbour():
    """A process outside the sandbox, with `marker` in its command line and its environment."""
    command = [sys.executable, "-S", "-c", "input()", "marker"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env={"KEY": "marker"}) as process:
        yield process
        process.kill()


def test_only_another_process_s_command_line_shows(bench, is_landlock, neighbour):
    script = f"""
        for name in ("cmdline", "environ"):
            works(lambda: "marker" in open(f"/proc/{neighbour.pid}/{{name}}").read())
        works(lambda: open("/proc/{neighbour.pid}/mem"))
        works(lambda: open("/proc/{neighbour.pid}/root{bench.project / "oracles/hidden.cpp"}"))
        """
    assert results(bench, script) == [is_landlock, False, False, False]


def test_a_file_s_size_shows_and_nothing_else_is_open(bench, is_landlock, tmp_path):
    file = Folder(tmp_path).write({"mine/notes": "secret"}) / "mine/notes"
    script = f"""
        path = {str(file)!r}
        works(lambda: os.stat(path).st_size == 6)
        works(lambda: os.chmod(path, 0o666))
        works(lambda: os.utime(path, (1, 1)))
        works(lambda: open(path))
        works(lambda: os.listdir(os.path.dirname(path)))
        works(lambda: os.truncate(path, 0))
        works(lambda: os.link(path, "linked"))
        works(lambda: os.rename(path, "moved"))
        works(lambda: os.unlink(path))
        """
    assert results(bench, script) == [is_landlock] + [False] * 8
    assert file.read_text() == "secret"


def test_no_way_changes_the_mode_of_a_file_that_it_may_read(bench, each_sandbox):
    file = bench.tools.write({"notes": "mine"}) / "notes"
    before = file.stat()
    script = f"""
        path = {str(file)!r}
        os.symlink(path, "link")
        opened, folder = os.open(path, os.O_RDONLY), os.open(os.path.dirname(path), os.O_PATH)
        for name in (path, "link", os.path.relpath(path), opened, f"/proc/self/fd/{{opened}}"):
            works(lambda: os.chmod(name, 0o777))
            works(lambda: os.utime(name, (1, 1)))
        works(lambda: os.chmod("notes", 0o777, dir_fd=folder))
        works(lambda: os.setxattr(path, "user.note", b"x"))
        """
    output = bench.python(WORKS, script, readable=[str(file)]).sample().agent.output
    assert output.split() == ["False"] * 12
    assert (file.stat().st_mode, file.stat().st_ctime_ns) == (before.st_mode, before.st_ctime_ns)


def test_its_own_files_take_modes_and_dates(bench, each_sandbox):
    script = """
        set -e; umask 22; mkdir d; echo x >d/f; ln -s f d/link; cd d
        chmod 751 f; touch -d @1000 f; touch -h -d @2000 link; cp -a f copy
        tar cf ../t.tar .; mkdir ../out; tar xf ../t.tar -C ../out
        stat -c '%a %Y' f copy link ../out/f
        """
    output = bench.shell(script).sample().agent.output
    assert output.splitlines() == ["751 1000", "751 1000", "777 2000", "751 1000"]


def test_one_sample_never_sees_another_s_commands(bench, each_sandbox):
    mark = uuid.uuid4().hex
    script = f"""
        import glob, subprocess, time
        own = subprocess.Popen(["sh", "-c", "sleep 9; : fix-{mark}"])
        time.sleep(1)
        def has_fix(path):
            try:
                return b"fix-{mark}" in open(path, "rb").read()
            except OSError:
                return False
        print(sum(map(has_fix, glob.glob("/proc/[0-9]*/cmdline"))))
        """
    bench.python(script)
    # Two jobs, each with an agent of its own.
    agents = bench.open(), bench.open()
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda agent: agent.complete(request_for()), agents))
    assert [reply.agent.output for reply in replies] == ["1\n"] * 2


def test_signals_reach_other_processes_only_on_an_old_kernel(bench, is_landlock, neighbour):
    # Linux 6.12 brought version 6, which confines signals.
    is_open = is_landlock and ctypes.CDLL(None).syscall(444, None, 0, 1) < 6
    assert results(bench, f"works(lambda: os.kill({neighbour.pid}, {signal.SIGCONT:d}))") == [
        is_open
    ]


def test_only_its_own_temporary_folder_is_sure_to_work(bench, is_landlock):
    paths = [Path(folder, f"test-{uuid.uuid4()}") for folder in ("/tmp", "/dev/shm")]
    script = f"""
        works(lambda: tempfile.mkstemp(dir=os.environ["TMPDIR"]))
        for path in {list(map(str, paths))}:
            works(lambda: open(path, "w"))
        """
    assert results(bench, script) == [True, not is_landlock, not is_landlock]
    assert not any(path.exists() for path in paths)


@pytest.mark.parametrize("has_api", [True, False])
def test_listeners_and_terminals_need_bubblewrap(bench, server, is_landlock, has_api):
    script = """
        works(lambda: socket.create_server(("127.0.0.1", 0)))
        works(lambda: socket.create_server("own", family=socket.AF_UNIX))
        works(os.openpty)
        works(socket.socketpair)
        """
    keys, ending = (online(server), "ask()") if has_api else ({}, "")
    output = bench.python(WORKS, CLIENT, script, ending, **keys).sample().agent.output
    assert output.split() == [str(not is_landlock)] * 3 + ["True"]
