"""The model that a series of calls goes to, and the estimated cost of a request to it."""

import re
from typing import Annotated

from msgspec import Meta, Struct, ValidationError, convert

from evaluation.errors import InputError
from evaluation.llm.chat import Json
from evaluation.llm.prices import Prices, compute_cost_usd, estimate_tokens
from evaluation.llm.providers import DEFAULT_PROVIDER

MODEL_PATTERN = r"^[!-~]{1,200}\Z"


class ModelSettings(Struct, frozen=True):
    model: Annotated[str, Meta(pattern=MODEL_PATTERN)]
    provider: str = DEFAULT_PROVIDER
    prices: Prices | None = None

    def estimate_cost_usd(self, body: Json, output_tokens: int) -> float | None:
        """Return the cost of `body` with a reply of `output_tokens`, or None if it has no price."""
        input_tokens = estimate_tokens(body)
        return compute_cost_usd(self.model, input_tokens, output_tokens, prices=self.prices)


def parse_model_settings(
    model: str, provider: str, input_price: float | None, output_price: float | None
) -> ModelSettings:
    """Return the settings that a user typed. Raises InputError that names an invalid one."""
    if not re.search(MODEL_PATTERN, model):
        raise InputError(f"model is {model[:200]!r}, but must be ASCII with no space, as gpt-4.1.")
    if not re.fullmatch(r"[a-z0-9_]{1,64}", provider):
        raise InputError(f"provider is {provider[:64]!r}, but must be a name such as openai.")
    if input_price is None and output_price is None:
        return ModelSettings(model, provider)
    try:
        prices = convert({"input": input_price, "output": output_price}, Prices)
    except ValidationError:
        raise InputError(
            f"The input price is {input_price} and the output price is {output_price}, but both"
            " must be from 0 to 1,000,000 dollars."
        ) from None
    return ModelSettings(model, provider, prices)
