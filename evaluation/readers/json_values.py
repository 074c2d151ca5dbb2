"""Coerces JSON values whose shape varies between logging libraries."""

import re
from datetime import UTC, datetime
from typing import Any

import msgspec

from evaluation.errors import InputError
from evaluation.readers.json_repair import decode_embedded


def get_first_non_null(fields: dict[str, Any], *names: str) -> Any:
    """Return the value of the first of `names` that is not None in `fields`."""
    for name in names:
        if (value := fields.get(name)) is not None:
            return value
    return None


def as_dict(value: Any) -> dict[str, Any]:
    value = decode_embedded(value)
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value).decode()


def as_name(value: Any) -> str | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # pandas writes 7 as 7.0 if its column has an empty cell
    return (str(value) or None) if isinstance(value, str | int) else None


def as_integer(value: Any) -> int | None:
    name = as_name(value) or ""
    return int(name) if re.fullmatch(r"-?[0-9]{1,30}", name) else None


def parse_unix_seconds(time: Any) -> float | None:
    """Return Unix seconds from ISO 8601 (UTC by default) or Unix time in any unit down to ns."""
    if not time:
        return None
    try:
        if isinstance(time, list):  # OpenTelemetry for JavaScript: seconds and nanoseconds
            return float(time[0] + time[1] / 1e9)
        if isinstance(time, str) and not time.replace(".", "", 1).isdigit():
            parsed = datetime.fromisoformat(time)
            return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
        number = float(time)
        return next(number / unit for unit in (1, 1e3, 1e6, 1e9) if abs(number) / unit < 1e10)
    except ValueError, TypeError, LookupError, OverflowError, StopIteration:
        raise InputError(f"`{as_text(time)[:40]}` is not a time.") from None


def format_iso_timestamp(time: Any) -> str | None:
    """Return `time` in ISO 8601, or None if it is invalid, since nothing depends on it."""
    try:
        seconds = parse_unix_seconds(time)
        return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat()
    except ValueError, OverflowError, OSError:
        return None
