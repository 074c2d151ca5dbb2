import pytest

from evaluation.episode import Score, extends
from evaluation.verdict import Outcome
from tests.evaluation.readers.span_builders import (
    CANCELLED,
    DONE,
    FIRST_TRACE,
    REQUEST,
    SECOND_TRACE,
    SURE,
    YES,
    build_span,
    call_message,
    chat_span,
    result_message,
    text_message,
    tool_span,
)


@pytest.mark.parametrize("window", [1, 2, 3, 99])
def test_a_session_appears_once_however_much_history_each_call_repeats(
    load_episodes, outline_steps, window
):
    messages = [REQUEST, SURE, YES, text_message("assistant", "Really?"), YES, DONE]
    spans = [
        chat_span(messages[:index][-window:], messages[index], trace=str(index) * 32)
        for index in (1, 3, 5)
    ]
    [episode] = load_episodes(spans[::-1])
    assert [line.partition(": ")[2] for line in outline_steps(episode)] == [
        message["parts"][0]["content"] for message in messages
    ]


def test_a_session_with_a_further_trace_extends_its_prefix(load_episodes):
    spans = [chat_span([REQUEST], SURE), chat_span([REQUEST, SURE, YES], DONE, trace=SECOND_TRACE)]
    [earlier], [longer] = load_episodes(spans[:1]), load_episodes(spans)
    assert (earlier.id, longer.id) == (FIRST_TRACE, SECOND_TRACE)
    assert extends(longer, earlier)


def test_a_call_that_is_made_twice_is_kept_twice(load_episodes, outline_steps):
    once = [REQUEST, call_message(), result_message()]
    spans = [
        chat_span([REQUEST], call_message()),
        tool_span(),
        chat_span(once, call_message()),
        tool_span(),
    ]
    [episode] = load_episodes([*spans, chat_span([*once, call_message(), result_message()], DONE)])
    assert outline_steps(episode) == ["user: Cancel it.", CANCELLED, CANCELLED, "agent: Done."]


def test_a_retry_and_a_wrapping_span_add_nothing(load_episodes, outline_steps):
    failed, outer = chat_span([REQUEST], None), chat_span([REQUEST], DONE)
    [episode] = load_episodes(
        [failed, outer, chat_span([REQUEST], DONE, parent_span_id=outer["span_id"])]
    )
    assert outline_steps(episode) == ["user: Cancel it.", "agent: Done."]


def test_a_last_call_gets_its_result_and_failure_from_the_tool_span(load_episodes):
    failure = {"code": "ERROR", "message": "No such room"}
    [episode] = load_episodes(
        [chat_span([REQUEST], call_message()), tool_span(None, status=failure)]
    )
    assert (episode.steps[1].result, episode.steps[1].error) == ("No such room", True)


def test_a_sub_agent_is_not_taken_for_the_user_and_its_writes_are_kept(
    load_episodes, outline_steps
):
    main, helper, job = (
        text_message("system", "Lead."),
        text_message("system", "Help."),
        text_message("user", "Room 4"),
    )
    [episode] = load_episodes(
        [
            chat_span([main, REQUEST], call_message("delegate", "d")),
            chat_span([helper, job], call_message()),
            chat_span(
                [helper, job, call_message(), result_message()], text_message("assistant", "Gone.")
            ),
            chat_span(
                [main, REQUEST, call_message("delegate", "d"), result_message("Gone.", "d")], DONE
            ),
        ]
    )
    assert episode.policy == "Lead."
    assert outline_steps(episode)[1:] == [
        ("delegate", {"room": 4}, "Gone."),
        "system: Help.",
        "system: To a sub-agent: Room 4",
        CANCELLED,
        "system: Sub-agent: Gone.",
        "agent: Done.",
    ]


