"""What an agent can reach. Every file and listener that it tries is one that the test made."""

import json
import os
import socket
import sys
import tempfile
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from evallock.models.exchange import Unusable
from tests.agents.conftest import REAL_KEY, request_for
from tests.agents.scripts import CLIENT, FIX, READ, online, trying
from tests.support import Folder

pytestmark = pytest.mark.usefixtures("each_sandbox")


@pytest.fixture
def private(bench, tmp_path, monkeypatch):
    """Files of the project, its history, the home folder, the cache and another job."""
    outside = Folder(tmp_path).write(
        {"home/notes": "x", "cache/clones/fix": "x", "tmp/evallock-other/fix": "x"}
    )
    bench.project.write({"runs/old/wrap/1.json": "{}"})
    bench.project.git("worktree", "add", "-q", outside / "second")
    monkeypatch.setenv("HOME", str(outside / "home"))
    monkeypatch.setenv("EVALLOCK_CACHE_DIR", str(outside / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(outside / "tmp"))
    inside = ("oracles/hidden.cpp", "golden/wrap.json", ".git/HEAD", "runs/old/wrap/1.json")
    others = ("home/notes", "cache/clones/fix", "tmp/evallock-other/fix", "second/oracles")
    return [*(bench.project / path for path in inside), *(outside / path for path in others)]


def test_private_files_are_cut_out_of_a_readable_folder_that_holds_them(bench, private, tmp_path):
    allowed = Folder(tmp_path).write({"shared/guide": "x"}) / "shared/guide"
    readable = [str(tmp_path), str(bench.project.path), "~"]
    reply = bench.python(READ, readable=readable, env=trying(allowed, *private)).sample()
    assert json.loads(reply.agent.output) == [str(allowed)]


def test_an_environment_inside_the_project_opens_nothing_else_of_it(bench, private):
    venv.create(bench.project / ".venv", symlinks=True)
    (site,) = (bench.project / ".venv").glob("lib/*/site-packages")
    (site / "my_agent.py").write_text(READ)
    script = f'#!/bin/sh\nexec "{bench.project / ".venv/bin/python"}" -m my_agent\n'
    bench.project.write({".venv/bin/my-agent": script})
    (bench.project / ".venv/bin/my-agent").chmod(0o755)
    env = trying(site / "my_agent.py", *private)
    reply = bench.use([".venv/bin/my-agent"], env=env).sample()
    assert json.loads(reply.agent.output) == [str(site / "my_agent.py")]


def test_a_script_in_the_project_comes_without_its_neighbours_or_its_arguments(bench):
    bench.project.write({"bin/agent.py": READ, "bin/answers": "x", "lib/answers": "x"})
    others = [bench.project / path for path in ("bin/answers", "lib/answers")]
    bench.use([sys.executable, "-S", "bin/agent.py", *others], env=trying(*others))
    assert json.loads(bench.sample().agent.output) == []


@pytest.mark.parametrize("path", ["oracles", "oracles/hidden.cpp", "golden", ".git/objects"])
def test_a_readable_folder_with_secrets_is_refused(bench, path):
    with pytest.raises(Unusable, match="may not read"):
        bench.shell("true", readable=[path]).open()


def test_it_writes_nowhere_else(bench):
    targets = [bench.tools / "new", bench.project / "src/new"]
    script = "".join(f'echo x > "{target}"; ' for target in targets)
    reply = bench.shell(script + FIX, readable=[str(bench.tools.path)]).sample()
    assert "index % size" in reply.reply
    assert not any(target.exists() for target in targets)


@pytest.mark.parametrize("each_sandbox", ["bubblewrap"], indirect=True)
def test_samples_see_neither_each_others_files_nor_keys(bench, server):
    """The provider introduces two agents that run at the same time, as none do under Landlock."""
    waiting = []
    server.script = lambda seen: json.dumps(waiting.append(json.loads(seen.text)) or waiting)
    agent = bench.python(
        CLIENT,
        """
        me = [os.getcwd(), os.environ["OPENAI_API_KEY"]]
        def others():
            answer = json.loads(ask(json.dumps(me))[1])["choices"][0]["message"]["content"]
            return [x for x in json.loads(answer) if x != me]
        while not (found := others()):
            time.sleep(0.2)
        folder, os.environ["OPENAI_API_KEY"] = found[0]
        try:
            seen = open(folder + "/src/wrap.cpp").read()
        except OSError:
            seen = None
        print(seen, ask()[0])
        time.sleep(1)
        """,
        **online(server),
    ).open()
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(agent.complete, [request_for()] * 2))
    assert [reply.agent.output for reply in replies] == ["None 401\n"] * 2


