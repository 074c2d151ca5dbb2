"""No call is lost or invented where the records of a conversation disagree or are unusual."""

import json

import pytest

from evaluation.episode import INFRASTRUCTURE_ERROR
from tests.evaluation.readers.span_builders import (
    CANCELLED,
    DONE,
    REQUEST,
    build_span,
    call_message,
    chat_span,
    result_message,
    tool_span,
)

USER = {"role": "user", "content": "Cancel it."}
CALL = {"name": "cancel", "arguments": {"room": 4}}
DEFINITION = {"type": "function", "function": {"name": "cancel", "parameters": {"type": "object"}}}


def list_calls(episode):
    return [(call.tool, call.arguments, call.result) for _, call in episode.agent_calls()]


def test_a_call_that_only_the_next_request_has_is_kept(load_episodes):
    calls = [call_message("refund", "c2"), call_message()]
    history = [REQUEST, *calls, result_message("paid", "c2"), result_message()]
    [episode] = load_episodes(chat_span([REQUEST], call_message()), chat_span(history, DONE))
    assert list_calls(episode) == [CANCELLED, ("refund", {"room": 4}, "paid")]
    assert episode.incomplete == []


def test_a_tool_span_with_another_id_and_other_arguments_is_another_call(load_episodes):
    reply = {"role": "assistant", "tool_calls": [CALL | {"id": "c1", "arguments": {"room": "4"}}]}
    first, second = chat_span([REQUEST], reply), tool_span()
    second["attributes"] |= {
        "gen_ai.tool.call.id": "c2",
        "gen_ai.tool.call.arguments": '{"room": "5"}',
    }
    [episode] = load_episodes(first, second)
    assert list_calls(episode) == [("cancel", {"room": "4"}, None), ("cancel", {"room": "5"}, "ok")]


def test_a_retried_call_keeps_the_error_of_its_first_attempt(load_episodes):
    [episode] = load_episodes(
        chat_span([REQUEST], call_message()),
        tool_span(None, status={"code": 2, "message": "locked"}),
        tool_span(),
        chat_span([REQUEST, call_message(), result_message()], DONE),
    )
    results = [(call.result, call.error) for _, call in episode.agent_calls()]
    assert results == [("locked", True), ("ok", False)]


@pytest.mark.parametrize(
    ("result", "expected"), [(None, ("KeyError: room", True)), ("ok", ("ok", False))]
)
def test_an_exception_event_fails_a_tool_span_that_has_no_result(load_episodes, result, expected):
    details = {"exception.type": "KeyError", "exception.message": "room"}
    events = [{"name": "exception", "attributes": details}]
    [episode] = load_episodes(tool_span(result, events=events))
    assert [(call.result, call.error) for call in episode.steps] == [expected]


@pytest.mark.parametrize(
    "fields",
    [
        {"content": "", "functionCall": CALL},
        {"content": [], "parts": [{"functionCall": CALL}]},
        {"content": {"format": 2, "parts": [{"type": "tool_call", **CALL}]}},
        {"content": '<tool_call><function=cancel>{"room": 4}</function></tool_call>'},
        {
            "content": '<think>Or <tool_call>{"name": "refund"}</tool_call>?</think>'
            f"<tool_call>{json.dumps(CALL)}</tool_call>"
        },
    ],
)
def test_a_call_is_found_in_each_spelling(load_episodes, fields):
    [episode] = load_episodes({"messages": [USER, {"role": "assistant"} | fields]})
    assert list_calls(episode) == [("cancel", {"room": 4}, None)]


@pytest.mark.parametrize(
    "body", [json.dumps([DEFINITION]), repr([DEFINITION]), f"{json.dumps(DEFINITION)}\n" * 2]
)
def test_tools_are_read_from_a_hermes_prompt(load_episodes, body):
    prompt = f"The functions are in <tools></tools> tags:\n<tools>\n{body}\n</tools>"
    messages = [{"role": "system", "content": prompt}, USER]
    for record in ({"messages": messages}, chat_span(messages, DONE)):
        [episode] = load_episodes(record)
        assert [(tool.name, tool.input_schema) for tool in episode.tools] == [
            ("cancel", {"type": "object"})
        ]


def test_an_adk_session_that_ends_in_a_model_error_is_an_infrastructure_error(load_episodes):
    events = [
        {"author": "user", "invocationId": "i", "content": {"parts": [{"text": "Hi"}]}},
        {"author": "desk", "invocationId": "i", "errorCode": "RESOURCE_EXHAUSTED"},
    ]
    [episode] = load_episodes({"events": events})
    assert episode.termination == INFRASTRUCTURE_ERROR


def test_episodes_that_repeat_a_message_share_no_step(load_episodes):
    first, second = load_episodes({"messages": [USER]}, {"messages": [USER]})
    first.steps[0].text = "Changed."
    assert second.steps[0].text == "Cancel it."


def build_reply_span(reply):
    attributes = {"span_kind": "LLM", "input.value": "Cancel it.", "output.value": reply}
    return build_span(attributes)


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps({"type": "function", "function": CALL}),
        json.dumps({"type": "tool_use", **CALL}),
        json.dumps({"function_call": CALL}),
        repr({"content": None, "role": "assistant", "tool_calls": [CALL]}),
    ],
)
def test_a_reply_may_be_a_bare_call_or_a_python_repr(load_episodes, reply):
    [episode] = load_episodes(build_reply_span(reply))
    assert (list_calls(episode), episode.incomplete) == ([("cancel", {"room": 4}, None)], [])


@pytest.mark.parametrize(
    ("reply", "is_incomplete"),
    [
        ('{"id": "chatcmpl-1", "choices": [{"mess', True),
        ("Message(content=None, tool_calls=[ToolCall(id='c1')])", True),
        ("redacted-by-litellm", True),
        ("Message(content='Done.', tool_calls=[])", False),
        ('{"type": "answer", "total": 3}', False),
        ('[1] The field "role": it is optional.', False),
    ],
)
def test_a_reply_that_may_hide_a_call_is_incomplete(load_episodes, reply, is_incomplete):
    [episode] = load_episodes(build_reply_span(reply))
    assert bool(episode.incomplete) is is_incomplete


@pytest.mark.parametrize(
    ("names", "expected"),
    [(["look", "cancel"], ["cancel", "look"]), (["look", "refund"], [None, "look"])],
)
def test_results_without_ids_are_matched_by_their_tool(load_episodes, names, expected):
    calls = [{"functionCall": {"name": name}} for name in ("cancel", "look")]
    results = [{"functionResponse": {"name": n, "response": {"result": n}}} for n in names]
    contents = [{"role": "model", "parts": calls}, {"role": "user", "parts": results}]
    [episode] = load_episodes({"contents": contents})
    assert [result for _, _, result in list_calls(episode)] == expected
