"""Limits the nesting depth of JSON.

Python decodes deeper JSON than it can traverse, and compiled libraries crash on it.
"""

from typing import Any

import msgspec

from evaluation.errors import InputError

MAX_DEPTH = 200
TOO_DEEP_MESSAGE = f"The JSON is nested more than {MAX_DEPTH} levels deep, which is the limit."


def check_nesting(value: Any) -> None:
    values = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [child for child in values if isinstance(child, dict | list)]
        if not containers:
            return
        values = [*(node.values() if isinstance(node, dict) else node) for node in containers]
    raise InputError(TOO_DEEP_MESSAGE)


def may_exceed_depth(encoded: bytes) -> bool:
    """Return whether `encoded` has over MAX_DEPTH brackets. Most values then need no traversal."""
    return encoded.count(b"{") + encoded.count(b"[") > MAX_DEPTH


def decode_with_depth_limit(text: str, target_type: Any = Any) -> Any:
    """Decode the JSON `text`. Raises msgspec's DecodeError, or InputError above MAX_DEPTH."""
    encoded = text.encode()
    try:
        value = msgspec.json.decode(encoded, type=target_type)
    except RecursionError:
        raise InputError(TOO_DEEP_MESSAGE) from None
    if may_exceed_depth(encoded):
        check_nesting(value)
    return value


def is_too_deep(text: str) -> bool:
    try:
        decode_with_depth_limit(text)
    except InputError:
        return True
    except msgspec.DecodeError, UnicodeError:
        pass
    return False
