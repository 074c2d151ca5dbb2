"""Decode a recorded tool result, and validate it against the tool's output schema."""

from typing import Any

from evaluation.domains.pack import Domain
from evaluation.episode import Call
from evaluation.mcp_replies import decode_result, unwrap_result
from evaluation.nesting import is_too_deep
from evaluation.schemas.validation import SchemaProblem, validate_value

_ANY_DOMAIN = Domain("", [])


def has_result(call: Call, domain: Domain | None) -> bool:
    """Return whether `call` succeeded. A failure's text is not bound by the output schema."""
    return (domain or _ANY_DOMAIN).is_successful(call)


def validate_result(schema: dict[str, Any], call: Call) -> list[SchemaProblem]:
    value = unwrap_result(call.result)
    if isinstance(value, str) and schema.get("type") != "string" and is_too_deep(value):
        return [SchemaProblem("invalid_value", (), "can't be checked: it is nested too deeply")]
    problems = validate_value(schema, value)
    fields = schema.get("properties")
    if problems and isinstance(fields, dict) and "content" in fields:
        # A record with a `content` of its own only looks like an envelope.
        problems = min(problems, validate_value(schema, decode_result(call.result)), key=len)
    if not problems or not isinstance(fields, dict) or len(fields) != 1:
        return problems
    # MCP servers wrap a plain value in an object of one field, and traces keep the plain text.
    (name,) = fields
    if isinstance(value, dict) and (name in value or name not in ("result", "content")):
        return problems
    wrapped = [validate_value(schema, {name: inner}) for inner in (value, call.result)]
    return min(wrapped, key=len)
