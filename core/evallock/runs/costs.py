"""What replies cost, by the settings' prices or by those that genai-prices ships."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple, TypeVar

from evallock.models.exchange import Reply
from evallock.project.schema import Model, Prices, Settings
from evallock.runs.records import RunInfo

Number = TypeVar("Number", int, float)


class Usage(NamedTuple):
    """What is not known is None. The input includes the tokens read from or put into a cache."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    # In US dollars.
    cost: float | None = None


class Seller(NamedTuple):
    """Who sold a request: an address, or genai-prices' name of a provider."""

    address: str | None = None
    name: str | None = None


def cost_of(replies: Iterable[Reply], model: Model, endpoint: str | None) -> float | None:
    """At today's prices. None if any of the replies has no price or no count of tokens."""
    return total(usage_of(reply, model, endpoint).cost for reply in replies)


def total(values: Iterable[Number | None]) -> Number | None:
    """A sum with a part missing would look cheaper than it was, so it is None."""
    every = list(values)
    known = [value for value in every if value is not None]
    return sum(known) if known and len(known) == len(every) else None


def usage_of(reply: Reply, model: Model, endpoint: str | None, when: str | None = None) -> Usage:
    usage = Usage(
        reply.input_tokens, reply.output_tokens, reply.cached_input_tokens, reply.cache_write_tokens
    )
    if model.prices:
        return usage._replace(cost=_cost_at(model.prices, usage))
    requests = sum(bool(step.input_tokens) for step in reply.agent.steps) if reply.agent else 1
    names = (reply.model_id_reported, model.name)
    costs = (listed_cost(usage, x, Seller(endpoint), when, requests or 1) for x in names if x)
    return usage._replace(cost=next((cost for cost in costs if cost is not None), None))


def priced_model(info: RunInfo, settings: Settings) -> Model:
    """Today's settings come first, so that a price can be added or corrected after a run."""
    stored = info.inputs.model
    own_table = settings.models.get(info.inputs.model_table or "", settings.model)
    for table in (own_table, settings.model, *settings.models.values()):
        if table and table.prices and identity_of(table) == identity_of(stored):
            return table
    return stored


def listed_cost(
    usage: Usage, model: str, seller: Seller, when: str | None, requests: int = 1
) -> float | None:
    """From the installed list, with no network call. A server that it lacks has no price."""
    if usage.input_tokens is None or usage.output_tokens is None or not any(seller):
        return None
    import genai_prices  # It takes a fifth of a second.

    # A long request costs more for each token, so several must not be priced as one.
    average = genai_prices.Usage(
        input_tokens=usage.input_tokens / requests,
        output_tokens=usage.output_tokens / requests,
        cache_read_tokens=(usage.cached_input_tokens or 0) / requests,
        cache_write_tokens=(usage.cache_write_tokens or 0) / requests,
    )
    try:
        date = datetime.fromisoformat(when) if when else None
        price = (
            genai_prices.calc_price(
                average, model, provider_api_url=seller.address, genai_request_timestamp=date
            )
            if seller.address
            else genai_prices.calc_price(
                average, model, provider_id=seller.name, genai_request_timestamp=date
            )
        )
    except (LookupError, ValueError):  # No such price, or counts that contradict each other.
        return None
    return float(price.total_price) * requests


def _cost_at(prices: Prices, usage: Usage) -> float | None:
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    read, written = usage.cached_input_tokens or 0, usage.cache_write_tokens or 0
    return (
        max(usage.input_tokens - read - written, 0) * prices.input
        + read * (prices.input if prices.cached_input is None else prices.cached_input)
        + written * (prices.input if prices.cache_write is None else prices.cache_write)
        + usage.output_tokens * prices.output
    ) / 1e6


def identity_of(model: Model) -> object:
    return model.provider, model.name or model.command, model.base_url
