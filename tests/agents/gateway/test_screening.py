"""What the gateway keeps from the provider. Each address here is the test's own server."""

import pytest

from evallock.agents.gateway.pinning import pinned
from evallock.agents.gateway.screening import Screen
from evallock.models import apis
from evallock.models.exchange import Unusable
from tests.agents.answers import answer
from tests.agents.conftest import REAL_KEY
from tests.agents.gateway.conftest import Dialect, each_dialect
from tests.model_server import Raw, serving

CHAT, RESPONSES, MESSAGES = map(Dialect, ("chat", "responses", "messages"))


@pytest.fixture(autouse=True)
def answering(server):
    server.script = lambda seen: answer(seen, "Hi")


@pytest.mark.parametrize("key", ["", "Bearer ", "Bearer evallock-0", f"Bearer {REAL_KEY}", "é"])
async def test_a_request_needs_the_samples_key(connect, server, key):
    caller = await connect()
    caller.http.headers.update({"x-api-key": "", "authorization": key})
    assert (await caller.post())[0] == 401
    assert not server.requests


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "/v1/messages"),
        ("POST", "/v1/files"),
        ("POST", "/v1/chat/completions/%2e%2e/%2e%2e/files"),
        ("GET", "/v1/chat/completions"),
        ("GET", "/v1/responses/resp_1"),
    ],
)
async def test_no_other_route_is_forwarded(connect, server, method, path):
    caller = await connect()
    async with caller.http.request(method, caller.origin + path, json={}) as response:
        assert response.status == 404
    assert not server.requests


async def test_the_list_of_models_has_the_locked_one_alone(connect, server):
    assert [model.id async for model in (await connect()).sdk.models.list()] == ["locked-model"]
    assert not server.requests


async def test_the_gateway_is_no_proxy(connect, server):
    caller = await connect()
    with serving() as other:
        url = f"{other.url}/chat/completions"
        async with caller.http.post(url, json={}, proxy=caller.origin) as response:
            assert response.status == 200
    assert (len(server.requests), other.requests) == (1, [])


async def test_a_redirect_is_not_followed(connect, server):
    caller = await connect()
    with serving() as other:
        server.play(Raw(307, b"", (("Location", f"{other.url}/chat/completions"),)))
        assert (await caller.post())[0] == 503
    assert not other.requests
    assert isinstance(caller.ledger.fault, Unusable)


@pytest.mark.parametrize("content", [b"", b"[]", b"{", b"\xff", b"[" * 100_000], ids=len)
async def test_a_request_that_is_no_json_object_is_refused(connect, server, content):
    caller = await connect()
    async with caller.http.post(f"{caller.origin}/v1/chat/completions", data=content) as response:
        assert response.status == 400
    assert not server.requests


@pytest.mark.parametrize(
    ("dialect", "own", "hosted"),
    [
        (CHAT, {"type": "function", "function": {"name": "web_search"}}, "web_search"),
        (RESPONSES, {"type": "custom", "name": "apply_patch"}, "web_search"),
        (RESPONSES, {"type": "shell"}, "mcp"),
        (RESPONSES, {"type": "function", "name": "run"}, "code_interpreter"),
        (MESSAGES, {"name": "run", "input_schema": {"url": "a word"}}, "web_fetch_20250910"),
        (MESSAGES, {"type": "bash_20250124", "name": "bash"}, "code_execution_20250825"),
    ],
    ids=str,
)
async def test_a_tool_that_the_provider_would_run_is_taken_out(connect, server, own, hosted):
    caller = await connect()
    await caller.post(tools=[own, {"type": hosted, "name": "x"}])
    await caller.post(tools=[{"type": hosted}], tool_choice="required")
    assert server.requests[0].body["tools"] == [own]
    assert not {"tools", "tool_choice"} & server.requests[1].body.keys()
    assert caller.ledger.steps[0].removed == (f"tool {hosted}",)


@each_dialect
async def test_a_parameter_that_reaches_past_the_model_is_taken_out(connect, server):
    keys = ("web_search_options", "mcp_servers", "conversation", "models", "api_base", "background")
    caller = await connect()
    assert (await caller.post(**dict.fromkeys(keys, server.url)))[0] == 200
    assert not server.requests[0].body.keys() & keys
    assert caller.ledger.steps[0].removed == keys


@pytest.mark.parametrize(
    ("dialect", "part"),
    [
        (CHAT, lambda url: {"type": "image_url", "image_url": {"url": url}}),
        (CHAT, lambda url: {"type": "file", "file": {"file_data": url}}),
        (CHAT, lambda url: {"type": "input_audio", "input_audio": {"data": url}}),
        (RESPONSES, lambda url: {"type": "input_file", "file_url": url}),
        (MESSAGES, lambda url: {"type": "document", "source": {"type": "url", "url": url}}),
    ],
)
async def test_the_provider_is_not_asked_to_fetch_anything(connect, server, dialect, part):
    caller, key = await connect(), "input" if dialect == RESPONSES else "messages"
    for url, status in ((server.url, 400), ("data:text/plain,x", 200)):
        turns = [{"role": "user", "content": [part(url)]}]
        assert (await caller.post(**{key: turns}))[0] == status
    assert len(server.requests) == 1
    assert "may not fetch" in caller.ledger.steps[0].refusal


