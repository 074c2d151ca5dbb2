import json

import pytest

from evaluation.readers.dialects.payloads import (
    detect_request_dialect,
    find_tools,
)
from tests.evaluation.readers.dialects.parsing import (
    ARGUMENTS,
    CHAT_CALL,
    ENCODED_ARGUMENTS,
    SUCCEEDED,
    UNANSWERED,
    outline_messages,
    outline_reply,
    outline_request,
    outline_span,
)

CALL = {"name": "cancel", "arguments": ARGUMENTS}
TAGGED_CALL = f"<tool_call>\n{json.dumps(CALL)}\n</tool_call>"


@pytest.mark.parametrize(
    "body",
    [
        json.dumps(CALL),
        repr(CALL),
        json.dumps({"name": "cancel", "arguments": ENCODED_ARGUMENTS}),
    ],
)
@pytest.mark.parametrize("role", ["tool", "user"])
@pytest.mark.parametrize("result", ["ok", '{"name": "cancel", "content": "ok"}'])
def test_hermes_tags_are_a_call_and_its_result(body, role, result):
    assert outline_messages(
        {"role": "assistant", "content": f"One moment.\n<tool_call>\n{body}\n</tool_call>"},
        {"role": role, "content": f"<tool_response>\n{result}\n</tool_response>"},
    ) == ["agent: One moment.", SUCCEEDED]


def test_qwen_xml_call_has_its_parameters():
    text = "<tool_call><function=cancel><parameter=room>\nB7\n</parameter></function></tool_call>"
    assert outline_reply(text) == [("cancel", {"room": "B7"}, None, False)]


@pytest.mark.parametrize("text", [f"Write:\n```\n{TAGGED_CALL}\n```", "Use the <tool_call> tag."])
def test_quoted_tag_is_text(text):
    assert outline_reply(text) == [f"agent: {text}"]


@pytest.mark.parametrize("text", ['<tool_call>{"name": "can', "[TOOL_CALLS]cancel{}"])
def test_unparsed_call_is_reported(text):
    assert outline_reply(text) == [
        f"agent: {text}",
        "unread: A message has a tool call in its text that could not be parsed.",
    ]


def test_call_in_both_text_and_tool_calls_is_one_call():
    message = {"role": "assistant", "content": TAGGED_CALL, "tool_calls": [CHAT_CALL]}
    assert outline_messages(message) == [UNANSWERED]


@pytest.mark.parametrize(
    ("calls", "observation", "call_count"),
    [
        (json.dumps(CALL), "ok", 1),
        (f"<think>Hm.</think>{json.dumps(CALL)}", "ok", 1),
        (TAGGED_CALL, "ok", 1),
        (json.dumps([CALL, CALL]), '["ok", "ok"]', 2),
        (json.dumps([CALL, CALL]), "ok\n</tool_response>\n<tool_response>\nok", 2),
    ],
)
def test_sharegpt_turns_are_calls_and_results(calls, observation, call_count):
    turns = {"human": "Cancel it.", "function_call": calls, "observation": observation}
    body = {
        "conversations": [{"from": name, "value": value} for name, value in turns.items()],
        "system": "Be fair.",
        "tools": '[{"name": "cancel"}]',
    }
    assert detect_request_dialect(body) == "ShareGPT"
    expected = ["system: Be fair.", "user: Cancel it.", *[SUCCEEDED] * call_count]
    assert outline_request(body) == expected
    assert [tool.name for tool in find_tools(body)] == ["cancel"]


def test_llama_factory_blocks_have_their_content_in_value():
    assert outline_messages(
        {"role": "user", "content": [{"type": "text", "value": "Cancel it."}]},
        {"role": "assistant", "content": [{"type": "tool_call", "value": json.dumps(CALL)}]},
        {"role": "tool", "content": [{"type": "text", "value": "ok"}]},
    ) == ["user: Cancel it.", SUCCEEDED]


@pytest.mark.parametrize("role", ["assistant", "tool"])
def test_koog_content_is_a_list_of_calls(role):
    assert outline_messages(
        {"role": role, "content": json.dumps([CHAT_CALL])}, {"role": "tool", "content": "ok"}
    ) == [SUCCEEDED]


def test_any_agent_output_is_a_list_of_calls():
    output = json.dumps([{"tool.name": "cancel", "tool.args": ENCODED_ARGUMENTS}])
    attributes = {"gen_ai.operation.name": "call_llm", "gen_ai.output": output}
    assert outline_span(attributes | {"gen_ai.output.type": "json"}) == [UNANSWERED]


@pytest.mark.parametrize("second_tool", ["cancel", "refund"])
def test_streamed_calls_with_one_index_and_id_stay_separate(second_tool):
    second = CHAT_CALL | {"function": {"name": second_tool, "arguments": "{}"}}
    chunks = [{"choices": [{"delta": {"tool_calls": [call]}}]} for call in (CHAT_CALL, second)]
    assert outline_reply(chunks) == [UNANSWERED, (second_tool, {}, None, False)]
