"""Whose an answer is, the model's or the provider's, in each of the three APIs."""

import json
import time
from contextlib import closing
from email.utils import formatdate
from pathlib import Path

import pytest
from anthropic.types import RawMessageStreamEvent, StopReason
from openai.types.responses import Response
from pydantic import TypeAdapter

from evallock.models import open_provider
from evallock.models.exchange import Message, Outage, ProviderFault, Rejection, Request, Unusable
from evallock.project.schema import Model
from tests.model_server import Raw, completion
from tests.models.test_providers import (
    GOOD,
    MESSAGE,
    REQUEST,
    Waits,
    ask,
    both_providers,
    model_at,
)

LONG = Request("", REQUEST.messages, {"max_tokens": 64_000})
EDIT = {"path": "a.cpp", "content": "int x;\n"}
CALL = f"\n<tool_call>\n{json.dumps({'name': 'write_file', 'arguments': EDIT})}\n</tool_call>\n"


def chat(finish_reason="stop", usage=None, **message):
    body = completion(None, finish_reason)
    body["choices"][0]["message"] |= message
    body["usage"] |= usage or {}
    return Raw(200, body)


def response(*output, **fields):
    body = {
        "id": "r",
        "object": "response",
        "created_at": 1,
        "model": "pro-1",
        "tools": [],
        "tool_choice": "auto",
        "parallel_tool_calls": True,
        "status": "completed",
        "output": [{"type": "reasoning", "id": "1", "summary": []}, *output],
        "usage": {
            "input_tokens": 9,
            "output_tokens": 4,
            "total_tokens": 13,
            "input_tokens_details": {"cached_tokens": 6, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 2},
        },
    } | fields
    assert set(body) <= set(Response.model_fields)
    return Raw(200, body)


def said(text):
    part = {"type": "output_text", "text": text, "annotations": []}
    return {"type": "message", "id": "2", "role": "assistant", "content": [part]}


def stream(*events):
    text = "".join(
        f"event: {x['type']}\r\ndata: {json.dumps(x, ensure_ascii=False)}\r\n\r\n" for x in events
    )
    return Raw(200, text.encode(), (("Content-Type", "text/event-stream; charset=utf-8"),))


def block(index, start, kind, key, *pieces):
    yield {"type": "content_block_start", "index": index, "content_block": start}
    for piece in pieces:
        yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}
    yield {"type": "content_block_stop", "index": index}


USAGE = {"input_tokens": 5, "output_tokens": 1, "cache_read_input_tokens": 20}
TOOL = {"type": "tool_use", "id": "t", "name": "write_file", "input": {}}
EVENTS = [
    {
        "type": "message_start",
        "message": MESSAGE | {"id": "m", "content": [], "stop_reason": None, "usage": USAGE},
    },
    *block(
        0, {"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", "Hm"
    ),
    *block(1, {"type": "text", "text": ""}, "text_delta", "text", "Do", "ne\u2028."),
    *block(2, TOOL, "input_json_delta", "partial_json", json.dumps(EDIT)[:9], json.dumps(EDIT)[9:]),
    {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use"},
        "usage": {"output_tokens": 30, "input_tokens": None},
    },
    {"type": "message_stop"},
]


@pytest.mark.parametrize("reason", ["stop", "STOP", "eos", "eos_token", "stop_sequence", None])
def test_the_reasons_of_a_complete_answer(server, reason):
    server.play(chat(reason, content="Done."))
    reply = ask(model_at(server))
    assert (reply.reply, reply.finish_reason, reply.truncated) == ("Done.", reason, False)


@pytest.mark.parametrize("reason", ["abort", "insufficient_system_resource", "a new word"])
def test_any_other_reason_is_an_outage(server, reason):
    server.play(chat(reason, content="Half"))
    with pytest.raises(Outage, match=reason):
        ask(model_at(server), retries=1)
    assert len(server.requests) == 2


@pytest.mark.parametrize("content", [None, "", "Half"])
def test_a_filtered_reply_is_an_error_and_is_not_asked_again(server, content):
    server.play(chat("content_filter", content=content))
    with pytest.raises(ProviderFault, match="filter"):
        ask(model_at(server))
    assert len(server.requests) == 1


@pytest.mark.parametrize("reason", StopReason.__args__)
def test_each_stop_reason_of_the_anthropic_sdk(server, reason):
    server.play(Raw(200, MESSAGE | {"stop_reason": reason}))
    if reason in ("end_turn", "stop_sequence", "tool_use"):
        assert not ask(model_at(server, "anthropic")).truncated
    elif reason in ("max_tokens", "model_context_window_exceeded"):
        assert ask(model_at(server, "anthropic")).truncated
    else:
        with pytest.raises(ProviderFault, match=reason):
            ask(model_at(server, "anthropic"), retries=0)


THOUGHT = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
FUNCTION = {"name": "write_file", "arguments": json.dumps(EDIT)}


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        (chat(content=[THOUGHT, *({"type": "text", "text": x} for x in ("Do", "ne."))]), "Done."),
        (chat(content=[THOUGHT]), ""),
        (chat(reasoning_content="Hm."), ""),
        (chat(reasoning="Hm."), ""),
        (chat(usage={"completion_tokens_details": {"reasoning_tokens": 7}}), ""),
        (chat(refusal="No."), "No."),
        (chat("tool_calls", tool_calls=[{"type": "function", "function": FUNCTION}]), CALL),
        (chat("function_call", content="So:", function_call=FUNCTION), f"So:{CALL}"),
    ],
)
def test_the_text_of_a_chat_message(server, answer, text):
    server.play(answer)
    assert ask(model_at(server), retries=0).reply == text


