"""The shape of a result: which fields and types occur where, whatever their values."""

import re
from functools import lru_cache
from typing import Any

MAX_DEPTH = 8
MAX_ITEMS = 100
ROOT = "result"
TYPE_NAMES = {
    dict: "object",
    list: "list",
    str: "text",
    int: "number",
    float: "number",
    bool: "boolean",
}
_NAME = re.compile(r"[@$]?[^\W\d][\w-]{0,63}")
_ID = re.compile(r"\d{3}|\d[a-zA-Z]+\d|[_-]\d+$|^[A-Z]+\d[A-Z\d]*$")

# The traits seen at each path. "result.items[]" has types; "result.items[]." has fields.
Shape = dict[str, set[str]]


def compute_shape(result: Any) -> Shape:
    shape: Shape = {}
    # Bare text that happens to read as a number, such as an id, is still text.
    _visit_value(result if isinstance(result, dict | list) else "", ROOT, shape, MAX_DEPTH)
    return shape


def is_fields_path(path: str) -> bool:
    return path.endswith(".")


@lru_cache(maxsize=4096)
def normalize_key(key: str) -> str:
    """Return `key` if it is a field name, or * if it is data: an id, date or product name."""
    return key if _NAME.fullmatch(key) and not _ID.search(key) else "*"


def _visit_value(value: Any, path: str, shape: Shape, depth: int) -> None:
    if value is None:  # any field may be null now and then
        return
    shape.setdefault(path, set()).add(TYPE_NAMES[type(value)])
    if depth and isinstance(value, list):
        for item in value[:MAX_ITEMS]:
            _visit_value(item, f"{path}[]", shape, depth - 1)
    elif depth and isinstance(value, dict) and value:
        fields = shape.setdefault(f"{path}.", set())
        for key, item in value.items():
            if (name := normalize_key(key)) != "*":
                fields.add(name)
            _visit_value(item, f"{path}.{name}", shape, depth - 1)
