"""The dialect interface: how one SDK or convention spells a conversation.

A dialect converts its own spellings to a common form, and returns None for any other value. The
parsers in this package try every dialect, since any SDK's payload can arrive in any container.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import Struct

from evaluation.readers.items import Item

Json = dict[str, Any]
SourceRole = Literal["agent", "user", "system", "tool"]
SpanKind = Literal["model", "tool", "agent", "other"]
SpanField = Literal[
    "kind",
    "session",
    "model",
    "input",  # a request body, or the arguments of a tool
    "output",  # a reply body, or the result of a tool
    "system_prompt",
    "input_messages",
    "output_messages",
    "finish_reason",
    "reply_id",
    "previous_reply_id",
    "tool_definitions",
    "tool_name",
    "call_id",
    "arguments",
    "result",
    "tool_status",
]


class ToolOutput(Struct):
    """A tool's result as recorded: `value` is any JSON value, and may still be in an envelope."""

    value: Any
    id: str | None = None
    error: bool = False  # the call failed or was denied
    tool: str | None = None
    is_pending: bool = False  # the call is running or awaits approval, so it has no result yet


# A string is text in the role of its message.
Part = str | ToolOutput | Item


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """One producer's spellings. A function raises InputError for a damaged value of its own.

    Attributes:
        name: The format name of a request log that `matches_request` accepts.
        matches_request: Returns whether a request body is in this dialect.
        content_fields: The further fields of such a body that hold the conversation.
        convert_request: Returns a request body as `{"system", "messages", "tools"}`.
        convert_reply: Returns the message, messages or parts inside a reply body.
        join_stream: Returns the reply that a list of stream events adds up to.
        convert_tool: Returns a tool definition as `{"name", "description", "parameters"}`, or a
            list of definitions.
        find_prompt_tools: Returns the tool definitions that are written in a system prompt.
        ends_in_failure: Returns whether the conversation in a body ends in a failed model call.
        roles: Role names, in lower case.
        convert_message: Returns a message as messages of the form `{"role", "content",
            "tool_calls", "tool_call_id"}`. `content` is text, or a list of parts, parsed or not.
        hidden_types: The `type` of each part or message that has no conversation content.
        parse_part: Parses one part of a message's content, or an item that has no role.
        parse_text: Parses calls or results that are written in a message's text.
        unwrap_result: Removes one envelope from a tool's result, given as a dict or list.
        unwrap_arguments: Returns the arguments inside a tool span's input.
        is_interrupt: Returns whether a tool span's error only pauses the call.
        handoff_prefixes: Name prefixes of the tools that pass the conversation to another agent.
        marker_prefixes: Name prefixes of the tool spans that only mark an event, and run no tool.
        attributes: For each field of a span, the attributes that hold it.
        span_kinds: The values of the `kind` attributes, in lower case.
        convert_attributes: Returns the attributes to replace, where a name alone is not enough.
    """

    name: str
    matches_request: Callable[[Json], bool] | None = None
    content_fields: tuple[str, ...] = ()
    convert_request: Callable[[Json], Json | None] | None = None
    convert_reply: Callable[[Json], Any] | None = None
    join_stream: Callable[[list[Json]], Json | None] | None = None
    convert_tool: Callable[[Json], Json | list[Any] | None] | None = None
    find_prompt_tools: Callable[[str], list[Any] | None] | None = None
    ends_in_failure: Callable[[Json], bool] | None = None
    roles: Mapping[str, SourceRole] = field(default_factory=dict)
    convert_message: Callable[[Json], list[Json] | None] | None = None
    hidden_types: tuple[str, ...] = ()
    parse_part: Callable[[Json], list[Part] | None] | None = None
    parse_text: Callable[[SourceRole, str], list[Part] | None] | None = None
    unwrap_result: Callable[[Any], ToolOutput | None] | None = None
    unwrap_arguments: Callable[[Any], Any] | None = None
    is_interrupt: Callable[[str], bool] | None = None
    handoff_prefixes: tuple[str, ...] = ()
    marker_prefixes: tuple[str, ...] = ()
    attributes: Mapping[SpanField, tuple[str, ...]] = field(default_factory=dict)
    span_kinds: Mapping[str, SpanKind] = field(default_factory=dict)
    convert_attributes: Callable[[Json], Json | None] | None = None
