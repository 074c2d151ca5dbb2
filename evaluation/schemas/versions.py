"""Select the saved version of the tool schemas that applies to an episode."""

from collections.abc import Iterable
from datetime import UTC, datetime

from evaluation.episode import Tool


def select_effective_version[T](
    versions: Iterable[tuple[datetime, T]], started_at: str | datetime | None
) -> T | None:
    """Return the last of the (since, version) pairs that took effect by `started_at`.

    A naive time is UTC. An episode older than every version gets the first, since a schema is saved
    after it came into use. One with no valid time gets the newest.
    """
    ordered = sorted(versions, key=lambda pair: _make_aware(pair[0]))
    if not ordered:
        return None
    try:
        timestamp = (
            datetime.fromisoformat(started_at) if isinstance(started_at, str) else started_at
        )
    except ValueError:
        timestamp = None
    effective = [
        pair
        for pair in ordered
        if timestamp is None or _make_aware(pair[0]) <= _make_aware(timestamp)
    ]
    return effective[-1][1] if effective else ordered[0][1]


def merge_tools(recorded: list[Tool], saved: list[Tool]) -> list[Tool]:
    """Return the episode's `recorded` tools, with missing parts taken from `saved`."""
    by_name = {tool.name: tool for tool in saved}
    return [_merge_tool(tool, by_name.get(tool.name, tool)) for tool in recorded] or saved


def _merge_tool(recorded: Tool, saved: Tool) -> Tool:
    return Tool(
        recorded.name,
        recorded.description,
        recorded.input_schema or saved.input_schema,
        recorded.output_schema or saved.output_schema,
        saved.read_only if recorded.read_only is None else recorded.read_only,
    )


def _make_aware(timestamp: datetime) -> datetime:
    return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
