"""OpenAI Chat Completions, which the common form of a message follows."""

from typing import Any

from evaluation.readers.dialects.base import Dialect, Json, Part
from evaluation.readers.dialects.calls import append_delta, get_type, parse_tool_request
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import as_dict, as_list, as_name, as_text, get_first_non_null


def _convert_reply(body: Json) -> Any:
    return choices[0] if (choices := as_list(body.get("choices"))) else None


def _convert_message(message: Json) -> list[Json] | None:
    """Add the audio of a spoken reply to its content, as its transcript if there is one."""
    if "role" not in message or not message.get("audio"):
        return None
    audio = as_dict(message["audio"]).get("transcript") or {"type": "audio"}
    return [message | {"content": [*as_list(message.get("content")), audio]}]


def _parse_part(part: Json) -> list[Part] | None:
    if get_type(part) == "function" and isinstance(part.get("function"), dict):
        return [parse_tool_request(part)]
    return None


def _convert_tool(entry: Json) -> Json | None:
    inner = get_first_non_null(entry, "function", "custom")
    return inner if isinstance(inner, dict) else None


def _join_stream(chunks: list[Json]) -> Json | None:
    choices = [as_dict(choice) for chunk in chunks for choice in as_list(chunk.get("choices"))]
    if not any("delta" in choice for choice in choices) and not any(
        chunk.get("object") == "chat.completion.chunk" for chunk in chunks
    ):
        return None
    choices = [choice for choice in choices if not choice.get("index")]
    deltas = [as_dict(choice.get("delta")) for choice in choices]
    return {
        "id": next((chunk["id"] for chunk in chunks if chunk.get("id")), None),
        "role": "assistant",
        "content": "".join(as_text(d.get("content") or d.get("refusal")) for d in deltas),
        "tool_calls": _join_calls(deltas),
        "finish_reason": [
            choice["finish_reason"] for choice in choices if "finish_reason" in choice
        ],
    }


def _join_calls(deltas: list[Json]) -> list[Json]:
    calls: list[Json] = []
    call_by_index: dict[str | None, Json] = {}
    for delta in deltas:
        fragments = as_list(get_first_non_null(delta, "tool_calls", "function_call"))
        for fragment in map(as_dict, fragments):
            function = as_dict(get_first_non_null(fragment, "function", "custom")) or fragment
            arguments = get_first_non_null(function, "arguments", "input")
            index, call_id = as_name(fragment.get("index")), fragment.get("id") or None
            call = call_by_index.get(index)
            if call is None or _starts_call(call, call_id, function.get("name"), arguments):
                call = call_by_index[index] = {"id": call_id}
                calls.append(call)
            call["name"] = call.get("name") or function.get("name")
            append_delta(call, "arguments", arguments)
    return calls


def _starts_call(current: Json, call_id: Any, name: Any, arguments: Any) -> bool:
    """Return whether a fragment starts a new call, although it has the index of `current`.

    Some compatible servers give every call the same index, and even the same id.
    """
    if call_id not in (None, current["id"]):
        return True
    if not name or not current["name"]:
        return False
    if name != current["name"]:
        return True
    is_complete = isinstance(decode_embedded(current["arguments"]), dict)
    return is_complete and as_text(arguments).lstrip().startswith("{")


DIALECT = Dialect(
    name="OpenAI chat",
    matches_request=lambda body: "messages" in body,
    convert_reply=_convert_reply,
    join_stream=_join_stream,
    convert_tool=_convert_tool,
    roles={
        **dict.fromkeys(("assistant", "agent", "chatbot"), "agent"),
        "user": "user",
        **dict.fromkeys(("system", "developer"), "system"),
        **dict.fromkeys(("tool", "function", "ipython"), "tool"),
    },
    convert_message=_convert_message,
    parse_part=_parse_part,
)
