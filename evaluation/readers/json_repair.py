"""Converts the non-standard output of Python's json module to strict JSON.

NaN and Infinity become null. NUL and lone surrogates, which databases reject, become U+FFFD.
"""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from evaluation.readers.file_content import CHUNK_BYTES, Content

ESCAPED_NUL = rb"\u0000"

_REPLACEMENT = "\ufffd".encode()
_SURROGATE = re.compile(
    rb"\\u(?:(d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|d[89a-f][0-9a-f]{2}|0000)", re.IGNORECASE
)
_UNESCAPED_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]")
_NOT_A_NUMBER = re.compile(rb"NaN|-?Infinity")


def repair_json(content: Content) -> Iterator[bytes]:
    start, in_string = 0, False
    while start < len(content):
        end = content.find(b",", start + CHUNK_BYTES) + 1 or len(content)  # never inside an escape
        # After this re-escaping, every remaining quote opens or closes a string.
        chunk = content[start:end].replace(b"\\\\", rb"\u005c").replace(b'\\"', rb"\u0022")
        chunk = _SURROGATE.sub(lambda match: match[0] if match[1] else _REPLACEMENT, chunk)
        chunk = _UNESCAPED_SURROGATE.sub(_REPLACEMENT, chunk).replace(b"\0", _REPLACEMENT)
        parts = chunk.split(b'"')
        if unquoted := parts[in_string::2]:
            parts[in_string::2] = _NOT_A_NUMBER.sub(b"null", b'"'.join(unquoted)).split(b'"')
        yield b'"'.join(parts).replace(rb"\u0022", b'\\"').replace(rb"\u005c", b"\\\\")
        start, in_string = end, in_string ^ (len(parts) % 2 == 0)


def decode_embedded(value: Any) -> Any:
    """Decode `value` if it is a string that contains JSON. Otherwise return it unchanged."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[", '"')):
        return value
    try:
        if "\\u0000" not in value:
            return msgspec.json.decode(value)
    except msgspec.DecodeError, RecursionError:
        pass
    try:
        return msgspec.json.decode(b"".join(repair_json(value.encode())))
    except msgspec.DecodeError, RecursionError:
        return value
