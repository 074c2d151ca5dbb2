"""Interprets the input and output that a container recorded for a tool run."""

from typing import Any

from evaluation.readers.dialects import registry
from evaluation.readers.dialects.base import ToolOutput
from evaluation.readers.dialects.blocks import build_result, is_result_block, unwrap_output
from evaluation.readers.dialects.calls import decode_literal, is_placeholder
from evaluation.readers.items import ToolRequest
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.spans import Span
from evaluation.readers.steps import parse_arguments


def set_tool_run(
    span: Span, name: str, call_id: str | None, arguments: Any, output: Any, error: str | None
) -> None:
    """Make `span` a run of the tool `name`. `error` is None unless the run failed."""
    if name.startswith(registry.MARKER_PREFIXES):
        return
    span.kind, name = "tool", name.removeprefix("execute_tool ")
    result = unwrap_output(ToolOutput(_decode_output(output), call_id))
    if error is not None:
        result.error = True
        result.value = error if result.value in (None, "") else result.value
        result.is_pending = result.is_pending or registry.is_interrupt(error)
    arguments = _unwrap_arguments(arguments)
    span.inputs = [ToolRequest(result.id, name, parse_arguments(arguments))]
    span.outputs = build_result(result) if output is not None or error is not None else []


def _decode_output(output: Any) -> Any:
    """Decode a string or content blocks that a span stores as JSON. Keep other text as written."""
    value = decode_embedded(output)
    are_blocks = isinstance(value, list) and value and all(map(is_result_block, value))
    return value if are_blocks or isinstance(value, str) else output


def _unwrap_arguments(arguments: Any) -> Any:
    value = decode_literal(arguments) if isinstance(arguments, str) else arguments
    if isinstance(value, dict | list) and (inner := registry.unwrap_arguments(value)) is not None:
        value = inner
    return None if is_placeholder(value) else value
