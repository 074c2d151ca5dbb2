"""Finds the paths at which two JSON values differ."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET


class Difference(NamedTuple):
    path: str
    left: Any  # UNSET where that side lacks the field
    right: Any


def find_differences(
    left: Any, right: Any, path: str = "", is_atomic: Callable[[Any, Any], bool] | None = None
) -> Iterator[Difference]:
    """Yield each differing leaf, or an entire pair of values for which `is_atomic` is true."""
    if is_atomic and is_atomic(left, right):
        yield Difference(path, left, right)
    elif isinstance(left, dict) and isinstance(right, dict):
        for key in left | right:
            child_path = f"{path}.{key}" if path else key
            yield from find_differences(
                left.get(key, UNSET), right.get(key, UNSET), child_path, is_atomic
            )
    elif isinstance(left, list) and isinstance(right, list):
        for index in range(max(len(left), len(right))):
            child_path = f"{path}[{index}]"
            yield from find_differences(
                _get_element(left, index), _get_element(right, index), child_path, is_atomic
            )
    elif left != right or isinstance(left, bool) != isinstance(right, bool):
        yield Difference(path, left, right)


def _get_element(items: list[Any], index: int) -> Any:
    return items[index] if index < len(items) else UNSET


def shorten_value(value: Any, limit: int = 80) -> str:
    """Return `value` as JSON, truncated to `limit` characters for quoting in a sentence."""
    text = "nothing" if value is UNSET else msgspec.json.encode(value).decode()
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
