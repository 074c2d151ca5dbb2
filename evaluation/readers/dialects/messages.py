"""Parses messages in any dialect into items."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from evaluation.episode import Message
from evaluation.errors import InputError
from evaluation.readers.dialects import blocks, registry
from evaluation.readers.dialects.base import Json, Part, SourceRole, ToolOutput
from evaluation.readers.dialects.calls import (
    NOT_CAPTURED,
    get_type,
    is_placeholder,
    parse_tool_output,
    parse_tool_request,
)
from evaluation.readers.items import Item, Role, ToolRequest, ToolResult, UnreadPart
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import (
    as_list,
    as_text,
    format_iso_timestamp,
    get_first_non_null,
)
from evaluation.readers.limits import MAX_EPISODE_BYTES, check_message_count, check_size

_CONTENT_FIELDS = ("content", "parts", "contents", "blocks", "items", "refusal")
CALL_FIELDS = ("tool_calls", "toolCalls", "function_call", "functionCall")
_RESULT_IDS = ("tool_call_id", "toolCallId", "call_id")
_MIN_ITEM_BYTES = 10  # as JSON, without its text
_MAX_CACHED_COUNT, _MAX_CACHED_BYTES = 500, 20_000

# The items of recent messages by their JSON, since each request repeats the history.
_cached_items: dict[bytes, list[Item]] = {}


def parse_messages(messages: list[Any], *, reject_damaged: bool = False) -> list[Item]:
    """Return the items of `messages`. Stops as soon as they can't fit in an episode.

    A damaged message gives an UnreadPart, or raises InputError if `reject_damaged` is true.
    """
    check_message_count(len(messages))
    items: list[Item] = []
    called_tools: set[str] = set()
    size = 0
    for number, message in enumerate(messages, start=1):
        new_items: list[Item] = []
        try:
            _extend_items(new_items, message, called_tools)
        except InputError as error:
            if reject_damaged:
                raise InputError(f"Message {number}: {error}") from error
            new_items.append(_describe_damage(error))
        for item in new_items:
            if isinstance(item, ToolRequest):
                called_tools.add(item.tool)
            size += _MIN_ITEM_BYTES + (0 if isinstance(item, ToolRequest) else len(item.text))
        check_size("The conversation", size, MAX_EPISODE_BYTES)
        items += new_items
    return items


def parse_content(role: Role, content: Any) -> list[Item]:
    """Return the items in the `content` of one message: text, a block or a list of blocks."""
    try:
        return [] if content is None else _parse_content(role, content)
    except InputError as error:
        return [_describe_damage(error)]


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    kind = get_type(value)
    if "_call" in kind or kind in registry.HIDDEN_TYPES:
        return True
    # An application's own data can have a `role` too.
    has_content = not value.keys().isdisjoint((*_CONTENT_FIELDS, "tool_calls"))
    if "role" in value and (has_content or as_text(value["role"]).lower() in registry.ROLES):
        return True
    if kind in registry.ROLES and "content" in value:
        return True
    try:
        return registry.convert_message(value) is not None
    except InputError:
        return True


def _describe_damage(error: InputError) -> UnreadPart:
    return UnreadPart(f"A message is damaged. {error}")


def _extend_items(items: list[Item], message: Any, called_tools: set[str]) -> None:
    """Fill the empty list `items` from `message`. If it is damaged, the items before that stay."""
    # The meaning of an unknown role depends on `called_tools`, so it is not cached.
    has_known_role = isinstance(message, dict) and as_text(message.get("role")) in registry.ROLES
    key = msgspec.json.encode(message) if has_known_role else b""
    if (cached := _cached_items.get(key)) is not None:
        items += map(msgspec.structs.replace, cached)
        return
    for converted in _convert_message(message):
        items += _parse_message(converted, called_tools)
    if 0 < len(key) <= _MAX_CACHED_BYTES:
        if len(_cached_items) >= _MAX_CACHED_COUNT:
            _cached_items.clear()
        _cached_items[key] = list(map(msgspec.structs.replace, items))


def _convert_message(message: Any) -> list[Json]:
    if isinstance(message, list) and len(message) == 2:
        return [{"role": message[0], "content": message[1]}]
    if not isinstance(message, dict):
        raise InputError("Expected an object.")
    converted = registry.convert_message(message)
    return [message] if converted is None else converted


def _parse_message(message: Json, called_tools: set[str]) -> list[Item]:
    if "role" not in message and (parts := blocks.parse_known_block(message)) is not None:
        return _build_items("agent", parts)
    name = as_text(get_first_non_null(message, "role", "type"))
    if not name:
        raise InputError("Missing required field `role`.")
    role = registry.ROLES.get(name.lower())
    content = get_first_non_null(message, *_CONTENT_FIELDS)
    if not content and role != "tool":
        content = next(filter(None, map(message.get, _CONTENT_FIELDS)), content)
    elif role != "tool" and isinstance(content, dict) and isinstance(content.get("parts"), list):
        content = content["parts"]
    if role is None and name in called_tools:  # Langfuse's JavaScript SDK puts the name there
        role, message = "tool", message | {"name": name}
    if role == "tool" or (role is None and get_first_non_null(message, *_RESULT_IDS)):
        return _build_items("system", _parse_tool_message(message, content))
    if role is None:
        return _parse_unknown_role(name, message, content)
    if role == "user" and content is None:
        return [NOT_CAPTURED]
    items = _parse_content_and_calls(role, message, content)
    if time := get_first_non_null(message, "timestamp", "created_at", "createdAt"):
        for item in items:
            if isinstance(item, Message | ToolRequest):
                item.at = format_iso_timestamp(time)
    return items


def _parse_unknown_role(name: str, message: Json, content: Any) -> list[Item]:
    items = _parse_content_and_calls("system", message, content)
    for item in items:
        if isinstance(item, Message):
            item.text = f"{name}: {item.text}"
    field = "role" if "role" in message else "type"
    reason = UnreadPart(f"A message has an unknown {field}{blocks.quote_name(name)}.")
    return [*(items or [Message("system", f"[{name[:40]}]")]), reason]


def _parse_content_and_calls(role: Role, message: Json, content: Any) -> list[Item]:
    items = _parse_content(role, content)
    calls = next(filter(None, map(message.get, CALL_FIELDS)), None)
    if not calls:
        return items
    requests = [parse_tool_request(call) for call in as_list(decode_embedded(calls))]
    # Some libraries list a call both in the content and in `tool_calls`.
    listed = [item for item in items if isinstance(item, ToolRequest)]
    listed_ids = {call.id for call in listed if call.id}
    if len(listed) == len(requests) and all(
        (first.tool, first.arguments) == (second.tool, second.arguments) and not first.id
        for first, second in zip(listed, requests, strict=True)
    ):
        items = [item for item in items if not isinstance(item, ToolRequest)]
    return items + [call for call in requests if call.id not in listed_ids]


def _parse_tool_message(message: Json, content: Any) -> list[Part]:
    """Return the results in a tool's message: its result parts, or else its whole content."""
    call_id = get_first_non_null(message, *_RESULT_IDS)
    outputs: list[Part] = []
    if isinstance(content, str):
        outputs = registry.parse_text("tool", content) or []
    elif parsed := [_parse_result_block(block) for block in as_list(content)]:
        outputs = [*parts for parts in parsed if parts]
        if not call_id and all(parts == [] for parts in parsed):
            return []
    whole = parse_tool_output(message | {"content": content, "id": call_id})
    if len(outputs) == 1 and isinstance(output := outputs[0], ToolOutput):
        output.id, output.error = output.id or whole.id, output.error or whole.error
    return outputs or [whole]


