"""The tools that runs used: which their pack doesn't know, which write, and example calls."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from annotator.core.cache import get_or_compute
from annotator.episodes.loading import LOAD_BATCH_SIZE, load_episodes, load_packed
from annotator.episodes.models import Run
from annotator.raters.table import RaterTable
from annotator.raters.visibility import get_superseded
from annotator.schemas.versions import apply_saved_tools
from evaluation.domains.starter import ToolProposal, propose_from_counts
from evaluation.episode import Call, Episode

TOOL_SAMPLE_SIZE = 20  # episodes, for each tool
MAX_SAMPLE_SIZE = 1000  # episodes, for all tools
EXAMPLE_SAMPLE_SIZE = 3  # episodes, for each tool


def find_unknown_tools(table: RaterTable) -> dict[Run, list[str]]:
    """Return the tools that each run uses and its pack doesn't list.

    Tools whose calls all fail are excluded, since the agent may have invented their names.
    """

    def compute_unknown_tools() -> dict[Run, list[str]]:
        unknown = {}
        for run, tools in group_tools_by_run(table).items():
            if (
                (domain := run.domain)
                and domain.reading_tools
                and not all(map(domain.is_known_tool, tools))
            ):
                callers = group_episodes_by_tool(table, [run])
                id_lists = [ids for tool, ids in callers.items() if not domain.is_known_tool(tool)]
                episodes = load_episodes({pk for ids in id_lists for pk in sample_evenly(ids)})
                unknown[run] = sorted({t for _, e in episodes for t in domain.get_unknown_tools(e)})
        return unknown

    return get_or_compute(
        ("unknown tools", table.project.pk), compute_unknown_tools, depends_on=[table]
    )


def propose_tools(table: RaterTable, runs: Sequence[Run]) -> list[ToolProposal]:
    """Classify the tools of `runs`. A proposal's count is of episodes that call the tool."""
    callers = group_episodes_by_tool(table, runs)
    counts = {tool: len(ids) for tool, ids in callers.items()}
    sample = {pk for ids in callers.values() for pk in sample_evenly(ids)}
    by_context = {
        packed.agent_context: packed
        for batch in batched(sorted(sample), LOAD_BATCH_SIZE)
        for packed in apply_saved_tools(table.project, load_packed(batch)).values()
    }
    return propose_from_counts(
        counts, (t for packed in by_context.values() for t in packed.unpack_episode().tools)
    )


def load_tool_sample(
    table: RaterTable, runs: Sequence[Run], excluded_ids: Collection[int] = ()
) -> dict[int, Episode]:
    """Return episodes of `runs` by id, with some that call each tool, and their saved tools."""
    sample = {
        pk
        for ids in group_episodes_by_tool(table, runs).values()
        for pk in sample_evenly([pk for pk in ids if pk not in excluded_ids])
    }
    return {
        pk: packed.unpack_episode()
        for batch in batched(sample_evenly(sorted(sample), MAX_SAMPLE_SIZE), LOAD_BATCH_SIZE)
        for pk, packed in sorted(apply_saved_tools(table.project, load_packed(batch)).items())
    }


def group_episodes_by_tool(table: RaterTable, runs: Sequence[Run]) -> dict[str, list[int]]:
    """Return the ids of the current episodes of `runs` that call each tool."""
    facts = table.facts
    ids_by_tool: dict[str, list[int]] = defaultdict(list)
    rows = np.flatnonzero(facts.run.match_values(runs) & ~get_superseded(table))
    for code, code_rows in facts.tools.group_rows(rows).items():
        for tool in filter(None, facts.tools.values[code].split("\n")):
            ids_by_tool[tool] += facts.ids.take(code_rows).tolist()
    return {tool: sorted(ids) for tool, ids in ids_by_tool.items()}


def group_tools_by_run(table: RaterTable) -> dict[Run, set[str]]:
    runs, tools = table.facts.run, table.facts.tools
    names = [set(text.split("\n")) - {""} for text in tools.values]
    return {
        runs.values[code]: {
            tool for tools_code in set(tools.codes[rows].tolist()) for tool in names[tools_code]
        }
        for code, rows in runs.group_rows(np.arange(len(table))).items()
    }


def sample_evenly(ids: list[int], max_count: int = TOOL_SAMPLE_SIZE) -> list[int]:
    return ids[:: len(ids) // max_count + 1]


class ToolExample(NamedTuple):
    episode: int
    arguments: str
    result: str | None


def find_tool_examples(table: RaterTable, runs: Sequence[Run]) -> dict[str, ToolExample]:
    """Return each tool's sampled call with the longest result.

    That call shows the most fields and is rarely an error.
    """
    sample = {
        pk
        for ids in group_episodes_by_tool(table, runs).values()
        for pk in sample_evenly(ids, EXAMPLE_SAMPLE_SIZE)
    }
    longest: dict[str, tuple[int, Call]] = {}
    for row, episode in load_episodes(sorted(sample)):
        for _, call in episode.agent_calls():
            if call.tool not in longest or _get_result_length(call) > _get_result_length(
                longest[call.tool][1]
            ):
                longest[call.tool] = row.pk, call
    return {
        tool: ToolExample(pk, json.dumps(call.arguments, ensure_ascii=False), call.result)
        for tool, (pk, call) in sorted(longest.items())
    }


def _get_result_length(call: Call) -> int:
    return len(call.result or "")