def test_cached_tokens_are_part_of_the_input(server):
    server.play(chat(content="", usage={"prompt_tokens_details": {"cached_tokens": 8}}))
    reply = ask(model_at(server))
    assert (reply.input_tokens, reply.cached_input_tokens) == (11, 8)
    server.play(Raw(200, MESSAGE | {"usage": USAGE | {"cache_creation_input_tokens": 100}}))
    reply = ask(model_at(server, "anthropic"))
    assert (reply.input_tokens, reply.cached_input_tokens, reply.cache_write_tokens) == (
        125,
        20,
        100,
    )


def test_a_long_anthropic_request_is_streamed(server):
    TypeAdapter(list[RawMessageStreamEvent]).validate_python(EVENTS)
    server.play(stream(EVENTS[0], {"type": "ping"}, *EVENTS[1:]))
    reply = ask(model_at(server, "anthropic"), LONG)
    assert server.requests[0].body["stream"] is True
    assert (reply.reply, reply.finish_reason) == (f"Done\u2028.{CALL}", "tool_use")
    assert (reply.input_tokens, reply.cached_input_tokens, reply.output_tokens) == (25, 20, 30)
    assert reply.model_id_reported == "claude-scripted"


@pytest.mark.parametrize("last", [[], [{"type": "error", "error": {"type": "overloaded_error"}}]])
def test_a_stream_that_breaks_off_is_asked_again(server, last):
    server.play(stream(*EVENTS[:-2], *last), stream(*EVENTS))
    reply = ask(model_at(server, "anthropic"), LONG)
    assert (reply.output_tokens, reply.retries) == (30, 1)


ONLY_RESPONSES = "This model is only supported in v1/responses and not in v1/chat/completions."


def test_a_model_that_has_only_the_responses_api_is_asked_there(server):
    refusal = Raw(404, {"error": {"message": ONLY_RESPONSES}})
    server.script = lambda seen: refusal if "chat" in seen.path else response(said("Done."))
    request = Request("Be brief.", REQUEST.messages, {"max_tokens": 9, "reasoning_effort": "low"})
    with closing(open_provider(model_at(server), Path(), 30)) as provider:
        reply, _ = provider.complete(request), provider.complete(request)
    assert (reply.reply, reply.model_id_reported, reply.cached_input_tokens) == (
        "Done.",
        "pro-1",
        6,
    )
    assert [seen.path for seen in server.requests] == ["/v1/chat/completions"] + 2 * [
        "/v1/responses"
    ]
    assert server.requests[-1].body == {
        "model": "asked-for",
        "instructions": "Be brief.",
        "store": False,
        "input": [{"role": "user", "content": "Fix naïve.cpp"}],
        "max_output_tokens": 9,
        "reasoning": {"effort": "low"},
    }


def incomplete(reason):
    return response(said("Half"), status="incomplete", incomplete_details={"reason": reason})


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (response(), ("", False)),
        (response({"type": "function_call", **FUNCTION}), (CALL, False)),
        (incomplete("max_output_tokens"), ("Half", True)),
        (incomplete("content_filter"), ProviderFault),
        (incomplete("reasoning_deadline_exceeded"), Outage),
        (response(said("Half"), status="cancelled"), Outage),
        (response(status="failed", error={"code": "server_error", "message": "Oh"}), Outage),
        (
            response(status="failed", error={"code": "invalid_prompt", "message": "No"}),
            ProviderFault,
        ),
        (Raw(404, {"error": ONLY_RESPONSES}), Unusable),
    ],
)
def test_the_answers_of_the_responses_api(server, answer, expected):
    server.play(answer)
    model = Model("openai", "pro", f"{server.url}/responses")
    if isinstance(expected, tuple):
        reply = ask(model)
        assert (reply.reply, reply.truncated) == expected
    else:
        with pytest.raises(ProviderFault) as raised:
            ask(model, retries=0)
        assert raised.type is expected
    assert [seen.path for seen in server.requests] == ["/v1/responses"]


