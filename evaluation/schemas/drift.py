"""Detect changes in the shape of a tool's results, with or without an output schema."""

from collections.abc import Iterable
from contextlib import suppress
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec import Struct

from evaluation.domains.pack import Domain
from evaluation.episode import Call, Episode
from evaluation.mcp_replies import unwrap_result
from evaluation.schemas.results import has_result, validate_result
from evaluation.schemas.shape import compute_shape, normalize_key
from evaluation.schemas.shape_history import Change, Occurrence, PathHistory, record_shape
from evaluation.schemas.validation import UnusableSchemaError

__all__ = ["Drift", "watch_drift"]

MAX_RECENT_DIGESTS = 200


class Drift(Struct, frozen=True):
    tool: str
    episode: str  # the first with the new shape, which may be earlier than the one that proved it
    step: int
    started_at: str | None
    differences: list[str]
    breaks_schema: bool


class _ToolState(Struct):
    places: dict[str, PathHistory] = {}
    recent: list[str] = []  # digests of task and shape
    breaches: list[str] = []  # digests of the violations already reported


def watch_drift(
    state: dict[str, Any], episodes: Iterable[Episode], domain: Domain | None = None
) -> tuple[dict[str, Any], list[Drift]]:
    """Return the updated `state` and the drifts in `episodes`. Each drift is reported once.

    Pass each episode once, in time order, starting from the state `{}`. The state is JSON with
    field names and counts, and no field values.
    """
    tool_states = msgspec.convert(state, dict[str, _ToolState])
    drifts = []
    for episode in episodes:
        schemas = {tool.name: tool.output_schema for tool in episode.tools}
        for step, call in episode.agent_calls():
            if has_result(call, domain):
                # A new output schema announces its change, so the history starts again.
                schema = schemas.get(call.tool)
                tool_state = tool_states.setdefault(
                    f"{call.tool} {_compute_digest(schema)}", _ToolState()
                )
                drifts += _check_result(tool_state, episode, step, call, schema)
    return msgspec.json.decode(msgspec.json.encode(tool_states)), drifts


def _check_result(
    tool_state: _ToolState, episode: Episode, step: int, call: Call, schema: dict[str, Any] | None
) -> list[Drift]:
    occurrence, shape = (
        Occurrence(episode.id, step, episode.started_at),
        compute_shape(unwrap_result(call.result)),
    )
    violations = _find_new_violations(tool_state, call, schema) if schema else []
    digest = _compute_digest([episode.task_id or episode.id, shape])
    if is_new := digest not in tool_state.recent:
        tool_state.recent = [*tool_state.recent[1 - MAX_RECENT_DIGESTS :], digest]
    changes = record_shape(
        tool_state.places, shape, occurrence, is_new=is_new, known_drift=bool(violations)
    )
    by_occurrence: dict[Occurrence, list[str]] = {}
    for first, text in [Change(occurrence, text) for text in violations] + changes:
        by_occurrence.setdefault(first, []).append(text)
    return [
        Drift(call.tool, *first, texts, breaks_schema=bool(violations) and first == occurrence)
        for first, texts in by_occurrence.items()
    ]


def _find_new_violations(tool_state: _ToolState, call: Call, schema: dict[str, Any]) -> list[str]:
    texts = []
    with suppress(UnusableSchemaError):  # the schema evaluator reports it
        for problem in validate_result(schema, call):
            path = [normalize_key(part) for part in problem.path if isinstance(part, str)]
            missing = problem.text if problem.kind == "missing_field" else ""
            digest = _compute_digest([problem.kind, path, missing])
            if problem.is_violation and digest not in tool_state.breaches:
                tool_state.breaches.append(digest)
                texts.append(str(problem))
    return texts


def _compute_digest(value: Any) -> str:
    return blake2b(msgspec.json.encode(value, order="sorted"), digest_size=6).hexdigest()
