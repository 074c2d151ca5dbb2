"""Reading the trace formats of particular tracing libraries."""

import json

import pytest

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

SYSTEM_PROMPT = text_message("system", "Be fair.")
TOOL_USE = {"type": "tool_use", "id": "c1", "name": "cancel", "input": {"room": 4}}


def with_tools(call):
    call["attributes"]["gen_ai.tool.definitions"] = '[{"name": "cancel"}]'
    return call


def without_session(call):
    del call["attributes"]["gen_ai.conversation.id"]
    return call


def test_a_call_that_two_libraries_trace_appears_once(load_episodes, outline_steps):
    times = [(1, 4), (2, 3)]
    spans = [
        chat_span([REQUEST], call_message(), start_time=start, end_time=end) for start, end in times
    ]
    history = [REQUEST, call_message(), result_message()]
    spans += [
        chat_span(history, DONE, start_time=start + 5, end_time=end + 5) for start, end in times
    ]
    assert outline_steps(load_episodes(spans)[0]) == ["user: Cancel it.", CANCELLED, "agent: Done."]


def test_traces_without_a_session_join_the_conversation_that_they_repeat(
    load_episodes, outline_steps
):
    exchanges = [
        ([REQUEST], SURE, FIRST_TRACE),
        ([REQUEST], SURE, "c" * 32),
        ([REQUEST, SURE, YES], DONE, SECOND_TRACE),
    ]
    longer, other = load_episodes(
        [without_session(chat_span(s, r, trace=t)) for s, r, t in exchanges]
    )
    assert outline_steps(longer) == [
        "user: Cancel it.",
        "agent: Sure?",
        "user: Yes.",
        "agent: Done.",
    ]
    assert (longer.id, longer.conversation) == (SECOND_TRACE, FIRST_TRACE)
    assert outline_steps(other) == ["user: Cancel it.", "agent: Sure?"]


@pytest.mark.parametrize(
    "sent", [[text_message("user", "Route.")], [text_message("system", "Route."), REQUEST]]
)
def test_a_planner_or_router_is_neither_the_user_nor_the_policy(load_episodes, outline_steps, sent):
    [episode] = load_episodes(
        [
            chat_span(sent, text_message("assistant", "Desk")),
            with_tools(chat_span([SYSTEM_PROMPT, REQUEST], DONE)),
        ]
    )
    assert episode.policy == "Be fair."
    assert outline_steps(episode) == [
        "system: To a sub-agent: Route.",
        "system: Sub-agent: Desk",
        "user: Cancel it.",
        "agent: Done.",
    ]


def test_an_answer_that_the_next_agent_is_shown_was_part_of_the_conversation(
    load_episodes, outline_steps
):
    [episode] = load_episodes(
        [
            chat_span([REQUEST], SURE),
            with_tools(chat_span([SYSTEM_PROMPT, REQUEST, SURE, YES], DONE)),
        ]
    )
    assert outline_steps(episode) == [
        "user: Cancel it.",
        "agent: Sure?",
        "user: Yes.",
        "agent: Done.",
    ]


def test_one_observation_of_several_calls_leaves_each_its_own_result(load_episodes, outline_steps):
    code = text_message("assistant", "cancel(4); cancel(4)")
    repeated = [
        text_message("tool-call", "Calling tools:"),
        text_message("tool-response", "Observation:\nok\nno"),
    ]
    spans = [
        chat_span([REQUEST], code),
        tool_span(),
        tool_span("no"),
        chat_span([REQUEST, code, *repeated], DONE),
    ]
    assert outline_steps(load_episodes(spans)[0])[2:] == [
        CANCELLED,
        ("cancel", {"room": 4}, "no"),
        "agent: Done.",
    ]


def test_text_that_is_listed_after_a_call_was_written_before_its_result(
    load_episodes, outline_steps
):
    reply = {"role": "assistant", "parts": call_message()["parts"] + SURE["parts"]}
    [episode] = load_episodes([chat_span([REQUEST], reply), tool_span()])
    assert outline_steps(episode) == ["user: Cancel it.", "agent: Sure?", CANCELLED]


def test_blocks_serialized_as_text_are_not_agent_messages(load_episodes, outline_steps):
    printed = [{"type": "thinking", "thinking": "Hm."}, TOOL_USE]
    parts = [{"type": "text", "content": json.dumps(block)} for block in printed]
    reply = {"role": "assistant", "parts": parts + call_message()["parts"]}
    [episode] = load_episodes([chat_span([REQUEST, reply, result_message()], DONE)])
    assert outline_steps(episode) == ["user: Cancel it.", CANCELLED, "agent: Done."]


def test_traceloops_wrappers_are_taken_off_a_tools_input_and_output(load_episodes, outline_steps):
    run = tool_span(json.dumps({"output": "ok", "kwargs": {}}))
    wrapped = {"input_str": "{'room': 4}", "inputs": {"room": 4}, "kwargs": {}}
    run["attributes"]["gen_ai.tool.call.arguments"] = json.dumps(wrapped)
    assert outline_steps(load_episodes([run])[0]) == [CANCELLED]


def test_a_call_that_openinference_also_lists_as_content_is_one_call(load_episodes, outline_steps):
    attributes = {"openinference.span.kind": "LLM"}
    message = "llm.output_messages.0.message"
    attributes[f"{message}.contents.0.message_content.type"] = "tool_use"
    for field in ("contents", "tool_calls"):
        call = f"{message}.{field}.0.tool_call"
        attributes |= {f"{call}.id": "c1", f"{call}.function.name": "cancel"}
    assert outline_steps(load_episodes([build_span(attributes)])[0]) == [("cancel", {}, None)]


def test_spans_of_the_langfuse_sdk_are_read_without_its_server(load_episodes, outline_steps):
    definition = {"role": "tool", "content": {"name": "cancel", "parameters": {}}}
    sent = [{"role": "user", "content": "Cancel it."}, definition]
    received = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Yes."}, TOOL_USE]
    observed = [("generation", sent, received), ("tool", {"room": 4}, "ok")]
    names = [f"langfuse.observation.{name}" for name in ("type", "input", "output")]
    [episode] = load_episodes(
        [build_span(dict(zip(names, values, strict=True)), name="cancel") for values in observed]
    )
    assert outline_steps(episode) == ["user: Cancel it.", "agent: Yes.", CANCELLED]
    assert [tool.name for tool in episode.tools] == ["cancel"]


def test_a_prompt_that_tells_the_time_is_not_repeated_at_each_call(load_episodes, outline_steps):
    early, late = text_message("system", "It is 09:59."), text_message("system", "It is 10:00.")
    [episode] = load_episodes(
        [chat_span([early, REQUEST], SURE), chat_span([late, REQUEST, SURE, YES], DONE)]
    )
    assert outline_steps(episode) == [
        "user: Cancel it.",
        "agent: Sure?",
        "user: Yes.",
        "agent: Done.",
    ]


def test_a_trace_joins_the_one_whose_reply_it_names(load_episodes, outline_steps):
    turns = [
        (FIRST_TRACE, None, "Cancel it.", "Sure?"),
        (SECOND_TRACE, FIRST_TRACE, "Yes.", "Done."),
    ]
    runs = [
        {
            "id": id,
            "run_type": "llm",
            "inputs": {"input": question, "previous_response_id": previous},
            "outputs": {"id": id, "output": answer},
        }
        for id, previous, question, answer in turns
    ]
    [episode] = load_episodes(runs)
    assert outline_steps(episode) == [
        "user: Cancel it.",
        "agent: Sure?",
        "user: Yes.",
        "agent: Done.",
    ]
