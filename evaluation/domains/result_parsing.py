"""Parse a tool result that is JSON, YAML, or a value as Python prints it."""

import ast
import re
from contextlib import suppress
from typing import Any

from evaluation.domains.source import PackError, YamlSource
from evaluation.mcp_replies import MAX_REPR_LENGTH, decode_result

_KEY = r"[A-Za-z_][\w.-]*"
_YAML_START = re.compile(rf"(?:---\n)?(?:- +)?{_KEY}:[ \r\n]")
_YAML_FENCE = re.compile(r"```ya?ml\r?\n(.*)```\s*", re.DOTALL)
_SINGLE_FIELD = re.compile(r"[a-z_]\w*: \S+\s*")
_REPR_START = re.compile(r"\[?(?:\{'|[A-Z]\w*\(\w+=)")
# `str(model)` in pydantic: fields that are separated by spaces.
_FIELDS_START = re.compile(r"[a-z_]\w*=\S")
_STRING = r"""'(?:\\.|[^'\\])*+'?|"(?:\\.|[^"\\])*+"?"""
_FIELD_SEPARATOR = re.compile(rf"({_STRING})|(?<!,) (?=\w+=)")
_ENUM_MEMBER = re.compile(rf"({_STRING})|<\w+\.\w+: ({_STRING}|\d+)>")


def parse_result(text: str | None) -> Any:
    """Return the value that `text` encodes, or `text` itself if it is prose or invalid."""
    value = decode_result(text)
    if text is None or not isinstance(value, str):
        return value
    if _REPR_START.match(value):
        return _parse_object_repr(value) or value
    if _FIELDS_START.match(value):
        fields = _FIELD_SEPARATOR.sub(lambda match: match[1] or ", ", value[:MAX_REPR_LENGTH])
        return _parse_object_repr(f"Model({fields})") or value
    return _parse_yaml(value) or value


def _parse_yaml(text: str) -> Any:
    """Return the mapping or list of mappings in `text`, or None.

    Much prose is valid YAML, so every top-level key must be an identifier, and a single line must
    be a lower-case key with a one-word value.
    """
    if fenced := _YAML_FENCE.fullmatch(text):
        text = fenced[1]
    if not _YAML_START.match(text) or ": #" in text:  # YAML would drop `#W1` as a comment
        return None
    if "\n" not in text.strip() and not _SINGLE_FIELD.fullmatch(text):
        return None
    with suppress(PackError):
        value = YamlSource(text).value
        records = value if isinstance(value, list) else [value]
        if all(isinstance(r, dict) and all(re.fullmatch(_KEY, key) for key in r) for r in records):
            return value
    return None


def _parse_object_repr(text: str) -> Any:
    """Return the value of a repr that has objects in it, or None. Nothing is evaluated."""
    if len(text) >= MAX_REPR_LENGTH or "\0" in text:
        return None
    source = _ENUM_MEMBER.sub(lambda match: match[1] or match[2], text)
    with suppress(ValueError, SyntaxError, MemoryError, RecursionError):
        value = _convert_node(ast.parse(source, mode="eval").body)
        return value if isinstance(value, dict | list) else None
    return None


def _convert_node(node: ast.expr | None) -> Any:
    """Convert `node` to JSON data. An object with named fields is a dict, and any other is text."""
    match node:
        case None:
            return None
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.List(items) | ast.Tuple(items):
            return list(map(_convert_node, items))
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return {str(_convert_node(key)): _convert_node(value) for key, value in pairs}
        case ast.Call(args=[], keywords=[_, *_] as fields):
            return {str(field.arg): _convert_node(field.value) for field in fields}
        case ast.Call(ast.Name("Decimal"), [ast.Constant(str(digits))]):
            return float(digits)
        case ast.Call(ast.Name("UUID"), [ast.Constant(str(identifier))]):
            return identifier
    return ast.unparse(node)
