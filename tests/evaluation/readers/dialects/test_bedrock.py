import json

from evaluation.readers.dialects.payloads import (
    detect_request_dialect,
    find_tools,
)
from tests.evaluation.readers.dialects.parsing import (
    ARGUMENTS,
    ENCODED_ARGUMENTS,
    FAILED,
    SUCCEEDED,
    UNANSWERED,
    outline_reply,
    outline_request,
    outline_span,
    parse_span,
)

CALL = {"toolUse": {"toolUseId": "c1", "name": "cancel", "input": ARGUMENTS}}
RESULT = {"toolResult": {"toolUseId": "c1", "status": "error", "content": [{"text": "locked"}]}}
TOOL_SPAN = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "cancel"}


def test_request_has_the_prompt_calls_results_and_tools():
    specification = {"name": "cancel", "inputSchema": {"json": {"type": "object"}}}
    cache_point = {"cachePoint": {"type": "default"}}
    body = {
        "system": [{"text": "Be fair."}, cache_point],
        "toolConfig": {"tools": [{"toolSpec": specification}, cache_point]},
        "messages": [
            {"role": "user", "content": [{"guardContent": {"text": {"text": "Cancel it."}}}]},
            {"role": "assistant", "content": [{"reasoningContent": {"reasoningText": {}}}, CALL]},
            {"role": "user", "content": [RESULT]},
        ],
    }
    assert detect_request_dialect(body) == "Bedrock Converse"
    assert outline_request(body) == ["system: Be fair.", "user: Cancel it.", FAILED]
    assert [tool.input_schema for tool in find_tools(body)] == [{"type": "object"}]


def test_streamed_reply_is_joined():
    def build_delta(index, **delta):
        return {"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}}

    start = {"toolUse": {"toolUseId": "c1", "name": "cancel"}}
    events = [
        {"messageStart": {"role": "assistant"}},
        *(build_delta(0, text=text) for text in ("One ", "moment.")),
        {"contentBlockStart": {"contentBlockIndex": 1, "start": start}},
        *(build_delta(1, toolUse={"input": text}) for text in ('{"room"', ": 4}")),
        {"messageStop": {"stopReason": "tool_use"}},
    ]
    assert outline_reply(events) == ["agent: One moment.", UNANSWERED]


def test_strands_model_span_has_blocks_as_json_text():
    events = [
        ("gen_ai.assistant.message", {"content": json.dumps([CALL])}),
        ("gen_ai.tool.message", {"content": json.dumps([RESULT])}),
        ("gen_ai.choice", {"message": json.dumps([{"text": "Sorry."}])}),
    ]
    assert outline_span({"gen_ai.operation.name": "chat"}, events) == [FAILED, "agent: Sorry."]


def test_strands_tool_span_has_its_status_in_an_attribute():
    events = [
        ("gen_ai.tool.message", {"role": "tool", "content": '{"role": "admin"}'}),
        ("gen_ai.choice", {"message": '[{"text": "locked"}]'}),
    ]
    assert outline_span(TOOL_SPAN | {"gen_ai.tool.status": "error"}, events) == [
        ("cancel", {"role": "admin"}, "locked", True)
    ]


def test_strands_tool_span_is_unwrapped_from_langfuse_messages():
    attributes = {
        "langfuse.observation.input": [{"role": "tool", "content": ENCODED_ARGUMENTS}],
        "langfuse.observation.output": {"message": '[{"text": "ok"}]', "id": "c1"},
    }
    assert outline_span(TOOL_SPAN | attributes) == [SUCCEEDED]


def test_strands_event_loop_span_is_not_a_model_call():
    events = [("gen_ai.choice", {"message": json.dumps([CALL])})]
    assert parse_span({"event_loop.cycle_id": "1"}, events).kind == "other"


def test_strands_call_that_a_hook_cancelled_is_an_error():
    text = "Tool cancelled by hook"
    part = {"type": "tool_call_response", "id": "c1", "response": [{"text": text}]}
    assert outline_request(
        [{"role": "assistant", "content": [CALL]}, {"role": "user", "parts": [part]}]
    ) == [("cancel", ARGUMENTS, text, True)]
