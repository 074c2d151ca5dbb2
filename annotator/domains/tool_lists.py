"""Save and remove versions of tool schemas."""

from datetime import UTC, datetime

import msgspec
from django.utils import timezone

from annotator.core.database import replace_nul
from annotator.domains.rescoring import pack_transaction, request_rescore
from annotator.episodes.models import Pack, Run
from annotator.episodes.packs import get_current_packs, list_pack_ancestry
from annotator.projects import audit
from annotator.projects.models import User
from annotator.schemas.models import ToolList
from evaluation.episode import Tool
from evaluation.errors import InputError
from evaluation.isolation import run_isolated
from evaluation.schemas.validation import validate_tool_schemas
from evaluation.schemas.versions import select_effective_version


def save_tools(
    target: Pack | Run, tools: list[Tool], *, since: str = "", source: str, by: User | None
) -> str:
    """Save `tools` as a schema version of `target`, and return a status message.

    `since` is an ISO date or time, by default now.
    """
    project, since_time = target.project, _parse_since(since)
    run_isolated(validate_tool_schemas, tools)
    run, pack_name = (target, "") if isinstance(target, Run) else (None, target.name)
    tool_list = ToolList(
        project=project,
        run=run,
        pack_name=pack_name,
        since=since_time,
        source=replace_nul(source),
        count=len(tools),
        content=msgspec.json.encode(sorted(tools, key=lambda tool: tool.name), order="sorted"),
    )
    with pack_transaction(project):
        earlier = project.tool_lists.filter(run=run, pack_name=pack_name, since__lte=since_time)
        current = select_effective_version(
            [(version.since, version) for version in earlier.order_by("pk")], since_time
        )
        if current and bytes(current.content) == tool_list.content:
            return f"These schemas are already in force for {tool_list.target}."
        tool_list.save()
        _record_change(tool_list, by, "saved")
    return (
        f"Saved the schemas for {tool_list.target}, in force from {since_time:%Y-%m-%d %H:%M} UTC."
    )


def remove_tools(version: ToolList, by: User | None) -> None:
    with pack_transaction(version.project):
        version.delete()
        _record_change(version, by, "removed")


def _record_change(version: ToolList, by: User | None, verb: str) -> None:
    project = version.project
    packs = get_current_packs(project)
    names = [name for name in packs if version.pack_name in list_pack_ancestry(packs, name)]
    runs = [version.run] if version.run else project.runs.filter(pack__name__in=names)
    request_rescore(project, runs, ["schema"])
    audit.record_event(project, by, f"{verb} tool schemas for {version.target}")


def _parse_since(text: str) -> datetime:
    try:
        timestamp = datetime.fromisoformat(text.strip()) if text.strip() else timezone.now()
        return timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{text!r} is not a date or time such as 2026-03-01 or 2026-03-01T09:30Z."
        ) from error
