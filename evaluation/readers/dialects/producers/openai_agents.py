"""The OpenAI Agents SDK, for Python and JavaScript, where it differs from the Responses API."""

import re
from typing import Any

from evaluation.readers.dialects.base import Dialect, Json
from evaluation.readers.dialects.calls import SUMMARIZED, get_type
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import as_dict, as_list, as_name, get_first_non_null

_NESTED_HISTORY = re.compile(
    r"(?:For context, here is the conversation so far[^\n]*\n)?"
    r"<CONVERSATION HISTORY>\n(.*)\n</CONVERSATION HISTORY>",
    re.DOTALL,
)
_HISTORY_ENTRY = re.compile(r"(\w+)(?: \([^)\n]*\))?:(?: (.*))?", re.DOTALL)
_ROLES = ("user", "assistant", "system", "developer")


def _get_state_items(body: Json) -> list[Any] | None:
    """Return the conversation in a saved RunState, or None."""
    original_input = get_first_non_null(body, "original_input", "originalInput")
    run_items = get_first_non_null(body, "generated_items", "generatedItems")
    if original_input is None or not isinstance(run_items, list):
        return None
    if isinstance(original_input, str):
        original_input = {"role": "user", "content": original_input}
    # A hand-over's input filter removes items from `generated_items` only.
    run_items = as_list(body.get("session_items")) or run_items
    raw_items = [
        get_first_non_null(as_dict(item), "raw_item", "rawItem")
        for item in run_items
        if get_type(as_dict(item)) != "tool_approval_item"  # repeats its call
    ]
    return as_list(original_input) + raw_items


def _convert_request(body: Json) -> Json | None:
    """Return a RunState as messages, and drop the items that a nested history repeats."""
    state_items = _get_state_items(body)
    items = state_items or get_first_non_null(body, "messages", "input")
    if not isinstance(items, list):
        return None
    nested_items = [*(_parse_nested_history(item) or ()) for item in items[:2]]
    if not nested_items:
        return {"messages": state_items} if state_items else None
    nested_keys = set(map(_get_item_key, nested_items)) - {None}
    return body | {"messages": [item for item in items if _get_item_key(item) not in nested_keys]}


def _get_item_key(item: Any) -> tuple[str, str] | None:
    fields = as_dict(item)
    item_id = as_name(get_first_non_null(fields, "call_id", "id"))
    # The SDK gives every item from Chat Completions this one id.
    return (get_type(fields), item_id) if item_id and item_id != "__fake_id__" else None


def _convert_message(item: Json) -> list[Json] | None:
    if "callId" in item and "role" not in item:  # the JavaScript SDK's spelling
        kind = get_type(item).replace("_call_result", "_call_output")
        return [item | {"type": kind, "call_id": item["callId"]}]
    return _parse_nested_history(item)


def _parse_nested_history(item: Any) -> list[Json] | None:
    """Return the items that a hand-over with `nest_handoff_history` wrote into one message."""
    if not isinstance(item, dict) or item.get("role") != "assistant":
        return None
    text = item.get("content")
    if isinstance(text, list) and len(text) == 1 and isinstance(text[0], dict):
        text = text[0].get("text")
    if not isinstance(text, str) or not (match := _NESTED_HISTORY.fullmatch(text)):
        return None
    entries = re.split(r"^\d+\. ", match[1], flags=re.MULTILINE)[1:]
    return [_parse_history_entry(entry.removesuffix("\n")) for entry in entries]


def _parse_history_entry(entry: str) -> Json:
    """Parse an item that is written as JSON, `role: text` or `type: JSON`."""
    if item := as_dict(entry):
        return item
    match = _HISTORY_ENTRY.fullmatch(entry)
    if match and match[1] in _ROLES:
        return {"role": match[1], "content": _decode_content(match[2] or "")}
    if match and (item := as_dict(match[2])):
        return item | {"type": match[1]}
    return {"role": "system", "content": [entry, SUMMARIZED]}


def _decode_content(text: str) -> Any:
    blocks = decode_embedded(text)
    are_blocks = isinstance(blocks, list) and all(get_type(as_dict(block)) for block in blocks)
    return blocks if are_blocks and blocks else text


DIALECT = Dialect(
    name="OpenAI Agents SDK",
    matches_request=lambda body: _get_state_items(body) is not None,
    content_fields=(
        *("original_input", "generated_items", "session_items", "model_responses"),
        *("last_model_response", "last_processed_response"),
        *("originalInput", "generatedItems", "modelResponses"),
        *("lastModelResponse", "lastProcessedResponse", "currentTurnSessionInputItems"),
        *("completedToolInvocations", "completedToolInvocationEvidence", "currentStep"),
    ),
    convert_request=_convert_request,
    convert_message=_convert_message,
    handoff_prefixes=("transfer_to_",),
    marker_prefixes=("handoff to ",),  # OpenInference's span for a hand-over
)
