"""Dissensus's own format: JSON Lines, each line an Episode as msgspec encodes it."""

from collections.abc import Iterator
from typing import Any

import msgspec

from evaluation.episode import Episode
from evaluation.errors import InputError
from evaluation.readers.records import Records

NAME = "Dissensus"

_SUMMARY_FIELDS = (
    "tool_calls",
    "committed_writes",
    "failed_writes",
    "modes",
    "modes_assigned_by_model",
)
_KNOWN_FIELDS = {*Episode.__struct_fields__, "episode", *_SUMMARY_FIELDS}


def matches_record(record: dict[str, Any]) -> bool:
    return "steps" in record and ("id" in record or "episode" in record)


def read_episodes(records: Records) -> Iterator[Episode]:
    return records.decode_all(dict[str, Any], parse_episode)


def parse_episode(line: dict[str, Any]) -> Episode:
    # A misspelt `gold` would otherwise be dropped silently.
    if unknown := sorted(line.keys() - _KNOWN_FIELDS):
        raise InputError(f"Unknown field `{unknown[0][:40]}`. Put your own under `metadata`.")
    if "episode" in line and line.setdefault("id", line["episode"]) != line["episode"]:
        raise InputError("The fields `id` and `episode` differ. Both name the episode.")
    episode = msgspec.convert(line, Episode)
    if not episode.id.strip():
        raise InputError("The field `id` is empty.")
    return episode


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of one line."""
    schema = msgspec.json.schema(Episode)
    line = schema["$defs"]["Episode"]
    line["properties"]["episode"] = {"type": "string", "description": "Another name for `id`."}
    line["properties"] |= {name: {"description": "Ignored on import."} for name in _SUMMARY_FIELDS}
    line["required"].remove("id")
    line["anyOf"] = [{"required": ["id"]}, {"required": ["episode"]}]
    line["additionalProperties"] = False
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
