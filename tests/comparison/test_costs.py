import msgspec
import pytest

from evallock.models.apis import CHAT, MESSAGES
from evallock.models.charges import charges_of
from evallock.models.exchange import Reply
from evallock.models.steps import AgentWork, Step
from evallock.project.schema import Model, Prices
from evallock.runs.costs import Seller, Usage, listed_cost, usage_of

OPENAI = "https://api.openai.com/v1"
# The list keeps past prices, so these tests outlive a change of price.
DAY, LATER = "2025-09-01T00:00:00+00:00", "2026-11-01T00:00:00+00:00"


def reply(**counts):
    return Reply(reply="", **{"input_tokens": 10_000, "output_tokens": 1000} | counts)


def test_each_kind_of_token_has_its_price():
    prices = Prices(input=3, output=15, cached_input=0.3, cache_write=3.75)
    model = Model(provider="anthropic", name="any", prices=prices)
    cached = reply(cached_input_tokens=6000, cache_write_tokens=1000)
    assert usage_of(cached, model, None).cost == pytest.approx(0.009 + 0.0018 + 0.00375 + 0.015)


def test_a_hosted_model_has_its_listed_price_and_a_local_namesake_has_none():
    model = Model(provider="openai", name="gpt-4o-mini")
    assert usage_of(reply(), model, OPENAI, DAY).cost == pytest.approx(0.0015 + 0.0006)
    cached = reply(cached_input_tokens=10_000)
    assert usage_of(cached, model, OPENAI, DAY).cost == pytest.approx(0.00135)
    assert usage_of(reply(), model, "http://127.0.0.1:8080/v1").cost is None


def billed(api, address, name, *bodies, prices=None, request=None):
    """The usage of a sample whose answers are these, after it has been stored and read."""
    heards = [api.read({"model": name} | body) for body in bodies]
    charges = [x for heard in heards for x in charges_of(api, request or {}, heard, address)]
    stored = msgspec.json.decode(msgspec.json.encode(reply().charged(charges)), type=Reply)
    return usage_of(stored, Model(provider="agent", name=name, prices=prices), address, LATER)


def chat(sent, received, **more):
    return {"usage": {"prompt_tokens": sent, "completion_tokens": received, **more}}


def test_a_total_with_a_part_missing_is_unknown():
    assert billed(CHAT, OPENAI, "gpt-5.5", chat(9, 9), {}, prices=Prices(1, 1)) == Usage()


def test_each_step_is_priced_by_its_own_length():
    sizes = range(20_000, 400_000, 20_000)
    usage = billed(CHAT, OPENAI, "gpt-5.5", *(chat(size, 500) for size in sizes))
    assert usage.cost == pytest.approx(29.23)
    steps = tuple(Step(input_tokens=size, output_tokens=500) for size in sizes)
    older = reply(agent=AgentWork(ended_by="exit", exit_status=0, steps=steps))
    assert usage_of(older, Model("agent", "gpt-5.5"), OPENAI, LATER).cost == pytest.approx(29.23)


@pytest.mark.parametrize(
    ("asked", "granted", "cost"),
    [
        ("auto", "flex", 0.4),
        ("flex", None, 0.4),
        ("priority", "default", 0.8),
        ("priority", "priority", 2.0),
        ("auto", "scale", None),
    ],
)
def test_the_tier_that_was_granted_sets_the_price(asked, granted, cost):
    body = chat(100_000, 10_000) | {"service_tier": granted}
    usage = billed(CHAT, OPENAI, "gpt-5.5", body, request={"service_tier": asked})
    assert usage.cost == pytest.approx(cost)


@pytest.mark.parametrize(
    ("more", "tokens"),
    [
        ({"total_tokens": 10_100}, (1000, 9100)),
        ({"completion_tokens_details": {"reasoning_tokens": 9000}}, (1000, 9100)),
        (
            {"total_tokens": 1100, "completion_tokens_details": {"reasoning_tokens": 90}},
            (1000, 100),
        ),
        ({"total_tokens": 6100, "prompt_tokens_details": {"cached_tokens": 5000}}, (6000, 100)),
    ],
)
@pytest.mark.parametrize("address", [OPENAI, "http://127.0.0.1/v1"])
def test_tokens_that_a_server_counts_apart_are_billed_once(address, more, tokens):
    usage = billed(CHAT, address, "any", chat(1000, 100, **more), prices=Prices(1, 10))
    assert usage[:2] == tokens
    assert usage.cost == pytest.approx((tokens[0] + 10 * tokens[1]) / 1e6)


def test_a_sellers_own_counts_are_read():
    body = chat(1000, 100, cached_tokens=800)
    assert billed(CHAT, "https://api.anthropic.com/v1", "any", body).cached_input_tokens == 800
    body = chat(1000, 100, completion_tokens_details={"reasoning_tokens": 50}, total_tokens=1150)
    assert billed(CHAT, "https://api.x.ai/v1", "any", body).output_tokens == 150
    assert billed(CHAT, "https://openrouter.ai/api/v1", "any", chat(1, 1, cost=0.25)).cost == 0.25


@pytest.mark.parametrize("prices", [None, Prices(5, 25, 0.5, 6.25)])
def test_a_cache_for_an_hour_and_a_compaction_are_billed(prices):
    own = {"input_tokens": 1000, "output_tokens": 100, "cache_creation_input_tokens": 100_000}
    own["cache_creation"] = {
        "ephemeral_5m_input_tokens": 20_000,
        "ephemeral_1h_input_tokens": 80_000,
    }
    compaction = {"type": "compaction", "input_tokens": 180_000, "output_tokens": 3500}
    body = {"usage": own | {"iterations": [compaction, own | {"type": "message"}]}}
    usage = billed(MESSAGES, "https://api.anthropic.com", "claude-opus-4-6", body, prices=prices)
    assert usage[:2] == (281_000, 3600)
    assert usage.cost == pytest.approx(0.005 + 0.0025 + 0.125 + 0.8 + 0.9 + 0.0875)


def test_many_short_requests_are_not_priced_as_a_long_one():
    def cost(tokens, requests):
        google = Seller(name="google")
        return listed_cost(Usage(tokens, 0), "gemini-2.5-pro", google, DAY, requests)

    assert cost(1_000_000, 10) == pytest.approx(10 * cost(100_000, 1))
    assert cost(1_000_000, 10) < cost(1_000_000, 1)