@pytest.mark.parametrize("dialect", [RESPONSES], ids=str)
async def test_a_sample_can_recall_only_its_own_answers(connect, server):
    one, other = await connect(), await connect()
    await one.post()
    id_ = one.ledger.answers[0].body["id"]
    assert (await one.post(previous_response_id=id_))[0] == 200
    assert (await other.post(previous_response_id=id_))[0] == 400
    assert (await other.post(input=[{"type": "item_reference", "id": id_}]))[0] == 400
    assert (await other.post(input=[{"id": id_}]))[0] == 400
    assert (await other.post(input=[{"role": "user", "content": [{"file_id": "file-1"}]}]))[
        0
    ] == 400
    item = one.ledger.answers[0].body["output"][0]["id"]
    for reference in ({"type": "item_reference"}, {"type": "reasoning"}, {}):
        statuses = [(await x.post(input=[reference | {"id": item}]))[0] for x in (one, other)]
        assert statuses == [200, 400]
    assert len(server.requests) == 5


@each_dialect
@pytest.mark.parametrize("status", [400, 401, 500])
async def test_a_key_that_the_provider_echoes_reaches_no_one(connect, server, status):
    server.play(Raw(status, {"error": {"message": f"What is {REAL_KEY}?"}}))
    caller = await connect(retries=0)
    _, text = await caller.post()
    kept = f"{caller.ledger.steps} {caller.ledger.fault}"
    assert "What is [key]?" in kept
    assert REAL_KEY not in text + kept


@pytest.mark.parametrize("dialect", [RESPONSES], ids=str)
async def test_an_item_of_the_input_brings_in_no_tool_and_no_parameter(connect, server):
    caller = await connect(decode={"reasoning": {"effort": "low"}})
    own = {"type": "namespace", "tools": [{"type": "function", "name": "run"}]}
    tools = [own | {"tools": [*own["tools"], {"type": "mcp"}]}, {"type": "web_search"}]
    await caller.post(input=[{"type": "additional_tools", "tools": tools}])
    assert server.requests[0].body["input"][0]["tools"] == [own]
    update = {"type": "configuration_update", "reasoning": {"effort": "high"}}
    await caller.post(input=[update])
    assert server.requests[1].body["input"] == [update | {"reasoning": {"effort": "low"}}]
    assert (await caller.post(input=[update | {"tools": {"add": tools}}]))[0] == 400


SEARCH = {"type": "web_search_20250305", "name": "web_search"}
TEXT = {"type": "text", "text": "Hello"}


def addition(tool):
    return {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}}


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ([addition(SEARCH), addition({"name": "ls"})], [addition({"name": "ls"})]),
        (
            [{"type": "compaction", "tool_changes": [addition(SEARCH)]}],
            [{"type": "compaction", "tool_changes": []}],
        ),
        ([{"type": "next_years_fetch"}, TEXT | {"fetch": {"from": "somewhere"}}], [TEXT]),
        (
            [{"type": "tool_result", "content": [{"type": "mcp_tool_use"}, TEXT]}],
            [{"type": "tool_result", "content": [TEXT]}],
        ),
        ([addition(SEARCH)], None),
    ],
)
def test_only_known_parts_pass_at_any_depth(sent, kept):
    screen = Screen(())
    body = screen.passed(apis.MESSAGES, {"messages": [{"role": "system", "content": sent}]})
    assert body["messages"] == ([{"role": "system", "content": kept}] if kept else [])
    assert screen.removed


def test_nothing_still_counts_on_a_tool_that_was_taken_out():
    deferred = {"name": "ls", "defer_loading": True}
    request = {"tools": [deferred, SEARCH], "tool_choice": {"type": "tool", "name": "web_search"}}
    assert Screen(()).passed(apis.MESSAGES, request) == {"tools": [deferred]}
    tools = [{"type": "tool_search"}, {"type": "namespace", "tools": [deferred]}]
    assert Screen(()).passed(apis.RESPONSES, {"tools": tools, "tool_choice": SEARCH}) == {
        "tools": [{"type": "namespace", "tools": [{"name": "ls"}]}]
    }


def test_a_tool_cannot_carry_one_of_the_providers():
    own = {"type": "function", "function": {"name": "ls"}}
    assert Screen(()).passed(apis.CHAT, {"tools": [own | {"google_search": {}}]})["tools"] == [own]


def thinking(budget):
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def turn(effort):
    return {"messages": [{"role": "system", "output_config": {"effort": effort}}]}


MAX, ADAPTIVE = {"output_config": {"effort": "max"}}, {"thinking": {"type": "adaptive"}}


@pytest.mark.parametrize(
    ("api", "own", "locked", "rest"),
    [
        (apis.MESSAGES, turn("low"), MAX, turn("max")),
        (apis.MESSAGES, thinking(9000), {"max_tokens": 4000}, thinking(3999)),
        (apis.MESSAGES, thinking(9000), {"max_tokens": 900}, {"thinking": {"type": "disabled"}}),
        (apis.MESSAGES, {"max_tokens": 900}, thinking(9000), {"max_tokens": 9900}),
        (apis.MESSAGES, thinking(9000), ADAPTIVE, {}),
        (apis.CHAT, {"reasoning": {"effort": "low"}}, {"reasoning_effort": "high"}, {}),
        (apis.CHAT, {"reasoning_effort": "low"}, {"reasoning": {"effort": "high"}}, {}),
    ],
)
def test_a_locked_parameter_holds_and_breaks_no_request(api, own, locked, rest):
    assert pinned(api, own, "m", locked) == {"model": "m", **locked, **rest}
