"""Bounds the size of an API error body, which would otherwise grow with the request."""

from typing import Any

MAX_ERROR_COUNT = 20
MAX_KEY_LENGTH = 100
MAX_MESSAGE_LENGTH = 2000


def truncate_errors(details: Any) -> Any:
    """Return `details` with its first MAX_ERROR_COUNT messages, each of bounded length."""
    remaining_count, is_truncated = MAX_ERROR_COUNT, False

    def truncate_value(value: Any) -> Any:
        nonlocal remaining_count, is_truncated
        if not isinstance(value, dict | list):
            remaining_count -= 1
            return _shorten_text(str(value), MAX_MESSAGE_LENGTH)
        children = {}
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            if not child:
                continue  # the placeholder of a valid list item
            if remaining_count <= 0:
                is_truncated = True
                break
            children[_shorten_text(str(key), MAX_KEY_LENGTH)] = truncate_value(child)
        # A list with placeholders becomes an object, whose keys preserve the indexes.
        return list(children.values()) if isinstance(value, list) and all(value) else children

    truncated = truncate_value(details)
    if is_truncated and isinstance(truncated, dict):
        truncated.setdefault("detail", f"Only the first {MAX_ERROR_COUNT} errors are shown.")
    return truncated


def _shorten_text(text: str, max_length: int) -> str:
    """Return `text` without its middle if it is too long, and with lone surrogates escaped."""
    if len(text) > max_length:
        text = f"{text[: max_length // 2]}…{text[-max_length // 2 + 1 :]}"
    return text.encode(errors="backslashreplace").decode()
