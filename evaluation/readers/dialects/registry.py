"""The list of dialects, and their fields merged for the parsers."""

from collections.abc import Callable, Iterable
from typing import Any, get_args

from evaluation.readers.dialects.base import Dialect, SpanField
from evaluation.readers.dialects.producers import (
    agent_framework,
    anthropic,
    any_agent,
    bedrock,
    gemini,
    gemini_interactions,
    genai,
    google_adk,
    hermes,
    koog,
    langchain,
    mcp,
    openai_agents,
    openai_chat,
    openai_responses,
    openinference,
    pydantic_ai,
    sharegpt,
    strands,
    tracing_sdks,
    vercel,
)

# The first match wins, so the dialects with the most generic spellings come last.
DIALECTS: tuple[Dialect, ...] = (
    langchain.DIALECT,
    pydantic_ai.DIALECT,
    openai_agents.DIALECT,
    google_adk.DIALECT,
    openinference.DIALECT,
    genai.DIALECT,
    vercel.DIALECT,
    agent_framework.DIALECT,
    any_agent.DIALECT,
    koog.DIALECT,
    strands.DIALECT,
    bedrock.DIALECT,
    gemini.DIALECT,
    gemini_interactions.DIALECT,
    sharegpt.DIALECT,
    hermes.DIALECT,
    mcp.DIALECT,
    anthropic.DIALECT,
    openai_chat.DIALECT,
    openai_responses.DIALECT,
    tracing_sdks.DIALECT,
)


def _chain[**P, R](functions: Iterable[Callable[P, R | None] | None]) -> Callable[P, R | None]:
    """Return a function that returns the first result of `functions` that is not None."""
    defined = tuple(filter(None, functions))

    def call_first(*args: P.args, **kwargs: P.kwargs) -> R | None:
        for function in defined:
            if (result := function(*args, **kwargs)) is not None:
                return result
        return None

    return call_first


convert_request = _chain(dialect.convert_request for dialect in DIALECTS)
convert_reply = _chain(dialect.convert_reply for dialect in DIALECTS)
join_stream = _chain(dialect.join_stream for dialect in DIALECTS)
convert_tool = _chain(dialect.convert_tool for dialect in DIALECTS)
find_prompt_tools = _chain(dialect.find_prompt_tools for dialect in DIALECTS)
convert_message = _chain(dialect.convert_message for dialect in DIALECTS)
parse_part = _chain(dialect.parse_part for dialect in DIALECTS)
parse_text = _chain(dialect.parse_text for dialect in DIALECTS)
unwrap_result = _chain(dialect.unwrap_result for dialect in DIALECTS)
unwrap_arguments = _chain(dialect.unwrap_arguments for dialect in DIALECTS)

ROLES = {name: role for dialect in DIALECTS for name, role in dialect.roles.items()}
HIDDEN_TYPES = frozenset(name for dialect in DIALECTS for name in dialect.hidden_types)
SPAN_KINDS = {name: kind for dialect in DIALECTS for name, kind in dialect.span_kinds.items()}
ATTRIBUTES: dict[SpanField, list[str]] = {
    field: [*dialect.attributes.get(field, ()) for dialect in DIALECTS]
    for field in get_args(SpanField)
}
MARKER_PREFIXES = tuple(prefix for dialect in DIALECTS for prefix in dialect.marker_prefixes)
_HANDOFF_PREFIXES = tuple(prefix for dialect in DIALECTS for prefix in dialect.handoff_prefixes)


def convert_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return `attributes` with the replacements of every dialect."""
    for dialect in DIALECTS:
        if dialect.convert_attributes and (changes := dialect.convert_attributes(attributes)):
            attributes = attributes | changes
    return attributes


def is_interrupt(error: str) -> bool:
    """Return whether a tool span's `error` only pauses the call."""
    return any(dialect.is_interrupt and dialect.is_interrupt(error) for dialect in DIALECTS)


def ends_in_failure(body: dict[str, Any]) -> bool:
    """Return whether the conversation in `body` ends in a failed model call."""
    return any(dialect.ends_in_failure and dialect.ends_in_failure(body) for dialect in DIALECTS)


def is_handoff_tool(name: str) -> bool:
    """Return whether a call to the tool `name` passes the conversation to another agent."""
    return name.startswith(_HANDOFF_PREFIXES)
