import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event

import psutil
import pytest

from evallock.errors import Cancelled
from evallock.models import open_provider
from evallock.models.client import CapReached, Client, Traffic
from evallock.models.endpoint import public_address
from evallock.models.exchange import (
    Message,
    Outage,
    ProviderFault,
    Rejection,
    Reply,
    Request,
    Unusable,
)
from evallock.project.schema import Model
from evallock.runs.documents import read_document, write_document
from evallock.text import encode
from tests.model_server import HANG_UP, STALL, TRICKLE, Raw, completion

REQUEST = Request(
    "Be brief.", (Message("user", "Fix naïve.cpp"),), {"temperature": 0.2, "top_k": 3}
)
MESSAGE = {
    "type": "message",
    "role": "assistant",
    "model": "claude-scripted",
    "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Done."}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 5, "output_tokens": 2},
}
GOOD = {"openai": Raw(200, completion("Done.")), "anthropic": Raw(200, MESSAGE)}
both_providers = pytest.mark.parametrize("provider", GOOD)


class Waits(Event):
    """Notes each wait, and takes no time over it."""

    def __init__(self):
        super().__init__()
        self.seconds = []

    def wait(self, timeout=None):
        self.seconds.append(timeout)
        return self.is_set()


def model_at(server, provider="openai", **settings):
    url = server.url if provider == "openai" else server.url.removesuffix("/v1")
    return Model(provider, "asked-for", url, **settings)


def ask(model, request=REQUEST, stop=None, timeout=30, **traffic):
    client = Client(lambda: open_provider(model, Path(), timeout), Traffic(**traffic))
    with closing(client):
        return client.ask(request, stop or Waits())


def script(code):
    return Model("command", "local", command=(sys.executable, "-c", code))


def test_openai_gets_the_decode_parameters_as_written(server):
    server.play(Raw(200, completion("Done.", model="Real/Model 7B")))
    assert ask(model_at(server)) == Reply(
        reply="Done.",
        model_id_reported="Real/Model 7B",
        fingerprint="fp_1",
        finish_reason="stop",
        input_tokens=11,
        output_tokens=7,
    )
    [seen] = server.requests
    assert seen.path == "/v1/chat/completions"
    assert seen.body == {
        "model": "asked-for",
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Fix naïve.cpp"},
        ],
        "temperature": 0.2,
        "top_k": 3,
    }


def test_anthropic_gets_a_system_prompt_and_a_token_limit(server):
    server.play(GOOD["anthropic"])
    reply = ask(model_at(server, "anthropic"))
    assert (reply.reply, reply.model_id_reported, reply.output_tokens) == (
        "Done.",
        "claude-scripted",
        2,
    )
    ask(model_at(server, "anthropic"), Request("", REQUEST.messages, {"max_tokens": 64_000}))
    first, second = server.requests
    assert first.path == "/v1/messages"
    assert first.body == {
        "model": "asked-for",
        "system": "Be brief.",
        "messages": [{"role": "user", "content": "Fix naïve.cpp"}],
        "max_tokens": 8192,
        "temperature": 0.2,
        "top_k": 3,
    }
    assert second.body["max_tokens"] == 64_000
    assert "system" not in second.body


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("openai", completion("Do", "length")),
        ("openai", completion(None, "length")),
        ("anthropic", MESSAGE | {"stop_reason": "max_tokens"}),
    ],
)
def test_a_truncated_reply_is_marked(server, provider, body):
    server.play(Raw(200, body))
    assert ask(model_at(server, provider)).truncated


@both_providers
@pytest.mark.parametrize(
    "fault",
    [
        Raw(429, {"error": {"message": "Slow down"}}),
        Raw(500),
        Raw(529, {"type": "error", "error": {"type": "overloaded_error"}}),
        Raw(502, b"<html>Bad gateway</html>", (("Content-Type", "text/html"),)),
        Raw(200),
        Raw(200, b'{"choices": [{"mess'),
        Raw(200, b"{", (("Content-Length", 500),)),
        Raw(200, b"\xff\xfe"),
        Raw(200, {"choices": []}),
        Raw(200, {"error": {"message": "Upstream failed"}}),
        Raw(200, completion(None)),
        Raw(200, completion("", None)),
        Raw(200, completion("Half", "error")),
        HANG_UP,
    ],
)
def test_a_passing_fault_is_retried(server, provider, fault):
    server.play(fault, GOOD[provider])
    assert ask(model_at(server, provider)).reply == "Done."
    assert len(server.requests) == 2


@both_providers
@pytest.mark.parametrize("stall", [STALL, TRICKLE], ids=["silent", "padded"])
def test_a_stall_is_an_outage(server, provider, stall):
    server.play(stall)
    with pytest.raises(Outage, match="no answer"):
        ask(model_at(server, provider), timeout=0.1, retries=0)


