"""What replies cost, by the settings' prices or by those that genai-prices ships."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple, TypeVar

from evallock.models.exchange import UNITS, Charge, Reply
from evallock.project.schema import Model, Prices, Settings
from evallock.runs.records import RunInfo

Number = TypeVar("Number", int, float)
# Anthropic's price for a cache entry that lasts an hour, as a multiple of that for input.
_HOUR_OF_CACHE = 2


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


def total(values: Iterable[Number | None]) -> Number | None:
    """A sum with a part missing would look cheaper than it was, so it is None."""
    every = list(values)
    known = [value for value in every if value is not None]
    return sum(known) if known and len(known) == len(every) else None


def usage_of(reply: Reply, model: Model, endpoint: str | None, when: str | None = None) -> Usage:
    """Each request is priced by itself, since a long one costs more for each token."""

    def cost_of(charge: Charge) -> float | None:
        if not {"input_tokens", "output_tokens"} <= charge.units.keys():
            return None
        if model.prices:
            return _cost_at(model.prices, charge.units)
        if charge.dollars is not None:
            return charge.dollars
        names = filter(None, (charge.model, model.name))
        costs = (
            _listed(charge.units, charge.terms, name, Seller(endpoint), when) for name in names
        )
        return next((cost for cost in costs if cost is not None), None)

    counts = (getattr(reply, name) for name in UNITS)
    return Usage(*counts)._replace(cost=total(map(cost_of, _charges_of(reply))))


def _charges_of(reply: Reply) -> Sequence[Charge]:
    if reply.charges:
        return reply.charges
    steps = [step for step in reply.agent.steps if not step.refusal] if reply.agent else []
    if len(steps) < 2:
        return [_charge(reply.model_id_reported, *(getattr(reply, name) for name in UNITS))]
    # Release 0.1 kept an agent's writes to the cache only as a total.
    fresh = [(step.input_tokens or 0) - (step.cached_tokens or 0) for step in steps]
    share = (reply.cache_write_tokens or 0) / max(sum(fresh), 1)
    return [
        _charge(x.model, x.input_tokens, x.output_tokens, x.cached_tokens, round(share * tokens))
        for x, tokens in zip(steps, fresh, strict=True)
    ]


def _charge(model: str | None, *counts: int | None) -> Charge:
    pairs = zip(UNITS.values(), counts, strict=True)
    return Charge(model=model, units={unit: count for unit, count in pairs if count is not None})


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
    """For another harness's log, which has only totals. Its requests are taken to be alike."""
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    average = {unit: (getattr(usage, name) or 0) / requests for name, unit in UNITS.items()}
    cost = _listed(average, {}, model, seller, when)
    return cost and cost * requests


def _listed(
    units: Mapping[str, float], terms: dict[str, str], model: str, seller: Seller, when: str | None
) -> float | None:
    """From the installed list, with no network call. What it lacks has no price."""
    if not any(seller):
        return None
    import genai_prices  # It takes a fifth of a second.

    try:
        date = datetime.fromisoformat(when) if when else datetime.now(UTC)
        usage = genai_prices.Usage(**units)
        price = partial(genai_prices.calc_price, usage, model, genai_request_timestamp=date)
        found = (
            price(provider_api_url=seller.address, price_context=terms)
            if seller.address
            else price(provider_id=seller.name, price_context=terms)
        )
    except (LookupError, ValueError):  # No such price, or counts that contradict each other.
        return None
    # For a tier that the list does not have, it would give the usual price.
    variants = found.model.price_variants or ()
    known = {
        term
        for variant in variants
        if not variant.constraint or variant.constraint.active(date)
        for term in variant.when.items()
    }
    return float(found.total_price) if known >= terms.items() else None


def _cost_at(prices: Prices, units: dict[str, int]) -> float:
    read, written = units.get("cache_read_tokens", 0), units.get("cache_write_tokens", 0)
    for_an_hour = units.get("cache_write_1h_tokens", 0)
    parts = (
        (max(units["input_tokens"] - read - written, 0), prices.input, 0),
        (read, prices.cached_input, prices.input),
        (max(written - for_an_hour, 0), prices.cache_write, prices.input),
        (for_an_hour, prices.cache_write_1h, _HOUR_OF_CACHE * prices.input),
        (units["output_tokens"], prices.output, 0),
    )
    return sum(count * (usual if price is None else price) for count, price, usual in parts) / 1e6


def identity_of(model: Model) -> object:
    return model.provider, model.name or model.command, model.base_url
