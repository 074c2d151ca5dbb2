"""The span attributes of the Traceloop, Langfuse, MLflow and Logfire SDKs."""

from typing import Any

from evaluation.readers.dialects.base import Dialect, Json, ToolOutput
from evaluation.readers.json_values import as_dict, get_first_non_null

_SERIALIZED_TYPES = ("reasoning", "thinking", "redacted_thinking", "tool_use", "function_call")


def _convert_message(message: Json) -> list[Json] | None:
    """Drop the reasoning and duplicate calls that Traceloop writes as JSON in text parts."""
    parts = message.get("parts")
    if not isinstance(parts, list) or message.get("role") != "assistant":
        return None
    kept = [part for part in parts if not _is_serialized_block(part)]
    return [message | {"parts": kept}] if len(kept) < len(parts) else None


def _is_serialized_block(part: Any) -> bool:
    is_text = isinstance(part, dict) and part.get("type") == "text"
    return is_text and as_dict(part.get("content")).get("type") in _SERIALIZED_TYPES


def _unwrap_arguments(value: Any) -> Any:
    """Unwrap the input of a LangChain tool that Traceloop traced."""
    if isinstance(value, dict) and "input_str" in value:
        return get_first_non_null(value, "inputs", "input_str")
    return None


def _unwrap_result(value: Any) -> ToolOutput | None:
    is_wrapped = isinstance(value, dict) and value.keys() == {"output", "kwargs"}
    return ToolOutput(value["output"]) if is_wrapped else None


DIALECT = Dialect(
    name="Tracing SDKs",
    convert_message=_convert_message,
    unwrap_result=_unwrap_result,
    unwrap_arguments=_unwrap_arguments,
    attributes={
        "kind": (
            *("llm.request.type", "traceloop.span.kind"),
            *("langfuse.observation.type", "mlflow.spanType"),
        ),
        "session": ("langfuse.session.id",),
        "model": ("langfuse.observation.model.name", "mlflow.llm.model"),
        "input": ("traceloop.entity.input", "langfuse.observation.input", "mlflow.spanInputs"),
        "output": ("traceloop.entity.output", "langfuse.observation.output", "mlflow.spanOutputs"),
        "tool_definitions": ("llm.request.functions", "mlflow.chat.tools"),
        "tool_name": ("traceloop.entity.name",),
        "arguments": ("tool_arguments",),
        "result": ("tool_response",),
    },
    span_kinds={
        **dict.fromkeys(("completion", "generation", "chat_model"), "model"),
        "workflow": "agent",
        **dict.fromkeys(("task", "rerank", "parser", "memory"), "other"),
    },
)
