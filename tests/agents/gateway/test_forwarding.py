"""What passes through the gateway, and what it records of that."""

import asyncio
import json
from contextlib import suppress
from threading import Event

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evallock.agents.gateway.conversation import turns_of
from evallock.agents.gateway.pinning import pinned
from evallock.agents.gateway.screening import Refused, Screen
from evallock.models.apis import CHAT, MESSAGES, RESPONSES
from evallock.models.apis.heard import DONE
from evallock.models.charges import charges_of
from evallock.models.exchange import sum_of
from evallock.models.steps import Call, Turn
from tests.agents.answers import CACHED, INPUT, MODEL, OUTPUT, answer, events_of, stream
from tests.agents.conftest import REAL_KEY
from tests.agents.gateway.conftest import APIS, USER, Dialect, each_dialect, each_stream
from tests.model_server import Raw

LS = ("bash", {"command": "ls é"})
# The model's call and its result, as an agent sends them back.
AFTER_THE_CALL = {
    "chat": [
        {"role": "assistant", "content": "Let me look.", "tool_calls": [{"id": "1"}]},
        {"role": "tool", "tool_call_id": "1", "content": "a.cpp"},
    ],
    "responses": [
        {"role": "assistant", "content": [{"type": "output_text", "text": "Let me look."}]},
        {"type": "function_call", "call_id": "1", "name": "bash", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": "a.cpp"},
    ],
    "messages": [
        {
            "role": "assistant",
            "content": [
                {"type": "text", "text": "Let me look."},
                {"type": "tool_use", "id": "1", "name": "bash", "input": {"url": "a word"}},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "content": "a.cpp"}]},
    ],
}


@each_dialect
async def test_an_sdk_gets_its_answers_and_each_step_is_recorded_once(connect, server, dialect):
    caller = await connect()
    server.script = lambda seen: answer(seen, "Let me look.", LS)
    assert await caller.ask() == ("Let me look.", [LS])
    server.script = lambda seen: answer(seen, "Voilà.")
    assert await caller.ask([USER, *AFTER_THE_CALL[dialect.api]]) == ("Voilà.", [])
    await caller.settled()
    first, second = caller.ledger.steps
    assert (first.sent, first.said) == ((Turn("user", "Hello"),), "Let me look.")
    assert [(call.name, json.loads(call.arguments)) for call in first.calls] == [LS]
    assert (second.sent, second.said) == ((Turn("tool", "a.cpp"),), "Voilà.")
    assert first.model == MODEL
    units = "input_tokens", "cache_read_tokens", "output_tokens"
    totals = (sum_of(caller.ledger.charges, unit) for unit in units)
    assert list(totals) == [2 * INPUT, 2 * CACHED, 2 * OUTPUT]
    assert caller.ledger.fault is None


@each_dialect
async def test_the_provider_gets_the_locked_model_and_the_real_key(connect, server, dialect):
    server.script = lambda seen: answer(seen, "Hi")
    caller = await connect(decode={"temperature": 0.2})
    headers = {"OpenAI-Organization": "other", "Cookie": "a=b"}
    await caller.ask(extra_body={"temperature": 1, "top_p": 0.5}, extra_headers=headers)
    (seen,) = server.requests
    assert seen.path == APIS[dialect.api]
    assert [seen.body[key] for key in ("model", "temperature", "top_p")] == [
        "locked-model",
        0.2,
        0.5,
    ]
    assert REAL_KEY in seen.headers.get("x-api-key", seen.headers.get("authorization"))
    assert caller.key not in repr(seen)
    assert not {"openai-organization", "cookie"} & seen.headers.keys()


@pytest.mark.parametrize(
    ("dialect", "key"),
    [(Dialect("chat"), "max_tokens"), (Dialect("responses"), "max_output_tokens")],
    ids=str,
)
async def test_a_locked_token_limit_replaces_the_agents_under_any_name(connect, server, key):
    server.script = lambda seen: answer(seen, "Hi")
    await (await connect(decode={"max_tokens": 5})).post(
        max_completion_tokens=9, max_output_tokens=9
    )
    assert {k: v for k, v in server.requests[0].body.items() if k.startswith("max_")} == {key: 5}


@each_stream
async def test_a_stream_reaches_the_agent_before_it_has_ended(connect, server):
    arrived = Event()

    def held_back(seen):
        first, *rest = events_of(seen, "Hi")
        yield first
        arrived.wait(60)
        yield from rest

    server.script = lambda seen: stream(held_back(seen))
    caller = await connect()
    async with caller.request() as response:
        await response.content.readuntil(b"\n\n")
        assert caller.ledger.waiting == 1
        arrived.set()
        await response.read()
    assert caller.ledger.steps[0].said == "Hi"


@each_stream
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
async def test_a_stream_may_be_cut_anywhere_and_hold_comments(connect, server, line_end):
    def byte_by_byte(seen):
        whole = answer(seen, "déjà\u2028vu", LS)
        content = b": busy\n\n".join([b"", *whole.body]).replace(b"\n", line_end)
        return whole._replace(body=(bytes([byte]) for byte in content))

    server.script = byte_by_byte
    caller = await connect()
    assert await caller.ask() == ("déjà\u2028vu", [LS])
    await caller.settled()
    assert caller.ledger.steps[0].said == "déjà\u2028vu"
    assert sum_of(caller.ledger.charges, "output_tokens") == OUTPUT


