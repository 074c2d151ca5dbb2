import json

import pytest

from tests.evaluation.readers.dialects.parsing import (
    ARGUMENTS,
    CHAT_CALL,
    ENCODED_ARGUMENTS,
    FAILED,
    SUCCEEDED,
    UNANSWERED,
    outline_messages,
    outline_reply,
    outline_result,
)


def build_mcp_result(text, **fields):
    return {"content": [{"type": "text", "text": text}], **fields}


@pytest.mark.parametrize("encode", [json.dumps, lambda value: value], ids=["text", "object"])
@pytest.mark.parametrize(
    ("envelope", "expected"),
    [
        (build_mcp_result("ok"), SUCCEEDED),
        (build_mcp_result("locked", isError=True), FAILED),
        (build_mcp_result("locked", is_error=True, structured_content={"id": 4}), FAILED),
        (build_mcp_result("Done.", structuredContent={"result": "ok"}), SUCCEEDED),
        (
            build_mcp_result("Done.", structuredContent={"id": 4}, isError=False, _meta={}),
            ("cancel", ARGUMENTS, '{"id":4}', False),
        ),
        ({"content": [{"type": "resource", "resource": {"text": "ok"}}]}, SUCCEEDED),
        ({"resultType": "input_required", "inputRequests": {}}, UNANSWERED),
        ({"jsonrpc": "2.0", "id": 1, "result": build_mcp_result("locked", isError=True)}, FAILED),
        (
            {"jsonrpc": "2.0", "id": 1, "error": {"code": -32602}},
            ("cancel", ARGUMENTS, '{"error":{"code":-32602}}', True),
        ),
        ({"type": "json", "value": build_mcp_result("locked", isError=True)}, FAILED),
        ({"denied": True, "reason": "locked"}, FAILED),
        ({"type": "function_result", "call_id": "c1", "result": "ok"}, SUCCEEDED),
        ({"type": "function_result", "call_id": "c1", "exception": "locked"}, FAILED),
        ({"toolUseId": "c1", "status": "error", "content": [{"text": "locked"}]}, FAILED),
    ],
)
def test_envelope_is_removed_and_its_flags_are_kept(envelope, expected, encode):
    assert outline_result(encode(envelope)) == expected


@pytest.mark.parametrize(
    "data",
    [
        {"content": "A note."},
        {"content": [{"sku": 1}]},
        {"result": "ok"},
        {"type": "text", "text": "Hello", "sender": "desk"},
        [{"text": "Buy milk"}],
        [{"type": "phone_call", "minutes": 3}],
        {"denied": True, "claim": 7},
    ],
)
def test_data_that_resembles_an_envelope_is_kept_as_written(data):
    text = json.dumps(data, indent=1)
    assert outline_result(text) == ("cancel", ARGUMENTS, text, False)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"status": "completed", "output": "ok"}, SUCCEEDED),
        ({"status": "failed", "error": "locked"}, FAILED),
        ({"status": "incomplete"}, UNANSWERED),
        ({"status": "calling"}, UNANSWERED),
    ],
)
def test_status_of_a_responses_mcp_call(fields, expected):
    call = {"type": "mcp_call", "id": "m", "name": "cancel", "arguments": ENCODED_ARGUMENTS}
    assert outline_reply({"output": [call | fields]}) == [expected]


@pytest.mark.parametrize(
    ("details", "expected"), [({"output": "ok"}, SUCCEEDED), ({"error": "locked"}, FAILED)]
)
def test_genai_server_tool_keeps_its_arguments_and_result(details, expected):
    call, result = "server_tool_call", "server_tool_call_response"
    parts = [
        {"type": call, "id": "c", "name": "cancel", call: {"type": "mcp", "arguments": ARGUMENTS}},
        {"type": result, "id": "c", result: {"type": "mcp", **details}},
    ]
    assert outline_messages({"role": "assistant", "parts": parts}) == [expected]


def test_role_that_names_a_called_tool_is_its_result():
    assert outline_messages(
        {"role": "assistant", "tool_calls": [CHAT_CALL]}, {"role": "cancel", "content": "ok"}
    ) == [SUCCEEDED]
