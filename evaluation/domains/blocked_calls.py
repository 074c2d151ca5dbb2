"""Recognise a call that a live gate blocked, from the gate's message in its result."""

import re
from collections.abc import Iterator
from typing import Any

from evaluation.domains.result_parsing import parse_result
from evaluation.episode import BLOCKED_PREFIX, Call

END_MESSAGE = (
    "I'm sorry, but I can't complete this here, and that last change was not made."
    " Please contact our staff, who can take it further."
)
_BLOCK_MARKER = BLOCKED_PREFIX.removeprefix("Error: ")
_END_MARKER = END_MESSAGE.partition("here, ")[2]  # has no quote, which a repr would escape
# The fields under which frameworks put a tool's text. A record may quote the message in others.
_WRAPPER_KEYS = ("error", "content", "text", "message", "result", "output", "response", "value")
_WRAPPER_PREFIX = re.compile(r"\W*(?:$|an error|tool\b|[\w.]*(?:error|exception))", re.IGNORECASE)
_WRAPPER_SUFFIX = re.compile(r"\n ?(?:Please fix (?:your|the)|Fix the errors).*", re.DOTALL)


def is_blocked_call(step: object) -> bool:
    return isinstance(step, Call) and get_block_reason(step) is not None


def get_block_reason(call: Call) -> str | None:
    """Return the gate's reason for blocking `call`, or None if no gate blocked it."""
    result = call.result or ""
    marker = _BLOCK_MARKER if _BLOCK_MARKER in result else _END_MARKER
    if marker not in result:
        return None
    if marker in str(call.arguments) and not result.startswith(BLOCKED_PREFIX):
        return None  # the tool echoed an argument
    for text in [*_iterate_wrapped_texts(parse_result(result))] or [result] * call.error:
        prefix, found, reason = text.partition(marker)
        if found and (call.error or _WRAPPER_PREFIX.match(prefix) or text == END_MESSAGE):
            if marker is _END_MARKER:
                return "The gate ended the conversation."
            return _WRAPPER_SUFFIX.sub("", reason).strip()
    return None


def _iterate_wrapped_texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [value.get(key) for key in _WRAPPER_KEYS]
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _iterate_wrapped_texts(item)
