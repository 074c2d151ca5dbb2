"""What a container or the assembly could not read, and a source's own failures."""

import pytest

from evaluation.episode import INFRASTRUCTURE_ERROR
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

FAILED = {"status": {"code": 2, "message": "overloaded"}}
USER = {"role": "user", "content": "Hi"}


@pytest.mark.parametrize(
    ("records", "reason"),
    [
        ([chat_span([REQUEST], DONE, parent_id="lost")], "parent is missing"),
        ([chat_span([REQUEST], DONE, droppedAttributesCount=2)], "dropped some attributes"),
        (
            [chat_span([REQUEST], DONE, droppedEventsCount=1, events=[{"name": "gen_ai.choice"}])],
            "dropped some events",
        ),
        ([build_span({"span_kind": "AGENT", "output.value": "Done."})], "no span of a model"),
        ([chat_span([], DONE)], "requests of a trace"),
        *(
            ([{"messages": [USER, {"role": "assistant"} | fields]}], reason)
            for fields, reason in [
                ({"content": [{"type": "file_change", "path": "a"}]}, "unknown type"),
                ({"content": [{"type": "tool_context", "content": "a"}]}, "unknown type"),
                ({"items": [{"content_type": "function_call", "name": "cancel"}]}, "unknown type"),
                ({"content": "<function=cancel>{}</function>"}, "call in its text"),
            ]
        ),
        (
            [
                {
                    "contents": [{"parts": [{"text": "Hi"}]}],
                    "candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}],
                }
            ],
            "finish reason",
        ),
        ([chat_span([REQUEST], None)], "reply of a model call"),
        ([chat_span([REQUEST], DONE), chat_span([], None)], "content of a model call"),
        ([build_span({"gen_ai.tool.name": "cancel"})], "content of a tool call"),
        ([chat_span([REQUEST], DONE), tool_span(start_time="noon")], "damaged"),
        ([chat_span([REQUEST], DONE), tool_span(trace=None)], "damaged"),
        ([tool_span(start_time="noon")], "damaged"),
        ([chat_span([REQUEST, result_message()], DONE)], "no matching call"),
        ([{"messages": [USER, {"role": "tool", "content": "ok"}]}], "no matching call"),
        ([{"model": "m", "input": "Hi", "previous_response_id": "resp_1"}], "earlier turns"),
        ([{"id": "t", "observations": ["o1"], "input": "Hi"}], "no observations"),
        (
            [
                {"id": "a", "run_type": "chain", "inputs": {"messages": [USER]}},
                {"id": "b", "run_type": "tool", "parent_run_id": "a", "extra": 7},
            ],
            "damaged",
        ),
    ],
)
def test_a_missing_or_damaged_part_is_reported(load_episodes, records, reason):
    [episode] = load_episodes(*records)
    [actual] = episode.incomplete
    assert reason in actual


@pytest.mark.parametrize(
    "records",
    [
        [chat_span([REQUEST], DONE, parent_id="caller", flags=0x300)],
        [chat_span([REQUEST], DONE, parent_id="caller", kind="SPAN_KIND_SERVER")],
        [chat_span([REQUEST], DONE, parent_id="0" * 16)],
        [chat_span([], None, span_id="outer"), chat_span([REQUEST], DONE, parent_id="outer")],
        [chat_span([REQUEST], None, **FAILED), chat_span([REQUEST], DONE)],
        [chat_span([REQUEST], None), chat_span([REQUEST, call_message(), result_message()], DONE)],
    ],
    ids=["remote parent", "server", "zero parent", "empty wrapper", "retry", "reply in history"],
)
def test_an_ordinary_trace_is_complete(load_episodes, records):
    [episode] = load_episodes(*records)
    assert (episode.incomplete, episode.termination) == ([], None)


def test_a_damaged_span_leaves_other_traces_complete(load_episodes):
    other = chat_span([REQUEST], DONE, trace=SECOND_TRACE)
    other["attributes"]["gen_ai.conversation.id"] = "other"
    episodes = load_episodes(other, chat_span([REQUEST], DONE), tool_span(end_time="noon"))
    assert [bool(episode.incomplete) for episode in episodes] == [False, True]


def test_a_record_of_another_format_rejects_the_file(save_file, get_read_error):
    path = save_file(chat_span([REQUEST], DONE), {"messages": [USER]})
    assert get_read_error(path).startswith("Record 2: It is not a span")


@pytest.mark.parametrize(
    "record",
    [
        chat_span([REQUEST], None, **FAILED),
        {"messages": [USER], "response": {"error": {"message": "overloaded"}}},
        {"messages": [USER], "response": {"status_code": 500, "body": {}}},
        {"model": "m", "input": "Hi", "response": {"object": "response", "status": "failed"}},
        {"eval": {}, "samples": [{"id": 1, "invalidation": {}, "scores": {"s": {"value": "C"}}}]},
    ],
    ids=["span", "error body", "status code", "failed response", "invalidated sample"],
)
def test_a_failure_of_the_source_is_an_infrastructure_error(load_episodes, record):
    [episode] = load_episodes(record)
    assert (episode.termination, episode.scores) == (INFRASTRUCTURE_ERROR, [])


def test_a_call_that_is_resumed_in_a_later_trace_is_one_call(load_episodes, outline_steps):
    first_trace = [chat_span([REQUEST], call_message()), tool_span(None)]
    second_trace = [
        tool_span(trace=SECOND_TRACE),
        chat_span([REQUEST, call_message(), result_message()], DONE, trace=SECOND_TRACE),
    ]
    for spans in (first_trace + second_trace, first_trace[:1] + second_trace, second_trace):
        [episode] = load_episodes(*spans)
        assert outline_steps(episode) == ["user: Cancel it.", CANCELLED, "agent: Done."]
