"""Group the results of a pack's writing tools by shape, and correct a group's state."""

from dataclasses import dataclass
from typing import NamedTuple

from annotator.core.cache import get_or_compute
from annotator.domains.saving import draft_pack, format_save_message, save_pack
from annotator.domains.tool_usage import group_episodes_by_tool, sample_evenly
from annotator.episodes.loading import load_episodes
from annotator.episodes.models import Pack
from annotator.projects.models import User
from annotator.raters.table import RaterTable
from evaluation.domains.blocked_calls import is_blocked_call
from evaluation.domains.editing import set_result_state
from evaluation.domains.result_shapes import describe_shape
from evaluation.domains.write_states import WriteState
from evaluation.errors import InputError

SAMPLE_SIZE = 500  # episodes, for each tool
MAX_GROUPS = 50  # for each tool
MAX_EXAMPLE_LENGTH = 300


@dataclass
class ResultGroup:
    shape: str
    state: WriteState
    is_corrected: bool  # the pack's `results` sets the state
    example: str
    episode_id: int  # of the example
    call_count: int = 0


class ToolResults(NamedTuple):
    tool: str
    groups: list[ResultGroup]  # the largest first
    omitted_count: int  # groups past MAX_GROUPS
    sample_size: int
    episode_count: int


def group_write_results(table: RaterTable, pack: Pack) -> list[ToolResults]:
    """Return the result groups of each writing tool that the runs of `pack` called."""

    def compute_groups() -> list[ToolResults]:
        runs = [run for run in table.facts.run.values if run.pack and run.pack.name == pack.name]
        callers = group_episodes_by_tool(table, runs)
        tools = sorted(filter(pack.domain.is_writing_tool, callers))
        return [_group_tool_results(pack, tool, callers[tool]) for tool in tools]

    return get_or_compute(("write results", pack.pk), compute_groups, depends_on=[table])


def _group_tool_results(pack: Pack, tool: str, episode_ids: list[int]) -> ToolResults:
    sample = sample_evenly(episode_ids, SAMPLE_SIZE)
    corrected_shapes = pack.domain.results.get(tool, {})
    groups: dict[tuple[str, WriteState], ResultGroup] = {}
    for row, episode in load_episodes(sample):
        for _, call in episode.agent_calls():
            if call.tool != tool or call.result is None or is_blocked_call(call):
                continue
            key = shape, state = describe_shape(call), pack.domain.get_write_state(call)
            example = call.result[:MAX_EXAMPLE_LENGTH]
            group = ResultGroup(shape, state, shape in corrected_shapes, example, row.pk)
            groups.setdefault(key, group).call_count += 1
    ranked = sorted(groups.values(), key=lambda group: (-group.call_count, group.shape))
    omitted_count = len(ranked[MAX_GROUPS:])
    return ToolResults(tool, ranked[:MAX_GROUPS], omitted_count, len(sample), len(episode_ids))


def correct_result_state(pack: Pack, tool: str, shape: str, state: str, by: User | None) -> str:
    """Save a version of `pack` that gives `state` to a result shape. Return a message."""
    if not pack.domain.is_writing_tool(tool):
        raise InputError(f"tool is {tool!r}, which is not a writing tool of the {pack.name} pack.")
    if state not in WriteState:
        raise InputError(f"state is {state!r}, but must be one of: {', '.join(WriteState)}.")
    if not shape:
        raise InputError("shape is empty.")
    draft = draft_pack(pack.project, set_result_state(pack.source, tool, shape, WriteState(state)))
    if draft.current[pack.name] != pack:
        raise InputError(f"The {pack.name} pack was saved at the same moment. Try again.")
    return format_save_message(draft, save_pack(draft, by))
