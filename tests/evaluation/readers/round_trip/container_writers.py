"""Writes a conversation's model calls and tool runs as the records of each container."""

import json
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, NamedTuple

from tests.evaluation.readers.round_trip.conversations import UserTurn

SESSION_ID = "session-1"


class Operation(NamedTuple):
    """A model call, or a tool run if it has a `call_id`. Each user turn starts a trace."""

    trace_id: str
    number: int  # also its start, in seconds; it takes half a second
    name: str
    input: Any
    output: Any
    call_id: str | None = None
    is_error: bool = False

    @property
    def span_id(self):
        return f"{self.number:016x}"

    def get_times(self, unit=1):
        return [int((1_800_000_000 + self.number + offset) * unit) for offset in (0, 0.5)]

    def format_times(self, separator="T"):
        times = (datetime.fromtimestamp(time / 1000, UTC) for time in self.get_times(1000))
        return [time.isoformat(separator) for time in times]


def build_operations(turns, dialect, *, has_tool_spans):
    operations, trace_id = [], None

    def add_operation(*fields):
        operations.append(Operation(trace_id, len(operations) + 1, *fields))

    for index, turn in enumerate(turns):
        if isinstance(turn, UserTurn):
            trace_id = f"{index + 1:a>32x}"
            continue
        add_operation("model", dialect.encode_request(turns[:index]), dialect.encode_reply(turn))
        for call in turn.calls if has_tool_spans else []:
            add_operation(call.tool, call.arguments, call.result, call.id, call.is_error)
    return operations


def _group_by_trace(operations):
    return [list(trace) for _, trace in groupby(operations, lambda op: op.trace_id)]


def _build_attributes(operation):
    attributes = {"session.id": SESSION_ID, "input.value": json.dumps(operation.input)}
    if operation.call_id:
        tool = {"tool.name": operation.name, "tool.id": operation.call_id}
        return attributes | tool | {_SPAN_KIND: "TOOL", "output.value": operation.output}
    return attributes | {_SPAN_KIND: "LLM", "output.value": json.dumps(operation.output)}


_SPAN_KIND = "openinference.span.kind"


def write_request_log(operations):
    return [{"request": op.input, "response": op.output} for op in operations if not op.call_id]


def write_otlp(operations):
    def encode_span(operation):
        start, end = operation.get_times(1000)
        attributes = _build_attributes(operation).items()
        return {
            "traceId": operation.trace_id,
            "spanId": operation.span_id,
            "name": operation.name,
            "startTimeUnixNano": f"{start}000000",
            "endTimeUnixNano": f"{end}000000",
            "status": {"code": 2 if operation.is_error else 0},
            "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes],
        }

    return [{"resourceSpans": [{"scopeSpans": [{"spans": [*map(encode_span, operations)]}]}]}]


def write_jaeger(operations):
    def encode_span(operation):
        start, end = operation.get_times(1_000_000)
        tags = _build_attributes(operation) | ({"error": True} if operation.is_error else {})
        return {
            "traceID": operation.trace_id,
            "spanID": operation.span_id,
            "operationName": operation.name,
            "references": [],
            "startTime": start,
            "duration": end - start,
            "tags": [
                {"key": key, "type": "bool" if value is True else "string", "value": value}
                for key, value in tags.items()
            ],
        }

    traces = [
        {"traceID": trace[0].trace_id, "spans": [*map(encode_span, trace)], "processes": {}}
        for trace in _group_by_trace(operations)
    ]
    return [{"data": traces}]


def write_mlflow(operations):
    def encode_span(operation):
        start, end = operation.get_times(1000)
        attributes = {
            "mlflow.spanType": "TOOL" if operation.call_id else "CHAT_MODEL",
            "mlflow.spanInputs": operation.input,
            "mlflow.spanOutputs": operation.output,
        }
        return {
            "trace_id": operation.trace_id,
            "span_id": operation.span_id,
            "parent_span_id": None,
            "name": operation.name,
            "start_time_unix_nano": start * 1_000_000,
            "end_time_unix_nano": end * 1_000_000,
            "status": {"code": "STATUS_CODE_ERROR" if operation.is_error else "STATUS_CODE_OK"},
            "attributes": {name: json.dumps(value) for name, value in attributes.items()},
        }

    metadata = {"mlflow.trace.session": SESSION_ID}
    return [
        {
            "info": {"trace_id": f"tr-{trace[0].trace_id}", "trace_metadata": metadata},
            "data": {"spans": [*map(encode_span, trace)]},
        }
        for trace in _group_by_trace(operations)
    ]


def _encode_observation(operation):
    return {
        "id": operation.span_id,
        "type": "TOOL" if operation.call_id else "GENERATION",
        "name": operation.name,
        "level": "ERROR" if operation.is_error else "DEFAULT",
        "input": operation.input,
        "output": operation.output,
    }


def write_langfuse(operations):
    def encode_observation(operation):
        start, end = operation.format_times()
        fields = {"traceId": operation.trace_id, "startTime": start, "endTime": end}
        return _encode_observation(operation) | fields

    return [
        {
            "id": trace[0].trace_id,
            "sessionId": SESSION_ID,
            "observations": [*map(encode_observation, trace)],
        }
        for trace in _group_by_trace(operations)
    ]


def write_langfuse_blob(operations):
    def encode_row(operation):
        start, end = (time.removesuffix("+00:00") for time in operation.format_times(" "))
        return _encode_observation(operation) | {
            "trace_id": operation.trace_id,
            "session_id": SESSION_ID,
            "parent_observation_id": "",
            "start_time": start,
            "end_time": end,
            "input": json.dumps(operation.input),
            "output": operation.output if operation.call_id else json.dumps(operation.output),
        }

    return [*map(encode_row, operations)]


def write_langsmith(operations):
    def encode_run(operation):
        start, end = operation.format_times()
        return {
            "id": operation.span_id,
            "trace_id": operation.trace_id,
            "name": operation.name,
            "run_type": "tool" if operation.call_id else "llm",
            "start_time": start,
            "end_time": end,
            "inputs": operation.input,
            "outputs": {"output": operation.output} if operation.call_id else operation.output,
            "error": operation.output if operation.is_error else None,
            "extra": {"metadata": {"thread_id": SESSION_ID}, "tool_call_id": operation.call_id},
        }

    return [*map(encode_run, operations)]


def write_openai_agents_trace(operations):
    def encode_span(operation):
        start, end = operation.format_times()
        data = {"type": "generation", "input": operation.input, "output": operation.output}
        if operation.call_id:
            data |= {"type": "function", "name": operation.name, "input": json.dumps(data["input"])}
        return {
            "object": "trace.span",
            "id": operation.span_id,
            "trace_id": operation.trace_id,
            "started_at": start,
            "ended_at": end,
            "span_data": data,
            "error": {"message": "Error running tool"} if operation.is_error else None,
        }

    traces = [
        {"object": "trace", "id": trace[0].trace_id, "group_id": SESSION_ID}
        for trace in _group_by_trace(operations)
    ]
    return [*traces, *map(encode_span, operations)]


CONTAINER_WRITERS = {
    "request_log": write_request_log,
    "otlp": write_otlp,
    "jaeger": write_jaeger,
    "mlflow": write_mlflow,
    "langfuse": write_langfuse,
    "langfuse_blob": write_langfuse_blob,
    "langsmith": write_langsmith,
    "openai_agents_trace": write_openai_agents_trace,
}
