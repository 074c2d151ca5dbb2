"""The dialects of LangChain, pydantic-ai and the OpenAI Agents SDK, beyond tests/sdks/."""

import json

import pytest

from evaluation.episode import Call
from tests.evaluation.readers.span_builders import (
    CANCELLED,
    DONE,
    REQUEST,
    SECOND_TRACE,
    build_span,
    call_message,
    chat_span,
    result_message,
    tool_span,
)

ROOM = {"room": 4}
HUMAN = {"type": "human", "content": "Cancel it."}
AI_CALL = {
    "type": "ai",
    "content": "",
    "tool_calls": [{"id": "c1", "name": "cancel", "args": ROOM}],
}
TOOL_MESSAGE = {"type": "tool", "content": "ok", "tool_call_id": "c1", "additional_kwargs": {}}
PYDANTIC_CALL = {
    "part_kind": "tool-call",
    "tool_name": "cancel",
    "tool_call_id": "c1",
    "args": ROOM,
}


def build_error_status(message):
    return {"status": {"code": 2, "message": message}}


def build_pydantic_history(*result_parts):
    prompt = {"part_kind": "user-prompt", "content": "Cancel it."}
    return [
        {
            "kind": "request",
            "parts": [{"part_kind": "system-prompt", "content": "Be brief."}, prompt],
        },
        {"kind": "response", "parts": [{"part_kind": "thinking", "content": "Hm."}, PYDANTIC_CALL]},
        {"kind": "request", "parts": list(result_parts)},
    ]


@pytest.mark.parametrize(
    "error",
    [
        "GraphInterrupt((Interrupt(value='Sure?'),))Traceback (most recent call last):",
        "(Interrupt(value='Sure?', id='1'),)",
        '[{"value": "Sure?"}]\n\nGraphInterrupt: [{"value": "Sure?"}]\n    at interrupt',
        "ApprovalRequired: ",
    ],
)
def test_interrupted_call_is_unanswered_until_it_is_resumed(load_episodes, error):
    session = {"gen_ai.conversation.id": "session"}
    spans = [chat_span([REQUEST], call_message()), tool_span(None, **build_error_status(error))]
    resumed = tool_span(trace=SECOND_TRACE)
    resumed["attributes"] |= session

    for records, expected_result in ((spans, None), ([*spans, resumed], "ok")):
        [episode] = load_episodes(*records)
        assert [(c.result, c.error) for _, c in episode.agent_calls()] == [(expected_result, False)]


def test_error_that_mentions_an_interrupt_is_a_failure(load_episodes):
    status = build_error_status("ValueError('no GraphInterrupt is allowed here')")
    [episode] = load_episodes(tool_span(None, **status))
    assert episode.steps[0].error


@pytest.mark.parametrize(
    "wrap_message",
    [
        lambda message: {"type": "tool", "data": message},
        lambda message: {"type": "constructor", "id": ["ToolMessage"], "kwargs": message},
        lambda message: {"lc_serializable": True, "lc_kwargs": message},
        lambda message: {"goto": "next", "update": {"messages": [HUMAN, message]}},
    ],
)
def test_langchain_tool_span_gives_the_content_and_status(load_episodes, wrap_message):
    output = wrap_message(TOOL_MESSAGE | {"content": "Locked.", "status": "error"})
    [episode] = load_episodes(tool_span(json.dumps(output)))
    assert (episode.steps[0].result, episode.steps[0].error) == ("Locked.", True)


@pytest.mark.parametrize("field", ["values", "channel_values"])
def test_langgraph_thread_state_is_a_conversation(load_episodes, outline_steps, field):
    removal = {"type": "remove", "content": "", "additional_kwargs": {}}
    [episode] = load_episodes({field: {"messages": [HUMAN, removal, AI_CALL, TOOL_MESSAGE]}})
    assert outline_steps(episode) == ["user: Cancel it.", CANCELLED]


def test_langchain_standard_blocks(load_episodes, outline_steps):
    blocks = [
        {"type": "non_standard", "value": {"type": "redacted_thinking"}},
        {"type": "server_tool_call", "id": "s1", "name": "cancel", "args": ROOM},
        {"type": "server_tool_result", "id": "r", "tool_call_id": "s1", "output": "ok"},
    ]
    [episode] = load_episodes([HUMAN, {"type": "ai", "content": blocks, "additional_kwargs": {}}])
    assert (outline_steps(episode), episode.incomplete) == (["user: Cancel it.", CANCELLED], [])


def test_langchain_summary_is_not_the_users_message(load_episodes, outline_steps):
    summary = HUMAN | {"content": "Summary.", "additional_kwargs": {"lc_source": "summarization"}}
    [episode] = load_episodes([summary, AI_CALL, TOOL_MESSAGE])
    assert outline_steps(episode) == [CANCELLED]
    assert episode.incomplete == ["A summary replaced the earlier messages."]


def test_call_that_a_reviewer_answered_did_not_run(load_episodes):
    source = {"lc_source": "hitl_interrupt_decision", "lc_data": {"decision": "respond"}}
    [episode] = load_episodes([HUMAN, AI_CALL, TOOL_MESSAGE | {"additional_kwargs": source}])
    assert episode.steps[1].error


