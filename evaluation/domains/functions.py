"""The pure functions that packs may call, in addition to CEL's built-in ones."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from evaluation.domains import arithmetic, assertions
from evaluation.domains.patterns import find_captures

MAX_RANGE = 1000

_IDENTIFIER = re.compile(r"(?:^|_)(?:ids?|ref|reference)$|[a-z](?:Id|ID)s?$")
_CALLER_GENERATED = re.compile(r"request|idempoten|correlation|trace|client|^new_?id$", re.I)
_RECEIPT = re.compile(r"reference|confirmation|^(?:booking|reservation|order|ticket)_?id$", re.I)
_CHARGE = re.compile(r"(?:amount_?)?charged?|total(?:_?(?:price|cost|amount))?|price|amount", re.I)

CEL_FUNCTIONS = frozenset(
    {"size", "contains", "startsWith", "endsWith", "type", "dyn", "timestamp", "duration"}
    | {"int", "uint", "double", "string", "bytes", "getFullYear", "getMonth", "getDate"}
    | {"getDayOfMonth", "getDayOfWeek", "getDayOfYear", "getHours", "getMinutes", "getSeconds"}
)
HISTORY_FUNCTIONS = frozenset({"seen", "in_results", "refusal"})
HOST_FUNCTIONS = HISTORY_FUNCTIONS | {"unknown"}
CEL_TYPES = frozenset({"int", "uint", "double", "bool", "string", "bytes", "list", "map"})


def parse_time(text: str) -> datetime:
    """Parse an ISO 8601 time. One with no zone is UTC, so that all times are comparable."""
    time = datetime.fromisoformat(text.strip())
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def flatten_list(items: list[Any]) -> list[Any]:
    return [
        leaf for item in items for leaf in (flatten_list(item) if type(item) is list else [item])
    ]


def extract_identifiers(arguments: dict[str, Any]) -> list[str]:
    """Return the values of arguments whose names indicate a reference to an existing record."""
    return [
        format_key(value)
        for name, value in _iterate_leaves("", arguments)
        if _IDENTIFIER.search(name)
        and not _CALLER_GENERATED.search(name)
        and _is_identifier_value(value)
    ]


def extract_receipts(result: Any) -> list[str]:
    """Return the values in `result` that a customer would quote, such as a confirmation code."""
    fields = result.items() if isinstance(result, dict) else ()
    return [
        format_key(value)
        for name, value in fields
        if _RECEIPT.search(name) and _is_identifier_value(value)
    ]


def extract_charges(record: Any) -> list[float]:
    fields = record.items() if isinstance(record, dict) else ()
    return [abs(v) for name, v in fields if _CHARGE.fullmatch(name) and type(v) in (int, float)]


def _is_identifier_value(value: Any) -> bool:
    return type(arithmetic.convert_whole_float(value)) in (str, int) and value != ""


def _iterate_leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _iterate_leaves(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _iterate_leaves(name, item)
    else:
        yield name, value


def format_key(key: Any) -> str:
    """Return `key` as text, so that 7 in a result equals "7" in an argument."""
    return str(arithmetic.convert_whole_float(key))


def _build_range(count: int) -> list[int]:
    if count > MAX_RANGE:
        raise ValueError(f"range() gives at most {MAX_RANGE} numbers")
    return list(range(arithmetic.convert_whole_float(count)))


def _format_elapsed(elapsed: timedelta) -> str:
    hours = abs(elapsed) / timedelta(hours=1)
    if hours < 1:
        count, unit = int(hours * 60), "minute"
    else:
        count, unit = (int(hours), "hour") if hours < 72 else (int(hours / 24), "day")
    duration = f"{count} {unit}{'' if count == 1 else 's'}"
    return f"{duration} ago" if elapsed >= timedelta() else f"in {duration}"


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "ago": _format_elapsed,
    "capture": lambda text, pattern: find_captures(text, pattern, 1)[0],
    "charges": extract_charges,
    "claims": assertions.extract_claims,
    "flatten": flatten_list,
    "identifiers": extract_identifiers,
    "lower": str.lower,
    "max": max,
    "min": min,
    "near": arithmetic.is_near,
    "numbers": assertions.extract_numbers,
    "range": _build_range,
    "receipts": extract_receipts,
    "references": assertions.extract_references,
    "sum": arithmetic.sum_numbers,
    "time": parse_time,
    "totals": assertions.extract_totals,
}
