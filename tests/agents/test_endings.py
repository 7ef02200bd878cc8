"""How a sample ends: in a verdict, in an error, or by Ctrl-C."""

import signal
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from msgspec import structs

from evallock.agents import process, session
from evallock.models.exchange import Outage, ProviderFault, Unusable
from tests.agents.conftest import request_for
from tests.agents.scripts import CLIENT, FIX, online
from tests.model_server import STALL, Raw, completion

FIXED = "+    return index % size;\n"
REJECTED = Raw(400, {"error": {"message": "No such parameter: temperature"}})


class Stray:
    """A process that leaves its parent and its session, and ignores SIGTERM."""

    def __init__(self):
        self.mark = f"stray-{uuid.uuid4()}"
        # The two halves keep the mark out of the agent's own command line.
        self.start = f"""(setsid sh -c 'trap "" TERM; sleep 600; :' st""{self.mark[2:]} &)"""

    @property
    def is_alive(self):
        return any(self.mark in (x.info["cmdline"] or ()) for x in psutil.process_iter(["cmdline"]))

    def wait_until(self, is_alive):
        deadline = time.monotonic() + 120
        while self.is_alive != is_alive:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def run(bench, *options):
    bench.project.lock()
    return bench.project.evallock("run", "--id", "r", "--repeats", "1", *options)


def test_what_is_left_at_the_time_limit_is_the_reply_and_nothing_lives_on(bench, each_sandbox):
    stray = Stray()
    reply = bench.shell(f"{FIX}; {stray.start}; sleep 600", max_seconds=1).sample()
    assert (reply.finish_reason, FIXED in reply.reply) == ("time", True)
    assert not stray.is_alive


def test_nothing_outlives_an_agent_that_exits(bench, each_sandbox):
    stray = Stray()
    assert bench.shell(f"{stray.start}; sleep 0.3").sample().finish_reason == "exit"
    assert not stray.is_alive


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_evallock(bench, each_sandbox, tmp_path, monkeypatch, stop):
    stray = Stray()
    bench.shell(f"{FIX}; {stray.start}; sleep 600").project.lock()
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    command = ["evallock", "run", "--id", "r", "--repeats", "2"]
    with subprocess.Popen(command, cwd=bench.project.path, stderr=subprocess.PIPE) as job:
        try:
            stray.wait_until(is_alive=True)
        finally:
            job.send_signal(stop)
        assert b"Traceback" not in job.communicate(timeout=120)[1]
    if stop == signal.SIGINT:
        assert not stray.is_alive
        assert not list(temporary.iterdir())
    stray.wait_until(is_alive=False)
    assert not list((bench.project / "runs").glob("r/wrap/*"))


def test_waiting_for_the_provider_takes_none_of_the_agents_time(bench, server):
    server.script = lambda seen: time.sleep(3) or "Done."
    reply = bench.python(CLIENT, "ask(); fix()", max_seconds=2, **online(server)).sample()
    assert (reply.finish_reason, FIXED in reply.reply) == ("exit", True)


@pytest.mark.parametrize(
    ("constant", "value", "script", "limit"),
    [
        ("_THREADS", 10, "for n in $(seq 20); do sleep 600 & done; wait", "processes"),
        ("_MEMORY_BYTES", 1, "sleep 600", "memory"),
    ],
)
def test_an_agent_cannot_take_the_machine(bench, monkeypatch, constant, value, script, limit):
    monkeypatch.setattr(process, constant, value)
    assert bench.shell(script).sample().finish_reason == limit


