"""Writes a conversation's requests and replies in each dialect."""

import json
from collections.abc import Callable
from typing import NamedTuple

from tests.evaluation.readers.round_trip.conversations import POLICY, UserTurn, decode_result


def _encode_message(role, content):
    return {"role": role, "content": content}


def _encode_user_text(text):
    return _encode_message("user", text)


def _build_chat_request(messages):
    return {"messages": [_encode_message("system", POLICY), *messages]}


class DialectWriter(NamedTuple):
    encode_agent: Callable  # an AgentTurn -> messages
    encode_results: Callable  # its calls -> messages
    encode_user: Callable = _encode_user_text
    build_request: Callable = _build_chat_request
    build_reply: Callable = lambda messages: messages[0]
    has_error_flag: bool = True
    format_error: Callable = lambda call: call.result  # the expected result of a failed call

    def encode_request(self, turns):
        messages = []
        for turn in turns:
            if isinstance(turn, UserTurn):
                messages.append(self.encode_user(turn.text))
            else:
                messages += self.encode_agent(turn)
                messages += self.encode_results(turn.calls) if turn.calls else []
        return self.build_request(messages)

    def encode_reply(self, turn):
        return self.build_reply(self.encode_agent(turn))


def _build_block_encoder(role, field, encode_text, encode_call):
    """Return an `encode_agent` for a dialect whose message is a list of blocks under `field`."""

    def encode_agent(turn):
        blocks = [*([encode_text(turn.text)] if turn.text else []), *map(encode_call, turn.calls)]
        return [role | {field: blocks}]

    return encode_agent


def _encode_text_block(text):
    return {"type": "text", "text": text}


def _encode_function(call):
    return {"name": call.tool, "arguments": json.dumps(call.arguments)}


def _encode_chat_agent(turn):
    calls = [{"id": c.id, "type": "function", "function": _encode_function(c)} for c in turn.calls]
    return [_encode_message("assistant", turn.text or None) | {"tool_calls": calls or None}]


def _build_item_encoder(id_field):
    def encode_agent(turn):
        text = _encode_message("assistant", [{"type": "output_text", "text": turn.text}])
        calls = [
            {"type": "function_call", id_field: c.id, **_encode_function(c)} for c in turn.calls
        ]
        return [*([{"type": "message", **text}] if turn.text else []), *calls]

    return encode_agent


def _encode_agents_js_result(call):
    fields = {"callId": call.id, "name": call.tool, "output": _encode_text_block(call.result)}
    return {"type": "function_call_result", "status": "completed", **fields}


def _encode_anthropic_result(call):
    fields = {"tool_use_id": call.id, "content": call.result, "is_error": call.is_error}
    return {"type": "tool_result", **fields}


def _encode_gemini_result(call):
    response = {"error" if call.is_error else "output": decode_result(call)}
    return {"functionResponse": {"id": call.id, "name": call.tool, "response": response}}


def _get_status(call):
    return "error" if call.is_error else "success"


def _encode_bedrock_result(call):
    fields = {"content": [{"text": call.result}], "status": _get_status(call)}
    return {"toolResult": {"toolUseId": call.id, **fields}}


def _encode_vercel_part(kind, call, **fields):
    return {"type": kind, "toolCallId": call.id, "toolName": call.tool, **fields}


def _encode_vercel_result(call):
    value = decode_result(call)
    kind = ("error-" if call.is_error else "") + ("text" if isinstance(value, str) else "json")
    return _encode_vercel_part("tool-result", call, output={"type": kind, "value": value})


def _encode_vercel_v4_result(call):
    return _encode_vercel_part(
        "tool-result", call, result=decode_result(call), isError=call.is_error
    )


def _build_vercel_writer(arguments_field, encode_result):
    return DialectWriter(
        _build_block_encoder(
            _ASSISTANT,
            "content",
            _encode_text_block,
            lambda c: _encode_vercel_part("tool-call", c, **{arguments_field: c.arguments}),
        ),
        lambda calls: [_encode_message("tool", [*map(encode_result, calls)])],
    )


def _encode_ui_tool_part(call):
    outcome = {"state": "output-available", "output": decode_result(call)}
    if call.is_error:
        outcome = {"state": "output-error", "errorText": call.result}
    return {"type": f"tool-{call.tool}", "toolCallId": call.id, "input": call.arguments, **outcome}


def _encode_ui_agent(turn):
    texts = [_encode_text_block(turn.text)] if turn.text else []
    parts = [{"type": "step-start"}, *texts, *map(_encode_ui_tool_part, turn.calls)]
    return [_ASSISTANT | {"parts": parts}]


def _build_langchain_writer(serialize):
    """Return the writer for `serialize(type, fields)`, one of LangChain's serialisations."""

    def encode_agent(turn):
        calls = [{"id": c.id, "name": c.tool, "args": c.arguments} for c in turn.calls]
        return [serialize("ai", {"content": turn.text, "tool_calls": calls})]

    def encode_result(call):
        fields = {"tool_call_id": call.id, "name": call.tool, "status": _get_status(call)}
        return serialize("tool", {"content": call.result, **fields})

    return DialectWriter(
        encode_agent,
        lambda calls: [*map(encode_result, calls)],
        lambda text: serialize("human", {"content": text}),
        lambda messages: {"messages": [serialize("system", {"content": POLICY}), *messages]},
        lambda messages: {"generations": [[{"text": "", "message": messages[0]}]]},
    )


def _serialize_constructor(kind, fields):
    name = f"{'AI' if kind == 'ai' else kind.title()}Message"
    path = ["langchain_core", "messages", name]
    return {"lc": 1, "type": "constructor", "id": path, "kwargs": fields}


