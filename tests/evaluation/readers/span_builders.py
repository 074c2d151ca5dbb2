"""Flat spans in the GenAI convention."""

import json
from itertools import count

_clock = count(1)
FIRST_TRACE, SECOND_TRACE = "a" * 32, "b" * 32
CANCELLED = ("cancel", {"room": 4}, "ok")


def text_message(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def call_message(tool="cancel", id="c1"):
    call = {"type": "tool_call", "id": id, "name": tool, "arguments": {"room": 4}}
    return {"role": "assistant", "parts": [call]}


def result_message(text="ok", id="c1"):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": id, "response": text}]}


REQUEST, YES, SURE, DONE = (
    text_message("user", "Cancel it."),
    text_message("user", "Yes."),
    text_message("assistant", "Sure?"),
    text_message("assistant", "Done."),
)


def build_span(attributes, trace=FIRST_TRACE, **fields):
    time = next(_clock)
    ids = {"trace_id": trace, "span_id": f"s{time}", "name": "span"}
    return {**ids, "start_time": time, "end_time": time, "attributes": attributes, **fields}


def chat_span(inputs, reply, **fields):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.conversation.id": "session",
        "gen_ai.input.messages": json.dumps(inputs),
        "gen_ai.output.messages": json.dumps([reply] if reply else []),
    }
    return build_span(attributes, **fields)


def tool_span(result="ok", **fields):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "cancel",
        "gen_ai.tool.call.arguments": '{"room": 4}',
        "gen_ai.tool.call.result": result,
    }
    return build_span(attributes, **fields)
