"""Redacted sample calls, which show a model the fields and values of each tool."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from evaluation.domains.pack import Domain
from evaluation.domains.result_parsing import parse_result
from evaluation.episode import Call, Episode
from evaluation.llm.chat import Json
from evaluation.redaction import Redaction, Redactor

MAX_TOOLS = 60
SAMPLES_PER_TOOL = 2
MAX_CANDIDATES = 60  # calls of each tool
MAX_ITEMS = 3
MAX_FIELDS = 40
MAX_DEPTH = 6
MAX_TEXT_LENGTH = 400
MAX_DISTINCT_VALUES = 8
MIN_EPISODES_PER_VALUE = 2


class ToolSamples(NamedTuple):
    rows: list[Json]  # one for each tool
    episode_ids: set[int]  # the episodes whose text is in `rows`


def create_sample_redactor(episode: Episode, redaction: Redaction) -> Redactor:
    """Return a redactor of personal data at any level, since examples may copy what it leaves."""
    return Redactor(episode, redaction.with_level("personal"))


def collect_samples(
    episodes: Mapping[int, Episode], domain: Domain, redaction: Redaction
) -> ToolSamples:
    calls_by_tool: dict[str, list[tuple[int, Call]]] = defaultdict(list)
    descriptions: dict[str, tuple[int, str]] = {}
    for episode_id, episode in episodes.items():
        descriptions |= {tool.name: (episode_id, tool.description) for tool in episode.tools}
        for _, call in episode.agent_calls():
            if domain.is_successful(call) and len(calls_by_tool[call.tool]) < MAX_CANDIDATES:
                calls_by_tool[call.tool].append((episode_id, call))
    tools = list(dict.fromkeys([*domain.writing_tools, *domain.reading_tools, *calls_by_tool]))

    @cache
    def get_redactor(episode_id: int) -> Redactor:
        return create_sample_redactor(episodes[episode_id], redaction)

    samples = ToolSamples([], set())
    for tool in tools[:MAX_TOOLS]:
        calls = [(pk, _redact_call(call, get_redactor(pk))) for pk, call in calls_by_tool[tool]]
        described_id, description = descriptions.get(tool, (0, ""))
        description = description and get_redactor(described_id).redact_value(description)
        # The calls with the most fields.
        chosen = sorted(calls, key=lambda item: -len(dict(_walk_leaves("", item[1]))))
        samples.episode_ids.update(episode_id for episode_id, _ in chosen[:SAMPLES_PER_TOOL])
        row = {
            "tool": tool,
            "writes": domain.is_writing_tool(tool),
            "description": _shorten_value(description),
            "calls": [_shorten_value(call) for _, call in chosen[:SAMPLES_PER_TOOL]],
            "common_values": _find_common_values(calls),
        }
        samples.rows.append({key: value for key, value in row.items() if value or key == "writes"})
    return samples


def _redact_call(call: Call, redactor: Redactor) -> Json:
    [redacted] = redactor.redact_steps([call])
    assert isinstance(redacted, Call)
    result = redactor.redact_value(parse_result(redacted.result))
    return {"args": redacted.arguments, "result": result}


def _shorten_value(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        return value if len(value) <= MAX_TEXT_LENGTH else f"{value[:MAX_TEXT_LENGTH]}…"
    if isinstance(value, dict | list) and depth >= MAX_DEPTH:
        return "…"
    if isinstance(value, list):
        return [_shorten_value(item, depth + 1) for item in value[:MAX_ITEMS]]
    if isinstance(value, dict):
        fields = list(value.items())[:MAX_FIELDS]
        return {name: _shorten_value(item, depth + 1) for name, item in fields}
    return value


def _walk_leaves(path: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield each scalar with its path. A key that is data, not a field's name, becomes `*`."""
    if isinstance(value, dict) and depth < MAX_DEPTH:
        for name, item in value.items():
            segment = name if str(name).replace("_", "").isalpha() else "*"
            yield from _walk_leaves(f"{path}.{segment}".lstrip("."), item, depth + 1)
    elif isinstance(value, list) and depth < MAX_DEPTH:
        for item in value:
            yield from _walk_leaves(f"{path}[]", item, depth + 1)
    elif not isinstance(value, dict | list):
        yield path, value


def _find_common_values(calls: list[tuple[int, Json]]) -> dict[str, list[Any]]:
    """Return the values of the fields that are enumerations, such as a status."""
    episode_ids: dict[str, dict[str | None, set[int]]] = defaultdict(lambda: defaultdict(set))
    for episode_id, call in calls:
        for path, value in _walk_leaves("", call):
            if value is None or isinstance(value, str):
                episode_ids[path][value].add(episode_id)
    common_values = {
        path: [
            value
            for value, ids in by_value.items()
            if len(ids) >= MIN_EPISODES_PER_VALUE and _is_word(value)
        ]
        for path, by_value in episode_ids.items()
        if len(by_value) <= MAX_DISTINCT_VALUES
    }
    return {path: values for path, values in common_values.items() if any(values)}


def _is_word(value: str | None) -> bool:
    return value is None or (0 < len(value) <= 40 and not any(map(str.isdigit, value)))
