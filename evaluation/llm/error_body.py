"""The error object in a provider's response, normalised across providers."""

import re
from typing import Any, NamedTuple

import msgspec

_SECONDS_PER_UNIT = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_DURATION_PART = r"([0-9]{1,9}(?:\.[0-9]+)?) ?(ms|h|m|s)"


class ErrorBody(NamedTuple):
    message: str
    codes: str = ""  # its machine-readable identifiers, separated by spaces
    status: int | None = None  # for an error that is delivered with HTTP 200
    retry_seconds: float = 0


def parse_error_body(text: str) -> ErrorBody:
    """Return the error in the response body `text`; an unknown shape becomes the message.

    Only known fields are read, because others may echo the transcript.
    """
    error = _decode_error(text)
    metadata = _as_object(error.get("metadata"))  # OpenRouter
    details = _list_objects(error.get("details"))  # Gemini, Anthropic
    violations = [item for detail in details for item in _list_objects(detail.get("violations"))]
    codes = [
        source[key]
        for source in (error, metadata, *details, *violations)
        for key in ("code", "type", "error_type", "error_code", "limit_source", "reason", "quotaId")
        if isinstance(source.get(key), str)
    ]
    if metadata.keys() & {"flagged_input", "patterns"}:
        codes.append("content_filter")
    message = str(error.get("message") or text)
    if upstream_message := _decode_error(str(metadata.get("raw"))).get("message"):
        message = f"{message}: {upstream_message}"
    delays = [str(detail.get("retryDelay", "")) for detail in details]
    delays += re.findall(r"(?:retry|try again) (?:in|after) ([0-9][0-9.hms ]{0,30})", message)
    return ErrorBody(
        message,
        " ".join(codes),
        error["code"] if type(error.get("code")) is int else None,
        max(map(_parse_duration, delays), default=0),
    )


def _decode_error(text: str) -> dict[str, Any]:
    try:
        body = _as_object(msgspec.json.decode(text))
    except msgspec.MsgspecError, RecursionError:
        return {}
    error = body.get("error") or _as_object(body.get("choices")).get("error") or body
    return body | {"message": error} if isinstance(error, str) else _as_object(error)


def _list_objects(value: Any) -> list[dict[str, Any]]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


def _as_object(value: Any) -> dict[str, Any]:
    """Return `value`, or its first object if it is an array, as Gemini's error bodies are."""
    return next(iter(_list_objects(value)), {})


def _parse_duration(text: str) -> float:
    """Return the seconds in a duration such as `34s`, `250ms` or `1m2.5s`."""
    parts = re.findall(_DURATION_PART, text)
    return sum(float(amount) * _SECONDS_PER_UNIT[unit] for amount, unit in parts)
