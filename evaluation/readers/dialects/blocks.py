"""Parses the content blocks of a message, and formats tool results as text."""

import re
from typing import Any

from evaluation.readers.dialects import registry
from evaluation.readers.dialects.base import Json, Part, ToolOutput
from evaluation.readers.dialects.calls import (
    NOT_CAPTURED,
    get_type,
    is_placeholder,
    parse_tool_output,
)
from evaluation.readers.items import Item, ToolResult, UnreadPart
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import as_text, get_first_non_null

_TEXT_FIELDS = ("text", "content", "value", "refusal", "json")
_TEXT_BLOCK_FIELDS = {"type", "text", "annotations", "meta", "_meta", "cache_control"}
_MEDIA_FIELDS = ("source", "data", "image", "image_url", "file_data", "url")
_MEDIA = re.compile("(?<![a-z])(?:image|audio|video|document|file)")
_ACTION = re.compile("call|tool|action|change|edit|write|delete|patch")  # as in `file_change`
_DATA_URL = re.compile(r"data:(\w+)/[\w.+-]+;base64,[A-Za-z0-9+/=]{100,}")
_IDENTIFIER = re.compile(r"[\w.:-]{1,40}", re.ASCII)
_MAX_ENVELOPE_DEPTH = 6


def parse_known_block(block: Json) -> list[Part] | None:
    """Return the parts in `block`, or None if no dialect defines it."""
    return [] if get_type(block) in registry.HIDDEN_TYPES else registry.parse_part(block)


def parse_block(block: Json) -> list[Part]:
    """Return the parts in `block`. An unknown block gives a placeholder and an UnreadPart."""
    kind = get_type(block)
    if kind == "text" and isinstance(text := block.get("text", block.get("content")), str):
        return [text]
    if (parts := parse_known_block(block)) is not None:
        return parts
    if (text := _extract_text(block)) is not None:
        return [text]
    if _is_text_type(kind):
        return [NOT_CAPTURED]
    if not any(block.values()):
        return []
    reason = f"A message has a part of unknown type{quote_name(kind or next(iter(block)))}."
    return [f"[{kind[:40]}]" if kind else as_text(block), UnreadPart(reason)]


def quote_name(name: str) -> str:
    """Return `name` quoted for a reason, after a space, or "" if it may be conversation content."""
    return f" `{name}`" if _IDENTIFIER.fullmatch(name) else ""


def _extract_text(block: Json) -> str | None:
    """Return the text of a text block, the placeholder of a media block, or None."""
    kind = get_type(block)
    is_text = kind in ("", "refusal") or _is_text_type(kind)
    if is_text and (text := get_first_non_null(block, *_TEXT_FIELDS)) is not None:
        return as_text(text)
    names = kind or [name for name, value in block.items() if value]
    media = _MEDIA.search(f"{names} {block.get('modality')} {block.get('mime_type')}")
    return f"[{media[0]}]" if media and not _ACTION.search(kind) else None


def _is_text_type(kind: str) -> bool:
    return kind.endswith("text") and not kind.endswith("context")


def build_result(output: ToolOutput) -> list[Item]:
    """Return the result in `output`, without its envelopes. A pending call has none."""
    output = unwrap_output(output)
    if output.is_pending:
        return []
    if is_placeholder(output.value) and not output.error:
        return [NOT_CAPTURED]
    return [_convert_output(output)]


def parse_tool_result(fields: Json) -> ToolResult:
    return _convert_output(unwrap_output(parse_tool_output(fields)))


def format_result(content: Any) -> str:
    """Return `content` as text: the text of blocks, or JSON for data, which rules can parse."""
    return _convert_output(unwrap_output(ToolOutput(content))).text


def _convert_output(output: ToolOutput) -> ToolResult:
    text = replace_data_urls(as_text(output.value))
    return ToolResult(output.id, text, output.error, output.tool)


def unwrap_output(output: ToolOutput) -> ToolOutput:
    """Return `output` without the envelopes around its value, keeping their flags."""
    for _ in range(_MAX_ENVELOPE_DEPTH):
        if output.is_pending or (inner := _unwrap_value(output.value)) is None:
            break
        output = ToolOutput(
            inner.value,
            output.id or inner.id,
            output.error or inner.error,
            output.tool or inner.tool,
            inner.is_pending,
        )
    return output


def _unwrap_value(recorded: Any) -> ToolOutput | None:
    value = decode_embedded(recorded)
    if not value or not isinstance(value, dict | list):
        return None
    if inner := registry.unwrap_result(value):
        return inner
    blocks = value if isinstance(value, list) else [value]
    # An object or JSON text is more likely the tool's own data, so only an exact match counts.
    is_block = is_result_block if blocks is recorded else _is_exact_text_block
    if all(map(is_block, blocks)):
        return ToolOutput("\n".join(_extract_text(block) or "" for block in blocks))
    return None


def is_result_block(block: Any) -> bool:
    """Return whether `block` is a text or media block, as opposed to a tool's data."""
    if not isinstance(block, dict):
        return False
    kind = get_type(block)
    if _is_text_type(kind):
        return isinstance(get_first_non_null(block, *_TEXT_FIELDS), str)
    if len(block) == 1:  # Bedrock's blocks have no type
        [(name, value)] = block.items()
        is_media = _MEDIA.fullmatch(name) and isinstance(value, dict) and "source" in value
        return name in ("text", "json") or bool(is_media)
    return any(name in block for name in _MEDIA_FIELDS) and bool(_MEDIA.search(kind))


def _is_exact_text_block(block: Any) -> bool:
    return (
        isinstance(block, dict)
        and block.get("type") in ("text", "input_text")
        and isinstance(block.get("text"), str)
        and block.keys() <= _TEXT_BLOCK_FIELDS
    )


def replace_data_urls(text: str) -> str:
    return _DATA_URL.sub(r"[\1]", text) if ";base64," in text else text
