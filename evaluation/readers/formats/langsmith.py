"""LangSmith runs: flat or nested, complete or as a `post` line and a `patch` line."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec
from msgspec import Struct

from evaluation.errors import InputError
from evaluation.readers.assembly.conversations import Conversation, group_spans
from evaluation.readers.dialects.calls import decode_literal
from evaluation.readers.dialects.payloads import find_tools, parse_reply_items, parse_request_items
from evaluation.readers.dialects.tool_runs import set_tool_run
from evaluation.readers.formats.span_fields import reading_span
from evaluation.readers.json_values import (
    as_dict,
    as_list,
    as_name,
    as_text,
    get_first_non_null,
    parse_unix_seconds,
)
from evaluation.readers.records import Records
from evaluation.readers.scores import parse_score
from evaluation.readers.spans import Span

NAME = "LangSmith"


class _Run(Struct):
    id: str
    name: str | None = None
    run_type: str | None = None
    start_time: Any = None
    end_time: Any = None
    inputs: Any = None
    outputs: Any = None
    error: Any = None
    extra: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    tags: list[Any] | None = None
    feedback_stats: dict[str, dict[str, Any]] | None = None


def matches_record(record: dict[str, Any]) -> bool:
    return "run_type" in record or "dotted_order" in record


def read_episodes(records: Records) -> Iterator[Conversation]:
    indexes_by_id: dict[str, list[int]] = {}
    for index, run_id in enumerate(records.decode_all(dict[str, Any], _get_run_id)):
        indexes_by_id.setdefault(run_id, []).append(index)

    def read_spans(indexes: list[int]) -> list[Span]:
        fields: dict[str, Any] = {}

        def apply_patch(line: dict[str, Any]) -> None:
            fields.update({name: value for name, value in line.items() if value})

        for index in indexes:
            records.decode_at(index, dict[str, Any], apply_patch)
        return records.decode_at(indexes[-1], msgspec.Raw, lambda _: _parse_spans(fields))

    yield from group_spans(chain.from_iterable(map(read_spans, indexes_by_id.values())))


def _get_run_id(fields: dict[str, Any]) -> str:
    run_id = as_name(get_first_non_null(fields, "id", "run_id"))
    if run_id is None and not matches_record(fields):
        raise InputError("Missing required field `id`.")
    return run_id or ""


def _parse_spans(fields: dict[str, Any], parent: Span | None = None) -> list[Span]:
    span = Span(
        id=as_name(get_first_non_null(fields, "id", "run_id")) or "",
        trace_id=as_name(fields.get("trace_id")) or (parent.trace_id if parent else ""),
        parent_id=as_name(fields.get("parent_run_id")) or (parent.id if parent else None),
        start=0,
        end=0,
    )
    with reading_span(span):
        _populate_span(span, msgspec.convert({"id": fields.get("run_id"), **fields}, _Run))
    children = map(as_dict, as_list(fields.get("child_runs")))
    return [span, *(*_parse_spans(child, span) for child in children)]


def _populate_span(span: Span, run: _Run) -> None:
    extra = run.extra or {}
    metadata = as_dict(extra.get("metadata")) | (run.metadata or {})
    parameters = as_dict(extra.get("invocation_params"))
    span.start, span.end = parse_unix_seconds(run.start_time) or 0, parse_unix_seconds(run.end_time)
    span.model = as_name(
        get_first_non_null(metadata | parameters, "ls_model_name", "model", "model_name")
    )
    span.session = as_name(
        get_first_non_null(metadata, "thread_id", "session_id", "conversation_id")
    )
    span.scores = [
        parse_score(name, stats["avg"])
        for name, stats in (run.feedback_stats or {}).items()
        if stats.get("avg") is not None
    ]
    if span.parent_id is None:
        span.metadata = metadata | {"tags": run.tags or metadata.get("tags")}
    error = as_text(run.error) if run.error else None
    if run.run_type == "tool":
        call_id = as_name(extra.get("tool_call_id"))
        set_tool_run(
            span,
            run.name or "tool",
            call_id,
            _parse_tool_arguments(run),
            _get_tool_output(run),
            error,
        )
    elif run.run_type == "llm" or span.parent_id is None:
        span.kind = "model" if run.run_type == "llm" else "other"
        span.inputs, span.outputs = parse_request_items(run.inputs), parse_reply_items(run.outputs)
        span.set_reply_ids(as_dict(run.inputs), as_dict(run.outputs))
        span.tools = find_tools(parameters, run.inputs)
        span.error = error if span.kind == "model" else None


def _parse_tool_arguments(run: _Run) -> Any:
    """Return a tool run's arguments, which LangChain may record as a Python repr."""
    text = run.inputs.get("input") if isinstance(run.inputs, dict) and len(run.inputs) == 1 else 0
    if isinstance(text, str) and text.startswith("{"):
        return arguments if isinstance(arguments := decode_literal(text), dict) else run.inputs
    return run.inputs


def _get_tool_output(run: _Run) -> Any:
    is_wrapped = isinstance(run.outputs, dict) and set(run.outputs) == {"output"}
    return run.outputs["output"] if is_wrapped else run.outputs
