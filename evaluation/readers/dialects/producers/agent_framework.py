"""Microsoft Agent Framework, whose content objects are inside and beside GenAI parts."""

from typing import Any

from evaluation.readers.dialects.base import Dialect, Json, Part, ToolOutput
from evaluation.readers.dialects.calls import get_type, parse_tool_output, parse_tool_request
from evaluation.readers.json_values import as_name

_BUILT_IN_TOOLS = (
    "code_interpreter",
    "image_generation",
    "mcp_server",
    "search",
    "shell",
    "computer",
)
_CALL_TYPES = {f"{tool}_tool_call": tool for tool in _BUILT_IN_TOOLS}
_RESULT_TYPES = {"function_result", *(f"{tool}_tool_result" for tool in _BUILT_IN_TOOLS)}
_COMMON_FIELDS = ("type", "call_id", "additional_properties", "annotations", "status")


def _parse_part(part: Json) -> list[Part] | None:
    kind = get_type(part)
    if kind in _RESULT_TYPES:
        return [_parse_result(part)]
    if kind not in _CALL_TYPES:
        return None
    details = {name: value for name, value in part.items() if name not in _COMMON_FIELDS}
    name = as_name(part.get("tool_name")) or _CALL_TYPES[kind]
    return [parse_tool_request({"arguments": details} | part, name)]


def _parse_result(part: Json) -> ToolOutput:
    output = parse_tool_output(
        {"content": part.get("outputs"), "error": part.get("exception")} | part
    )
    if output.value is None:
        output.value = part.get("items")
    return output


def _unwrap_result(value: Any) -> ToolOutput | None:
    is_result = isinstance(value, dict) and value.get("type") == "function_result"
    return _parse_result(value) if is_result and "call_id" in value else None


def _convert_message(message: Json) -> list[Json] | None:
    """Convert a serialised message, whose role was an object in early versions."""
    role = message.get("role")
    return (
        [message | {"role": role["value"]}] if isinstance(role, dict) and "value" in role else None
    )


DIALECT = Dialect(
    name="Microsoft Agent Framework",
    convert_message=_convert_message,
    hidden_types=(
        *("text_reasoning", "usage"),
        *("function_approval_request", "function_approval_response"),
    ),
    parse_part=_parse_part,
    unwrap_result=_unwrap_result,
    handoff_prefixes=("handoff_to_",),
)
