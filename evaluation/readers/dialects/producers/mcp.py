"""Model Context Protocol: the result of `tools/call`, and its JSON-RPC envelope."""

from typing import Any

from evaluation.readers.dialects.base import Dialect, Json, ToolOutput
from evaluation.readers.dialects.calls import get_type
from evaluation.readers.json_values import as_dict, as_list, get_first_non_null

_RESULT_FIELDS = {
    *("content", "structuredContent", "structured_content", "isError", "is_error"),
    *("_meta", "meta", "resultType", "result_type"),
}


def _unwrap_result(value: Any) -> ToolOutput | None:
    if not isinstance(value, dict):
        return None
    if "jsonrpc" in value:
        if (error := value.get("error")) is not None:
            return ToolOutput({"error": error}, error=True)
        return ToolOutput(value["result"]) if "result" in value else None
    result_type = get_first_non_null(value, "resultType", "result_type")
    if result_type in ("input_required", "task"):  # the server has not finished the call
        return ToolOutput(None, is_pending=True)
    return _unwrap_call_result(value) if value.keys() <= _RESULT_FIELDS else None


def _unwrap_call_result(result: Json) -> ToolOutput | None:
    content = result.get("content")
    structured = get_first_non_null(result, "structuredContent", "structured_content")
    failed = get_first_non_null(result, "isError", "is_error")
    has_blocks = isinstance(content, list) and all(map(_is_block, content))
    if structured is None and failed is None and not (has_blocks and content):
        return None
    if isinstance(structured, dict) and structured.keys() == {"result"}:
        structured = structured["result"]  # how the Python SDK returns what is not an object
    if has_blocks:
        content = [_convert_resource(block) for block in as_list(content)]
    use_content = structured is None or (failed and content)
    return ToolOutput((content or "") if use_content else structured, error=bool(failed))


def _is_block(value: Any) -> bool:
    types = ("text", "image", "audio", "resource", "resource_link")
    return isinstance(value, dict) and (get_type(value) in types or value.keys() == {"text"})


def _convert_resource(block: Json) -> Json:
    if not get_type(block).startswith("resource"):
        return block
    resource = as_dict(block.get("resource")) or block
    return {"text": get_first_non_null(resource, "text", "uri") or "[file]"}


DIALECT = Dialect(name="MCP", unwrap_result=_unwrap_result)
