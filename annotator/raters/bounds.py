"""Parse a filter value such as `2`, `>2` or `2..5`."""

import operator
import re
from collections.abc import Callable
from typing import Any

from evaluation.errors import InputError

COMPARISONS = {
    "": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
    ">=": operator.ge,
    "<=": operator.le,
}


def parse_bounds[T: (int, float, str)](
    text: str, pattern: str, expected: str, convert: Callable[[str], T]
) -> list[tuple[Callable[[Any, Any], Any], T]]:
    """Return the (operator, bound) pairs of `text`, whose bounds match the regex `pattern`."""
    if between := re.fullmatch(rf"({pattern})\.\.({pattern})", text):
        low, high = convert(between[1]), convert(between[2])
        if low > high:
            raise InputError(f"The range {text} is empty. Did you mean {high}..{low}?")
        return [(operator.ge, low), (operator.le, high)]
    if single := re.fullmatch(rf"([<>]=?|)({pattern})", text):
        return [(COMPARISONS[single[1]], convert(single[2]))]
    raise InputError(f"{text} is not {expected}, a comparison with > or <, or a range with '..'.")
