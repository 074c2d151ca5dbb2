"""Decodes the ids and attribute values of OpenTelemetry's JSON encodings."""

import base64
import re
from typing import Any

from evaluation.readers.json_values import as_dict, as_list, as_name, as_text

_BASE64_ID = re.compile(r"[\w+/]{22}==|[\w+/]{11}=", re.ASCII)
_HEX_ID = re.compile(r"[0-9A-F]{16}|[0-9A-F]{32}")


def normalize_id(value: Any) -> str | None:
    """Return an id in hexadecimal, as tracing tools show it, or None if it is empty or all zeros.

    Protobuf's JSON uses base64.
    """
    text = as_name(value) or ""
    if _BASE64_ID.fullmatch(text):
        text = base64.b64decode(text.replace("_", "/")).hex()
    text = text.removeprefix("0x")
    if text.isupper() and _HEX_ID.fullmatch(text):  # OTLP's ids are case-insensitive
        text = text.lower()
    return None if not text or text in ("0" * 16, "0" * 32) else text


def parse_attributes(owner: dict[str, Any]) -> dict[str, Any]:
    """Return attributes by dotted name, from key-value pairs, an object or a table's columns."""
    attributes = owner.get("attributes")
    if isinstance(attributes, list):
        return parse_pairs(attributes)
    columns = {
        name.removeprefix("attributes."): value
        for name, value in owner.items()
        if name.startswith("attributes.")
    }
    return columns | as_dict(attributes)


def parse_pairs(pairs: Any) -> dict[str, Any]:
    return {
        as_text(pair.get("key")): unwrap_value(pair.get("value"))
        for pair in map(as_dict, as_list(pairs))
    }


def unwrap_value(wrapped: Any) -> Any:
    """Return the value of an OTLP AnyValue. Any other value is returned unchanged."""
    if not isinstance(wrapped, dict) or len(wrapped) > 1:
        return wrapped
    kind, value = next(iter(wrapped.items()), ("value", None))
    if not kind.lower().endswith("value"):
        return wrapped
    if kind.startswith("array"):
        return [unwrap_value(element) for element in as_list(as_dict(value).get("values"))]
    if kind.startswith("int") and re.fullmatch(r"-?[0-9]{1,19}", as_text(value)):
        return int(as_text(value))
    return parse_pairs(as_dict(value).get("values")) if kind.startswith("kvlist") else value
