"""ATIF, the Agent Trajectory Interchange Format of the Harbor framework."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from evaluation.episode import Episode, Message
from evaluation.readers.dialects.blocks import format_result
from evaluation.readers.dialects.calls import parse_tool_request
from evaluation.readers.dialects.messages import parse_content
from evaluation.readers.dialects.tools import parse_tools
from evaluation.readers.entries import ParsedEpisode
from evaluation.readers.episode_ids import compute_digest, find_unique_id, number_duplicates
from evaluation.readers.items import (
    Item,
    ToolResult,
    join_items,
    mark_as_delegated,
    split_policy,
)
from evaluation.readers.json_values import as_text, format_iso_timestamp, get_first_non_null
from evaluation.readers.metadata import sanitize_metadata
from evaluation.readers.records import Records

NAME = "ATIF"


class _Reference(Struct):
    trajectory_id: str | None = None


class _Result(Struct):
    source_call_id: str | None = None
    content: Any = None
    subagent_trajectory_ref: list[_Reference] | None = None
    extra: dict[str, Any] | None = None


class _Observation(Struct):
    results: list[_Result] = []


class _Step(Struct):
    source: Literal["system", "user", "agent"]
    message: Any = None
    timestamp: str | None = None
    model_name: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    observation: _Observation | None = None
    is_copied_context: bool | None = None


class _Agent(Struct):
    name: str | None = None
    version: str | None = None
    model_name: str | None = None
    tool_definitions: Any = None


class _Trajectory(Struct):
    steps: list[_Step]
    agent: _Agent = field(default_factory=_Agent)
    session_id: str | None = None
    trajectory_id: str | None = None
    notes: str | None = None
    final_metrics: dict[str, Any] | None = None
    extra: dict[str, Any] | None = None
    subagent_trajectories: list[_Trajectory] | None = None


def matches_record(record: dict[str, Any]) -> bool:
    return as_text(record.get("schema_version")).startswith("ATIF")


def read_episodes(records: Records) -> Iterator[ParsedEpisode]:
    return map(ParsedEpisode, number_duplicates(records.decode_all(_Trajectory, _build_episode)))


def _build_episode(trajectory: _Trajectory) -> Episode:
    agent, steps = trajectory.agent, trajectory.steps
    policy, items = split_policy(_collect_items(trajectory))
    transcript = join_items(items)
    details = {
        "agent": agent.name,
        "agent_version": agent.version,
        "session_id": trajectory.session_id,
        "trajectory_id": trajectory.trajectory_id,
        "notes": trajectory.notes,
        "final_metrics": trajectory.final_metrics,
    }
    return Episode(
        # A session id is not unique: its sub-agents and continuations share it.
        id=find_unique_id(trajectory.trajectory_id) or compute_digest(trajectory),
        steps=transcript.steps,
        model=agent.model_name or next((s.model_name for s in steps if s.model_name), None),
        policy=policy,
        incomplete=transcript.incomplete,
        tools=parse_tools(agent.tool_definitions),
        started_at=format_iso_timestamp(steps[0].timestamp) if steps else None,
        metadata=sanitize_metadata((trajectory.extra or {}) | details),
        conversation=trajectory.session_id or trajectory.trajectory_id,
    )


def _collect_items(trajectory: _Trajectory) -> list[Item]:
    """Return the items. A sub-agent's follow the step that refers to it, or else come last."""
    sub_agents = dict(enumerate(trajectory.subagent_trajectories or []))
    index_by_id = {
        child.trajectory_id: index for index, child in sub_agents.items() if child.trajectory_id
    }
    items: list[Item] = []
    for step in trajectory.steps:
        items += _parse_step(step)
        for result in step.observation.results if step.observation else []:
            for reference in result.subagent_trajectory_ref or []:
                if sub_agent := sub_agents.pop(
                    index_by_id.get(reference.trajectory_id or "", -1), None
                ):
                    items += _collect_sub_agent_items(sub_agent)
    return items + [*_collect_sub_agent_items(sub_agent) for sub_agent in sub_agents.values()]


def _collect_sub_agent_items(sub_agent: _Trajectory) -> list[Item]:
    without_context = replace(
        sub_agent, steps=[step for step in sub_agent.steps if not step.is_copied_context]
    )
    return list(map(mark_as_delegated, _collect_items(without_context)))


def _parse_step(step: _Step) -> list[Item]:
    calls = [parse_tool_request(call) for call in step.tool_calls or []]
    items = [*parse_content(step.source, step.message), *calls]
    for item in items:
        if not isinstance(item, ToolResult):
            item.at = format_iso_timestamp(step.timestamp)
    results = step.observation.results if step.observation else []
    for result in results:
        text = format_result(result.content)
        text = text or ("[sub-agent trajectory]" if result.subagent_trajectory_ref else "")
        if result.source_call_id or len(results) == len(calls):
            failed = get_first_non_null(result.extra or {}, "is_error", "tool_result_is_error")
            items.append(ToolResult(result.source_call_id, text, failed is True))
        elif len(results) == 1 and calls:  # one terminal screen answers all the commands
            items += [ToolResult(call.id, text) for call in calls]
        else:
            items.append(Message("system", text))
    return items
