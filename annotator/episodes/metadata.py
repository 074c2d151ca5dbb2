"""Flatten an episode's metadata into the dotted keys and text values that filters compare."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import islice
from typing import Any
from urllib.parse import quote

import msgspec

from annotator.core.database import replace_nul
from annotator.episodes.summary import compute_digest

MAX_VALUES = 1000  # per episode, counting nested objects and lists too
MAX_TEXT_LENGTH = 200


def flatten_metadata(metadata: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Return the scalars of `metadata` by dotted key, without nulls and empty strings.

    A list's elements share its key. The traversal is breadth-first, and stops at MAX_VALUES.
    """
    fields: dict[str, list[Any]] = {}
    entries = list(metadata.items())  # grows while it is iterated
    for key, value in islice(entries, MAX_VALUES):
        if isinstance(value, dict):
            entries += [(f"{key}.{name}", child) for name, child in value.items()]
        elif isinstance(value, list):
            entries += [(key, element) for element in value]
        elif value is not None and value != "":
            fields.setdefault(key, []).append(value)
    return fields


def format_scalar(value: Any) -> str:
    """Return a JSON scalar as users type it: true for True, and 3 for 3.0."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def normalize_text(text: str) -> str:
    """Return the stored form of a key or value: one line, of at most MAX_TEXT_LENGTH characters.

    A truncated text ends with its digest, so that different texts stay different.
    """
    text = replace_nul(text).replace("\n", " ").strip()
    if len(text) <= MAX_TEXT_LENGTH:
        return text
    return f"{text[: MAX_TEXT_LENGTH - 17]}…{compute_digest(text.encode(errors='replace'), 16)}"


def encode_key(key: str) -> str:
    """Return the name of `key` in `EpisodeMetadata.fields`.

    In a JSON path, it needs no escaping and can't be mistaken for an array index.
    """
    return f"_{quote(key, errors='replace')}"


def build_metadata_columns(metadata: Mapping[str, Any]) -> dict[str, str]:
    """Return the columns of an EpisodeMetadata row, other than the episode."""
    keys: dict[str, str] = {}  # by encoded key
    fields: dict[str, str] = {}
    for key, values in flatten_metadata(metadata).items():
        name, encoded_key = _get_key_forms(key)
        texts = [normalize_text(v if type(v) is str else format_scalar(v)) for v in values]
        if encoded_key in fields:  # two keys that differ only in whitespace
            texts += fields[encoded_key].split("\n")
        if cell := texts[0] if len(texts) == 1 else "\n".join(filter(None, dict.fromkeys(texts))):
            keys[encoded_key], fields[encoded_key] = name, cell
    return {
        "keys": "\n".join(sorted(keys.values())),
        "fields": msgspec.json.encode(fields).decode(),
    }


@lru_cache(maxsize=1024)
def _get_key_forms(key: str) -> tuple[str, str]:
    return normalize_text(key), encode_key(normalize_text(key))
