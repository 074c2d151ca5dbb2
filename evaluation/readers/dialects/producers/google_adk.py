"""Google's Agent Development Kit: spans, session events, hand-overs and confirmations."""

from typing import Any

from evaluation.readers.dialects.base import Dialect, Json, ToolOutput
from evaluation.readers.dialects.producers.gemini import unwrap_response
from evaluation.readers.json_values import as_dict, as_list, as_text, get_first_non_null

_REQUEST, _REPLY = "gcp.vertex.agent.llm_request", "gcp.vertex.agent.llm_response"
_ARGUMENTS, _RESULT = "gcp.vertex.agent.tool_call_args", "gcp.vertex.agent.tool_response"
_CONFIRMATION_TOOL = "adk_request_confirmation"
_AWAITING_CONFIRMATION = "This tool call requires confirmation"


def _is_event(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and "author" in value
        and ("invocationId" in value or "invocation_id" in value)
    )


def _is_session(body: Json) -> bool:
    return isinstance(events := body.get("events"), list) and any(map(_is_event, events))


def _convert_request(body: Json) -> Json | None:
    return {"messages": body["events"]} if _is_session(body) else None


def _ends_in_failure(body: Json) -> bool:
    last_event = as_dict(body["events"][-1]) if _is_session(body) else {}
    has_error = get_first_non_null(last_event, "errorCode", "error_code")
    return bool(has_error) and not as_dict(last_event.get("content")).get("parts")


def _convert_message(message: Json) -> list[Json] | None:
    if _is_event(message):
        return _convert_event(message)
    parts = message.get("parts")
    if not isinstance(parts, list) or not parts or message.get("role") != "user":
        return None
    # ADK quotes to an agent what another one did, in the user's role and after a preamble.
    preamble = as_text(get_first_non_null(as_dict(parts[0]), "text", "content"))
    if preamble == "For context:" or preamble.startswith("For context: below is a"):
        return [{"role": "system", "content": parts[1:] or parts}]
    return None


def _convert_event(event: Json) -> list[Json]:
    content = as_dict(event.get("content"))
    if event.get("partial") or not content:
        return []
    parts = [part for part in as_list(content.get("parts")) if not _is_confirmation(as_dict(part))]
    role = "user" if event["author"] == "user" else "model"
    return [{"role": role, "content": parts, "timestamp": event.get("timestamp")}]


def _is_confirmation(part: Json) -> bool:
    fields = ("functionCall", "function_call", "functionResponse", "function_response")
    return as_dict(get_first_non_null(part, *fields)).get("name") == _CONFIRMATION_TOOL


def _unwrap_result(value: Any) -> ToolOutput | None:
    error = value.get("error") if isinstance(value, dict) else None
    if isinstance(error, str) and error.startswith(_AWAITING_CONFIRMATION):
        return ToolOutput(None, is_pending=True)
    return None


def _convert_attributes(attributes: Json) -> Json | None:
    if attributes.get("gen_ai.tool.name") == "(merged tools)":  # repeats parallel calls
        return dict.fromkeys(("gen_ai.operation.name", "openinference.span.kind"), "merged_tools")
    # ADK writes `{}` for each value that it is configured not to capture.
    changes: Json = {name: None for name in (_REQUEST, _REPLY) if attributes.get(name) == "{}"}
    if attributes.get(_RESULT) == "{}":
        changes[_RESULT] = None
        if attributes.get(_ARGUMENTS) == "{}":
            changes[_ARGUMENTS] = None
    elif response := as_dict(attributes.get(_RESULT)):
        output = unwrap_response(response)
        changes[_RESULT] = output.value
        if output.error:
            changes["gen_ai.tool.status"] = "error"
    return changes


DIALECT = Dialect(
    name="Google ADK",
    matches_request=_is_session,
    convert_request=_convert_request,
    ends_in_failure=_ends_in_failure,
    convert_message=_convert_message,
    unwrap_result=_unwrap_result,
    handoff_prefixes=("transfer_to_agent",),
    attributes={
        "input": (_REQUEST,),
        "output": (_REPLY,),
        "arguments": (_ARGUMENTS,),
        "result": (_RESULT,),
    },
    span_kinds={"merged_tools": "other"},
    convert_attributes=_convert_attributes,
)