@both_providers
@pytest.mark.parametrize("tail", ["", "/", "ROUTE"])
def test_an_address_may_have_a_query(server, provider, tail):
    server.play(GOOD[provider])
    route = "/chat/completions" if provider == "openai" else "/v1/messages"
    base = model_at(server, provider).base_url + tail.replace("ROUTE", route)
    ask(Model(provider, "m", f"{base}?api-version=2024-10-21&a=b%26c"))
    path, _, query = server.requests[0].path.partition("?")
    assert (path, query) == ("/v1" + route.removeprefix("/v1"), "api-version=2024-10-21&a=b%26c")


@both_providers
@pytest.mark.parametrize(
    ("headers", "least", "most"),
    [
        (lambda: {"retry-after-ms": "2500", "Retry-After": "3"}, 2.5, 2.5),
        (lambda: {"Retry-After": formatdate(time.time() + 60, usegmt=True)}, 50, 61),
        (lambda: {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0.25, 0.5),
        (lambda: {"retry-after-ms": "nan", "Retry-After": "soon"}, 0.25, 0.5),
    ],
)
def test_each_way_to_ask_for_a_wait(server, provider, headers, least, most):
    server.script = lambda seen: Raw(429, b"", tuple(headers().items()))
    waits = Waits()
    with pytest.raises(Outage):
        ask(model_at(server, provider), stop=waits, retries=1)
    assert least <= waits.seconds[0] <= most


@both_providers
@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (Raw(403, {"error": "Flagged by moderation"}), ProviderFault),
        (Raw(400, {"error": "No such parameter"}), Rejection),
        (Raw(307, b"", (("Location", "/elsewhere"),)), Unusable),
        (Raw(500, b"", (("x-should-retry", "false"),)), ProviderFault),
        (Raw(400, {"error": {"message": "Your credit balance is too low."}}), Unusable),
        (Raw(400, {"error": "You have reached your specified API usage limits."}), Unusable),
    ],
)
def test_what_an_error_says_about_other_requests(server, provider, answer, kind):
    server.play(answer)
    with pytest.raises(ProviderFault) as raised:
        ask(model_at(server, provider))
    assert (raised.type, len(server.requests)) == (kind, 1)


@both_providers
def test_a_source_that_is_not_utf8_can_be_sent(server, provider):
    server.play(GOOD[provider])
    ask(model_at(server, provider), Request("", (Message("user", "// caf\udce9"),), {}))
    assert server.requests[0].text.strip() == "// caf\ufffd"


def test_an_empty_reply_of_no_tokens_is_the_providers(server):
    server.play(chat(content="", usage={"completion_tokens": 0}), chat(content="Done."))
    reply = ask(model_at(server))
    assert (reply.reply, reply.retries) == ("Done.", 1)
    nothing = {"content": [], "stop_reason": "end_turn", "usage": {"output_tokens": 0}}
    server.play(Raw(200, MESSAGE | nothing))
    with pytest.raises(Outage, match="no content"):
        ask(model_at(server, "anthropic"), retries=0)


@pytest.mark.parametrize(
    ("code", "kind", "tries"),
    [
        (402, Unusable, 1),
        ("insufficient_quota", Unusable, 1),
        (403, ProviderFault, 1),
        (502, Outage, 2),
        (None, Outage, 2),
    ],
)
def test_an_error_after_status_200_counts_by_its_own_code(server, code, kind, tries):
    server.play(Raw(200, {"error": {"code": code, "message": "Upstream said no"}}))
    with pytest.raises(ProviderFault, match="Upstream said no") as raised:
        ask(model_at(server), retries=1)
    assert (raised.type, len(server.requests)) == (kind, tries)


def test_a_stream_may_end_as_openais_do(server):
    whole = stream(*EVENTS)
    server.play(whole._replace(body=whole.body + b"data:\n\nevent: data\ndata: [DONE]\n\n"))
    assert ask(model_at(server, "anthropic"), LONG, retries=0).output_tokens == 30


def test_a_doubled_version_in_anthropics_address_is_pointed_out(server):
    server.play(Raw(404))
    with pytest.raises(Unusable, match="adds `/v1`"):
        ask(Model(provider="anthropic", name="m", base_url=server.url))
