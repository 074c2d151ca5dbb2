"""Jaeger, MLflow, Langfuse's blob export, log records, and the metadata of each container."""

import json
import zipfile

import pytest

from evaluation.readers import read
from tests.evaluation.readers.span_builders import (
    CANCELLED,
    DONE,
    FIRST_TRACE,
    REQUEST,
    SECOND_TRACE,
    SURE,
    build_span,
    call_message,
    chat_span,
    tool_span,
)

MESSAGES = [{"role": "user", "content": "Cancel it."}]
COMMON_METADATA = {"user_id": "u-1", "session_id": "s-1", "tags": ["beta"], "plan": "gold"}


def build_jaeger_span(span, **tags):
    return {
        "traceID": FIRST_TRACE,
        "spanID": span["span_id"],
        "operationName": "span",
        "startTime": 1_700_000_000_000_000 + span["start_time"],
        "duration": 1,
        "processID": "p1",
        "tags": [
            {"key": key, "value": value} for key, value in (span["attributes"] | tags).items()
        ],
    }


def build_log(event, body, time, span_id="s"):
    ids = {"traceId": FIRST_TRACE, "spanId": span_id}
    return ids | {"eventName": event, "timeUnixNano": str(time), "body": {"stringValue": body}}


def build_log_request(*records):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}


def test_jaeger_tags_give_the_error_and_the_process_gives_the_service(save_file, outline_steps):
    spans = [
        build_jaeger_span(chat_span([REQUEST], call_message())),
        build_jaeger_span(tool_span(), error=True),
    ]
    trace = {"traceID": FIRST_TRACE, "spans": spans, "processes": {"p1": {"serviceName": "hotel"}}}
    stream = read(save_file({"data": [trace]}))
    [episode] = stream
    assert (stream.format, outline_steps(episode)) == ("Jaeger", ["user: Cancel it.", CANCELLED])
    assert (episode.steps[1].error, episode.metadata["service.name"]) == (True, "hotel")


def test_mlflow_keeps_its_session_tags_and_feedback(save_file, outline_steps):
    values = {"spanType": "TOOL", "spanInputs": {"room": 4}, "spanOutputs": "ok"}
    span = build_span({f"mlflow.{k}": json.dumps(v) for k, v in values.items()}, name="cancel")
    info = {
        "trace_id": f"tr-{FIRST_TRACE}",
        "trace_metadata": {"mlflow.trace.session": "s-1", "mlflow.trace.user": "u-1"},
        "tags": {"plan": "gold", "mlflow.artifactLocation": "/runs"},
        "assessments": [{"assessment_name": "correct", "feedback": {"value": "yes"}}],
    }
    stream = read(save_file({"info": info, "data": {"spans": [span]}}))
    [episode] = stream
    assert (stream.format, episode.id) == ("MLflow", FIRST_TRACE)
    assert (outline_steps(episode), episode.incomplete) == ([CANCELLED], [])
    expected = {"user_id": "u-1", "plan": "gold", "session_id": "s-1", "trace_ids": [FIRST_TRACE]}
    assert (episode.metadata, episode.scores[0].outcome) == (expected, "pass")


def test_the_tables_of_a_langfuse_blob_export_are_joined(tmp_path, outline_steps):
    time = "2026-05-29 13:46:11.963000"
    ids = {"trace_id": FIRST_TRACE, "project_id": "p"}
    trace = {"id": FIRST_TRACE, "timestamp": time, "project_id": "p", "metadata": {"plan": "gold"}}
    trace |= {"user_id": "u-1", "session_id": "s-1", "tags": ["beta"], "input": "Cancel it."}
    tool = {"id": "o", "type": "TOOL", "name": "cancel", "input": '{"room": 4}', "output": ""}
    tables = {
        "traces": trace | {"bookmarked": False, "public": False, "release": ""},
        "observations": ids | tool | {"start_time": time, "end_time": None},
        "scores": ids | {"id": "s", "name": "correct", "value": 1, "data_type": "BOOLEAN"},
    }
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
        for name, row in tables.items():
            archive.writestr(f"{name}/1.jsonl", json.dumps(row))
    [episode] = read(path)
    assert outline_steps(episode) == ["user: Cancel it.", ("cancel", {"room": 4}, None)]
    assert COMMON_METADATA.items() <= episode.metadata.items()
    assert (episode.scores[0].outcome, episode.incomplete) == ("pass", [])
    assert episode.started_at.startswith("2026-05-29")


def test_the_files_of_a_zip_file_may_reuse_a_session_id(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "runs.zip", "w") as archive:
        for name, trace, reply in (("a", FIRST_TRACE, SURE), ("b", SECOND_TRACE, DONE)):
            archive.writestr(f"{name}.json", json.dumps(chat_span([REQUEST], reply, trace=trace)))
    assert [(episode.run, len(episode.steps)) for episode in read(path)] == [("a", 2), ("b", 2)]


def test_log_records_fill_their_span_in_time_order_and_count_once(load_episodes, outline_steps):
    span = build_span({"gen_ai.operation.name": "chat"}, span_id="s")
    logs = build_log_request(
        build_log("gen_ai.choice", "Done.", 4),
        build_log("gen_ai.user.message", "Yes.", 1),
        build_log("gen_ai.assistant.message", "Sure?", 1),
        build_log("gen_ai.user.message", "Yes.", 1),
        build_log("database.query", "SELECT 1", 2),
    )
    [episode] = load_episodes(logs, span, logs)
    assert outline_steps(episode) == ["user: Yes.", "agent: Sure?", "user: Yes.", "agent: Done."]
    assert episode.incomplete == []
    assert "span that is missing" in load_episodes(logs)[0].incomplete[0]


@pytest.mark.parametrize(
    "record",
    [
        build_span(
            chat_span([REQUEST], DONE)["attributes"]
            | {"gen_ai.conversation.id": "s-1", "user.id": "u-1", "tag.tags": ["beta"]}
            | {"ai.telemetry.metadata.plan": "gold", "ai.telemetry.metadata.api_key": "k"}
        ),
        {"id": "t", "observations": [], "input": "Hi", "metadata": {"plan": "gold", "api_key": "k"}}
        | {"userId": "u-1", "sessionId": "s-1", "tags": ["beta"]},
        {"id": "r", "run_type": "llm", "inputs": {"messages": MESSAGES}, "tags": ["beta"]}
        | {"metadata": {"user_id": "u-1", "thread_id": "s-1", "plan": "gold", "api_key": "k"}},
        {"messages": MESSAGES, "user": "u-1", "conversation_id": "s-1", "tags": ["beta"]}
        | {"metadata": {"plan": "gold", "api_key": "k"}},
    ],
    ids=["OpenTelemetry", "Langfuse", "LangSmith", "request log"],
)
def test_metadata_has_the_same_keys_in_every_container(load_episodes, record):
    [episode] = load_episodes(record)
    assert COMMON_METADATA.items() <= episode.metadata.items()
    assert "api_key" not in episode.metadata


def test_an_unknown_format_with_tools_is_not_called_a_tools_list(save_file, get_read_error):
    message = get_read_error(save_file({"dialogue": [], "tools": []}))
    assert "no known episode format" in message


def test_the_policy_may_be_only_in_the_agent_span(load_episodes):
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.system_instructions": "Be kind."}
    [episode] = load_episodes(build_span(attributes), chat_span([REQUEST], DONE))
    assert (episode.policy, len(episode.steps)) == ("Be kind.", 2)
