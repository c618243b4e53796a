"""What a model call costs."""

import re
from datetime import date
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from agent.models.endpoint import address
from agent.models.model import Usage
from agent.settings import AgentSettings

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_RATE_STEP = 8000


def price(settings: AgentSettings, model: str, usage: Usage) -> float | None:
    """Return the price in dollars, or None where it is not known."""
    prompt = usage.input + usage.cache_read + usage.cache_write
    own = settings.prices.get(model)
    if own:
        return (prompt * own.input + usage.output * own.output) / 1_000_000
    listed = _listed(address(settings), model)
    return None if listed is None else _cost(*listed, usage)


def highest_rates(settings: AgentSettings, model: str, prompt: int) -> tuple[float, float] | None:
    """Return the most that a token of a prompt of this size can cost, and a token of its reply."""
    own = settings.prices.get(model)
    if own:
        return own.input / 1_000_000, own.output / 1_000_000
    return _listed_rates(address(settings), model, (prompt // _RATE_STEP + 1) * _RATE_STEP, date.today())


@lru_cache(1000)
def _listed_rates(url: str, model: str, prompt: int, _day: date) -> tuple[float, float] | None:
    """Return the listed rates for a prompt size and a day: some rise with the size, and some change on a set day."""
    listed = _listed(url, model)
    if listed is None:
        return None
    alone = _cost(*listed, Usage(cache_write=prompt))
    return alone / prompt, (_cost(*listed, Usage(cache_write=prompt, output=1000)) - alone) / 1000


@cache
def _listed(url: str, model: str) -> "tuple[Provider, ModelInfo] | None":
    """Find the list price of the company at the address, since open models cost something else everywhere.

    At an unlisted address, only Claude's exact names count: nobody runs those locally, so it is a gateway.
    """
    from genai_prices.data_snapshot import get_snapshot

    prices = get_snapshot()
    is_listed = any(re.match(provider.api_pattern, url) for provider in prices.providers)
    try:
        fallback_provider = None if is_listed else "anthropic"
        provider, info = prices.find_provider_model(model, None, fallback_provider, url)
    except LookupError:
        return None
    if not is_listed and not re.fullmatch(rf"{re.escape(info.id.removesuffix('-latest'))}(-\d{{8}}|-latest)?", model):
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