@both_providers
def test_a_body_that_breaks_off_is_asked_again(server, provider):
    server.play(Raw(200, b"{", (("Content-Length", 99),)), GOOD[provider])
    assert ask(model_at(server, provider), stop=Waits()).reply == "Done."


def test_a_model_that_says_nothing_has_answered(server):
    server.play("")
    assert ask(model_at(server)).reply == ""
    assert len(server.requests) == 1


def test_waits_grow_and_respect_the_server(server):
    server.play(Raw(503), Raw(503), Raw(503), Raw(429, b"", (("Retry-After", "42"),)), Raw(503))
    waits = Waits()
    with pytest.raises(Outage, match="HTTP 503"):
        ask(model_at(server), stop=waits, retries=4)
    assert len(server.requests) == 5
    assert 0.25 <= waits.seconds[0] <= 0.5 <= waits.seconds[1] <= 1 <= waits.seconds[2] <= 2
    assert waits.seconds[3] == 42


def test_a_stop_ends_the_retries(server):
    server.play(Raw(503))
    stop = Event()
    stop.set()
    with pytest.raises(Cancelled):
        ask(model_at(server), stop=stop)
    assert len(server.requests) == 1


def test_retries_count_against_the_cap(server):
    server.play(Raw(503))
    with pytest.raises(CapReached):
        ask(model_at(server), max_requests=2)
    assert len(server.requests) == 2


@both_providers
@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        (Raw(400, {"error": "The prompt is too long"}), Rejection, "too long"),
        (Raw(401), Unusable, "Check the key"),
        (Raw(404), Unusable, "base_url"),
        (Raw(429, {"error": {"type": "insufficient_quota"}}), Unusable, "out of credit"),
    ],
)
def test_a_lasting_fault_is_not_retried(server, provider, answer, kind, words):
    server.play(answer)
    with pytest.raises(ProviderFault, match=words) as raised:
        ask(model_at(server, provider))
    assert raised.type is kind
    assert len(server.requests) == 1


@both_providers
def test_the_key_is_sent_and_never_quoted(server, provider, monkeypatch):
    monkeypatch.setenv("TEAM_KEY", "made-up-key-123\n")
    server.play(Raw(400, {"error": "made-up-key-123 may not do that"}))
    with pytest.raises(ProviderFault) as raised:
        ask(model_at(server, provider, api_key_env="TEAM_KEY"))
    assert any("made-up-key-123" in value for value in server.requests[0].headers.values())
    assert "made-up-key" not in str(raised.value)


def test_a_named_key_must_be_set(server):
    with pytest.raises(Unusable, match="set TEAM_KEY"):
        ask(model_at(server, api_key_env="TEAM_KEY"))
    assert not server.requests


def test_the_environment_may_give_the_address(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("//", "//me:secret@") + "?key=secret")
    assert public_address(Model("openai", "m")) == server.url


def test_decode_cannot_replace_the_model(server):
    with pytest.raises(Unusable, match="`model`"):
        ask(model_at(server), Request("", REQUEST.messages, {"model": "another"}))


def test_a_command_reads_the_prompt_and_the_parameters():
    code = "import os, sys; print(sys.stdin.read(), os.environ['EVALLOCK_DECODE'])"
    assert ask(script(code)).reply == 'Be brief.\n\nFix naïve.cpp {"temperature":0.2,"top_k":3}\n'


def test_a_commands_reply_keeps_its_bytes_in_a_run(tmp_path):
    reply = ask(script("import os; os.write(1, b'// \\xb0C \\\\udcb0 \\xc3\\xa9\\r\\n')"))
    write_document(tmp_path / "1.json", reply)
    stored = read_document(tmp_path / "1.json", Reply).reply
    assert encode(stored) == b"// \xb0C \\udcb0 \xc3\xa9\r\n"


def test_closing_a_provider_ends_a_request_that_is_under_way(server):
    server.play(STALL)
    provider = open_provider(model_at(server), Path(), 600)
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(provider.complete, REQUEST)
        server.stalling.acquire()
        provider.close()
        assert isinstance(asking.exception(60), Cancelled)


def test_openais_account_comes_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("OPENAI_PROJECT_ID", "evals")
    ask(model_at(server))
    assert server.requests[0].headers["openai-project"] == "evals"


def test_a_command_need_not_read_a_long_prompt():
    assert ask(script("print(1)"), Request("x" * 2**20, (), {})).reply == "1\n"


def test_a_failed_command_gives_no_reply():
    with pytest.raises(Outage, match="exited with 1: Out of memory"):
        ask(script("print('Half'); raise SystemExit('Out of memory')"), retries=0)


def test_a_stalled_command_is_killed():
    before = psutil.Process().children()
    with pytest.raises(Outage, match="no reply in"):
        ask(script("import signal; signal.pause()"), timeout=0.2, retries=0)
    assert set(psutil.Process().children()) <= set(before)


def test_a_missing_command_names_the_setting():
    with pytest.raises(Unusable, match="`command`"):
        ask(Model("command", command="./no-such-program --fast"))
