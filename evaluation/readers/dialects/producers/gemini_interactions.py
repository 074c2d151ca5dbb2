"""Gemini's Interactions API, whose steps have a `type` instead of a role."""

from typing import Any

from evaluation.readers.dialects.base import Dialect, Json, Part
from evaluation.readers.dialects.calls import get_type, parse_tool_output
from evaluation.readers.json_values import as_dict, as_list

_ROLE_BY_TYPE = {"user_input": "user", "model_output": "assistant", "system_input": "system"}
_STEP_TYPES = (*_ROLE_BY_TYPE, "function_call", "function_result")


def _has_step(steps: Any, types: tuple[str, ...]) -> bool:
    return any(get_type(as_dict(step)) in types for step in as_list(steps))


def _matches_request(body: Json) -> bool:
    return _has_step(body.get("input"), (*_ROLE_BY_TYPE, "function_result"))


def _convert_reply(body: Json) -> Any:
    return body["steps"] if _has_step(body.get("steps"), _STEP_TYPES) else None


def _convert_message(step: Json) -> list[Json] | None:
    role = _ROLE_BY_TYPE.get(get_type(step))
    return [step | {"role": role}] if role else None


def _parse_part(step: Json) -> list[Part] | None:
    is_result = get_type(step).endswith("_result") and "call_id" in step
    return [parse_tool_output(step)] if is_result else None


DIALECT = Dialect(
    name="Gemini",
    matches_request=_matches_request,
    convert_reply=_convert_reply,
    convert_message=_convert_message,
    hidden_types=("thought",),
    parse_part=_parse_part,
)
