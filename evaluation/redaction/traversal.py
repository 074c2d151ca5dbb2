"""Map functions over the strings and sensitive fields of a JSON value."""

import json
from collections.abc import Callable
from typing import Any

from evaluation.mcp_replies import decode_result
from evaluation.redaction.config import Redaction
from evaluation.redaction.fields import (
    NAME_KEYS,
    VALUE_KEYS,
    classify_value,
    get_classifier,
    is_amount_or_status,
    is_status_value,
)

MAX_DECODING_DEPTH = 50  # a string at a greater depth is plain text, which bounds the recursion
_UNSCANNED_TYPES = {float, bool, type(None)}
MIN_SCANNED_INTEGER = 10**6  # a longer integer may be a card or phone number


class Traversal:
    """Maps `map_field(kind, value)` over sensitive fields and `map_text(text)` over other strings.

    A string that encodes JSON or a Python literal is traversed too, and is encoded again only if
    something in it changed. The results of `map_text` and `map_key` are cached.
    """

    def __init__(
        self,
        redaction: Redaction,
        map_field: Callable[[str, str], str],
        map_text: Callable[[str], str],
        map_key: Callable[[str], str],
    ) -> None:
        self._classifier = get_classifier(redaction)
        self._has_added_fields = bool(redaction.fields)
        self._map_field, self._map_text, self._map_key = map_field, map_text, map_key
        self._mapped_texts: dict[str, str] = {}
        self._mapped_keys: dict[Any, Any] = {}

    def clear_cache(self) -> None:
        self._mapped_texts.clear()
        self._mapped_keys.clear()

    def map_value(
        self,
        value: Any,
        key: str = "",
        parent_key: str = "",
        added_kind: str | None = None,
        depth: int = 0,
    ) -> Any:
        """Return the mapped copy of `value`, which is stored under `key` in `parent_key`.

        `added_kind` is the kind of the added field that contains `value`, if any.
        """
        if isinstance(value, str):
            may_decode = is_encoded_container(value) and depth < MAX_DECODING_DEPTH
            if may_decode and isinstance(decoded := decode_result(value), (dict, list)):
                mapped = self.map_value(decoded, key, parent_key, added_kind, depth)
                return value if mapped == decoded else json.dumps(mapped, ensure_ascii=False)
        elif isinstance(value, dict):
            return self._map_record(value, key, added_kind, depth + 1)
        elif isinstance(value, (list, tuple)):
            return [self.map_value(item, key, parent_key, added_kind, depth + 1) for item in value]
        elif value is None or isinstance(value, bool):
            return value
        field_types = self._classifier.find_field_types(parent_key, key)
        if field_types or added_kind:
            text = str(value).strip()
            kind: str | None = classify_value(field_types, text)
            if added_kind and not kind and not is_status_value(text):
                kind = added_kind
            if kind:
                return value if (mapped := self._map_field(kind, text)) == text else mapped
        if isinstance(value, float) or (isinstance(value, int) and value < MIN_SCANNED_INTEGER):
            return value
        text = str(value)
        if (mapped := self._mapped_texts.get(text)) is None:
            mapped = self._mapped_texts[text] = self._map_text(text)
        return value if mapped == text else mapped

    def _map_record(
        self, record: dict[Any, Any], parent_key: str, added_kind: str | None, depth: int
    ) -> dict[Any, Any]:
        classifier, texts, keys = self._classifier, self._mapped_texts, self._mapped_keys
        mapped = {}
        for key, value in record.items():
            name, kind, value_type = str(key), added_kind, type(value)
            if key not in keys:
                keys[key] = key if (mapped_key := self._map_key(name)) == name else mapped_key
            if name in VALUE_KEYS:
                name = classifier.resolve_value_key(record, name)
            if self._has_added_fields:
                kind = kind or classifier.find_added_kind(parent_key, name)
            if name in NAME_KEYS and classifier.is_personal and value_type is str:
                name = classifier.resolve_name_key(record, parent_key, name)
            if kind or classifier.find_field_types(parent_key, name):
                value = self.map_value(value, name, parent_key, kind, depth)
            elif value_type is str:
                if (text := texts.get(value)) is None:
                    text = self.map_value(value, name, parent_key, kind, depth)
                if text != value and not is_amount_or_status(name, value):
                    value = text
            elif value_type not in _UNSCANNED_TYPES:
                value = self.map_value(value, name, parent_key, kind, depth)
            mapped[keys[key]] = value
        return mapped


def is_encoded_container(text: str) -> bool:
    """Return whether `text` starts like a JSON object or array."""
    return text.lstrip()[:1] in ("{", "[")
