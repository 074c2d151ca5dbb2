"""The Vercel AI SDK, version 4 and later: model messages, UI messages and `ai.*` spans."""

from typing import Any

from evaluation.readers.dialects.base import Dialect, Json, Part, ToolOutput
from evaluation.readers.dialects.calls import get_type, parse_tool_output, parse_tool_request
from evaluation.readers.json_values import as_dict, as_list, get_first_non_null

_OUTPUT_TYPES = ("text", "json", "content", "error-text", "error-json")
_DENIED = "The tool call was denied."
_APPROVAL_TYPES = (
    *("tool-approval-request", "tool-approval-response"),
    *("tool_approval_request", "tool_approval_response"),  # as the SDK's GenAI spans spell them
)


def _matches_request(body: Json) -> bool:
    messages = [message for message in as_list(body.get("messages")) if isinstance(message, dict)]
    parts = (*as_list(m.get("parts") or m.get("content")) for m in messages)
    return any("toolInvocations" in message for message in messages) or any(
        isinstance(part, dict) and ("toolCallId" in part or part.get("type") == "step-start")
        for part in parts
    )


def _convert_message(message: Json) -> list[Json] | None:
    """Convert a UI message, which holds all the steps of a turn, to one message for each step."""
    parts = message.get("parts")
    if "role" not in message or not (parts or message.get("toolInvocations")):
        return None
    if not parts:  # in version 4, `content` is the text of the last step
        calls = as_list(message["toolInvocations"])
        parts = [{"type": "tool-invocation", "toolInvocation": call} for call in calls]
        return [message | {"content": [*parts, *as_list(message.get("content"))]}]
    steps: list[list[Any]] = [[]]
    for part in as_list(parts):
        if isinstance(part, dict) and part.get("type") == "step-start":
            steps.append([])
        else:
            steps[-1].append(part)
    if len(steps) > 1:
        return [message | {"content": _parse_step(step), "parts": None} for step in steps]
    # In version 4, `content` repeats only the text of `parts`.
    return [message | {"content": parts}] if isinstance(message.get("content"), str) else None


def _parse_step(parts: list[Any]) -> list[Any]:
    """Return `parts` with adjacent calls before their results, since they ran in parallel."""
    content: list[Any] = []
    outputs: list[Part] = []
    for part in parts:
        is_local = isinstance(part, dict) and not part.get("providerExecuted")
        if is_local and (parsed := _parse_ui_call(part)):
            content.append(parsed[0])
            outputs += parsed[1:]
        else:
            content += [*outputs, part]
            outputs = []
    return content + outputs


def _parse_part(part: Json) -> list[Part] | None:
    kind = get_type(part)
    if kind.startswith("data-"):  # data for the application's own interface
        return []
    if parsed := _parse_ui_call(part):
        return parsed
    if "toolCallId" not in part and kind not in ("tool-call", "tool-result"):
        return None
    if kind in ("tool-result", "tool-error", "tool-output-denied"):
        output = parse_tool_output(part)
        if kind != "tool-result":
            output.error, output.value = True, output.value or _DENIED * kind.endswith("denied")
        output.is_pending = part.get("preliminary") is True
        return [output]
    return [parse_tool_request(part)] if kind in ("tool-call", "") and "toolName" in part else None


def _parse_ui_call(part: Json) -> list[Part] | None:
    """Parse the tool part of a UI message, which has both the call and its state."""
    kind = get_type(part)
    if kind == "tool-invocation" and "toolInvocation" in part:
        part = as_dict(part["toolInvocation"])
    elif "state" not in part or not (kind == "dynamic-tool" or kind.startswith("tool-")):
        return None
    arguments = get_first_non_null(part, "input", "args", "rawInput")
    name = kind.removeprefix("tool-")
    request = parse_tool_request(part | {"arguments": arguments}, name)
    state, approval = part.get("state"), as_dict(part.get("approval"))
    if state == "output-error":
        return [request, ToolOutput(part.get("errorText"), request.id, error=True)]
    if state == "output-denied" or approval.get("approved") is False:
        return [request, ToolOutput(approval.get("reason") or _DENIED, request.id, error=True)]
    has_result = state in ("output-available", "result") or (state is None and "result" in part)
    if has_result and not part.get("preliminary"):
        return [request, ToolOutput(get_first_non_null(part, "output", "result"), request.id)]
    return [request]


def _unwrap_result(value: Any) -> ToolOutput | None:
    if not isinstance(value, dict):
        return None
    kind, fields = value.get("type"), value.keys() - {"providerOptions", "reason"}
    if kind in _OUTPUT_TYPES and fields == {"type", "value"}:
        return ToolOutput(value["value"], error=kind.startswith("error"))
    if kind == "execution-denied" or (fields == {"denied"} and value["denied"] is True):
        return ToolOutput(value.get("reason") or _DENIED, error=True)
    return None


def _convert_attributes(attributes: Json) -> Json | None:
    """Combine the attributes of a reply into one message."""
    text = get_first_non_null(
        attributes, "ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object"
    )
    calls = get_first_non_null(attributes, "ai.response.toolCalls", "ai.result.toolCalls")
    if text is None and calls is None:
        return None
    return {"ai.response.messages": [{"role": "assistant", "content": text, "tool_calls": calls}]}


DIALECT = Dialect(
    name="Vercel AI SDK",
    matches_request=_matches_request,
    convert_message=_convert_message,
    hidden_types=(
        *("step-start", "reasoning-file", "redacted-reasoning"),
        *("source", "source-url", "source-document", *_APPROVAL_TYPES),
    ),
    parse_part=_parse_part,
    unwrap_result=_unwrap_result,
    attributes={
        "kind": ("ai.operationId",),
        "model": ("ai.model.id",),
        "input": ("ai.prompt",),
        "input_messages": ("ai.prompt.messages",),
        "output_messages": ("ai.response.messages",),
        "finish_reason": ("ai.response.finishReason",),
        "tool_definitions": ("ai.prompt.tools",),
        "tool_name": ("ai.toolCall.name",),
        "call_id": ("ai.toolCall.id",),
        "arguments": ("ai.toolCall.args",),
        "result": ("ai.toolCall.result",),
    },
    span_kinds={
        "ai.toolcall": "tool",
        **dict.fromkeys(("ai.generatetext", "ai.generateobject"), "agent"),
        **dict.fromkeys(("ai.streamtext", "ai.streamobject"), "agent"),
        **dict.fromkeys(("ai.generatetext.dogenerate", "ai.generateobject.dogenerate"), "model"),
        **dict.fromkeys(("ai.streamtext.dostream", "ai.streamobject.dostream"), "model"),
    },
    convert_attributes=_convert_attributes,
)