@pytest.mark.parametrize("dialect", [Dialect("chat", streams=True)], ids=str)
@pytest.mark.parametrize("is_wanted", [True, False])
async def test_a_chat_stream_is_counted_whether_or_not_the_agent_asks(connect, server, is_wanted):
    server.script = lambda seen: answer(seen, "Hi")
    caller = await connect()
    _, text = await caller.post(stream_options={"include_usage": is_wanted})
    assert server.requests[0].body["stream_options"] == {"include_usage": True}
    assert ("prompt_tokens" in text) == is_wanted
    assert sum_of(caller.ledger.charges, "input_tokens") == INPUT


@each_dialect
@pytest.mark.parametrize(
    ("budget", "limit"), [({"steps": 2}, "steps"), ({"tokens": INPUT + OUTPUT + 1}, "tokens")]
)
async def test_nothing_is_forwarded_past_the_budget(connect, server, budget, limit):
    server.script = lambda seen: answer(seen, "Hi")
    caller = await connect(**budget)
    assert [(await caller.post())[0] for _ in range(2)] == [200, 200]
    assert caller.ledger.exhausted is None
    status, text = await caller.post()
    assert status == 400
    assert f"used up its {limit}" in text
    assert (len(server.requests), caller.ledger.exhausted, caller.ledger.fault) == (2, limit, None)


async def test_requests_at_the_same_time_share_the_steps(connect, server):
    caller = await connect(steps=3)
    answers = await asyncio.gather(*(caller.post(seed=n) for n in range(10)))
    assert sorted(status for status, _ in answers) == [200] * 3 + [400] * 7
    assert len(server.requests) == 3


async def test_a_conversation_is_not_recorded_again_after_another_has_come_between(connect, server):
    caller = await connect()
    for texts in (["Fix"], ["Look"], ["Fix", "Go on"], ["Look", "Go on"]):
        await caller.post(messages=[{"role": "user", "content": text} for text in texts])
    sent = [[turn.text for turn in step.sent] for step in caller.ledger.steps]
    assert sent == [["Fix"], ["Look"], ["Go on"], ["Go on"]]


async def test_a_long_or_broken_text_is_kept_in_a_form_that_a_file_can_hold(connect, server):
    caller = await connect()
    await caller.post(messages=[{"role": "user", "content": "\ud800" + "x" * 30_000 + "end"}])
    (turn,) = caller.ledger.steps[0].sent
    assert turn.text.encode().startswith(b"?xxx")
    assert turn.text.endswith("end")
    assert "[10,004 characters left out]" in turn.text


async def test_a_server_that_counts_no_tokens_gives_none_and_not_zero(connect, server):
    call = {"function": {"name": "bash", "arguments": {"command": "ls"}}}
    server.play(Raw(200, {"choices": [{"message": {"tool_calls": [call, call]}}]}))
    caller = await connect()
    assert (await caller.post())[0] == 200
    assert sum_of(caller.ledger.charges, "input_tokens") is None
    assert caller.ledger.steps[0].calls == (Call("bash", '{"command": "ls"}'),) * 2


_KEYS = (
    "type role content text messages input tools choices message delta tool_calls function index "
    "stop_reason tool_choice definition thinking budget_tokens iterations prompt_tokens "
    "usage output response status item content_block name arguments error finish_reason"
)
_WORDS = "message tool_use tool_result function_call response.output_item.done completed stop shell"
KEYS, WORDS = st.sampled_from(_KEYS.split()), st.sampled_from(_WORDS.split())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(
    st.sampled_from([CHAT, RESPONSES, MESSAGES]),
    st.lists(st.dictionaries(KEYS, VALUES), min_size=1, max_size=3),
)
def test_no_shape_of_json_crashes_the_gateway(api, values):
    """A crash would count as an error, and so give the agent another try."""
    value = values[0]
    assert all(isinstance(turn.text, str) for turn in turns_of(value))
    with suppress(Refused):
        body = pinned(api, Screen(()).passed(api, value), "locked", {"thinking": {}})
        assert body["model"] == "locked"
    assert api.stage_of(value) in ("news", "thinking", "ending", "end")
    for heard in map(api.read, (value, api.join([*values, DONE]) or {})):
        assert isinstance(heard.text + heard.said, str)
        assert all(isinstance(call.arguments, str) for call in heard.calls)
        assert list(charges_of(api, value, heard, "http://127.0.0.1"))


@pytest.mark.parametrize("dialect", [Dialect("responses")], ids=str)
async def test_decode_is_sent_under_the_names_of_the_responses_api(connect, server):
    server.script = lambda seen: answer(seen, "Hi")
    caller = await connect(decode={"reasoning_effort": "low", "verbosity": "low"})
    await caller.post(
        reasoning={"effort": "high", "summary": "auto"}, text={"verbosity": "high", "format": {}}
    )
    body = server.requests[0].body
    assert body["reasoning"] == {"effort": "low", "summary": "auto"}
    assert body["text"] == {"verbosity": "low", "format": {}}
    assert not {"reasoning_effort", "verbosity"} & body.keys()
