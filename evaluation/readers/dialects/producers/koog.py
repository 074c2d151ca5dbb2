"""JetBrains' Koog, which writes a reply's calls as JSON in the content of a message."""

from typing import Any

from evaluation.readers.dialects.base import Dialect, Json
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import as_dict


def _convert_message(message: Json) -> list[Json] | None:
    content = message.get("content")
    if not isinstance(content, str) or not content.startswith("[") or '"function"' not in content:
        return None
    # In a request's history, such a message has the role `tool`, and no call id.
    if message.get("role") not in ("assistant", "tool") or message.get("tool_call_id"):
        return None
    calls = decode_embedded(content)
    if not isinstance(calls, list) or not all(map(_is_call, calls)):
        return None
    calls = message.get("tool_calls") or calls
    return [message | {"role": "assistant", "content": None, "tool_calls": calls}]


def _is_call(value: Any) -> bool:
    return isinstance(value, dict) and as_dict(value.get("function")).keys() >= {
        "name",
        "arguments",
    }


DIALECT = Dialect(name="Koog", convert_message=_convert_message)
