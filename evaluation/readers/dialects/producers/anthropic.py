"""Anthropic Messages: calls and results as content blocks. Inspect uses them too."""

from collections import defaultdict

from evaluation.readers.dialects.base import Dialect, Json, Part
from evaluation.readers.dialects.calls import (
    append_delta,
    get_type,
    parse_tool_output,
    parse_tool_request,
)
from evaluation.readers.json_values import as_dict, as_list, as_name, get_first_non_null

_OWN_BLOCK_TYPES = ("tool_use", "tool_result", "thinking", "server_tool_use", "document")
_MARKERS = ("search_result", "container_upload", "tool_reference")
_STREAM_EVENTS = ("message_start", "content_block_start", "content_block_delta")


def _matches_request(body: Json) -> bool:
    messages = as_list(body.get("messages"))
    blocks = (*as_list(as_dict(message).get("content")) for message in messages)
    return bool(messages) and (
        "system" in body
        or any("input_schema" in as_dict(tool) for tool in as_list(body.get("tools")))
        or any(isinstance(block, dict) and get_type(block) in _OWN_BLOCK_TYPES for block in blocks)
    )


def _parse_part(block: Json) -> list[Part] | None:
    kind = get_type(block)
    if kind.endswith("tool_result"):
        output = parse_tool_output(block)
        if isinstance(output.value, dict) and get_type(output.value).endswith("_tool_result_error"):
            output.error = True  # how the tools that Anthropic runs report a failure
        return [output]
    if kind.endswith("tool_use"):
        request = parse_tool_request(block)
        has_result = get_first_non_null(block, "result", "error") is not None  # in Inspect
        return [request, parse_tool_output(block)] if has_result else [request]
    return [f"[{kind}]"] if kind in _MARKERS else None


def _join_stream(events: list[Json]) -> Json | None:
    if not any(get_type(event) in _STREAM_EVENTS for event in events):
        return None
    reply: Json = {"role": "assistant"}
    blocks: dict[str | None, Json] = defaultdict(lambda: {"type": "text", "text": ""})
    for event in events:
        index, delta = as_name(event.get("index")), as_dict(event.get("delta"))
        reply["id"] = reply.get("id") or as_dict(event.get("message")).get("id")
        reply["stop_reason"] = delta.get("stop_reason") or reply.get("stop_reason")
        if event.get("type") == "content_block_start":
            blocks[index] = dict(as_dict(event.get("content_block")))
        elif delta.get("type") == "text_delta":
            append_delta(blocks[index], "text", delta.get("text"))
        elif delta.get("partial_json"):
            append_delta(blocks[index], "input", delta["partial_json"])
    return reply | {"content": list(blocks.values())}


DIALECT = Dialect(
    name="Anthropic messages",
    matches_request=_matches_request,
    join_stream=_join_stream,
    hidden_types=("thinking", "redacted_thinking"),
    parse_part=_parse_part,
)