def _encode_pydantic_part(kind, call, **fields):
    return {"part_kind": kind, "tool_name": call.tool, "tool_call_id": call.id, **fields}


def _encode_pydantic_result(call):
    outcome = "failed" if call.is_error else "success"
    return _encode_pydantic_part("tool-return", call, content=decode_result(call), outcome=outcome)


def _encode_pydantic_request(*parts):
    return {"kind": "request", "parts": list(parts), "instructions": POLICY}


def _encode_genai_result(call):
    return {"type": "tool_call_response", "id": call.id, "response": decode_result(call)}


def _encode_hermes_agent(turn):
    calls = [json.dumps({"name": c.tool, "arguments": c.arguments}) for c in turn.calls]
    lines = [turn.text, *(f"<tool_call>\n{call}\n</tool_call>" for call in calls)]
    return [{"from": "gpt", "value": "\n".join(filter(None, lines))}]


def _encode_hermes_results(calls):
    text = "\n".join(f"<tool_response>\n{call.result}\n</tool_response>" for call in calls)
    return [{"from": "tool", "value": text}]


_ASSISTANT = {"role": "assistant"}
_RESPONSES_ENVELOPE = {
    "build_request": lambda messages: {"instructions": POLICY, "input": messages},
    "build_reply": lambda messages: {"output": messages},
    "has_error_flag": False,
}

DIALECT_WRITERS = {
    "openai_chat": DialectWriter(
        _encode_chat_agent,
        lambda calls: [_encode_message("tool", c.result) | {"tool_call_id": c.id} for c in calls],
        build_reply=lambda messages: {"choices": [{"message": messages[0]}]},
        has_error_flag=False,
    ),
    "openai_responses": DialectWriter(
        _build_item_encoder("call_id"),
        lambda calls: [
            {"type": "function_call_output", "call_id": c.id, "output": c.result} for c in calls
        ],
        **_RESPONSES_ENVELOPE,
    ),
    "openai_agents_js": DialectWriter(
        _build_item_encoder("callId"),
        lambda calls: [*map(_encode_agents_js_result, calls)],
        **_RESPONSES_ENVELOPE,
    ),
    "anthropic": DialectWriter(
        _build_block_encoder(
            _ASSISTANT,
            "content",
            _encode_text_block,
            lambda c: {"type": "tool_use", "id": c.id, "name": c.tool, "input": c.arguments},
        ),
        lambda calls: [_encode_message("user", [*map(_encode_anthropic_result, calls)])],
        build_request=lambda messages: {"system": POLICY, "messages": messages},
    ),
    "gemini": DialectWriter(
        _build_block_encoder(
            {"role": "model"},
            "parts",
            lambda text: {"text": text},
            lambda c: {"functionCall": {"id": c.id, "name": c.tool, "args": c.arguments}},
        ),
        lambda calls: [{"role": "user", "parts": [*map(_encode_gemini_result, calls)]}],
        lambda text: {"role": "user", "parts": [{"text": text}]},
        lambda messages: {"systemInstruction": {"parts": [{"text": POLICY}]}, "contents": messages},
        lambda messages: {"candidates": [{"content": messages[0]}]},
        format_error=lambda call: json.dumps({"error": decode_result(call)}, separators=(",", ":")),
    ),
    "bedrock": DialectWriter(
        _build_block_encoder(
            _ASSISTANT,
            "content",
            lambda text: {"text": text},
            lambda c: {"toolUse": {"toolUseId": c.id, "name": c.tool, "input": c.arguments}},
        ),
        lambda calls: [_encode_message("user", [*map(_encode_bedrock_result, calls)])],
        lambda text: _encode_message("user", [{"text": text}]),
        lambda messages: {"system": [{"text": POLICY}], "messages": messages},
        lambda messages: {"output": {"message": messages[0]}},
    ),
    "vercel": _build_vercel_writer("input", _encode_vercel_result),
    "vercel_v4": _build_vercel_writer("args", _encode_vercel_v4_result),
    "vercel_ui": DialectWriter(
        _encode_ui_agent,
        lambda calls: [],
        lambda text: {"role": "user", "parts": [_encode_text_block(text)]},
    ),
    "langchain": _build_langchain_writer(lambda kind, fields: {"type": kind, **fields}),
    "langchain_stored": _build_langchain_writer(lambda kind, data: {"type": kind, "data": data}),
    "langchain_constructor": _build_langchain_writer(_serialize_constructor),
    "pydantic_ai": DialectWriter(
        _build_block_encoder(
            {"kind": "response"},
            "parts",
            lambda text: {"part_kind": "text", "content": text},
            lambda c: _encode_pydantic_part("tool-call", c, args=json.dumps(c.arguments)),
        ),
        lambda calls: [_encode_pydantic_request(*map(_encode_pydantic_result, calls))],
        lambda text: _encode_pydantic_request({"part_kind": "user-prompt", "content": text}),
        lambda messages: {"messages": messages},
    ),
    "genai": DialectWriter(
        _build_block_encoder(
            _ASSISTANT,
            "parts",
            lambda text: {"type": "text", "content": text},
            lambda c: {"type": "tool_call", "id": c.id, "name": c.tool, "arguments": c.arguments},
        ),
        lambda calls: [{"role": "tool", "parts": [*map(_encode_genai_result, calls)]}],
        lambda text: {"role": "user", "parts": [{"type": "text", "content": text}]},
        has_error_flag=False,
    ),
    "sharegpt_hermes": DialectWriter(
        _encode_hermes_agent,
        _encode_hermes_results,
        lambda text: {"from": "human", "value": text},
        lambda messages: {"system": POLICY, "conversations": messages},
        has_error_flag=False,
    ),
}
