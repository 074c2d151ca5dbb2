"""Token estimates and costs, from the price list bundled with genai-prices. No network access."""

import math
from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
lazy from genai_prices import Usage, calc_price
lazy from genai_prices.types import PriceCalculation

from evaluation.llm.chat import Json

BYTES_PER_TOKEN = 3.5  # prose has about 4, JSON about 3

Dollars = Annotated[float, Meta(ge=0, le=1_000_000)]


class Prices(Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars per million tokens, for a model that isn't listed or is bought at other rates."""

    input: Dollars
    output: Dollars


def estimate_tokens(body: Json) -> int:
    """Estimate the input tokens of `body` from its size, since tokenizers differ by model."""
    texts = (str(message.get("content") or "") for message in body["messages"])
    extras = [body.get("tools"), body.get("response_format")]
    byte_count = sum(len(text.encode()) for text in texts) + len(msgspec.json.encode(extras))
    return math.ceil(byte_count / BYTES_PER_TOKEN)


def compute_cost_usd(
    model: str,
    input_tokens: int,
    output_tokens: int,
    cache_read_tokens: int = 0,
    cache_write_tokens: int = 0,
    *,
    prices: Prices | None = None,
    base_url: str | None = None,
) -> float | None:
    """Return the cost at `prices`, else the endpoint's list price, else the maker's, else None.

    `input_tokens` includes `cache_read_tokens` and `cache_write_tokens`.
    """
    if prices is not None:
        return (input_tokens * prices.input + output_tokens * prices.output) / 1_000_000
    usage = Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cache_read_tokens,
        cache_write_tokens=cache_write_tokens,
    )
    price = _look_up_price(model, base_url, usage)
    # The list also holds models that it has no price for, and totals those as 0.
    return float(price.total_price) if price and price.total_price else None


def get_context_window(model: str) -> int | None:
    price = _look_up_price(model, None, Usage(input_tokens=0, output_tokens=0))
    return price.model.context_window if price else None


def _look_up_price(model: str, base_url: str | None, usage: Usage) -> PriceCalculation | None:
    # Gateways put the maker before the model, as in openai/gpt-4.1.
    for name, url in ((model, base_url), (model.rpartition("/")[2], None)):
        with suppress(LookupError, ValueError):
            return calc_price(usage, name, provider_api_url=url)
    return None
