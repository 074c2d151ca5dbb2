"""The Gemini API and Vertex AI. Field names are camel case in REST and snake case in Python."""

from typing import Any

from evaluation.readers.dialects.base import Dialect, Json, Part, ToolOutput
from evaluation.readers.dialects.calls import (
    append_delta,
    format_media_placeholder,
    get_call_id,
    parse_tool_request,
)
from evaluation.readers.items import ToolRequest
from evaluation.readers.json_values import as_dict, as_list, as_name, as_text, get_first_non_null

_PROMPT_FIELDS = ("system_instruction", "systemInstruction")
_METADATA_FIELDS = ("thought_signature", "thoughtSignature")


def _matches_request(body: Json) -> bool:
    contents = body.get("contents")
    has_parts = any(isinstance(entry, dict) and "parts" in entry for entry in as_list(contents))
    return has_parts or (isinstance(contents, str | list) and "model" in body)


def _convert_request(body: Json) -> Json | None:
    if body.get("contents") is None or "messages" in body:
        return None
    settings = as_dict(body.get("config")) | body
    contents = as_list(body["contents"])
    if not any(isinstance(entry, dict) and entry.keys() & {"role", "parts"} for entry in contents):
        contents = [{"parts": contents}]
    return {
        "system": get_first_non_null(settings, *_PROMPT_FIELDS),
        "tools": settings.get("tools"),
        "messages": [_add_default_role(entry) for entry in contents],
    }


def _add_default_role(content: Any) -> Json:
    fields = content if isinstance(content, dict) else {"parts": content}
    return fields | {"role": fields.get("role") or "user"}


def _convert_reply(body: Json) -> Any:
    if candidates := as_list(body.get("candidates")):
        candidate = as_dict(candidates[0])
        content = as_dict(candidate.get("content"))
        reason = get_first_non_null(candidate, "finishReason", "finish_reason")
        if reason == "MALFORMED_FUNCTION_CALL":
            return content | {"role": "model", "finish_reason": "function_call"}
        return candidate.get("content") or []
    return [] if get_first_non_null(body, "promptFeedback", "prompt_feedback") else None


def _join_stream(chunks: list[Json]) -> Json | None:
    if not any("candidates" in chunk for chunk in chunks):
        return None
    parts: list[Json] = []
    for chunk in chunks:
        for part in map(as_dict, as_list(as_dict(_convert_reply(chunk)).get("parts"))):
            if _is_text(part) and parts and _is_text(parts[-1]):
                append_delta(parts[-1], "text", part["text"])
            else:
                parts.append(dict(part))
    reply_id = get_first_non_null(chunks[0], "responseId", "response_id")
    return {"id": reply_id, "role": "model", "parts": parts}


def _is_text(part: Json) -> bool:
    return isinstance(part.get("text"), str) and not part.get("thought")


def _parse_part(part: Json) -> list[Part] | None:
    if "type" in part:
        return None
    if call := as_dict(get_first_non_null(part, "functionCall", "function_call")):
        return [parse_tool_request(call)]
    if response := as_dict(get_first_non_null(part, "functionResponse", "function_response")):
        return [_parse_response(response)]
    if part.get("thought") is True:
        return []
    if (parts := _parse_built_in_tool(part)) is not None:
        return parts
    if speech := as_dict(get_first_non_null(part, "audioTranscription", "audio_transcription")):
        return [as_text(speech.get("text"))]
    if blob := get_first_non_null(part, "inlineData", "inline_data", "fileData", "file_data"):
        mime_type = get_first_non_null(as_dict(blob), "mimeType", "mime_type")
        return [format_media_placeholder(mime_type)]
    fields = [name for name, value in part.items() if value]
    return [] if fields and all(name in _METADATA_FIELDS for name in fields) else None


def _parse_built_in_tool(part: Json) -> list[Part] | None:
    if code := as_dict(get_first_non_null(part, "executableCode", "executable_code")):
        return [ToolRequest(get_call_id(code), "code_execution", {"code": code.get("code")})]
    if run := as_dict(get_first_non_null(part, "codeExecutionResult", "code_execution_result")):
        outcome = run.get("outcome")
        failed, timed_out = outcome == "OUTCOME_FAILED", outcome == "OUTCOME_DEADLINE_EXCEEDED"
        return [
            ToolOutput(run.get("output"), get_call_id(run), failed, "code_execution", timed_out)
        ]
    if call := as_dict(get_first_non_null(part, "toolCall", "tool_call")):
        name = get_first_non_null(call, "tool_name", "toolType", "tool_type")
        return [parse_tool_request(call, as_name(name))]
    if response := as_dict(get_first_non_null(part, "toolResponse", "tool_response")):
        return [_parse_response(response)]
    return None


def _parse_response(fields: Json) -> ToolOutput:
    output = unwrap_response(fields.get("response"))
    output.id, output.tool = get_call_id(fields), as_name(fields.get("name"))
    output.is_pending = get_first_non_null(fields, "willContinue", "will_continue") is True
    return output


def unwrap_response(response: Any) -> ToolOutput:
    """Unwrap a function response. It must be an object, so SDKs put other values in one field."""
    if isinstance(response, dict) and len(response) == 1:
        if (value := get_first_non_null(response, "result", "output")) is not None:
            return ToolOutput(value)
        return ToolOutput(response, error=bool(response.get("error")))
    return ToolOutput(response)


def _convert_tool(entry: Json) -> list[Any] | None:
    declarations = get_first_non_null(entry, "function_declarations", "functionDeclarations")
    return as_list(declarations) or None


DIALECT = Dialect(
    name="Gemini",
    matches_request=_matches_request,
    convert_request=_convert_request,
    convert_reply=_convert_reply,
    join_stream=_join_stream,
    convert_tool=_convert_tool,
    roles={"model": "agent"},
    parse_part=_parse_part,
)
