import json

import pytest

from evaluation.errors import InputError
from evaluation.readers.dialects.calls import NOT_CAPTURED
from evaluation.readers.dialects.messages import parse_messages
from tests.evaluation.readers.dialects.parsing import (
    CHAT_CALL,
    UNANSWERED,
    outline_messages,
    outline_reply,
    outline_span,
    parse_span,
)

USER = {"role": "user", "content": "Cancel it."}
CHAT_SPAN = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps([USER])}
NO_CALLS = "unread: A reply's finish reason is tool calls, but it has none."
UNCAPTURED = f"unread: {NOT_CAPTURED.text}"


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (
            {"role": "assistant", "content": [{"type": "profile_update", "name": "cancel"}]},
            "A message has a part of unknown type `profile_update`.",
        ),
        (
            {"role": "assistant", "content": [{"toolAction": {"name": "cancel"}}]},
            "A message has a part of unknown type `toolAction`.",
        ),
        ({"role": "critic", "content": "No."}, "A message has an unknown role `critic`."),
        ({"role": "guest@example.com", "content": "No."}, "A message has an unknown role."),
        ({"type": "action", "name": "cancel"}, "A message has an unknown type `action`."),
        ({"content": "Hi"}, "A message is damaged. Missing required field `role`."),
        (None, "A message is damaged. Expected an object."),
        (
            {"role": "assistant", "tool_calls": [{"id": "c1"}]},
            "A message is damaged. A tool call has no name.",
        ),
        ({"role": "user"}, NOT_CAPTURED.text),
        ({"role": "user", "parts": [{"type": "text"}]}, NOT_CAPTURED.text),
        ({"role": "assistant", "content": "__REDACTED__"}, NOT_CAPTURED.text),
    ],
)
def test_unread_message_is_reported_and_the_others_are_kept(message, reason):
    outline = outline_messages(message, USER)
    assert outline[-2:] == ["user: Cancel it.", f"unread: {reason}"]


def test_damaged_message_can_be_rejected_with_its_number():
    with pytest.raises(InputError, match="Message 2: Missing required field `role`"):
        parse_messages([USER, {"content": "Hi"}], reject_damaged=True)


@pytest.mark.parametrize(
    "result",
    [{"content": "[REDACTED]"}, {"parts": [{"type": "tool_call_response", "id": "c1"}]}],
)
def test_uncaptured_result_leaves_the_call_unanswered(result):
    call = {"role": "assistant", "tool_calls": [CHAT_CALL]}
    assert outline_messages(call, {"role": "tool", **result}) == [UNANSWERED, UNCAPTURED]


@pytest.mark.parametrize(
    "reply",
    [
        {"choices": [{"finish_reason": "tool_calls", "message": {"role": "assistant"}}]},
        {"role": "assistant", "content": [], "stop_reason": "tool_use"},
        {"output": {"message": {"role": "assistant", "content": []}}, "stopReason": "tool_use"},
        [{"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}],
    ],
)
def test_finish_reason_of_tool_calls_needs_a_call(reply):
    assert outline_reply(reply) == [NO_CALLS]


def test_finish_reason_of_a_span_needs_a_call():
    attributes = CHAT_SPAN | {"gen_ai.response.finish_reasons": ["tool_calls"]}
    assert outline_span(attributes) == ["user: Cancel it.", NO_CALLS]
    reply = json.dumps([{"role": "assistant", "tool_calls": [CHAT_CALL]}])
    assert outline_span(attributes | {"gen_ai.output.messages": reply})[1:] == [UNANSWERED]


def test_attribute_truncated_by_a_length_limit_is_reported():
    attributes = CHAT_SPAN | {"gen_ai.output.messages": '[{"role": "assistant", "parts": [{"ty'}
    assert outline_span(attributes)[1:] == [
        "unread: The JSON of a model's input or output is truncated or invalid."
    ]


def test_span_with_only_placeholders_is_empty():
    events = [(name, {"content": "<elided>"}) for name in ("gen_ai.user.message", "gen_ai.choice")]
    assert outline_span({"gen_ai.operation.name": "chat"}, events) == []


@pytest.mark.parametrize(
    ("part", "text"),
    [
        ({"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}, "[image]"),
        ({"type": "blob", "modality": "audio", "content": "AAAA"}, "[audio]"),
        ({"type": "file", "mediaType": "application/pdf"}, "[file]"),
        ({"inlineData": {"mimeType": "image/png", "data": "AAAA"}}, "[image]"),
        ({"document": {"source": {"bytes": "AAAA"}}}, "[document]"),
        ({"type": "transcription", "content": "Yes."}, "Yes."),
        ({"type": "refusal", "refusal": "No."}, "No."),
    ],
)
def test_known_part_is_not_reported(part, text):
    assert outline_messages({"role": "user", "content": [part]}) == [f"user: {text}"]


@pytest.mark.parametrize("data", [{"type": "refund"}, {"role": "admin"}])
def test_structured_output_is_text(data):
    expected = [f"agent: {json.dumps(data, separators=(',', ':'))}"]
    assert (
        outline_reply(data) == outline_messages({"role": "assistant", "content": data}) == expected
    )


def test_double_encoded_attributes_are_decoded():
    attributes = {name: json.dumps(value) for name, value in CHAT_SPAN.items()}
    assert outline_span(attributes) == ["user: Cancel it."]


def test_genai_span_names_the_previous_response():
    ids = {"gen_ai.response.id": "r2", "gen_ai.request.previous_response.id": "r1"}
    span = parse_span(CHAT_SPAN | ids)
    assert (span.reply_id, span.previous_reply_id) == ("r2", "r1")
