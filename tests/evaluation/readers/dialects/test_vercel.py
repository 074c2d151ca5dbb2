import json

import pytest

from evaluation.readers.dialects.messages import parse_messages
from evaluation.readers.items import ToolRequest, ToolResult
from tests.evaluation.readers.dialects.parsing import (
    ARGUMENTS,
    ENCODED_ARGUMENTS,
    FAILED,
    SUCCEEDED,
    UNANSWERED,
    outline_messages,
    outline_reply,
    outline_span,
    parse_span,
)

IDS = {"toolCallId": "c1", "toolName": "cancel"}
DONE = {"type": "text", "text": "Done."}
STEP_START = {"type": "step-start"}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"result": "ok"}, SUCCEEDED),
        ({"result": "locked", "isError": True}, FAILED),
        ({"output": {"type": "text", "value": "ok"}}, SUCCEEDED),
        ({"output": {"type": "content", "value": [{"type": "text", "text": "ok"}]}}, SUCCEEDED),
        ({"output": {"type": "json", "value": [1]}}, ("cancel", ARGUMENTS, "[1]", False)),
        ({"output": {"type": "error-text", "value": "locked"}}, FAILED),
        ({"output": {"type": "error-json", "value": "locked"}}, FAILED),
        ({"output": {"type": "execution-denied", "reason": "locked"}}, FAILED),
    ],
)
def test_model_message_output_gives_the_result_and_error_flag(fields, expected):
    call = {"type": "tool-call", **IDS, "input": ARGUMENTS}
    assert outline_messages(
        {"role": "assistant", "content": [call, {"type": "tool-approval-request", **IDS}]},
        {"role": "tool", "content": [{"type": "tool-approval-response", "approved": True}]},
        {"role": "tool", "content": [{"type": "tool-result", **IDS, **fields}]},
    ) == [expected]


@pytest.mark.parametrize("kind", [{"type": "tool-cancel"}, {"type": "dynamic-tool", **IDS}])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"state": "output-available", "output": "ok"}, SUCCEEDED),
        ({"state": "output-available", "output": "50%", "preliminary": True}, UNANSWERED),
        ({"state": "output-error", "errorText": "locked"}, FAILED),
        ({"state": "output-denied", "approval": {"approved": False, "reason": "locked"}}, FAILED),
        ({"state": "approval-responded", "approval": {"approved": True}}, UNANSWERED),
        ({"state": "input-available"}, UNANSWERED),
    ],
)
def test_ui_part_state_gives_the_result_and_error_flag(kind, fields, expected):
    call = {**kind, "toolCallId": "c1", "input": ARGUMENTS, **fields}
    parts = [STEP_START, call, {"type": "data-progress", "data": 1}, STEP_START, DONE]
    assert outline_messages({"role": "assistant", "parts": parts}) == [expected, "agent: Done."]


def test_ui_calls_of_one_step_precede_their_results():
    call = {"type": "tool-cancel", "state": "output-available", "input": {}, "output": "ok"}
    parts = [STEP_START, call | {"toolCallId": "a"}, call | {"toolCallId": "b"}]
    items = parse_messages([{"role": "assistant", "parts": parts}])
    assert list(map(type, items)) == [ToolRequest, ToolRequest, ToolResult, ToolResult]


@pytest.mark.parametrize("has_parts", [True, False])
def test_version_4_ui_message_gives_each_call_once(has_parts):
    call = {**IDS, "state": "result", "args": ARGUMENTS, "result": "ok"}
    message = {"role": "assistant", "content": "Done.", "toolInvocations": [call]}
    if has_parts:
        message["parts"] = [{"type": "tool-invocation", "toolInvocation": call}, DONE]
    assert outline_messages(message) == [SUCCEEDED, "agent: Done."]


def test_model_span_has_the_prompt_reply_and_tools():
    attributes = {
        "ai.operationId": "ai.streamText.doStream",
        "ai.prompt.messages": json.dumps([{"role": "user", "content": "Cancel it."}]),
        "ai.prompt.tools": [json.dumps({"type": "function", "name": "cancel"})],
        "ai.response.text": "One moment.",
        "ai.response.toolCalls": json.dumps([{**IDS, "input": ENCODED_ARGUMENTS}]),
    }
    assert outline_span(attributes) == ["user: Cancel it.", "agent: One moment.", UNANSWERED]
    span = parse_span(attributes)
    assert (span.kind, [tool.name for tool in span.tools]) == ("model", ["cancel"])


def test_tool_span_has_the_tool_name_and_decoded_result():
    attributes = {"name": "cancel", "args": ENCODED_ARGUMENTS, "result": '"ok"'}
    assert outline_span({f"ai.toolCall.{k}": value for k, value in attributes.items()}) == [
        SUCCEEDED
    ]


def test_calls_as_the_whole_reply_are_not_text():
    assert outline_reply(json.dumps([{**IDS, "input": ENCODED_ARGUMENTS}])) == [UNANSWERED]
