"""Calls the dialect parsers and reduces their output to comparable values."""

import json

from evaluation.episode import Call
from evaluation.readers.dialects.otel_attributes import populate_span
from evaluation.readers.dialects.payloads import parse_reply_items, parse_request_items
from evaluation.readers.items import ItemJoiner, split_unread
from evaluation.readers.spans import Span

ARGUMENTS = {"room": 4}
ENCODED_ARGUMENTS = json.dumps(ARGUMENTS)
CHAT_CALL = {
    "id": "c1",
    "type": "function",
    "function": {"name": "cancel", "arguments": ENCODED_ARGUMENTS},
}
SUCCEEDED = ("cancel", ARGUMENTS, "ok", False)
FAILED = ("cancel", ARGUMENTS, "locked", True)
UNANSWERED = ("cancel", ARGUMENTS, None, False)


def outline_items(items):
    """Return the steps of `items`, followed by the reasons for what was not read."""
    reasons, items = split_unread(items)
    joiner = ItemJoiner()
    for item in items:
        joiner.add_item(item)
    steps = [
        (step.tool, step.arguments, step.result, step.error)
        if isinstance(step, Call)
        else f"{step.role}: {step.text}"
        for step in joiner.steps
    ]
    return steps + [f"unread: {reason}" for reason in reasons]


def outline_request(body):
    return outline_items(parse_request_items(body))


def outline_messages(*messages):
    return outline_request({"messages": list(messages)})


def outline_reply(body):
    return outline_items(parse_reply_items(body))


def outline_result(content):
    """Return the call that a tool message with `content` answers."""
    [call] = outline_messages(
        {"role": "assistant", "tool_calls": [CHAT_CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": content},
    )
    return call


def parse_span(attributes, events=(), error=None):
    span = Span(id="s", trace_id="t", parent_id=None, start=1, end=2)
    populate_span(span, "span", attributes, list(events), error)
    return span


def outline_span(attributes, events=(), error=None):
    span = parse_span(attributes, events, error)
    return outline_items(span.inputs + span.outputs)
