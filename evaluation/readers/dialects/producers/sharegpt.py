"""ShareGPT conversations, with the tool roles of LLaMA-Factory and ms-swift."""

from typing import Any

from evaluation.readers.dialects.base import Dialect, Json, Part
from evaluation.readers.dialects.calls import decode_literal, parse_tool_request
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import as_list, as_text

_CALL_ROLES = ("function_call", "tool_call")


def _matches_request(body: Json) -> bool:
    return any(
        isinstance(turn, dict) and ("from" in turn or "role" in turn)
        for turn in as_list(body.get("conversations"))
    )


def _convert_request(body: Json) -> Json | None:
    if not _matches_request(body):
        return None
    messages: list[Any] = []
    call_count = 0
    for turn in as_list(body["conversations"]):
        speaker, value = _split_turn(turn) if isinstance(turn, dict) else (None, None)
        results = decode_embedded(value) if speaker == "observation" and call_count > 1 else None
        if isinstance(results, list) and len(results) == call_count:  # of parallel calls
            messages += [{"role": "tool", "content": as_text(result)} for result in results]
        else:
            messages.append(turn)
        call_count = len(as_list(decode_embedded(value))) if speaker in _CALL_ROLES else 0
    return body | {"messages": messages}


def _split_turn(turn: Json) -> tuple[Any, Any]:
    if "role" in turn:
        return turn["role"], turn.get("content")
    return turn.get("from"), turn.get("value")


def _convert_message(message: Json) -> list[Json] | None:
    if message.get("role") not in _CALL_ROLES and not (
        "from" in message and "value" in message and "role" not in message
    ):
        return None
    speaker, value = _split_turn(message)
    if speaker not in _CALL_ROLES:
        return [message | {"role": speaker, "content": value}]
    if isinstance(value, str):
        if "<tool_call>" in value:
            return [{"role": "assistant", "content": value}]
        if value.lstrip().startswith("<think>"):
            value = value.partition("</think>")[2]
        value = decode_literal(value)
    return [{"role": "assistant", "tool_calls": as_list(value) or [{}]}]


def _parse_part(part: Json) -> list[Part] | None:
    is_call = part.get("type") == "tool_call" and "value" in part
    return [parse_tool_request(part["value"])] if is_call else None


DIALECT = Dialect(
    name="ShareGPT",
    matches_request=_matches_request,
    convert_request=_convert_request,
    roles={
        **dict.fromkeys(("gpt", "chatgpt", "bing", "bard"), "agent"),
        **dict.fromkeys(("observation", "tool_response", "function_response"), "tool"),
    },
    convert_message=_convert_message,
    parse_part=_parse_part,
)