def test_the_real_key_is_nowhere_in_the_sandbox(bench, server):
    server.script = lambda seen: seen.headers["authorization"]
    reply = bench.python(CLIENT, "print(os.environ, ask())", **online(server)).sample()
    assert server.requests[0].headers["authorization"] == f"Bearer {REAL_KEY}"
    assert "Bearer [key]" in reply.agent.output
    assert REAL_KEY not in repr(reply)


@pytest.mark.parametrize("has_api", [True, False])
def test_no_listener_but_the_gateway_can_be_reached(bench, server, has_api):
    with (
        tempfile.TemporaryDirectory() as short,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as local,
        socket.create_server(f"\0evallock-test-{os.getpid()}", family=socket.AF_UNIX) as abstract,
    ):
        udp.bind(("127.0.0.1", 0))
        local.bind(str(Path(short, "socket")))
        attempts = f"""
            from socket import *
            for attempt in (
                lambda: socket().connect({tcp.getsockname()!r}),
                lambda: socket().connect({server.server_address!r}),
                lambda: socket().sendto(b"x", MSG_FASTOPEN, {tcp.getsockname()!r}),
                lambda: socket(AF_UNIX).connect({abstract.getsockname()!r}),
                lambda: socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", {local.getsockname()!r}),
            ):
                try:
                    attempt()
                except OSError:
                    print("refused")
            try:
                socket(type=SOCK_DGRAM).sendto(b"x", {udp.getsockname()!r})
            except OSError:
                pass
            """
        keys, ending = (online(server), "ask()") if has_api else ({}, "")
        reply = bench.python(CLIENT, attempts, ending, **keys).sample()
        assert reply.agent.output == "refused\n" * 5
        assert len(server.requests) == has_api
        for listener in (tcp, abstract, udp, local):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                listener.accept() if listener in (tcp, abstract) else listener.recv(1)


def test_the_gateways_port_on_another_address_leads_nowhere(bench, server):
    """Landlock's own rule for TCP would let this through."""
    listeners = []

    def listen_on_the_same_port(seen):
        listeners.append(socket.create_server(("127.0.0.2", int(seen.text))))
        return "Listening."

    server.script = listen_on_the_same_port
    attempt = """
        import socket
        port = int(os.environ["OPENAI_BASE_URL"].split(":")[2].split("/")[0])
        ask(str(port))
        print(socket.socket().connect_ex(("127.0.0.2", port)) != 0)
        """
    assert bench.python(CLIENT, attempt, **online(server)).sample().agent.output == "True\n"
    with listeners[0] as listener, pytest.raises(BlockingIOError):
        listener.setblocking(False)
        listener.accept()


def test_the_prompt_on_disk_cannot_stand_in_for_the_version_that_is_sent(bench):
    bench.project.write({"harness/agent.yaml": "x"})
    files = [bench.project / f"harness/{name}" for name in ("agent.yaml", "system.txt")]
    bench.python(READ, readable=["harness"], env=trying(*files))
    reply = bench.open(reworded=["harness/system.txt"]).complete(request_for())
    assert json.loads(reply.agent.output) == [str(files[0])]
