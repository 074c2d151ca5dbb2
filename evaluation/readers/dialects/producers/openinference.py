"""OpenInference, the tracing convention of Arize Phoenix, and its smolagents roles."""

from typing import Any

from evaluation.readers.dialects.base import Dialect, Json
from evaluation.readers.json_values import as_dict


def _convert_tool(entry: Json) -> Json | None:
    return as_dict(entry["json_schema"]) if "json_schema" in entry else None


def _unwrap_arguments(value: Any) -> Any:
    """Unwrap the arguments of a decorated Python function."""
    if not isinstance(value, dict) or not value.keys() >= {"args", "kwargs"}:
        return None
    return as_dict(value["kwargs"]) | ({"args": value["args"]} if value["args"] else {})


DIALECT = Dialect(
    name="OpenInference",
    convert_tool=_convert_tool,
    roles={"tool-call": "agent", "tool-response": "tool"},
    unwrap_arguments=_unwrap_arguments,
    attributes={
        "kind": ("openinference.span.kind", "span_kind"),
        "session": ("session.id",),
        "model": ("llm.model_name",),
        "input": ("input.value",),
        "output": ("output.value",),
        "input_messages": ("llm.input_messages",),
        "output_messages": ("llm.output_messages",),
        "finish_reason": ("llm.finish_reason",),
        "tool_definitions": ("llm.tools",),
        "tool_name": ("tool.name",),
        "call_id": ("tool_call.id", "tool.id"),
    },
    span_kinds={
        "llm": "model",
        "tool": "tool",
        **dict.fromkeys(("agent", "chain"), "agent"),
        **dict.fromkeys(("embedding", "retriever", "reranker", "guardrail", "evaluator"), "other"),
    },
)