@pytest.mark.parametrize(
    ("budget", "limit"), [({"max_steps": 2}, "steps"), ({"max_total_tokens": 19}, "tokens")]
)
def test_an_agent_at_its_budget_is_graded_once(bench, server, budget, limit):
    script = "while ask()[0] == 200: pass\nfix(); sys.exit(1)"
    done = run(bench.python(CLIENT, script, **budget, **online(server)))
    sample = bench.project.json("runs/r/wrap/1.json")
    assert (sample["label"], sample["finish_reason"], sample["retries"]) == ("PASS", limit, 0)
    assert (sample["input_tokens"], len(server.requests)) == (22, 2)
    assert f"met its limit on {limit} in 1 of 1 sample" in done.stdout + done.stderr


def test_an_agent_that_ignores_its_budget_is_stopped(bench, server, monkeypatch):
    monkeypatch.setattr(session, "_GRACE_SECONDS", 0.2)
    reply = bench.python(CLIENT, "while True: ask()", max_steps=1, **online(server)).sample()
    assert (reply.finish_reason, len(server.requests)) == ("steps", 1)


def test_an_agent_that_crashes_gets_a_verdict_and_no_second_try(bench, server):
    done = run(bench.python(CLIENT, "ask(); sys.exit('Lost the \\x1b plot')", **online(server)))
    assert bench.project.json("runs/r/wrap/1.json")["label"] == "FAIL_BOTH"
    assert len(server.requests) == 1
    assert "Its output ends: Lost the \\x1b plot" in done.stdout + done.stderr


def test_an_outage_discards_the_work_and_starts_afresh(bench, server):
    server.play("One.", Raw(503), Raw(503), "Done.")
    script = "open('src/wrap.cpp', 'a').write('// Once\\n'); ask(); ask(); fix()"
    assert run(bench.python(CLIENT, script, **online(server)), "--retries", "1").returncode == 0
    sample = bench.project.json("runs/r/wrap/1.json")
    assert (sample["label"], sample["retries"]) == ("PASS", 1)
    assert (sample["reply"].count("// Once"), len(sample["agent"]["steps"])) == (1, 2)


@pytest.mark.parametrize("failure", [Raw(429), STALL], ids=["429", "stall"])
def test_an_outage_that_lasts_is_no_verdict(bench, server, failure):
    server.play(failure)
    bench.python(CLIENT, "fix(); ask(); time.sleep(600)", max_seconds=600, **online(server))
    with pytest.raises(Outage):
        bench.sample(retries=0, timeout=0.2)


@pytest.mark.parametrize("ending", ["raise", "pass"])
def test_nor_is_a_provider_that_is_slower_than_the_agents_patience(bench, server, ending):
    server.play(STALL)
    script = f"import socket; socket.setdefaulttimeout(0.5)\ntry: ask()\nexcept OSError: {ending}"
    with pytest.raises(Outage, match="gave up waiting"):
        bench.python(CLIENT, script, **online(server)).sample()


def test_nor_is_a_kill_from_outside(bench, each_sandbox):
    mark = f"600.{uuid.uuid4().int % 10**9}"
    agent = bench.use(["sleep", mark]).open()
    with ThreadPoolExecutor() as pool:
        sample = pool.submit(agent.complete, request_for())
        while not sample.done():
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if child.cmdline()[1:] == [mark]:
                        child.kill()
            time.sleep(0.05)
    with pytest.raises(Outage, match="killed by SIGKILL"):
        sample.result()


@pytest.mark.parametrize(
    "script", ["ask(); open('history.md', 'w').write('Sorry')", "while ask(): pass"]
)
def test_nor_is_a_setting_that_the_provider_always_rejects(bench, server, monkeypatch, script):
    monkeypatch.setattr(session, "_GRACE_SECONDS", 0.2)
    server.play(REJECTED)
    with pytest.raises(ProviderFault, match="No such parameter"):
        bench.python(CLIENT, script, max_steps=2, **online(server)).sample()


def test_nor_is_an_agent_that_ends_on_a_rejection(bench, server):
    server.play("One.", REJECTED)
    with pytest.raises(ProviderFault, match=r"last request failed.*No such parameter"):
        bench.python(CLIENT, "ask(); ask()", **online(server)).sample()


