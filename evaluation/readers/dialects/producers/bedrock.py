"""Amazon Bedrock Converse, whose blocks are objects with one field that names their type."""

from collections import defaultdict
from typing import Any

from evaluation.readers.dialects.base import Dialect, Json, Part, ToolOutput
from evaluation.readers.dialects.calls import append_delta, parse_tool_output, parse_tool_request
from evaluation.readers.json_values import as_dict, as_list, as_name, as_text, get_first_non_null

_HIDDEN_BLOCKS = ("reasoningContent", "cachePoint")


def _matches_request(body: Json) -> bool:
    messages = as_list(body.get("messages"))
    blocks = (*as_list(as_dict(message).get("content")) for message in messages)
    return bool(messages) and (
        not body.keys().isdisjoint(("modelId", "toolConfig", "inferenceConfig"))
        or any(isinstance(block, dict) and "toolUse" in block for block in blocks)
    )


def _convert_request(body: Json) -> Json | None:
    tools = as_dict(body.get("toolConfig")).get("tools")
    return body | {"tools": tools} if tools else None


def _convert_tool(entry: Json) -> Json | None:
    if isinstance(specification := entry.get("toolSpec"), dict):
        return specification
    schema = entry.get("inputSchema")
    if isinstance(schema, dict) and schema.keys() == {"json"}:
        return entry | {"inputSchema": None, "parameters": schema["json"]}
    return None


def _parse_part(block: Json) -> list[Part] | None:
    if "type" in block:
        return None
    if call := as_dict(block.get("toolUse")):
        return [parse_tool_request(call)]
    if result := as_dict(block.get("toolResult")):
        return [_parse_result(result)]
    if guarded := as_dict(block.get("guardContent")):
        return [as_text(as_dict(guarded.get("text")).get("text")) or "[image]"]
    if cited := as_dict(block.get("citationsContent")):
        return [as_text(as_dict(entry).get("text")) for entry in as_list(cited.get("content"))]
    if block.get("searchResult"):
        return ["[search_result]"]
    return [] if any(block.get(name) for name in _HIDDEN_BLOCKS) else None


def _parse_result(result: Json) -> ToolOutput:
    output = parse_tool_output(result)
    if not output.error and result.get("structuredContent"):  # from an MCP tool, in Strands
        output.value = {name: result.get(name) for name in ("content", "structuredContent")}
    return output


def _unwrap_result(value: Any) -> ToolOutput | None:
    is_result = isinstance(value, dict) and "toolUseId" in value and "content" in value
    return _parse_result(value) if is_result else None


def _join_stream(events: list[Json]) -> Json | None:
    if not any("contentBlockDelta" in event or "messageStart" in event for event in events):
        return None
    blocks: dict[str | None, Json] = defaultdict(dict)
    stop_reason = None
    for event in events:
        stop_reason = as_dict(event.get("messageStop")).get("stopReason") or stop_reason
        change = as_dict(get_first_non_null(event, "contentBlockStart", "contentBlockDelta"))
        index = as_name(change.get("contentBlockIndex"))
        delta = as_dict(change.get("delta"))
        if call := as_dict(as_dict(change.get("start")).get("toolUse")):
            blocks[index] = {"toolUse": dict(call)}
        elif "toolUse" in delta:
            call = blocks[index].setdefault("toolUse", {})
            append_delta(call, "input", as_dict(delta["toolUse"]).get("input"))
        elif "text" in delta:
            append_delta(blocks[index], "text", delta["text"])
    return {"role": "assistant", "content": list(blocks.values()), "stopReason": stop_reason}


DIALECT = Dialect(
    name="Bedrock Converse",
    matches_request=_matches_request,
    convert_request=_convert_request,
    join_stream=_join_stream,
    convert_tool=_convert_tool,
    hidden_types=_HIDDEN_BLOCKS,  # Strands makes the field's name the `type` of a GenAI part
    parse_part=_parse_part,
    unwrap_result=_unwrap_result,
)
