import pytest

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
    outline_messages,
    outline_reply,
    outline_request,
    outline_span,
    parse_span,
)

CALL = {"functionCall": {"name": "cancel", "args": ARGUMENTS}}
CONFIRMATION = {"error": "This tool call requires confirmation, please approve or reject."}
TOOL_SPAN = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "cancel"}


def build_response(response, name="cancel", **fields):
    return {"functionResponse": {"name": name, "response": response, **fields}}


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (build_response({"result": "ok"}), SUCCEEDED),
        (build_response({"id": 4}), ("cancel", ARGUMENTS, '{"id":4}', False)),
        (build_response({"error": "no"}), ("cancel", ARGUMENTS, '{"error":"no"}', True)),
        (build_response({"result": "50%"}, willContinue=True), UNANSWERED),
        (build_response(CONFIRMATION), UNANSWERED),
    ],
)
def test_request_has_the_prompt_calls_results_and_tools(part, expected):
    body = {
        "systemInstruction": {"parts": [{"text": "Be fair."}]},
        "contents": [
            {"parts": [{"text": "Cancel it."}]},
            {"role": "model", "parts": [{"text": "Hm.", "thought": True}, CALL]},
            {"role": "user", "parts": [part]},
        ],
        "tools": [{"functionDeclarations": [{"name": "cancel", "parametersJsonSchema": {"a": 1}}]}],
    }
    assert detect_request_dialect(body) == "Gemini"
    assert outline_request(body) == ["system: Be fair.", "user: Cancel it.", expected]
    assert [(tool.name, tool.input_schema) for tool in find_tools(body)] == [("cancel", {"a": 1})]


def test_null_fields_of_the_python_sdk_are_ignored():
    empty = dict.fromkeys(("text", "function_call", "inline_data", "file_data", "video_metadata"))
    parts = [empty | {"text": "Done."}, empty | {"thought_signature": "AA"}, empty]
    assert outline_reply({"candidates": [{"content": {"parts": parts}}]}) == ["agent: Done."]


def test_streamed_reply_is_joined():
    parts = [{"text": "One "}, {"text": "moment."}, CALL]
    chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
    assert outline_reply(chunks) == ["agent: One moment.", UNANSWERED]


def test_code_execution_is_a_call():
    run = {"outcome": "OUTCOME_FAILED", "output": "no"}
    parts = [{"executableCode": {"code": "1/0"}}, {"codeExecutionResult": run}]
    assert outline_reply({"parts": parts}) == [("code_execution", {"code": "1/0"}, "no", True)]


def test_interaction_steps_are_messages_calls_and_results():
    steps = [
        {"type": "user_input", "content": [{"type": "text", "text": "Cancel it."}]},
        {"type": "thought", "signature": "AA"},
        {"type": "function_call", "id": "c1", "name": "cancel", "arguments": ARGUMENTS},
        {"type": "function_result", "call_id": "c1", "result": "locked", "is_error": True},
        {"type": "model_output", "content": [{"type": "text", "text": "Sorry."}]},
    ]
    expected = ["user: Cancel it.", FAILED, "agent: Sorry."]
    assert outline_request({"input": steps}) == outline_reply({"steps": steps}) == expected


def test_adk_session_gives_the_result_after_confirmation():
    confirmation_call = {"functionCall": {"name": "adk_request_confirmation", "args": {}}}
    turns = [
        ("desk", CALL),
        ("desk", confirmation_call),
        ("desk", build_response(CONFIRMATION)),
        ("user", build_response({"confirmed": True}, "adk_request_confirmation")),
        ("desk", build_response({"result": "ok"})),
    ]
    events = [{"author": a, "invocationId": "e", "content": {"parts": [p]}} for a, p in turns]
    assert outline_request({"events": events}) == [SUCCEEDED]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["For context:", "[desk] said: Hi"], "system: [desk] said: Hi"),
        (["For context: I booked twice."], "user: For context: I booked twice."),
    ],
)
def test_only_the_quote_of_another_agent_is_a_system_message(texts, expected):
    parts = [{"text": text} for text in texts]
    assert outline_messages({"role": "user", "parts": parts}) == [expected]


@pytest.mark.parametrize(
    ("arguments", "response", "expected"),
    [(ENCODED_ARGUMENTS, '{"result": "ok"}', SUCCEEDED), ("{}", "{}", ("cancel", {}, None, False))],
)
def test_adk_tool_span_has_a_result_unless_it_is_a_placeholder(arguments, response, expected):
    recorded = {"tool_call_args": arguments, "tool_response": response}
    attributes = {f"gcp.vertex.agent.{name}": value for name, value in recorded.items()}
    assert outline_span(TOOL_SPAN | attributes) == [expected]


def test_adk_span_of_merged_calls_is_not_a_tool_run():
    assert parse_span(TOOL_SPAN | {"gen_ai.tool.name": "(merged tools)"}).kind == "other"


def test_adk_log_records_hold_gemini_content():
    events = [
        ("gen_ai.system.message", {"content": "Be fair."}),
        ("gen_ai.user.message", {"content": {"role": "user", "parts": [{"text": "Cancel it."}]}}),
        ("gen_ai.user.message", {"content": {"role": "model", "parts": [{"text": "Sure?"}]}}),
        ("gen_ai.choice", {"index": 0, "content": {"role": "model", "parts": [CALL]}}),
    ]
    assert outline_span({"gen_ai.operation.name": "generate_content"}, events) == [
        "system: Be fair.",
        "user: Cancel it.",
        "agent: Sure?",
        UNANSWERED,
    ]
