"""Translate OpenAPI's `nullable: true` to JSON Schema."""

from typing import Any
from urllib.parse import unquote

from evaluation.schemas.fields import split_pointer

_NULL_REJECTING_KEYWORDS = ("type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf", "not")
_SCHEMA_MAP_KEYWORDS = (
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
)
_DATA_KEYWORDS = ("const", "enum", "default", "example", "examples")


def translate_nullable(schema: Any) -> Any:
    """Return `schema` with `nullable` expressed as `anyOf`, and references updated to match."""
    return _rewrite_schema(schema, schema)


def _rewrite_schema(schema: Any, root: Any) -> Any:
    if isinstance(schema, list):
        return [_rewrite_schema(item, root) for item in schema]
    if not isinstance(schema, dict):
        return schema
    root = schema if "$id" in schema else root
    rewritten = {
        keyword: _rewrite_keyword(keyword, value, root) for keyword, value in schema.items()
    }
    if rewritten.get("nullable") is True:
        non_null = {
            keyword: rewritten.pop(keyword)
            for keyword in _NULL_REJECTING_KEYWORDS
            if keyword in rewritten
        }
        rewritten["anyOf"] = [non_null, {"type": "null"}]
    return rewritten


def _rewrite_keyword(keyword: str, value: Any, root: Any) -> Any:
    if keyword == "$ref" and isinstance(value, str) and value.startswith("#/"):
        return _rewrite_reference(value, root)
    if keyword in _SCHEMA_MAP_KEYWORDS and isinstance(value, dict):
        return {name: _rewrite_schema(item, root) for name, item in value.items()}
    return value if keyword in _DATA_KEYWORDS else _rewrite_schema(value, root)


def _rewrite_reference(reference: str, target: Any) -> str:
    """Return the pointer to the target of `reference` after nullable schemas are rewritten."""
    parts, is_schema_map = ["#"], False
    for part in reference.split("/")[1:]:
        name = "/".join(split_pointer(f"/{unquote(part)}"))
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        if not isinstance(target, dict):
            return reference
        if (
            not is_schema_map
            and target.get("nullable") is True
            and name in _NULL_REJECTING_KEYWORDS
        ):
            parts.append("anyOf/0")
        parts.append(part)
        target, is_schema_map = target.get(name), not is_schema_map and name in _SCHEMA_MAP_KEYWORDS
    return "/".join(parts)
