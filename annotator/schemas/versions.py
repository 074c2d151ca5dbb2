"""Apply to episodes the saved schemas that were in effect when they ran."""

from collections import defaultdict
from datetime import datetime
from functools import cache

import msgspec

from annotator.episodes.packs import get_current_packs, list_pack_ancestry
from annotator.projects.models import Project
from annotator.schemas.models import ToolList
from evaluation.episode import Tool
from evaluation.packing import PackedEpisode
from evaluation.schemas.versions import merge_tools, select_effective_version

Versions = list[tuple[datetime, int]]


def apply_saved_tools(
    project: Project, packed: dict[int, PackedEpisode]
) -> dict[int, PackedEpisode]:
    by_run = _load_versions_by_run(project)
    if not by_run:
        return packed

    @cache
    def merge_context(context: bytes, version: int) -> bytes:
        policy, tools = msgspec.json.decode(context, type=tuple[str | None, list[Tool]])
        return msgspec.json.encode((policy, merge_tools(tools, load_tools(version))))

    @cache
    def load_tools(version: int) -> list[Tool]:
        row = ToolList.objects.filter(pk=version).first()
        return row.tools if row else []  # its removal has these episodes scored again

    rows = project.episodes.filter(pk__in=list(packed)).values_list("pk", "run", "started_at")
    return packed | {
        pk: packed[pk]._replace(agent_context=merge_context(packed[pk].agent_context, version))
        for pk, run, started_at in rows
        if (version := select_effective_version(by_run.get(run, []), started_at))
    }


def _load_versions_by_run(project: Project) -> dict[int, Versions]:
    """Return each run's schema versions: its own, else its pack's, else the nearest ancestor's."""
    by_owner: dict[int | str, Versions] = defaultdict(list)
    lists = project.tool_lists.order_by("pk").values_list("run", "pack_name", "since", "pk")
    for run, pack_name, since, pk in lists:
        by_owner[run or pack_name].append((since, pk))
    if not by_owner:
        return {}
    packs = get_current_packs(project)
    return {
        run: next(
            (
                by_owner[owner]
                for owner in (run, *list_pack_ancestry(packs, name))
                if owner in by_owner
            ),
            [],
        )
        for run, name in project.runs.values_list("pk", "pack__name")
    }