def test_call_that_a_reviewer_edited_is_incomplete(load_episodes):
    text = (
        "Note: a human reviewer replaced this tool call before it ran. Executed instead: cancel"
        ' with arguments {"room": 5}.\n\nTool response:\nok'
    )
    [episode] = load_episodes([HUMAN, AI_CALL, TOOL_MESSAGE | {"content": text}])
    assert episode.steps[1].result == "ok"
    assert '{"room": 5}' in episode.steps[2].text
    assert "replaced a tool call" in episode.incomplete[0]


@pytest.mark.parametrize(
    ("fields", "expected_result", "expected_error"),
    [
        ({"part_kind": "tool-return"}, "Text.", False),
        ({"part_kind": "tool-return", "outcome": "denied"}, "Text.", True),
        ({"part_kind": "tool-return", "outcome": "skipped"}, "Text.", True),
        ({"part_kind": "tool-return", "outcome": "interrupted"}, None, False),
        ({"part_kind": "retry-prompt"}, "Text.", True),
    ],
)
def test_pydantic_result_outcomes(load_episodes, fields, expected_result, expected_error):
    part = {"tool_name": "cancel", "tool_call_id": "c1", "content": "Text."} | fields
    [episode] = load_episodes(build_pydantic_history(part))
    assert episode.steps[1:] == [Call("cancel", ROOM, expected_result, expected_error)]
    assert (episode.policy, episode.incomplete) == ("Be brief.", [])


def test_pydantic_feedback_media_and_unknown_parts(load_episodes, outline_steps):
    media = [{"kind": "cache-point"}, {"kind": "binary", "media_type": "image/png", "data": "AA"}]
    [episode] = load_episodes(
        build_pydantic_history(
            {"part_kind": "retry-prompt", "tool_name": None, "content": "Answer in JSON."},
            {"part_kind": "user-prompt", "content": ["See:", *media]},
            {"part_kind": "hologram"},
        )
    )
    assert outline_steps(episode)[2:] == [
        "system: Answer in JSON.",
        "user: See:\n[image]\n[hologram]",
    ]
    assert episode.incomplete == ["A message has a part of unknown type `hologram`."]


def test_pydantic_deferred_tool_span_is_unanswered(load_episodes):
    span = tool_span(None, **build_error_status(""))
    span["attributes"]["pydantic_ai.tool.deferral.name"] = "CallDeferred"
    [episode] = load_episodes(span)
    assert (episode.steps[0].result, episode.steps[0].error) == (None, False)


def test_pydantic_denial_with_its_own_message_is_a_failure(load_episodes):
    decision = {"gen_ai.tool.call.id": "c1", "pydantic_ai.approval.approved": False}
    events = [{"name": "pydantic_ai.approval.decision", "attributes": decision}]
    [episode] = load_episodes(
        build_span({"gen_ai.operation.name": "invoke_agent"}, events=events),
        chat_span([REQUEST, call_message(), result_message("Ask a manager.")], DONE),
    )
    assert episode.steps[1].error


def test_pydantic_events_attribute(load_episodes, outline_steps):
    call = {"id": "c1", "type": "function", "function": {"name": "cancel", "arguments": ROOM}}
    events = [
        {"event.name": "gen_ai.user.message", "role": "user", "content": "Cancel it."},
        {"event.name": "gen_ai.assistant.message", "role": "assistant", "tool_calls": [call]},
        {"event.name": "gen_ai.tool.message", "role": "tool", "id": "c1", "content": "ok"},
        {"event.name": "gen_ai.choice", "message": {"role": "assistant", "content": "Done."}},
    ]
    attributes = {"gen_ai.operation.name": "chat", "events": json.dumps(events)}
    [episode] = load_episodes(build_span(attributes))
    assert outline_steps(episode) == ["user: Cancel it.", CANCELLED, "agent: Done."]


def test_agents_sdk_nested_history_is_read_as_its_items(load_episodes, outline_steps):
    call = {"type": "function_call", "call_id": "c1", "name": "cancel", "arguments": ROOM}
    summary = (
        "For context, here is the conversation so far:\n<CONVERSATION HISTORY>\n"
        f"1. user: Cancel it.\n2. {json.dumps(call)}\n"
        '3. function_call_output: {"call_id": "c1", "output": "ok"}\n</CONVERSATION HISTORY>'
    )
    for content in (summary, [{"type": "output_text", "text": summary}]):
        [episode] = load_episodes([{"role": "assistant", "content": content}, call])
        assert (outline_steps(episode), episode.incomplete) == (["user: Cancel it.", CANCELLED], [])


def test_agents_sdk_javascript_results_are_matched_by_call_id(load_episodes, outline_steps):
    call = {"type": "function_call", "id": "item", "name": "cancel", "arguments": "{}"}
    result = {"type": "function_call_result", "name": "cancel", "status": "completed"}
    [episode] = load_episodes(
        [
            call | {"callId": "c1"},
            call | {"callId": "c2"},
            result | {"callId": "c2", "output": {"type": "text", "text": "ok"}},
            result | {"callId": "c1", "status": "incomplete", "output": "aborted"},
        ]
    )
    assert outline_steps(episode) == [("cancel", {}, None), ("cancel", {}, "ok")]