def test_a_conversation_that_grew_too_long_is_graded_with_a_warning(bench, server):
    server.play("One.", Raw(400, {"error": {"code": "context_length_exceeded"}}))
    done = run(bench.python(CLIENT, "ask(); ask(); fix()", **online(server)))
    assert bench.project.json("runs/r/wrap/1.json")["label"] == "PASS"
    assert "A request was refused in 1 of 1 sample" in done.stdout + done.stderr


def test_a_spending_limit_half_way_is_no_verdict(bench, server):
    words = "You have reached your specified workspace API usage limits."
    server.play("One.", Raw(400, {"error": {"type": "invalid_request_error", "message": words}}))
    with pytest.raises(Unusable, match="out of credit"):
        bench.python(CLIENT, "ask(); ask()", **online(server)).sample()


@pytest.mark.parametrize("ending", ["import no_such_module", "print('no_such_module')"])
def test_an_agent_that_ends_before_its_first_request_is_an_error(bench, server, ending):
    with pytest.raises(ProviderFault, match="no_such_module"):
        bench.python(f"open('log', 'w'); {ending}", **online(server)).sample()


def test_so_is_one_that_tries_a_missing_route_until_its_time_is_up(bench, server):
    script = "os.environ['OPENAI_BASE_URL'] += '/v1'; ask(); time.sleep(600)"
    with pytest.raises(ProviderFault, match="There is no POST /v1/v1/"):
        bench.python(CLIENT, script, max_seconds=2, **online(server)).sample()


@pytest.mark.parametrize("script", ["sleep 600", FIX])
def test_so_is_one_that_never_asks_the_model(bench, server, script):
    with pytest.raises(ProviderFault, match="no answer from the model"):
        bench.shell(script, max_seconds=1, **online(server)).sample()


def test_a_run_says_what_the_gateway_took_out_and_that_tokens_are_unknown(bench, server):
    server.play("One.", Raw(200, completion("Two.") | {"usage": None}))
    done = run(bench.python(CLIENT, "ask(tools=[{'type': 'web_search'}]); ask()", **online(server)))
    assert "requests: tool web_search." in done.stdout + done.stderr
    assert "Tokens: unknown" in done.stdout


def test_a_run_says_when_the_model_gave_a_diff_in_place_of_an_edit(bench, server):
    server.play("```diff\n-    return index;\n+    return index % size;\n```")
    done = run(bench.python(CLIENT, "ask()", **online(server)))
    assert "no source in 1 of 1 sample. It only printed a diff." in done.stdout + done.stderr


@pytest.mark.parametrize(
    "content", ["#!/no/such/shell\n", "#!/bin/sh\nno-such-tool\n", "#!/bin/sh\n./tests\n"]
)
def test_an_agent_that_cannot_start_stops_the_job(bench, each_sandbox, content):
    bench.tools.write({"agent": content})
    (bench.tools / "agent").chmod(0o755)
    with pytest.raises(Unusable, match="cannot start"):
        bench.use([bench.tools / "agent"]).sample()


def test_a_missing_program_leaves_no_sample(bench):
    done = run(bench.use(["no-such-agent"]))
    assert done.returncode == 70
    assert "cannot start no-such-agent" in done.stderr
    assert not (bench.project / "runs/r/wrap/1.json").exists()


def test_a_run_says_what_landlock_cannot_hide(bench, each_sandbox):
    done = run(bench.shell(FIX))
    assert ("Landlock" in done.stdout + done.stderr) == (each_sandbox == "landlock")


def test_a_prompt_that_fits_no_command_line_is_an_error_of_that_sample(bench):
    agent = bench.use(["echo", "{{prompt}}"]).open()
    with pytest.raises(ProviderFault, match="too long") as raised:
        agent.complete(structs.replace(request_for(), system="x" * (8 << 20)))
    assert not isinstance(raised.value, Unusable | Outage)
