"""Carry integers of over 64 bits through CEL, which would round them to doubles.

Inside CEL such an integer is a bytes value. JSON has no bytes, so no data can be mistaken for one,
and CEL's `==` and `in` stay exact.
"""

from collections.abc import Callable
from typing import Any

import msgspec

_PREFIX = b"\xffinteger:"
_CEL_RANGE = range(-(2**63), 2**64)
_SAFE_TYPES = frozenset({str, bool, float})
_check_range = msgspec.msgpack.Encoder(enc_hook=str).encode  # MessagePack has the same range


class LargeIntegerCodec:
    """Decodes only after it has encoded an integer, so that other values are never traversed."""

    def __init__(self) -> None:
        self._has_encoded = False

    def encode(self, value: Any) -> Any:
        if type(value) in _SAFE_TYPES:
            return value
        try:
            _check_range(value)
        except OverflowError:
            self._has_encoded = True
            return _map_leaves(_encode_leaf, value)
        return value

    def decode(self, value: Any) -> Any:
        return _map_leaves(_decode_leaf, value) if self._has_encoded else value


def _encode_leaf(value: Any) -> Any:
    return b"%b%d" % (_PREFIX, value) if type(value) is int and value not in _CEL_RANGE else value


def _decode_leaf(value: Any) -> Any:
    is_encoded = isinstance(value, bytes) and value.startswith(_PREFIX)
    return int(value.removeprefix(_PREFIX)) if is_encoded else value


def _map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _map_leaves(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_leaves(function, item) for item in value]
    return function(value)
