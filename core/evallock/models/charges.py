"""What a provider will bill for an answer. genai-prices knows where each one reports that."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from evallock.models.apis import CHAT, MESSAGES, RESPONSES, Api
from evallock.models.apis.heard import Heard, storable
from evallock.models.apis.loose_json import Json, at, count, objects, string
from evallock.models.exchange import Charge

# Who made each API, and genai-prices' name for it.
_MAKERS = {
    CHAT: ("openai", "chat"),
    RESPONSES: ("openai", "responses"),
    MESSAGES: ("anthropic", "default"),
}
# Passes that Anthropic bills and leaves out of an answer's own counts.
_EXTRA_PASSES = ("compaction", "advisor_message")
_TERMS = ("service_tier", "speed", "inference_geo")
_USUAL_TERMS = (
    "",
    "auto",
    "default",
    "standard",
    "standard_only",
    "on_demand",
    "global",
    "not_available",
)


def charges_of(api: Api, request: Json, heard: Heard, address: str) -> Iterator[Charge]:
    usage = heard.body.get("usage")
    # What was granted counts, and not what was asked for.
    said = {x: string(usage, x) or string(heard.body, x) or string(request, x) for x in _TERMS}
    terms = {name: storable(value) for name, value in said.items() if value not in _USUAL_TERMS}
    extra = [each for each in objects(usage, "iterations") if each.get("type") in _EXTRA_PASSES]
    for part in (*extra, usage):
        yield Charge(
            model=storable(string(part, "model")) or heard.model,
            units=_units(api, part, address),
            terms=terms,
            dollars=_billed(part, address),
        )


def _units(api: Api, usage: object, address: str) -> dict[str, int]:
    import genai_prices  # It takes a fifth of a second.

    maker, flavor = _MAKERS[api]
    body, units = {"usage": usage}, dict[str, int]()
    with suppress(ValueError, TypeError):
        units |= vars(genai_prices.extract_usage(body, provider_id=maker, api_flavor=flavor).usage)
    # Another seller may have counts of its own, such as those of its cache.
    with suppress(LookupError, ValueError, TypeError):
        if api is not MESSAGES:
            found = genai_prices.extract_usage(body, provider_api_url=address, api_flavor=flavor)
            units |= vars(found.usage)
    if not {"input_tokens", "output_tokens"} <= units.keys():
        return {}
    # Some servers leave the reasoning out of the output, and some the cache out of the input.
    surplus = (count(usage, "total_tokens") or 0) - units["input_tokens"] - units["output_tokens"]
    reasoning = units.get("output_reasoning_tokens", 0)
    cached = units.get("cache_read_tokens", 0) + units.get("cache_write_tokens", 0)
    if surplus > 0:
        units["input_tokens" if surplus == cached != reasoning else "output_tokens"] += surplus
    elif reasoning > units["output_tokens"]:
        units["output_tokens"] += reasoning
    return {unit: int(number) for unit, number in units.items()}


def _billed(usage: object, address: str) -> float | None:
    """A router's price depends on whom it chose. With the user's own key, it bills only a fee."""
    cost = at(usage, "cost")
    is_whole = urlsplit(address).hostname == "openrouter.ai" and not at(usage, "is_byok")
    return cost if is_whole and isinstance(cost, int | float) else None
