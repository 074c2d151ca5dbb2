"""Looks up span attributes, whose dotted names can spell nested objects and lists."""

from functools import cache
from typing import Any

from evaluation.readers.dialects.base import Json
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import as_dict, get_first_non_null

# OpenInference puts each part of a message inside a field that only names its type.
_WRAPPERS = ("message", "message_content", "tool_call", "tool")
_PLAIN_MESSAGE_FIELDS = {"role", "parts", "finish_reason"}  # none of which needs a conversion


class AttributeTree:
    """Values by dotted name. Numbered names, such as `prompt.0.role`, make a list."""

    def __init__(self, values: Json) -> None:
        self._tree: Json = {}
        self._flat = values
        for name, value in values.items():
            *path, leaf = name.split(".", 20)
            branch = self._tree
            for part in path:
                if not isinstance(branch.get(part), dict):
                    branch[part] = {}
                branch = branch[part]
            if not isinstance(branch.get(leaf), dict):
                branch[leaf] = value

    def get_first(self, *names: str) -> Any:
        """Return the first of `names` that has a value. A JSON-encoded string is decoded."""
        for name in names:
            root, path = _split_name(name)
            if (value := self._tree.get(root)) is None:
                continue
            for part in path:
                value = value.get(part) if isinstance(value, dict) else None
            if (value := self._flat.get(name, value)) is not None:
                is_encoded = isinstance(value, str) and value.startswith('"')
                return decode_embedded(value) if is_encoded else value
        return None

    def get_list(self, *names: str) -> list[Any]:
        value = _normalize_value(decode_embedded(self.get_first(*names)))
        return value if isinstance(value, list) else []


@cache
def _split_name(name: str) -> tuple[str, list[str]]:
    """Split a name that a dialect declares. These are few, and each span is searched for all."""
    root, *path = name.split(".")
    return root, path


def _normalize_value(value: Any) -> Any:
    """Convert numbered fields to lists and remove wrappers. A call's arguments are unchanged."""
    if isinstance(value, list):
        return [_normalize_value(child) for child in value]
    if not isinstance(value, dict):
        return value
    if "role" in value and value.keys() <= _PLAIN_MESSAGE_FIELDS:
        return value
    if any("." in name for name in value):
        value = as_dict(AttributeTree(value).get_first(*_WRAPPERS)) or value
    if _is_numbered(value):
        names = sorted(value, key=lambda name: (len(name), name))
        return [_normalize_value(value[name]) for name in names]
    if "message_content" in value and isinstance(call := value.get("tool_call"), dict):
        return {"type": "tool_use", **call}
    if len(value) == 1 and isinstance(inner := get_first_non_null(value, *_WRAPPERS), dict):
        value = inner
    nested = ["tool_calls", "contents"]
    if _is_numbered(content := value.get("content")) and "0" in as_dict(content):
        nested.append("content")
    return {
        name: _normalize_value(child) if name in nested else child for name, child in value.items()
    }


def _is_numbered(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and bool(value)
        and all(name.isascii() and name.isdigit() for name in value)
    )
