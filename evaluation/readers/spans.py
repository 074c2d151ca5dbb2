"""The span type of all trace formats: a model call, a tool run or another operation."""

from collections.abc import Iterator
from compression import zstd
from typing import Any, Literal

import msgspec
from msgspec import Struct

from evaluation.episode import Score, Tool
from evaluation.nesting import MAX_DEPTH
from evaluation.readers.items import Item, UnreadPart
from evaluation.readers.json_values import as_name


class Span(Struct, kw_only=True, omit_defaults=True):
    """A parsed span. It holds no credential, and is stored, so a new field needs a default."""

    id: str
    trace_id: str  # empty where the source names only the parent
    parent_id: str | None
    start: float
    end: float | None  # None: still running
    kind: Literal["model", "tool", "other"] = "other"
    inputs: list[Item] = []  # of a tool: its ToolRequest
    outputs: list[Item] = []  # of a tool: its ToolResult, if one was recorded
    tools: list[Tool] = []
    model: str | None = None
    session: str | None = None
    reply_id: str | None = None
    previous_reply_id: str | None = None  # replaces the history, in the Responses API
    metadata: dict[str, Any] = {}
    scores: list[Score] = []
    incomplete: list[str] = []  # reasons, in addition to each UnreadPart in inputs and outputs
    error: str | None = None  # of a failed model call; a tool's error is in its ToolResult
    is_damaged: bool = False  # its content could not be parsed
    is_summary: bool = False  # a record about the whole trace, which is no operation of it
    has_remote_parent: bool = False  # the parent is another service's, so it may never arrive
    is_log: bool = False  # a log record with a part of the content of the span `id`
    reader_version: int = 0  # the READER_VERSION that parsed it
    occurrence: int = 0  # distinguishes identical log records
    denied_call_ids: list[str] = []  # of calls that were denied during it, and have no span

    @property
    def is_root(self) -> bool:
        return not self.is_log and (self.parent_id is None or self.has_remote_parent)

    @property
    def has_content(self) -> bool:
        return any(not isinstance(item, UnreadPart) for item in (*self.inputs, *self.outputs))

    def set_reply_ids(self, request: dict[str, Any], reply: dict[str, Any]) -> None:
        self.reply_id = as_name(reply.get("id"))
        self.previous_reply_id = as_name((request | reply).get("previous_response_id"))


def pack_spans(spans: list[Span]) -> bytes:
    """Return `spans` as compressed JSON. Compression removes the repeated history."""
    return zstd.compress(msgspec.json.encode(spans))


def unpack_spans(content: bytes) -> list[Span]:
    return msgspec.json.decode(zstd.decompress(content), type=list[Span])


def iter_ancestors(span_id: str, parents: dict[str, str | None]) -> Iterator[str]:
    visited, parent = {span_id}, parents.get(span_id)
    while parent and parent not in visited and len(visited) <= MAX_DEPTH:
        yield parent
        visited.add(parent)
        parent = parents.get(parent)
