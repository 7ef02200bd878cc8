"""Whose fault a request without an answer is."""

import asyncio
import time
from threading import Event

import aiohttp
import pytest

from evallock.models.exchange import Outage, ProviderFault, Unusable, sum_of
from tests.agents.answers import OUTPUT, answer, events_of, stream
from tests.agents.gateway.conftest import Dialect, each_dialect, each_stream
from tests.model_server import HANG_UP, STALL, TRICKLE, Raw, completion

OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}
TOO_LONG = {"type": "error", "error": {"type": "invalid_request_error", "message": "Too long"}}
OUTAGES = [Raw(429), Raw(503), Raw(200, b"<html>"), Raw(200, {}), Raw(200, OVERLOADED), HANG_UP]


def failing(server, *failures):
    """Each of these once, and then an answer."""
    left = list(failures)

    def script(seen):
        failure = left.pop(0) if left else answer(seen, "Hi")
        return failure(seen) if callable(failure) else failure

    server.script = script


def cut_short(*last_events):
    return lambda seen: stream([*events_of(seen, "Hello there")[:3], *last_events])


@each_dialect
async def test_an_outage_is_waited_out_without_the_agent_knowing(connect, server):
    failing(server, *OUTAGES)
    caller = await connect(steps=1, retries=len(OUTAGES))
    assert await caller.ask() == ("Hi", [])
    await caller.settled()
    assert (len(caller.ledger.steps), caller.ledger.fault) == (1, None)


@each_dialect
@pytest.mark.parametrize("failure", [Raw(500), STALL, TRICKLE], ids=["500", "stall", "trickle"])
async def test_an_outage_that_lasts_ends_the_sample(connect, server, failure):
    server.play(failure)
    caller = await connect(retries=1, timeout=0.1)
    assert (await caller.post())[0] == 503
    assert isinstance(caller.ledger.fatal, Outage)
    assert not caller.ledger.steps


@each_dialect
@pytest.mark.parametrize(
    "failure",
    [Raw(401), Raw(404), Raw(429, {"error": {"code": "insufficient_quota"}})],
    ids=["key", "model", "credit"],
)
async def test_what_no_wait_can_cure_stops_the_job_at_once(connect, server, failure):
    server.play(failure)
    caller = await connect()
    await caller.post()
    assert isinstance(caller.ledger.fatal, Unusable)
    assert len(server.requests) == 1


@each_dialect
async def test_a_request_that_is_too_long_is_for_the_agent_to_deal_with(connect, server):
    failing(server, Raw(400, TOO_LONG))
    caller = await connect()
    status, text = await caller.post()
    assert (status, "Too long" in text) == (400, True)
    assert (await caller.post())[0] == 200
    assert "Too long" in caller.ledger.steps[0].refusal
    assert caller.ledger.fault is None


@each_stream
async def test_so_is_one_that_is_rejected_inside_the_stream(connect, server):
    server.script = lambda seen: stream([TOO_LONG])
    caller = await connect()
    assert "Too long" in (await caller.post())[1]
    assert "Too long" in caller.ledger.steps[0].refusal
    assert caller.ledger.fault is None


async def test_an_answer_that_a_filter_withheld_is_an_error_and_is_not_asked_again(connect, server):
    server.play(Raw(200, completion("", "content_filter")))
    caller = await connect()
    await caller.post()
    assert type(caller.ledger.fatal) is ProviderFault
    assert len(server.requests) == 1


@each_stream
@pytest.mark.parametrize("ending", [(), (OVERLOADED,), ("{",)], ids=["cut", "error", "garbled"])
async def test_a_broken_stream_is_an_outage_unless_the_agent_asks_again(connect, server, ending):
    failing(server, cut_short(*ending))
    caller = await connect()
    with pytest.raises(aiohttp.ClientPayloadError):
        await caller.post()
    await caller.post(instructions="Other", system="Other", messages=[])
    assert isinstance(caller.ledger.fault, Outage)
    await caller.post()
    assert caller.ledger.fault is None


@each_stream
async def test_streams_that_keep_breaking_are_not_paid_for_without_end(connect, server):
    server.script = cut_short()
    caller = await connect(retries=2)
    for _ in range(3):
        assert caller.ledger.fatal is None
        with pytest.raises(aiohttp.ClientPayloadError):
            await caller.post()
    assert isinstance(caller.ledger.fatal, Outage)
    assert (await caller.post())[0] == 503
    assert len(server.requests) == 3


@pytest.mark.parametrize("dialect", [Dialect("messages", streams=True)], ids=str)
async def test_a_stream_outlasts_the_timeout_only_while_it_has_news(connect, server):
    def slowly(seen, filler):
        *opening, end = events_of(seen, "Hi")
        yield from opening
        for _ in range(50):
            time.sleep(0.05)
            yield filler
        yield end

    news = {"type": "content_block_delta", "index": 0, "delta": {"text": "!"}}
    server.script = lambda seen: stream(slowly(seen, seen.body["metadata"]))
    talking, idle = await connect(timeout=2), await connect(timeout=2)
    asks = talking.post(metadata=news), idle.post(metadata={"type": "ping"})
    await asyncio.gather(*asks, return_exceptions=True)
    assert talking.ledger.steps[0].said == "Hi" + "!" * 50
    assert "timed out" in str(idle.ledger.fault)


