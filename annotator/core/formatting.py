"""Template filters that format numbers and verdicts. They are built into every template."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from django import template
from django.utils.html import format_html

from evaluation.differences import shorten_value

register = template.Library()

UNDEFINED = "—"


@register.filter("percent")
def format_percent(ratio: float | None, decimals: int = 0) -> str:
    return UNDEFINED if ratio is None or isinstance(ratio, str) else f"{ratio:.{decimals}%}"


@register.filter("coefficient")
def format_coefficient(value: float | None) -> str:
    return (
        UNDEFINED if value is None or isinstance(value, str) else f"{value:z.2f}".replace("-", "−")
    )


@register.filter("words")
def humanize_identifier(identifier: str) -> str:
    return str(identifier).replace("_", " ")


@register.filter("lookup")
def get_item(mapping: Mapping[str, Any], key: str) -> Any:
    return mapping.get(key)


@register.filter("pairs")
def list_items(mapping: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Return the items of `mapping`. In a template, `.items` would prefer a key named "items"."""
    return list(mapping.items())


@register.filter("value")
def format_json_value(value: Any) -> str:
    return value if isinstance(value, str) else shorten_value(value, limit=400)


@register.filter("badge")
@lru_cache(maxsize=64)  # a list page has hundreds
def render_badge(outcome: str | None) -> str:
    """Render a verdict, answer or state as a badge. CSS adds a symbol, as colour isn't enough."""
    if not outcome:
        return format_html('<span class="muted">{}</span>', UNDEFINED)
    return format_html('<span class="badge {}">{}</span>', outcome, humanize_identifier(outcome))


def format_quantity(count: int, noun: str = "episode") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