def _parse_result_block(block: Any) -> list[Part] | None:
    """Return the results in `block`, or None if it may be a tool's own data."""
    if not isinstance(block, dict):
        return [block] if isinstance(block, ToolOutput | UnreadPart) else None
    try:
        parts = blocks.parse_known_block(block)
    except InputError:
        return None
    is_result = all(isinstance(part, ToolOutput | UnreadPart) for part in parts or ())
    return parts if is_result else None


def _parse_content(role: Role, content: Any) -> list[Item]:
    if not isinstance(content, str) or is_placeholder(content):
        return _build_items(role, _parse_parts(role, content))
    if (parts := registry.parse_text(role, content)) is not None:
        return _build_items(role, parts)
    # Most messages are plain text, and request logs repeat each one many times.
    return [Message(role, blocks.replace_data_urls(content))] if content.strip() else []


def _parse_parts(role: SourceRole, content: Any) -> Iterator[Part]:
    for block in as_list(content):
        if isinstance(block, dict):
            parts = blocks.parse_block(block)
            if block is content and len(parts) == 2 and isinstance(parts[1], UnreadPart):
                parts = [as_text(block)]  # an object that is the whole content is structured output
        else:
            is_parsed = isinstance(block, ToolOutput | Item)
            parts = [block if is_parsed else as_text(block)]
        for part in parts:
            if is_placeholder(part):
                yield NOT_CAPTURED
            elif isinstance(part, str) and (found := registry.parse_text(role, part)) is not None:
                yield from found
            else:
                yield part


def _build_items(role: Role, parts: Iterable[Part]) -> list[Item]:
    """Return the items of one message, with adjacent texts joined.

    Text precedes any call that has no result yet, whatever order a library listed them in, since it
    was written without that result.
    """
    items: list[Item] = []
    pending: list[Item] = []
    unread: list[Item] = []
    texts: dict[int, list[str]] = {}  # of each message, by its index in `items`
    for part in parts:
        if isinstance(part, ToolOutput | ToolResult):
            results = [part] if isinstance(part, ToolResult) else blocks.build_result(part)
            items += [*pending, *results]
            pending = []
        elif isinstance(part, ToolRequest):
            pending.append(part)
        elif isinstance(part, UnreadPart):
            unread.append(part)
        elif isinstance(part, Message):
            items.append(part)
        elif part.strip():
            if len(items) - 1 not in texts:
                items.append(Message(role, ""))
            texts.setdefault(len(items) - 1, []).append(blocks.replace_data_urls(part))
    for index, fragments in texts.items():
        items[index] = Message(role, "\n".join(fragments))
    return items + pending + unread
