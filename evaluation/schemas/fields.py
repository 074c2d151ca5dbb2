"""Find fields that a schema permits but doesn't list."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

Path = tuple[str | int, ...]
Schema = dict[str, Any]


def find_unlisted_fields(root: Schema, value: Any) -> Iterator[Path]:
    pending: list[tuple[Path, Any, list[Schema]]] = [((), value, _expand_schemas([root], root))]
    for path, value, schemas in pending:
        if isinstance(value, list):
            for index, item in enumerate(value):
                if isinstance(item, dict | list):
                    subschemas = _expand_schemas(
                        [_get_item_schema(schema, index) for schema in schemas], root
                    )
                    pending += [((*path, index), item, subschemas)] if subschemas else []
        elif isinstance(value, dict):
            listed = [s["properties"] for s in schemas if isinstance(s.get("properties"), dict)]
            required = [*_get_list_or_empty(schema.get("required")) for schema in schemas]
            additional = [schema.get("additionalProperties") for schema in schemas]
            is_closed = any(listed) and not any(map(_is_open, schemas))
            for name, item in value.items():
                field_schemas = [properties[name] for properties in listed if name in properties]
                if is_closed and not field_schemas and name not in required:
                    yield (*path, name)
                elif subschemas := _expand_schemas(field_schemas or additional, root):
                    pending.append(((*path, name), item, subschemas))


def split_pointer(pointer: str) -> list[str]:
    return [name.replace("~1", "/").replace("~0", "~") for name in pointer.split("/")[1:]]


def _get_item_schema(schema: Schema, index: int) -> Any:
    leading = _get_list_or_empty(schema.get("prefixItems", schema.get("items")))
    return leading[index] if index < len(leading) else schema.get("items")


def _is_open(schema: Schema) -> bool:
    keywords = ("additionalProperties", "unevaluatedProperties", "patternProperties")
    branches = _get_list_or_empty(schema.get("anyOf")) + _get_list_or_empty(schema.get("oneOf"))
    takes_any_object = any(
        schema_form in branches for schema_form in (True, {}, {"type": "object"})
    )
    return takes_any_object or any(schema.get(keyword, False) is not False for keyword in keywords)


def _get_list_or_empty(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _expand_schemas(schemas: list[Any], root: Schema) -> list[Schema]:
    """Return `schemas` and every schema that they reference or combine, without duplicates."""
    expanded: dict[int, Schema] = {}
    pending = list(schemas)
    for schema in pending:
        if isinstance(schema, dict) and id(schema) not in expanded:
            expanded[id(schema)] = schema
            if "$ref" in schema:
                pending.append(_resolve_reference(str(schema["$ref"]), root))
            for keyword in schema.keys() & {"allOf", "anyOf", "oneOf", "if", "then", "else"}:
                pending += _get_list_or_empty(schema[keyword]) or [schema[keyword]]
            for keyword in schema.keys() & {"dependentSchemas", "dependencies"}:
                pending += schema[keyword].values() if isinstance(schema[keyword], dict) else []
    return list(expanded.values())


def _resolve_reference(reference: str, root: Schema) -> Any:
    unknown = {"additionalProperties": True}  # an unresolvable reference may list any field
    target: Any = root if reference.partition("/")[0] == "#" else unknown
    for name in split_pointer(unquote(reference)):
        target = target.get(name, unknown) if isinstance(target, dict) else unknown
    return target
