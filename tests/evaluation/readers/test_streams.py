import json

import pytest

MESSAGES = [{"role": "user", "content": "Cancel both."}]
EXPECTED_STEPS = [
    "user: Cancel both.",
    "agent: One moment.",
    ("cancel", {"room": 4}, None),
    ("refund", {}, None),
]


def chat_chunk(index=0, **delta):
    choices = [{"index": index, "delta": delta}]
    return {"id": "chatcmpl-1", "object": "chat.completion.chunk", "choices": choices}


def call_chunk(index, arguments, name=None):
    function = {"name": name, "arguments": arguments}
    return chat_chunk(
        tool_calls=[{"index": index, "id": name and f"c-{name}", "function": function}]
    )


def block_start(index, kind, **fields):
    return {"type": "content_block_start", "index": index, "content_block": {"type": kind} | fields}


def block_delta(index, kind, **fields):
    return {"type": "content_block_delta", "index": index, "delta": {"type": kind} | fields}


def response_event(kind, index=None, **fields):
    return {"type": f"response.{kind}", "output_index": index} | fields


def function_call(name, arguments=""):
    return {"type": "function_call", "call_id": f"c-{name}", "name": name, "arguments": arguments}


CHAT = [
    {"id": "", "object": "", "choices": []},
    chat_chunk(role="assistant", content=""),
    chat_chunk(content="One "),
    chat_chunk(index=1, content="Another choice."),
    chat_chunk(content="moment."),
    call_chunk(0, "", "cancel"),
    call_chunk(0, '{"ro'),
    call_chunk(1, "{}", "refund"),
    call_chunk(0, 'om": 4}'),
    {"object": "chat.completion.chunk", "choices": [], "usage": {"total_tokens": 9}},
]
ANTHROPIC = [
    {"type": "message_start", "message": {"id": "msg_1", "role": "assistant", "content": []}},
    block_start(0, "thinking", thinking=""),
    block_delta(0, "thinking_delta", thinking="Hm."),
    {"type": "ping"},
    block_start(1, "text", text=""),
    block_delta(1, "text_delta", text="One "),
    block_delta(1, "text_delta", text="moment."),
    block_start(2, "tool_use", id="c-cancel", name="cancel", input={}),
    block_delta(2, "input_json_delta", partial_json='{"ro'),
    block_delta(2, "input_json_delta", partial_json='om": 4}'),
    block_start(3, "tool_use", id="c-refund", name="refund", input={}),
    block_delta(3, "input_json_delta", partial_json=""),
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
    {"type": "message_stop"},
]
EMPTY_MESSAGE = {"type": "message", "role": "assistant", "content": []}
OUTPUT = [
    EMPTY_MESSAGE | {"content": [{"type": "output_text", "text": "One moment."}]},
    function_call("cancel", '{"room": 4}'),
    function_call("refund", "{}"),
]
RESPONSES = [
    response_event("created", response={"id": "r1", "output": []}),
    response_event("output_item.added", 0, item=EMPTY_MESSAGE),
    response_event("output_text.delta", 0, delta="One "),
    response_event("output_text.delta", 0, delta="moment."),
    response_event("output_item.added", 1, item=function_call("cancel")),
    response_event("function_call_arguments.delta", 1, delta='{"ro'),
    response_event("function_call_arguments.delta", 1, delta='om": 4}'),
    response_event("output_item.done", 2, item=OUTPUT[2]),
    response_event("completed", response={"id": "r1", "output": OUTPUT}),
]
STREAMS = {
    "chat": ({"messages": MESSAGES}, CHAT),
    "chat with one index for all calls": (
        {"messages": MESSAGES},
        [*CHAT[:5], call_chunk(0, '{"room": 4}', "cancel"), call_chunk(0, "{}", "refund")],
    ),
    "Anthropic": ({"system": "Be fair.", "messages": MESSAGES}, ANTHROPIC),
    "Responses": ({"input": MESSAGES}, RESPONSES),
    "Responses, broken off": ({"input": MESSAGES}, RESPONSES[:-1]),
}


def encode_sse(events):
    return (
        "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events) + "data: [DONE]\r\n\r\n"
    )


@pytest.mark.parametrize("serialize", [list, json.dumps, encode_sse])
@pytest.mark.parametrize("form", STREAMS)
def test_a_streamed_reply_is_joined(load_episodes, outline_steps, form, serialize):
    request, events = STREAMS[form]
    [episode] = load_episodes({"request": request, "response": serialize(events)})
    assert outline_steps(episode) == EXPECTED_STEPS


def test_a_later_request_follows_a_streamed_response_by_its_id(load_episodes, outline_steps):
    result = {"type": "function_call_output", "call_id": "c-cancel", "output": "ok"}
    [episode] = load_episodes(
        {"request": {"input": MESSAGES}, "response": RESPONSES},
        {"request": {"previous_response_id": "r1", "input": [result]}},
    )
    assert outline_steps(episode)[2] == ("cancel", {"room": 4}, "ok")


def test_a_reply_that_only_looks_like_a_stream_stays_text(load_episodes, outline_steps):
    [episode] = load_episodes({"messages": MESSAGES, "response": "data: 4 rooms"})
    assert outline_steps(episode)[1] == "agent: data: 4 rooms"