def test_openinference_attributes_are_read_from_otlp(load_episodes, outline_steps):
    call = "llm.output_messages.0.message.tool_calls.0.tool_call.function"
    attributes = {
        "openinference.span.kind": "LLM",
        **{f"llm.input_messages.{index}.message.role": "user" for index in range(11)},
        **{f"llm.input_messages.{index}.message.content": str(index) for index in range(11)},
        "llm.output_messages.0.message.role": "assistant",
        f"{call}.name": "cancel",
        f"{call}.arguments": '{"room": 4}',
        "llm.tools.0.tool.json_schema": '{"type": "function", "function": {"name": "cancel"}}',
    }
    pairs = [{"key": key, "value": {"stringValue": attributes[key]}} for key in sorted(attributes)]
    spans = [{"traceId": "qqqqqqqqqqqqqqqqqqqqqg==", "spanId": "1", "attributes": pairs}]
    [episode] = load_episodes({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    assert outline_steps(episode) == [
        *(f"user: {index}" for index in range(11)),
        ("cancel", {"room": 4}, None),
    ]
    assert (episode.id, episode.tools[0].name) == (FIRST_TRACE, "cancel")


def test_messages_are_read_from_span_events(load_episodes, outline_steps):
    events = [
        {"name": "gen_ai.user.message", "attributes": {"content": '[{"text": "Cancel it."}]'}},
        {"name": "gen_ai.choice", "attributes": {"message": '[{"text": "Done."}]'}},
    ]
    [episode] = load_episodes([build_span({"gen_ai.operation.name": "chat"}, events=events)])
    assert outline_steps(episode) == ["user: Cancel it.", "agent: Done."]


def test_traces_without_any_content_are_rejected(save_file, get_read_error):
    assert "no messages or tool calls" in get_read_error(
        save_file([build_span({"http.method": "GET"})])
    )


def test_a_langfuse_trace_without_generations_keeps_its_tools_and_scores(
    load_episodes, outline_steps
):
    tool = {"id": "o", "type": "TOOL", "name": "cancel", "input": {"room": 4}, "output": "ok"}
    scores = [
        {"name": "resolved", "value": 1, "dataType": "BOOLEAN", "comment": "All done."},
        {"name": "tone", "value": 0, "dataType": "NUMERIC"},
        {"name": "toxic", "value": 1, "dataType": "BOOLEAN"},
    ]
    trace = {"id": FIRST_TRACE, "input": "Cancel it.", "output": "Done.", "scores": scores}
    [episode] = load_episodes({**trace, "observations": [tool]})
    assert outline_steps(episode) == ["user: Cancel it.", CANCELLED, "agent: Done."]
    assert episode.scores == [
        Score("resolved", Outcome.PASS, "All done.", 1),
        Score("tone", value=0),
        Score("toxic", value=1),
    ]


def test_langsmith_post_and_patch_lines_make_one_run(load_episodes, outline_steps):
    root = {"id": FIRST_TRACE, "run_type": "chain", "start_time": "2025-01-01T10:00:00"}
    root_post = {**root, "inputs": {"messages": [{"type": "human", "content": "Cancel it."}]}}
    tool = {"id": "t", "run_type": "tool", "name": "cancel", "parent_run_id": FIRST_TRACE}
    tool |= {"start_time": "2025-01-01T10:00:01Z", "inputs": {"input": "{'room': 4}"}}
    ended = {"end_time": "2025-01-01T10:00:02", "inputs": None}
    patches = [
        {"id": "t", "outputs": {"output": "ok"}, **ended},
        {"id": FIRST_TRACE, "outputs": {"output": "Done."}, **ended},
    ]
    [running], [episode] = load_episodes(root_post, tool), load_episodes(root_post, tool, *patches)
    assert outline_steps(episode) == ["user: Cancel it.", CANCELLED, "agent: Done."]
    assert episode.id == FIRST_TRACE != running.id
    assert extends(episode, running)


def test_a_tool_span_under_another_name_is_still_the_models_call(load_episodes, outline_steps):
    run = build_span(
        {"openinference.span.kind": "TOOL", "input.value": '{"room": 4}'}, name="Tool.run"
    )
    model_span = chat_span([REQUEST], call_message(), start_time=0.5)
    run["attributes"]["output.value"] = "ok"
    assert outline_steps(load_episodes([model_span, run])[0]) == ["user: Cancel it.", CANCELLED]


def test_a_key_among_a_traced_functions_arguments_is_dropped(load_episodes, outline_steps):
    inputs = {"question": "Open?", "client": {"api_key": "hush", "retries": 2}}
    [episode] = load_episodes({"id": FIRST_TRACE, "run_type": "chain", "inputs": inputs})
    assert outline_steps(episode) == ['user: {"question":"Open?","client":{"retries":2}}']


def test_a_reply_that_only_the_wrapping_span_recorded_is_kept(load_episodes, outline_steps):
    outer = chat_span([REQUEST], DONE)
    [episode] = load_episodes([outer, chat_span([REQUEST], None, parent_span_id=outer["span_id"])])
    assert outline_steps(episode) == ["user: Cancel it.", "agent: Done."]
