"""Assembles a streamed reply from its logged events.

An interrupted stream gives the partial reply.
"""

from typing import Any

from evaluation.readers.dialects import registry
from evaluation.readers.dialects.base import Json
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import as_dict


def assemble_stream(reply: Any) -> Any:
    """Return the reply assembled from stream events, or `reply` itself if it is not a stream."""
    events = _parse_events(reply)
    return (registry.join_stream(events) if events else None) or reply


def _parse_events(reply: Any) -> list[Json]:
    """Return the events in an SDK's logged list or a proxy's server-sent event text."""
    if isinstance(reply, str) and reply.lstrip().startswith(("data:", "event:")):
        lines = map(str.strip, reply.split("\n"))
        return [as_dict(line.removeprefix("data:")) for line in lines if line.startswith("data:")]
    value = decode_embedded(reply)
    return list(map(as_dict, value)) if isinstance(value, list) else []
