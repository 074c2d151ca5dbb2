"""Format JSON values as short, readable lines."""

import re
from html import escape
from itertools import islice
from typing import Any

import msgspec
from django.utils.safestring import SafeString

from annotator.core.formatting import UNDEFINED, humanize_identifier
from evaluation.domains import result_parsing

MAX_PARTS = 12
_MAX_DEPTH = 3
_AMBIGUOUS_VALUES = ("yes", "no", "true", "false", "none", "low", "medium", "high")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def parse_result(result: str | None) -> Any:
    """Return the object or list that `result` encodes, or None if it is unstructured text."""
    value = result_parsing.parse_result(result)
    return value if is_nested(value) else None


def is_nested(value: Any) -> bool:
    return isinstance(value, dict | list)


def is_date(value: Any) -> bool:
    return isinstance(value, str) and bool(_DATE.match(value))


def truncate_text(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def to_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def render_inline(value: Any, depth: int = 0) -> SafeString:
    """Render `value` as one line of HTML, with each field after its name."""
    if value is None or value is msgspec.UNSET:
        return SafeString(UNDEFINED)
    if value in ("", [], {}):
        return SafeString("<i>empty</i>")
    if isinstance(value, float) and abs(value) > 0.001:
        value = round(value, 9)  # 74.11999999999995 is a sum of prices
    if not is_nested(value) or depth > _MAX_DEPTH:
        tag = "time" if is_date(value) else "bdi"
        return SafeString(f"<{tag}>{escape(truncate_text(to_text(value), 400))}</{tag}>")
    if isinstance(value, list):
        parts = [str(render_inline(item, depth + 1)) for item in value[:MAX_PARTS]]
    else:
        parts = [_render_field(key, item, depth) for key, item in islice(value.items(), MAX_PARTS)]
    if len(value) > MAX_PARTS:
        parts.append(f"and {len(value) - MAX_PARTS:,} more")
    if isinstance(value, list):
        return SafeString(("; " if is_nested(value[0]) else ", ").join(parts))
    return SafeString((", " if depth else " ").join(parts))


def _render_field(key: str, value: Any, depth: int) -> str:
    html = render_inline(value, depth + 1)
    if depth and _is_self_explanatory(value):
        return f'<span title="{escape(truncate_text(humanize_identifier(key), 60))}">{html}</span>'
    name = f"<i>{escape(truncate_text(humanize_identifier(key), 60))}</i>"
    return f"<span>{name} ({html})</span>" if is_nested(value) else f"<span>{name} {html}</span>"


def _is_self_explanatory(value: Any) -> bool:
    """Return whether a nested `value` is clear without its key: "leather" is; "yes" and "10"
    aren't.
    """
    return isinstance(value, str) and value[:1].isalpha() and value.lower() not in _AMBIGUOUS_VALUES
