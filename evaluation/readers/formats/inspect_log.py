"""Inspect evaluation logs: one JSON file, or an .eval archive with a file for each sample."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.structs import asdict

from evaluation.episode import INFRASTRUCTURE_ERROR, Episode, Message, Score
from evaluation.errors import InputError
from evaluation.readers.archive import Archive
from evaluation.readers.dialects.blocks import parse_tool_result
from evaluation.readers.dialects.calls import parse_tool_request
from evaluation.readers.dialects.messages import parse_messages
from evaluation.readers.dialects.tools import parse_tools
from evaluation.readers.entries import ParsedEpisode
from evaluation.readers.episode_ids import compute_digest, number_duplicates
from evaluation.readers.file_content import spool_chunks
from evaluation.readers.items import (
    Item,
    ToolRequest,
    ToolResult,
    is_agent_item,
    join_items,
    split_policy,
    split_unread,
)
from evaluation.readers.json_values import as_name, format_iso_timestamp
from evaluation.readers.metadata import sanitize_metadata
from evaluation.readers.records import Records, decode_record, parse_single_value
from evaluation.readers.scores import clear_graded_outcomes, parse_scores
from evaluation.verdict import Outcome

NAME = "Inspect"

_HEADER_FILES = (
    "header.json",
    "_journal/start.json",
)  # a log that is still running has only the second
_GRADES = {"C": Outcome.PASS, "I": Outcome.FAIL, "N": Outcome.FAIL}
_ATTACHMENT_PREFIX = "attachment://"


class _Eval(Struct):
    run_id: str | None = None
    task: str | None = None
    task_id: str | None = None
    created: str | None = None
    model: str | None = None


class Log(Struct):
    eval: _Eval = field(default_factory=_Eval)
    samples: list[Raw] | None = None


class _Score(Struct):
    value: Any = None
    explanation: str | None = None


class _Event(Struct):
    event: str = ""
    type: Any = None
    tools: Any = None
    # of a tool's event
    id: Any = None
    function: Any = None
    arguments: Any = None
    result: Any = None
    error: Any = None
    agent: Any = None  # to whom it hands off
    events: list[_Event] = []  # older logs nest a sub-agent's events


class _Sample(Struct):
    id: str | int
    epoch: int = 1
    uuid: str | None = None
    messages: list[Any] = []
    target: Any = None
    scores: dict[str, _Score] | None = None
    metadata: dict[str, Any] | None = None
    events: list[_Event] = []
    attachments: dict[str, str] = {}
    started_at: str | None = None
    error: Any = None
    invalidation: Any = None
    limit: dict[str, Any] | None = None


def is_log(fields: dict[str, Raw]) -> bool:
    return "eval" in fields and ("plan" in fields or "samples" in fields or "status" in fields)


def is_eval_archive(archive: Archive) -> bool:
    return _HEADER_FILES[1] in archive.names or (
        _HEADER_FILES[0] in archive.names
        and any(name.startswith("samples/") for name in archive.names)
    )


def open_eval_archive(archive: Archive) -> tuple[Log, Records]:
    def read_member(name: str) -> Raw:
        return parse_single_value(spool_chunks(archive.read_chunks(name)))

    log = decode_record(
        read_member(next(name for name in _HEADER_FILES if name in archive.names)), Log
    )
    names = [name for name in archive.names if name.startswith("samples/")]
    return log, Records(len(names), lambda index: read_member(names[index]), "Sample")


def read_episodes(samples: Records, log: Log) -> Iterator[ParsedEpisode]:
    if not samples:
        raise InputError("The Inspect log holds no samples. Was it run with --no-log-samples?")
    episodes = samples.decode_all(_Sample, lambda sample: _build_episode(sample, log.eval))
    yield from map(ParsedEpisode, number_duplicates(clear_graded_outcomes(episodes)))


def _build_episode(sample: _Sample, run: _Eval) -> Episode:
    policy, items = split_policy(
        parse_messages(_resolve_attachments(sample.messages, sample.attachments))
    )
    events = list(
        takewhile(lambda e: e.type not in ("scorer", "scorers"), _flatten_events(sample.events))
    )
    tool_lists = [event.tools for event in events if isinstance(event.tools, list)]
    tools = parse_tools([*tool_list for tool_list in tool_lists])
    for tool in tools:
        tool.description = _resolve_attachments(tool.description, sample.attachments)
        tool.input_schema = _resolve_attachments(tool.input_schema, sample.attachments)
    limit = f"{sample.limit.get('type')}_limit" if sample.limit else None
    transcript = join_items(_merge_event_calls(items, events, sample.attachments))
    is_invalid = sample.invalidation is not None
    return Episode(
        id=sample.uuid or compute_digest(run, sample.id, sample.epoch, _list_id_fields(items)),
        steps=transcript.steps,
        model=run.model,
        task_id=str(sample.id),
        trial=sample.epoch - 1,
        policy=policy,
        incomplete=transcript.incomplete,
        tools=tools,
        termination=INFRASTRUCTURE_ERROR if sample.error or is_invalid else limit,
        started_at=format_iso_timestamp(sample.started_at),
        metadata=sanitize_metadata(
            {"task": run.task, "target": sample.target} | (sample.metadata or {})
        ),
        scores=[
            score
            for name, recorded in (sample.scores or {}).items()
            for score in _parse_scores(name, recorded)
            if not is_invalid
        ],
    )


def _list_id_fields(items: list[Item]) -> list[Any]:
    """Return what a derived id hashes. The fields are fixed, so that stored ids stay valid."""
    names = ("id", "tool", "arguments", "at", "text", "error")
    return [
        item
        if isinstance(item, Message)
        else {name: getattr(item, name) for name in names if hasattr(item, name)}
        for item in split_unread(items)[1]
    ]


def _flatten_events(events: list[_Event]) -> Iterator[_Event]:
    for event in events:
        yield event
        yield from _flatten_events(event.events)


def _merge_event_calls(
    items: list[Item], events: list[_Event], attachments: dict[str, str]
) -> list[Item]:
    """Return `items` plus the calls that only `events` record: a sub-agent's, or trimmed ones."""
    index_by_id = {
        item.id: index
        for index, item in enumerate(items)
        if isinstance(item, ToolRequest | ToolResult)
    }
    first_agent_index = next(
        (index for index, item in enumerate(items) if is_agent_item(item)), len(items)
    )
    anchor, unlisted, results = first_agent_index - 1, defaultdict[int, list[Item]](list), set()
    for event in events:
        if event.event != "tool":
            continue
        if as_name(event.id) in index_by_id:
            anchor = index_by_id[as_name(event.id)]
        elif event.function != "submit":  # which Inspect turns into the agent's last message
            fields = _resolve_attachments(asdict(event), attachments)
            result = parse_tool_result(fields)
            unlisted[anchor] += [parse_tool_request(fields), result]
            results.add(result.text)
    hand_offs = (index_by_id.get(as_name(event.id), len(items)) for event in events if event.agent)
    merged, hand_off_index = unlisted[-1], min(hand_offs, default=len(items))
    for index, item in enumerate(items):
        # After a hand-off, Inspect repeats each result as a message from the user.
        is_repeat = isinstance(item, Message) and item.role == "user" and item.text in results
        if not (is_repeat and index > hand_off_index):
            merged.append(item)
        merged += unlisted[index]
    return merged


def _resolve_attachments(value: Any, attachments: dict[str, str]) -> Any:
    """Replace attachment references in `value` with their text, which Inspect stores once."""
    if isinstance(value, str) and value.startswith(_ATTACHMENT_PREFIX):
        return attachments.get(value.removeprefix(_ATTACHMENT_PREFIX), "[attachment]")
    if isinstance(value, list):
        return [_resolve_attachments(child, attachments) for child in value]
    if isinstance(value, dict):
        return {name: _resolve_attachments(child, attachments) for name, child in value.items()}
    return value


def _parse_scores(name: str, recorded: _Score) -> Iterator[Score]:
    for score in parse_scores(name, recorded.value, recorded.explanation):
        if isinstance(score.value, str):
            score.outcome = _GRADES.get(score.value, score.outcome)
        yield score