async def give_up_on_a_request(caller, server):
    asking = asyncio.create_task(caller.post())
    while not server.requests:
        await asyncio.sleep(0.01)
    asking.cancel()
    # By the time this is answered, the gateway has seen the other connection close.
    await asyncio.sleep(0.05)
    await caller.sdk.models.list()


async def test_a_stall_that_the_agent_gave_up_on_is_an_outage_unless_it_asks_again(connect, server):
    gone = Event()
    server.script = lambda seen: gone.wait(60) and answer(seen, "Hi")
    caller = await connect()
    await give_up_on_a_request(caller, server)
    gone.set()
    await caller.settled()
    assert "gave up waiting" in str(caller.ledger.fault)
    await caller.post(stream=True)
    assert (sum_of(caller.ledger.charges, "output_tokens"), caller.ledger.fault) == (
        2 * OUTPUT,
        None,
    )


@each_stream
async def test_an_agent_may_hang_up_once_it_has_heard_enough(connect, server, monkeypatch):
    monkeypatch.setattr("evallock.agents.gateway.server._PAUSE_SECONDS", 60)
    gone = Event()

    def held_back(seen):
        first, *rest = events_of(seen, "Hi")
        yield first
        gone.wait(60)
        yield from rest

    server.script = lambda seen: stream(held_back(seen))
    caller = await connect()
    async with caller.request() as response:
        await response.content.readuntil(b"\n\n")
    await caller.sdk.models.list()
    gone.set()
    await caller.settled()
    assert (caller.ledger.steps[0].said, caller.ledger.fault) == ("Hi", None)


@pytest.mark.parametrize("dialect", [Dialect("messages", streams=True)], ids=str)
@pytest.mark.parametrize(("pings", "is_answered"), [(25, True), (10_000, False)])
async def test_thinking_that_is_not_shown_may_outlast_the_timeout(
    connect, server, pings, is_answered
):
    def thinking(seen):
        start, *rest = events_of(seen, "Hi")
        yield start
        yield {"type": "content_block_start", "index": 9, "content_block": {"type": "thinking"}}
        for _ in range(pings):
            time.sleep(0.04)
            yield {"type": "ping"}
        yield from rest

    server.script = lambda seen: stream(thinking(seen))
    caller = await connect(timeout=0.7)
    await asyncio.gather(caller.post(), return_exceptions=True)
    assert (caller.ledger.fault is None) == is_answered


@each_dialect
async def test_an_empty_answer_of_no_tokens_never_passes_for_whole(connect, server, monkeypatch):
    monkeypatch.setattr("tests.agents.answers.OUTPUT", 0)
    monkeypatch.setattr("tests.agents.answers.FIRST_OUTPUT", 0)
    server.script = answer
    caller = await connect(retries=0)
    with pytest.raises(Exception, match=r"(?i)503|connection|incomplete"):
        await caller.ask()
    assert "no content" in str(caller.ledger.fatal)


@each_dialect
@pytest.mark.parametrize(
    ("status", "error", "kind", "tries"),
    [
        (400, {"code": "content_filter"}, ProviderFault, 1),
        (400, {"message": "Output blocked by content filtering policy"}, ProviderFault, 1),
        (200, {"code": "invalid_prompt"}, ProviderFault, 1),
        (200, {"code": "bio_policy"}, ProviderFault, 1),
        (200, {"type": "invalid_request_error", "code": "server_is_overloaded"}, Outage, 2),
        (200, {"type": "authentication_error"}, Unusable, 1),
    ],
    ids=str,
)
async def test_these_errors_end_the_sample(connect, server, dialect, status, error, kind, tries):
    body = {"type": "error", "error": error}
    is_event = dialect.streams and status == 200
    server.script = lambda seen: stream([body]) if is_event else Raw(status, body)
    caller = await connect(retries=1)
    await caller.post()
    assert (type(caller.ledger.fatal), len(server.requests)) == (kind, tries)


@pytest.mark.parametrize("how", ["screened", "no route", "rejected"])
async def test_a_refusal_is_an_error_until_the_agent_gets_another_answer(connect, server, how):
    failing(server, *[Raw(400, {"error": "No such parameter"})] * (how == "rejected"))
    caller = await connect()
    if how == "no route":
        (await caller.http.post(f"{caller.origin}/v1/responses/compact")).close()
    else:
        await caller.post(messages=[{"file_id": "f" * (how == "screened")}])
    await caller.settled()
    assert "last request failed" in str(caller.ledger.fault)
    await caller.post()
    assert caller.ledger.fault is None


@pytest.mark.parametrize("dialect", [Dialect("messages")], ids=str)
async def test_an_answer_that_pauses_is_for_the_agent_to_continue(connect, server):
    paused = {"content": [{"type": "compaction"}], "stop_reason": "compaction"}
    server.play(Raw(200, paused | {"usage": {"input_tokens": 0, "output_tokens": 0}}))
    caller = await connect()
    assert ((await caller.post())[0], caller.ledger.fault, len(server.requests)) == (200, None, 1)


async def test_an_agent_that_tires_of_an_outage_is_not_to_blame(connect, server):
    gone = Event()
    server.script = lambda seen: gone.wait(60) and Raw(503)
    caller = await connect()
    await give_up_on_a_request(caller, server)
    gone.set()
    await caller.settled()
    assert isinstance(caller.ledger.fault, Outage)
    assert len(server.requests) == 1
