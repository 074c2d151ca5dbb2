"""OpenAI Responses: items without a role, and tools that the provider runs."""

from collections import defaultdict
from typing import Any

from evaluation.episode import Message
from evaluation.readers.dialects.base import Dialect, Json, Part, ToolOutput
from evaluation.readers.dialects.calls import (
    append_delta,
    get_type,
    parse_tool_output,
    parse_tool_request,
)
from evaluation.readers.json_values import as_dict, as_list, as_name, as_text, get_first_non_null

_RESULT_SUFFIXES = ("_call_output", "_call_result", "tool_search_output", "program_output")
_FUNCTION_CALLS = ("function_call", "custom_tool_call")
_BUILT_IN_ARGUMENTS = ("code", "queries", "actions", "file_id", "video_id")
_UNFINISHED = ("in_progress", "incomplete", "calling", "searching", "generating", "interpreting")
# Items that are shown by their type alone. An approved call follows as an `mcp_call`.
_MARKERS = ("mcp_approval_request", "mcp_approval_response", "compaction")
_DELTA_FIELDS = {
    "response.output_text.delta": "content",
    "response.refusal.delta": "content",
    "response.function_call_arguments.delta": "arguments",
    "response.mcp_call_arguments.delta": "arguments",
    "response.custom_tool_call_input.delta": "input",
}


def _matches_request(body: Json) -> bool:
    content = body.get("input")
    items = [item for item in as_list(content) if isinstance(item, dict)]
    return (
        body.get("object") == "response"
        or (isinstance(content, str) and "model" in body)
        or any("role" in item or "_call" in get_type(item) for item in items)
    )


def _parse_part(item: Json) -> list[Part] | None:
    kind = get_type(item)
    if kind.endswith(_RESULT_SUFFIXES):
        output = parse_tool_output({"result": item.get("tools")} | item)
        output.is_pending = item.get("status") in _UNFINISHED and not output.error
        return [output]
    if kind in _FUNCTION_CALLS:
        return [parse_tool_request(item)]
    if kind.endswith("_call") or kind == "program":
        return _parse_built_in_call(item, kind)
    if kind in _MARKERS:
        return [Message("system", f"[{kind}]")]
    if transcript := kind.endswith("audio") and as_text(item.get("transcript")):
        return [transcript]
    return None


def _parse_built_in_call(item: Json, kind: str) -> list[Part]:
    """Parse a built-in tool's call. One that the provider runs has its result in the same item."""
    arguments = get_first_non_null(item, "arguments", "args", "input", "action", "operation")
    if arguments is None:
        arguments = {field: item[field] for field in _BUILT_IN_ARGUMENTS if field in item}
    request = parse_tool_request(item | {"arguments": arguments}, kind.removesuffix("_call"))
    status = item.get("status")
    failed = bool(item.get("error")) or status == "failed"
    value = get_first_non_null(item, "output", "outputs", "results", "result")
    if value is None or (failed and not value):
        value = item.get("error") or status
    if "call_id" in item or value is None or (status in _UNFINISHED and not failed):
        return [request]
    if kind == "image_generation_call" and item.get("result"):
        value = "[image]"
    return [request, ToolOutput(value, request.id, failed)]


def _convert_tool(entry: Json) -> list[Any] | None:
    """Return the tools of a namespace."""
    return tools if isinstance(tools := entry.get("tools"), list) and tools else None


def _join_stream(events: list[Json]) -> Json | None:
    """Join a reply's events. The last one has all of it, unless the stream was interrupted."""
    if not any(get_type(event).startswith("response.") for event in events):
        return None
    response: Json = {}
    items: dict[str | None, Json] = defaultdict(lambda: {"role": "assistant"})
    for event in events:
        response = as_dict(event.get("response")) or response
        index = as_name(event.get("output_index"))
        if item := as_dict(event.get("item")):
            items[index] = dict(item)
        elif field := _DELTA_FIELDS.get(get_type(event)):
            append_delta(items[index], field, event.get("delta"))
    return response | {"output": response.get("output") or list(items.values())}


DIALECT = Dialect(
    name="OpenAI Responses",
    matches_request=_matches_request,
    join_stream=_join_stream,
    convert_tool=_convert_tool,
    hidden_types=("reasoning", "mcp_list_tools", "item_reference"),
    parse_part=_parse_part,
)
