import pytest

from evallock.models.exchange import Reply
from evallock.project.schema import Model, Prices
from evallock.runs.costs import Seller, Usage, cost_of, listed_cost, usage_of

OPENAI = "https://api.openai.com/v1"
# The list keeps past prices, so these tests outlive a change of price.
DAY = "2025-09-01T00:00:00+00:00"


def reply(**counts):
    return Reply(reply="", **{"input_tokens": 10_000, "output_tokens": 1000} | counts)


def test_each_kind_of_token_has_its_price():
    prices = Prices(input=3, output=15, cached_input=0.3, cache_write=3.75)
    model = Model(provider="anthropic", name="any", prices=prices)
    cached = reply(cached_input_tokens=6000, cache_write_tokens=1000)
    assert cost_of([cached], model, None) == pytest.approx(0.009 + 0.0018 + 0.00375 + 0.015)


def test_a_hosted_model_has_its_listed_price_and_a_local_namesake_has_none():
    model = Model(provider="openai", name="gpt-4o-mini")
    assert usage_of(reply(), model, OPENAI, DAY).cost == pytest.approx(0.0015 + 0.0006)
    cached = reply(cached_input_tokens=10_000)
    assert usage_of(cached, model, OPENAI, DAY).cost == pytest.approx(0.00135)
    assert cost_of([reply()], model, "http://127.0.0.1:8080/v1") is None


def test_a_total_with_a_part_missing_is_unknown():
    model = Model(provider="openai", name="any", prices=Prices(input=1, output=1))
    assert cost_of([reply(), reply(output_tokens=None)], model, None) is None


def test_many_short_requests_are_not_priced_as_a_long_one():
    def cost(tokens, requests):
        google = Seller(name="google")
        return listed_cost(Usage(tokens, 0), "gemini-2.5-pro", google, DAY, requests)

    assert cost(1_000_000, 10) == pytest.approx(10 * cost(100_000, 1))
    assert cost(1_000_000, 10) < cost(1_000_000, 1)
