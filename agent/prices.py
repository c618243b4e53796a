"""What a model call costs."""

import re
from datetime import date
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from agent.models.clouds import CLOUDS, region
from agent.models.endpoint import address
from agent.models.model import Usage
from agent.models.names import BEDROCK_ID
from agent.settings import AgentSettings, Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_RATE_STEP = 8000
_CACHE_WRITE_PREMIUM = 1.25
_VERTEX_REGIONAL_PREMIUM = 1.1
"""What Vertex adds outside its global endpoint. The list has only the global rates."""


def price(settings: AgentSettings, model: str, usage: Usage) -> float | None:
    """Return the price in dollars, or None where it is not known."""
    own = settings.prices.get(model)
    if own:
        read, write = _cache_rates(own)
        prompt = usage.input * own.input + usage.cache_read * read + usage.cache_write * write
        return (prompt + usage.output * own.output) / 1_000_000
    listed = _listed(_seller(settings), model)
    return None if listed is None else _cost(*listed, usage) * _premium(settings)


def highest_rates(settings: AgentSettings, model: str, prompt: int) -> tuple[float, float] | None:
    """Return the most that a token of a prompt of this size can cost, and a token of its reply."""
    own = settings.prices.get(model)
    if own:
        return max(own.input, *_cache_rates(own)) / 1_000_000, own.output / 1_000_000
    rates = _listed_rates(_seller(settings), model, (prompt // _RATE_STEP + 1) * _RATE_STEP, date.today())
    if rates is None:
        return None
    return rates[0] * _premium(settings), rates[1] * _premium(settings)


def _cache_rates(own: Price) -> tuple[float, float]:
    """Return the rates for reading and writing the cache. One that is not given errs on the high side."""
    read = own.input if own.cache_read is None else own.cache_read
    write = own.input * _CACHE_WRITE_PREMIUM if own.cache_write is None else own.cache_write
    return read, write


def _seller(settings: AgentSettings) -> str:
    """Return the id of a cloud's list, which holds through any gateway, or else the server's address."""
    cloud = CLOUDS.get(settings.provider)
    return cloud.price_list if cloud else address(settings)


def _premium(settings: AgentSettings) -> float:
    if settings.provider == "vertex" and region(settings) != "global":
        return _VERTEX_REGIONAL_PREMIUM
    return 1


@lru_cache(1000)
def _listed_rates(seller: str, model: str, prompt: int, _day: date) -> tuple[float, float] | None:
    """Return the listed rates for a prompt size and a day: some rise with the size, and some change on a set day."""
    listed = _listed(seller, model)
    if listed is None:
        return None
    alone = _cost(*listed, Usage(cache_write=prompt))
    return alone / prompt, (_cost(*listed, Usage(cache_write=prompt, output=1000)) - alone) / 1000


@cache
def _listed(seller: str, model: str) -> "tuple[Provider, ModelInfo] | None":
    """Find the seller's list price, since open models cost something else everywhere.

    At an unlisted address, only Claude's exact names count: nobody runs those locally, so it is a gateway.
    """
    from genai_prices.data_snapshot import get_snapshot

    prices = get_snapshot()
    company = next(
        (each.id for each in prices.providers if each.id == seller or re.match(each.api_pattern, seller)), None
    )
    if company is None and BEDROCK_ID.match(model):
        company = "aws"
    name = model.rpartition("/")[2] if model.startswith("arn:") else model
    try:
        provider, info = prices.find_provider_model(name, None, company or "anthropic", None)
    except LookupError:
        return None
    if not company and not re.fullmatch(rf"{re.escape(info.id.removesuffix('-latest'))}([-@]\d{{8}}|-latest)?", model):
        return None
    # The list also holds models that it has no rates for.
    return (provider, info) if _cost(provider, info, Usage(input=1, output=1)) else None


def _cost(provider: "Provider", info: "ModelInfo", usage: Usage) -> float:
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.total - usage.output,  # its count includes the cached tokens
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        output_tokens=usage.output,
    )
    return float(info.calc_price(tokens, provider).total_price)
